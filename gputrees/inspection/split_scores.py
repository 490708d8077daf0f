"""Show the scores behind a tree's choice."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ..device import choose_backend, runs_beside_its_data
from ..estimators.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from ..estimators.parameters import check, one_of
from ..evaluation.tables import score_counts
from ..growth.candidates import Root
from ..growth.config import SampleSize
from ..kernels.layout import Array
from ..kernels.objectives.criteria import CLASS_CRITERIA, CRITERIA, NUMBER_CRITERIA
from ..kernels.splitters.subsets import level_moved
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


def list_cuts(root: Root, about: Fitted) -> Listed:
    for histograms, scores, thresholds in root.cuts():
        for entry, side in np.argwhere(scores >= 0).tolist():
            job = np.searchsorted(histograms.first, entry, side="right") - 1
            index = int(histograms.jobs.feature[job])
            keys = [float(thresholds[entry]), math.inf]
            left = conditions_from(index, about.schema.features[index], keys, [0, 1], 2)[0]
            yield index, condition_text(about, left, side == 1), scores[entry, side]


def list_subsets(root: Root, about: Fitted) -> Listed:
    """Replay the kernel's steps, each of which moved one level to the other side."""
    for (histograms, groups, _), trace in root.subsets():
        for job, index in enumerate(histograms.jobs.feature.tolist()):
            codes = histograms.code[histograms.first[job] : histograms.end[job]].tolist()
            enumerates = len(codes) <= root.search.params.max_enumerated
            order = groups.index[groups.start[job] :]
            missing = len(about.schema.features[index].levels)
            left: dict[int, None] = {}
            for step, score in enumerate(trace[job].tolist(), 1):
                if step == (1 << len(codes) - 1 if enumerates else len(codes)):
                    break
                code = codes[level_moved(step) if enumerates else order[step - 1]]
                if left.pop(code, True):
                    left[code] = None
                levels = tuple(islice((own for own in left if own != missing), MAX_NAMED + 1))
                condition = Condition(index, levels=tuple(sorted(levels[:MAX_NAMED])))
                text = condition_text(about, condition, missing in left)
                if score >= 0:
                    yield index, text + " and more" * (len(levels) > MAX_NAMED), score


def list_groupings(root: Root, about: Fitted) -> Listed:
    for (histograms, groups, found), lookups in root.groupings():
        for job in np.flatnonzero(found.score >= 0):
            index = int(lookups.lookup_feature[job])
            entries = slice(*lookups.entry_start[job : job + 2])
            keys = lookups.entry_key[entries].tolist()
            branches = lookups.entry_branch[entries].tolist()
            feature = about.schema.features[index]
            conditions = conditions_from(index, feature, keys, branches, groups.n_branches[job])
            last_code = histograms.code[histograms.end[job] - 1]
            has_gaps = last_code == int(root.search.codes.n_values[index])
            missing_branch = lookups.lookup_default[job] if has_gaps else -1
            texts = (
                condition_text(about, own, branch == missing_branch)
                for branch, own in enumerate(conditions)
            )
            yield index, " | ".join(texts), found.score[job]


@runs_beside_its_data
def score_splits(
    X: Any,
    y: Any,
    *,
    criterion: str = "gini",
    branching: str = "binary",
    sample_weight: Any = None,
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
        categorical_features=categorical_features,
        device=device,
    )
    tree._check_parameters()
    data = tree._read(X, y, sample_weight)
    if data.targets:
        raise ValueError("score_splits takes one target. Pass one column as y.")
    about = Fitted(data.schema, data.classes, Committee((), ()))
    config = tree._checked_config(data, data.X.shape[1], SampleSize(data.n_used, data.total_weight))
    list_levels = list_subsets if branching == "binary" else list_groupings
    with choose_backend(device, None, data.X.size, data.X) as backend:
        root = Root(backend, data.on(backend), config)
        listed = sorted(
            [*list_cuts(root, about), *list_levels(root, about)], key=lambda row: row[0]
        )
        return {
            "feature": np.array([data.schema.names[row[0]] for row in listed], object),
            "split": np.array([row[1] for row in listed], object),
            "score": root.in_user_units([row[2] for row in listed]),
        }
