"""Drive a fit on a cluster: from the client if that has the table, or else from a worker."""

import copy
import warnings
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from ..alerts import warn
from ..device import Settled, overruled, runs_beside_its_data
from ..estimators.base import Attributes
from ..estimators.bootstrap import BootstrapEnsemble
from ..estimators.gradient import GradientBoostedTrees
from ..estimators.tree import Tree
from .cluster import Cluster, Parcel, connect, dask
from .members import grow_members
from .partitions import Partitions
from .rounds import WorkerLostError, start_run

MAX_LOSSES = 3  # of workers, in one fit of boosting
Estimator = TypeVar("Estimator", bound=BootstrapEnsemble | GradientBoostedTrees)


def learn(cluster: Cluster, model: Any, X: Any, y: Any, options: dict[str, Any]) -> Attributes:
    if isinstance(model, BootstrapEnsemble):
        options = options | {"grower": partial(grow_members, cluster)}
    else:
        options = options | {"starter": partial(start_run, cluster)}
    for _ in range(1 + MAX_LOSSES):
        try:
            attributes = model._learn(X, y, **options)
            return attributes | {"device_": max(cluster.devices, default="cpu").partition(":")[0]}
        except WorkerLostError as error:
            cause = error.__cause__
        finally:
            cluster.engaged.close()
    what = f"Workers failed {1 + MAX_LOSSES} times ({cause!r}), perhaps for want of memory"
    raise cluster.out_of_memory(what) from cause


def drive(parcel: Parcel) -> Parcel:
    """If its worker is lost, Dask runs it again. The warnings go back with the model."""
    model, partitions, y, options, device, n_local_gpus = copy.deepcopy(parcel.value)
    worker = dask().get_worker()
    model.set_params(n_jobs=worker.state.nthreads, verbose=0)
    with dask().worker_client() as client, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", module="distributed")
        cluster = Cluster(client, device, n_local_gpus, worker.get_current_task())
        partitions.attach(cluster)
        attributes = learn(cluster, model, partitions, y, options)
    ours = [str(note.message) for note in caught if note.category is UserWarning]
    return Parcel((attributes, ours))


def require_shareable(estimator: Any, options: dict[str, Any]) -> None:
    is_bagged = isinstance(estimator, BootstrapEnsemble) and isinstance(estimator._template(), Tree)
    if not (is_bagged or isinstance(estimator, GradientBoostedTrees)):
        raise ValueError(
            "estimator must be a gputrees forest, bagging of gputrees trees, or gradient boosting; "
            f"not {estimator!r}. Call its own fit."
        )
    for name in options.keys() - {"sample_weight"} if is_bagged else ():
        raise ValueError(f"{name} is for gradient boosting, not {type(estimator).__name__}.")
    if callable(getattr(estimator, "loss", None)):
        raise ValueError("A function as loss takes all rows at once. Call the model's own fit.")
    estimator._check_parameters()


def stand_in(estimator: Any, encodes_anywhere: bool) -> Any:
    """The copy that drives the fit. Its seed is settled, since a fit may have to start again."""
    model = copy.copy(estimator)
    model.device = Settled(
        "auto" if encodes_anywhere and overruled(estimator.device) != "cpu" else "cpu"
    )
    if not (model.warm_start and hasattr(model, "_kept_seed")):
        model.random_state = estimator._seed()
    return model


@runs_beside_its_data
def fit(
    estimator: Estimator,
    X: Any,
    y: Any,
    client: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
) -> Estimator:
    """Fit a forest, bagging or gradient boosting on Dask, and return it. It equals `fit`'s.

    X is what `fit` takes, or a Dask frame; `y` and the keywords then name its columns. `client`
    is a Dask client, a cluster or a scheduler's address. Without one, a local cluster runs for the
    length of the fit, with a worker for each GPU if there are any. The estimator's `device`
    applies to the workers.
    """
    given = {"offset": offset, "groups": groups}
    options = {name: value for name, value in given.items() if value is not None}
    options["sample_weight"] = sample_weight
    require_shareable(estimator, options)
    is_frame = hasattr(X, "map_partitions")
    for name, value in ({"y": y} | options).items() if is_frame else ():
        if not isinstance(value, str | None):
            raise ValueError(f"With a Dask frame, {name} must be the name of one of its columns.")
    model = stand_in(estimator, isinstance(estimator, BootstrapEnsemble) and not is_frame)
    with ExitStack() as stack:
        client, n_gpus = connect(stack, client, estimator.device)
        cluster = Cluster(client, overruled(estimator.device), n_gpus)
        if is_frame:
            held: list[Any] = []
            stack.callback(held.clear)
            job = Parcel((model, Partitions(cluster, X, held), y, options, cluster.device, n_gpus))
            driver = client.submit(drive, job, pure=False)
            stack.callback(driver.release)  # or Dask would fit again if its worker were lost later
            (result,) = cluster.results([driver])
            attributes, messages = result.value
            for message in messages:
                warn(message)
        else:
            attributes = learn(cluster, model, X, y, options)
    if isinstance(estimator, BootstrapEnsemble):
        attributes["estimator_"] = estimator._template()
    attributes["estimator_"].set_params(device=estimator.device, n_jobs=estimator.n_jobs)
    return estimator._become(attributes)
