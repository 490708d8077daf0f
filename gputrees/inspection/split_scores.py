"""Show the scores behind a tree's choice."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ..device import TREES, choose_backend, runs_beside_its_data
from ..estimators.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from ..estimators.parameters import check, one_of
from ..evaluation.tables import score_counts
from ..growth.candidates import Root, RootTable
from ..growth.config import SampleSize
from ..kernels.layout import NOMINAL, Array
from ..kernels.objectives.criteria import CLASS_CRITERIA, CRITERIA, NUMBER_CRITERIA
from ..model.committee import Committee
from ..model.fitted import Fitted
from ..model.reading import Condition, conditions_from
from ..model.wording import condition_text

Listed = Iterator[tuple[int, str, float]]  # feature, split, score on the kernels' scale
MAX_NAMED = 12


def score_table(counts: Any, criterion: str) -> float:
    """Score a branches by classes table.

    "gini" and "entropy" give the drop in impurity, entropy in bits; "gain_ratio" divides that by
    the entropy of the branch sizes; "chi2" is Pearson's statistic; "tschuprow" is t itself.
    """
    check("criterion", criterion, one_of(CLASS_CRITERIA), "score_table")
    return score_counts(counts, criterion)


def list_cuts(root: Root, table: RootTable, about: Fitted) -> Listed:
    scores = root.cut_scores(table.sums, table.has_missing)
    index = table.feature
    for entry, side in np.argwhere(scores >= 0).tolist():
        keys = [root.threshold_after(table, entry), math.inf]
        left = conditions_from(index, about.schema.features[index], keys, [0, 1], 2)[0]
        yield index, condition_text(about, left, side == 1), scores[entry, side]


def list_subsets(root: Root, table: RootTable, about: Fitted) -> Listed:
    index = table.feature
    missing = len(about.schema.features[index].levels)
    left: dict[int, None] = {}
    for entry, score in zip(*root.subsets(table), strict=True):
        if left.pop(table.codes[entry], True):
            left[table.codes[entry]] = None
        levels = tuple(islice((level for level in left if level != missing), MAX_NAMED + 1))
        condition = Condition(index, levels=tuple(sorted(levels[:MAX_NAMED])))
        text = condition_text(about, condition, missing in left)
        if score >= 0:
            yield index, text + " and more" * (len(levels) > MAX_NAMED), score


def list_grouping(root: Root, table: RootTable, about: Fitted) -> Listed:
    found, branches = root.grouping(table)
    if found.score < 0:
        return
    feature = about.schema.features[table.feature]
    branches = branches[: len(branches) - table.has_missing]
    keys: list[float] = list(table.codes[: len(branches)])
    if feature.kind != NOMINAL:
        ends = np.flatnonzero(np.diff(branches)).tolist()
        keys = [*(root.threshold_after(table, entry) for entry in ends), math.inf]
        branches = [branches[entry] for entry in [*ends, -1]]
    conditions = conditions_from(table.feature, feature, keys, branches, found.n_branches)
    texts = (
        condition_text(about, condition, table.has_missing and branch == found.default)
        for branch, condition in enumerate(conditions)
    )
    yield table.feature, " | ".join(texts), found.score


@runs_beside_its_data
def score_splits(
    X: Any,
    y: Any,
    *,
    criterion: str = "gini",
    branching: str = "binary",
    sample_weight: Any = None,
    weights_are: str = "auto",
    categorical_features: Any = "from_dtype",
    device: str = "auto",
) -> dict[str, Array]:
    """Every split that the root of a `DecisionTree` would consider, as columns for a data frame.

    `feature` is the column's name. `split` describes a binary split's first branch, or else all
    branches. `score` is as in `score_table`; "squared_error" gives the drop in variance.
    """
    check("criterion", criterion, one_of(CRITERIA), "score_splits")
    tree = (DecisionTreeRegressor if criterion in NUMBER_CRITERIA else DecisionTreeClassifier)(
        criterion=criterion,
        branching=branching,
        weights_are=weights_are,
        categorical_features=categorical_features,
        device=device,
    )
    tree._check_parameters()
    data = tree._read_for(tree, X, y, sample_weight)
    if data.targets:
        raise ValueError("score_splits takes one target. Pass one column as y.")
    about = Fitted(data.schema, data.classes, Committee((), ()))
    config = tree._checked_config(data, data.X.shape[1], SampleSize(data.n_used, data.total_weight))
    list_levels = list_subsets if branching == "binary" else list_grouping
    with choose_backend(device, None, data.X.size, data.X, TREES) as backend:
        root = Root(backend, data.on(backend), config)
        listed = [
            row
            for index, is_grouped in enumerate(root.is_grouped)
            for row in (list_levels if is_grouped else list_cuts)(root, root.table(index), about)
        ]
        return {
            "feature": np.array([data.schema.names[row[0]] for row in listed], object),
            "split": np.array([row[1] for row in listed], object),
            "score": root.in_user_units([row[2] for row in listed]),
        }
