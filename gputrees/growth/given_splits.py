"""Split a node where the user says.

The column is replaced by each row's branch, and the engine splits on that. So counts, tests and
surrogates are its own. The user's cuts or levels then take that split's place.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.columns import from_objects, is_missing, plain_level
from ..data.doubts import nearest_level
from ..data.feature import Feature
from ..data.schema import Schema
from ..kernels.blank import no_lookups
from ..kernels.layout import (
    BELOW_MIDPOINT,
    FRACTIONS,
    NOMINAL,
    NUMERIC,
    SPREAD,
    STOP,
    SURROGATES,
    Array,
    Lookups,
)
from ..kernels.splitters.choices import with_splitter
from ..model.draft import Draft, join_lookups, unpack
from ..model.fitted import Fitted
from ..model.wording import level_text, number_text
from .steering import Steering, without_gates


class Division(NamedTuple):
    """Entries as in `Lookups`."""

    keys: list[float]
    branches: list[int]
    n_branches: int
    gap_branch: int = -1  # if the user has placed the missing values


def read_values(feature: Feature, given: list[Any]) -> Array:
    """As the trees read them."""
    try:
        values = feature.read(from_objects(given, "at"))[0]
    except (ValueError, TypeError) as error:
        raise ValueError(f"at={given!r} does not suit column {feature.name!r}: {error}") from None
    for value in np.array(given, object)[np.isnan(values)]:
        if feature.kind == NUMERIC:
            raise ValueError(f"at has {value!r}, which is no threshold. Leave it out.")
        if not is_missing(value):
            raise ValueError(
                f"at has {value!r}, which is not a level of column {feature.name!r}. The nearest "
                f"is {nearest_level(plain_level(value), feature.levels)!r}."
            )
    return values


def by_thresholds(fitted: Fitted, feature: Feature, at: list[Any]) -> Division:
    if any(isinstance(cut, list | tuple | set) for cut in at):
        raise ValueError(f"Column {feature.name!r} holds numbers, so at must be a list of cuts.")
    cuts = np.unique(read_values(feature, at))
    cuts = np.nextafter(cuts, -np.inf) if fitted.placement == BELOW_MIDPOINT else cuts
    return Division([*cuts.tolist(), math.inf], list(range(len(cuts) + 1)), len(cuts) + 1)


def by_levels(feature: Feature, at: list[Any], present: list[int]) -> Division:
    """One list stands against all other levels."""
    if not all(isinstance(group, list | tuple | set | np.ndarray) and len(group) for group in at):
        raise ValueError(
            f"Column {feature.name!r} holds levels, so at must be a list of lists of them, such as "
            f"[[{feature.levels[0]!r}], ...], not {at!r}."
        )
    branch_of: dict[int, int] = {}
    for branch, group in enumerate(at):
        for level in np.nan_to_num(read_values(feature, list(group)), nan=-1).astype(int).tolist():
            if branch_of.setdefault(level, branch) != branch:
                name = "None" if level < 0 else level_text(feature, level)
                raise ValueError(f"at has {name} in two lists. Keep it in one.")
    others = [level for level in present if level not in branch_of]
    if others and len(at) > 1:
        raise ValueError(
            f"at leaves out {level_text(feature, others[0])!r}, a level of column "
            f"{feature.name!r} in this node. Put it in one of the lists."
        )
    branch_of |= dict.fromkeys(others, 1)
    gap_branch = branch_of.pop(-1, -1)
    levels = sorted(branch_of)
    keys, branches = list(map(float, levels)), [branch_of[level] for level in levels]
    if feature.kind != NOMINAL:
        ends = np.flatnonzero(np.diff(branches, append=-1)).tolist()
        keys = [*(keys[end] for end in ends[:-1]), math.inf]
        branches = [branches[end] for end in ends]
    return Division(keys, branches, max(len(at), 2), gap_branch)


def branches_of(division: Division, values: Array) -> Array:
    """NaN for a gap."""
    places = np.searchsorted(division.keys, values).clip(max=len(division.keys) - 1)
    return np.where(np.isnan(values), np.nan, np.array(division.branches)[places])


def require_rows(fitted: Fitted, column: int, values: Array, division: Division, at: Any) -> None:
    feature = fitted.schema.features[column]
    known = values[~np.isnan(values)]
    taken = set(branches_of(division, known).tolist())
    taken |= {division.gap_branch} if len(known) < len(values) else set()
    for branch in sorted(set(range(division.n_branches)) - taken):
        has = f"{len(np.unique(known))} levels"
        if feature.kind == NUMERIC and len(known):
            ends = (number_text(feature, value) for value in (known.min(), known.max()))
            has = "values from {} to {}".format(*ends)
        raise ValueError(
            f"at={at!r} leaves branch {branch} with no rows: in this node, column "
            f"{feature.name!r} has {has}. Cut within the data."
        )


def engine_split(steering: Steering, node: int, column: int, branches: Array, count: int) -> Draft:
    """`branches` has that of each of the node's rows."""
    data, config, residents = steering.data, steering.config, steering.residents[node]
    numbers = np.full(len(data.y), np.nan)
    numbers[residents.rows] = branches
    params = without_gates(steering.params_at(node))._replace(min_rows_leaf=1, min_weight_leaf=0.0)
    if params.missing == SURROGATES:
        X, features = data.X.astype(np.float64), list(data.schema.features)
        X[:, column], features[column] = numbers, Feature(features[column].name)
    else:
        X, features, column = numbers[:, None], [Feature("", NOMINAL, tuple(range(count)))], 0
        params = params if params.missing == FRACTIONS else with_splitter(params, "multiway")
    derived = replace(data, X=X, schema=Schema(tuple(features)))
    config = replace(config, params=params, obliques=None)
    other = Steering(steering.backend, derived, config, steering.fitted, steering.seed)
    return unpack(other.stump(params, other.sample_of(node, residents), column))


def with_own_rule(stump: Draft, column: int, division: Division, is_cut: bool, rule: int) -> Draft:
    """The stump keeps its values, its scores and any surrogates."""
    splits, n_nodes = stump.splits, len(stump.child)
    lookups = stump.lookups if rule == SURROGATES else no_lookups(np, n_nodes + 1)
    splits.feature[0], splits.threshold[0] = column, division.keys[0] if is_cut else np.nan
    if rule != SURROGATES:
        splits.fallback[0] = (
            SPREAD if rule == FRACTIONS else division.gap_branch if is_cut else STOP
        )
    if not is_cut:
        own = Lookups(
            np.array([0, 1]),
            np.array([column], np.int32),
            np.array([division.gap_branch], np.int32),
            np.ones(1),
            np.array([0, len(division.keys)]),
            np.array(division.keys),
            np.array(division.branches, np.int32),
        )
        lookups = join_lookups([own, lookups])
        lookups = lookups._replace(lookup_start=np.delete(lookups.lookup_start, 1))
    return stump._replace(lookups=lookups)


def split_at(steering: Steering, node: int, column: int, at: list[Any], is_binary: bool) -> Fitted:
    fitted, rule = steering.fitted, steering.config.params.missing
    feature = fitted.schema.features[column]
    values = steering.data.X[steering.residents[node].rows, column].astype(np.float64)
    has_gaps = np.isnan(values).any()
    if feature.kind != NUMERIC and not feature.levels:
        raise ValueError(
            f"Column {feature.name!r} was left out as an identifier. Name it in "
            "categorical_features, and fit again."
        )
    if feature.kind == NUMERIC:
        division = by_thresholds(fitted, feature, at)
    else:
        division = by_levels(feature, at, np.unique(values[~np.isnan(values)]).astype(int).tolist())
    count, sets_aside = division.n_branches, rule in (SURROGATES, FRACTIONS)
    if count > 2 and (is_binary or (rule == FRACTIONS and feature.kind == NUMERIC)):
        raise ValueError(f"This tree splits in two, but at={at!r} makes {count} branches.")
    if sets_aside and division.gap_branch >= 0:
        raise ValueError("This tree has its own way with missing values. Take None out of at.")
    require_rows(fitted, column, values, division, at)
    branches = branches_of(division, values)
    ways = [division.gap_branch]
    if has_gaps and not sets_aside and division.gap_branch < 0:
        ways = list(range(count))[::-1]  # of equal scores, the last branch wins
    stumps = {
        way: engine_split(
            steering, node, column, np.nan_to_num(branches, nan=way if way >= 0 else np.nan), count
        )
        for way in ways
    }
    way = max(stumps, key=lambda way: np.nan_to_num(stumps[way].splits.score[0], nan=-1.0))
    stump = stumps[way]
    if len(stump.child) != 1 + count:
        raise ValueError(
            f"at={at!r} tells nothing about the target in node {node}. Choose another."
        )
    if way < 0 and not sets_aside:
        way = count - 1 - int(fitted.objective.weights(stump.values)[:0:-1].argmax())
    is_cut = feature.kind != NOMINAL and division.branches == [0, 1] and count == 2
    split = with_own_rule(stump, column, division._replace(gap_branch=way), is_cut, rule)
    cuts = division.keys[:-1] if feature.kind == NUMERIC else []
    return steering.with_split(node, split, column, [*cuts, *np.nextafter(cuts, np.inf)])
