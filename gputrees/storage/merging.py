"""Join forests, or bagged ensembles, that were grown apart."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, combinations
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..estimators.bootstrap import BootstrapEnsemble
from ..growth.bags import Bags
from ..growth.members import first_key, seed_after
from ..kernels.backend import starts_of
from ..kernels.layout import Trees, WeightedSums
from ..model.forest import concatenate
from ..model.residents import LeafTargets
from .checkpoints import settings_of
from .digests import describe_classes, describe_schema, digest_of


def facts_of(model: BootstrapEnsemble) -> dict[str, str]:
    """What must be equal. Each is named as an error would name it."""
    settings = settings_of(model)
    for name in ("n_estimators", "random_state", "warm_start"):
        del settings[name]
    fitted, last = model._fitted, model._bags[-1]
    classes = list(map(describe_classes, (fitted.classes, *fitted.targets)))
    rows = [last.fingerprint, last.sampling.n_rows, last.sampling.chances, classes]
    leaves = fitted.leaf_targets
    table = {
        "columns": describe_schema(fitted.schema),
        "rows or weights": [rows, leaves and [leaves.targets, leaves.weights]],
    }
    return {name: digest_of(value) for name, value in (settings | table).items()}


def draws_alike(first: Bags, second: Bags) -> bool:
    a, b = (first_key(bags.sampling.seed) + bags.members.start for bags in (first, second))
    return (b - a) % 2**64 < len(first.members) or (a - b) % 2**64 < len(second.members)


def moved(bags: Bags, places: int) -> Bags:
    """The same draws, for members that come so many places later."""
    sampling = bags.sampling
    sets = sampling.training_sets[:1] * places + sampling.training_sets
    sampling = replace(sampling, seed=seed_after(sampling.seed, -places), training_sets=sets)
    members = range(bags.members.start + places, bags.members.stop + places)
    return Bags(members, sampling, bags.fingerprint)


def with_one_pool(parts: list[Trees]) -> Iterator[Trees]:
    """Each forest has oblique sums of its own."""
    sums = WeightedSums(*map(np.concatenate, zip(*(part.sums for part in parts), strict=True)))
    before = 0
    for part in parts:
        n_columns = len(part.kind) - len(part.sums.term_weight)
        padding = 0, len(sums.term_weight) - len(part.sums.term_weight)
        yield part._replace(
            feature=part.feature + np.int32(before) * (part.feature >= n_columns),
            kind=np.pad(part.kind, padding, "edge"),
            rank_start=np.pad(part.rank_start, padding, "edge"),
            sums=sums,
        )
        before += len(part.sums.term_weight)


def joined_targets(parts: list[LeafTargets], node_start: Any) -> LeafTargets:
    counts = np.concatenate([np.diff(part.residents.start) for part in parts])
    rows = np.concatenate([part.residents.row for part in parts])
    first = parts[0]
    residents = first.residents._replace(
        node_start=node_start, start=starts_of(np, counts), row=rows
    )
    return LeafTargets.of(first.targets, first.weights, residents)


def merge(models: Iterable[Any]) -> Any:
    """One model of all the members of forests, or of bagged gputrees trees, in the order given.

    They must come from one table and equal settings, with different seeds. `oob_curve` gives the
    result's out-of-bag score.
    """
    listed = [models] if isinstance(models, BootstrapEnsemble) else list(models)
    if not listed or not all(isinstance(model, BootstrapEnsemble) for model in listed):
        kinds = sorted({type(model).__name__ for model in listed})
        raise ValueError(f"models must be a list of forests or of bagged ensembles, not {kinds}.")
    for model in listed:
        check_is_fitted(model)
    parts = [model._fitted.forest.trees for model in listed]
    first, facts = listed[0], facts_of(listed[0])
    for place, own in enumerate(map(facts_of, listed)):
        for name in sorted(facts, key=lambda name: name != "estimator class"):
            if own.get(name) != facts[name]:
                raise ValueError(
                    f"models[0] and models[{place}] differ in their {name}. Fit all on one table, "
                    "with equal settings but for random_state and n_estimators."
                )
    for (a, one), (b, other) in combinations(enumerate(listed), 2):
        if any(draws_alike(x, y) for x in one._bags for y in other._bags):
            raise ValueError(
                f"models[{a}] and models[{b}] have the same seed, and so the same members. Give "
                "each its own random_state."
            )
    forest = concatenate(with_one_pool(parts))
    leaves = list(filter(None, (model._fitted.leaf_targets for model in listed)))
    targets = joined_targets(leaves, forest.trees.node_start) if leaves else None
    places = accumulate(map(len, listed), initial=0)
    attributes = {
        "_fitted": replace(first._fitted, members=forest, leaf_targets=targets),
        "_bags": tuple(
            moved(bags, place)
            for model, place in zip(listed, places, strict=False)
            for bags in model._bags
        ),
        "estimator_": first.estimator_,
        "device_": first.device_,
    }
    return clone(first).set_params(n_estimators=len(forest))._become(attributes)
