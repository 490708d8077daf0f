"""From checked data to codes, and from grown trees to a fitted model."""

from typing import Any

from tqdm.auto import tqdm

from ..data.binning import encode
from ..data.levels import ranked_columns
from ..data.table import Data, Encoded, make_encoded
from ..kernels.backend import Backend
from ..kernels.layout import FRACTIONS
from ..kernels.objectives.criteria import criterion_of
from ..model.fitted import Fitted
from ..model.forest import Forest, join_trees
from .engine import grow
from .members import Sampling, plan_members
from .plan import Plan


def encode_data(backend: Backend, data: Data, plan: Plan) -> Encoded:
    """`data` must be on the backend's device."""
    ranked = ranked_columns(backend, data, plan.recipe.ranks_levels, plan.binning.well_filled)
    codes = encode(backend, data, ranked, plan.binning, plan.recipe)
    return make_encoded(backend, data, codes, ranked)


def fitted_trees(data: Data, plan: Plan, forest: Forest) -> Fitted:
    criterion = criterion_of(plan.recipe)
    return Fitted(data.schema, data.classes, forest, criterion, plan.recipe.placement)


def fit_tree(
    backend: Backend, data: Data, plan: Plan, seed: int, is_shown: bool
) -> tuple[Fitted, list[Any]]:
    """One tree on all rows, and what its pruning reports."""
    n_rows, n_features = data.X.shape
    splits_rows = plan.recipe.missing == FRACTIONS
    members = plan_members(range(1), Sampling(seed, n_rows), data.weights, n_features, splits_rows)
    notes: list[Any] = []
    trees = grow(backend, encode_data(backend, data, plan), plan, members, notes)
    forest = join_trees(tqdm(trees, total=1, unit="tree", disable=not is_shown))
    return fitted_trees(data, plan, forest), notes
