"""How the out-of-bag score settles as members are added."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..data.targets import read_weights
from ..device import VOTING, choose_backend, runs_beside_its_data, to_host
from ..estimators.parameters import NONE, SCORER, check
from ..evaluation.scorers import score_answers, try_scorer
from ..growth.out_of_bag import running_out_of_bag_votes, starves_a_class
from ..kernels.layout import Array
from .bagged import require_bagged, training_data

MAX_POINTS = 100


def sample_weights(model: Any, y: Array, sample_weight: Any) -> Array:
    """The bags keep each row's weight times that of its class."""
    chances = model._bags[-1].sampling.chances
    if sample_weight is not None or chances is None:
        return to_host(read_weights(sample_weight, len(y)))
    weights = np.diff(chances, prepend=0).astype(np.float64)
    if getattr(model, "class_weight", None) in (None, "balanced_subsample"):
        return weights
    if any(np.ptp(weights[(y == label) & (weights > 0)]) for label in np.unique(y[weights > 0])):
        raise ValueError(
            "The fit had both class_weight and sample_weight. Pass sample_weight again."
        )
    return None


@runs_beside_its_data
def oob_curve(
    model: Any, X: Any, y: Any, scoring: str | None = None, *, sample_weight: Any = None
) -> Bunch:
    """The out-of-bag `scores` of the first `n_estimators` members, in one pass.

    X and y are the training data. `scoring` names a scikit-learn scorer; by default it is accuracy
    or R squared. Each point scores the rows that some member has left out by then. There is one
    for every size up to 100 members, and for about a hundred sizes beyond that. Rows weigh as
    `fit`'s `sample_weight` did, which must be passed again only if there was a `class_weight` too.
    """
    model = require_bagged(model)
    check("scoring", scoring, SCORER | NONE, "oob_curve")
    fitted = model._fitted
    try_scorer(scoring, fitted.classes)
    data = training_data(model, X, y)
    n_members = len(fitted.members)
    spread = np.geomspace(1, n_members, MAX_POINTS).round().astype(np.int64)
    sizes = np.union1d(np.arange(1, min(n_members, MAX_POINTS) + 1), spread)
    weights = model._bags[-1].sampling.out_of_bag_weights(n_members)
    truth = to_host(data.y)
    given = sample_weights(model, truth, sample_weight)
    scores = []
    work = 4 * len(truth) * n_members
    with choose_backend(model.device, model.n_jobs, work, data.X, VOTING) as backend:
        stages = running_out_of_bag_votes(backend, fitted, data.on(backend), model._bags, sizes)
        for votes, n_voters in map(backend.download, stages):
            rows = np.flatnonzero(n_voters * (weights > 0))
            means = votes[rows] / n_voters[rows, None]
            is_whole = not fitted.classes or len(np.unique(truth[rows])) == fitted.width
            is_scored = is_whole or scoring is None  # some scorers need every class
            scores.append(
                score_answers(
                    scoring,
                    fitted.classes,
                    truth[rows],
                    means,
                    None if given is None else given[rows],
                )
                if is_scored
                else np.nan
            )
    if not n_voters.any():
        raise ValueError("No member of this model left any row out. Fit it with bootstrap=True.")
    if model._bags[-1].sampling.chances is not None and starves_a_class(data, weights, n_voters):
        scores = [np.nan] * len(scores)
    name = scoring or ("accuracy" if fitted.classes else "r2")
    return Bunch(n_estimators=sizes, scores=np.array(scores), scoring=name)
