"""How sure a bagged prediction is, and which rows it rests on."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..device import VOTING, array_module, choose_backend, move_to, runs_beside_its_data, to_host
from ..estimators.parameters import check, integer
from ..export.members import fitted_of
from ..growth.bags import Bags
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Array
from ..model.residents import nearest_keys
from .bagged import require_bagged

CELLS_AT_ONCE = 1 << 22
MAX_NOISY_SHARE = 0.5  # of the rows on which members differ may drown in noise


def draw_covariance(all_bags: tuple[Bags, ...]) -> Array:
    """(members, at most as many) F, where F F' is the members' covariance of their rows' counts."""
    n_rows = max(bags.sampling.n_rows for bags in all_bags)
    counts = np.zeros((all_bags[-1].members.stop, n_rows), np.uint8)
    for bags in all_bags:
        for member in bags.members:
            draws = bags.sampling.counts(CpuBackend(), range(member, member + 1))[0]
            counts = counts.astype(
                np.promote_types(counts.dtype, np.min_scalar_type(draws.max())), copy=False
            )
            counts[member, : len(draws)] = draws
    if n_rows <= len(counts):
        return counts - counts.mean(axis=0)
    gram = np.zeros((len(counts), len(counts)))
    for part in np.array_split(counts, -(-counts.size // CELLS_AT_ONCE), axis=1):
        centred = part - part.mean(axis=0)
        gram += centred @ centred.T
    sizes, axes = np.linalg.eigh(gram)
    return axes * np.sqrt(np.maximum(sizes, 0.0))


def finite_sample_factor(bags: Bags) -> float:
    """For rows drawn without replacement (Wager and Athey, 2018)."""
    n_rows = bags.sampling.n_rows
    n_taken = bags.sampling.max_rows
    if bags.sampling.replaces or n_taken >= n_rows:
        return 1.0
    return (n_rows - 1) * n_rows / (n_rows - n_taken) ** 2


@runs_beside_its_data
def prediction_std(model: Any, X: Any) -> Array:
    """The standard error of `predict`, or of `predict_proba`, over fresh training sets.

    It is the bias-corrected infinitesimal jackknife (Wager, Hastie and Efron, 2014), and never
    less than the error that comes of having only so many members. It needs about as many members
    as there were training rows, and refuses too few.
    """
    model = require_bagged(model)
    factor = draw_covariance(model._bags)
    if not factor.any():
        raise ValueError("All members drew the same rows. Fit several, with bootstrap=True.")
    n_members = len(factor)
    noise = (factor**2).sum() / (n_members - 1)  # the sum over rows of their counts' variance
    query = model._query(X)
    variances = []
    floors = []
    for part in query.parts(max(1, CELLS_AT_ONCE // (n_members * model._fitted.width))):
        answers = to_host(model._member_answers(part)).swapaxes(1, 2)
        answers = answers - answers.mean(axis=2, keepdims=True)
        floors.append((answers**2).sum(axis=2) / n_members**2)
        raw = ((answers.reshape(-1, n_members) @ factor) ** 2).sum(axis=1) / n_members**2
        variances.append(raw.reshape(floors[-1].shape) - noise * floors[-1])
    variance = np.concatenate(variances) * finite_sample_factor(model._bags[-1])
    floor = np.concatenate(floors)
    is_noisy = variance < np.sqrt(2 * noise) * floor  # the estimate's own standard error
    if np.count_nonzero(is_noisy) > MAX_NOISY_SHARE * np.count_nonzero(floor):
        raise ValueError(
            f"With {n_members:,} members, {is_noisy.mean():.0%} of these standard errors "
            "would be lost in noise. Raise n_estimators toward "
            f"the {model._bags[-1].sampling.n_rows:,} training rows."
        )
    errors = np.sqrt(np.maximum(variance, floor))
    classes = model._fitted.classes
    return move_to(
        array_module(query.X), classes.in_sorted_order(errors) if classes else errors[:, 0]
    )


@runs_beside_its_data
def nearest_rows(model: Any, X: Any, reference: Any, k: int = 10) -> Bunch:
    """The rows of `reference` that share the most leaves with each row of X.

    `rows` (rows, k) has their positions, nearest first and then in their order, and `proximities`
    the share of the trees in which the two rows end together.
    """
    forest = fitted_of(model).forest
    matrix = model._query(X).X
    others = model._query(reference).X
    if not len(others):
        raise ValueError(
            "reference has no rows. Pass the rows to search, such as the training data."
        )
    check("k", k, integer(1, len(others)), "nearest_rows")
    work = 4 * (len(matrix) + len(others)) * len(forest)
    with choose_backend(model.device, model.n_jobs, work, matrix, VOTING) as backend:
        keys = nearest_keys(backend, forest, matrix, others, int(k))
    return Bunch(rows=~keys & 0xFFFFFFFF, proximities=(keys >> 32) / len(forest))
