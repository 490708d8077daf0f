"""Show the scores behind a tree's choice."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ..device import choose_backend, runs_beside_its_data
from ..evaluation.tables import score_counts
from ..growth.grouping import Grouped, Grouper, branching_grouper, group_chunk, group_jobs, rules_of
from ..growth.members import Sampling, plan_members
from ..growth.plan import Extent
from ..growth.roots import plant, sum_level
from ..kernels.backend import Backend
from ..kernels.layout import BINARY, NO_SPLIT, Array, Jobs, Search
from ..kernels.rules.cuts import list_cut_scores
from ..kernels.rules.grouping import MOST_ENUMERATED, group_subsets, level_moved
from ..kernels.rules.selection import groups_levels, report_scores
from ..model.committee import Committee
from ..model.fitted import Fitted
from ..model.reading import Condition, conditions_from
from ..model.wording import condition_text
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .parameters import CLASS_CRITERIA, CRITERIA, NUMBER_CRITERIA, check, one_of
from .tree import encode_table

Listed = Iterator[tuple[int, str, float]]  # feature, split, score on the kernels' scale
MOST_NAMED = 12


def score_table(counts: Any, criterion: str) -> float:
    """Score a branches by classes table.

    "gini" and "entropy" give the drop in impurity, entropy in bits; "gain_ratio" divides that by
    the entropy of the branch sizes; "chi2" is Pearson's statistic; "tschuprow" is t itself.
    """
    check("criterion", criterion, one_of(CLASS_CRITERIA), "score_table")
    return score_counts(counts, CRITERIA[criterion])


def list_cuts(backend: Backend, search: Search, jobs: Jobs, about: Fitted) -> Listed:
    xp = backend.xp
    for _, some in backend.table_chunks(search, jobs):
        tables = backend.tabulate(search, some)
        scores, thresholds = xp.full((len(tables.code), 2), NO_SPLIT), xp.zeros(len(tables.code))
        backend.run(list_cut_scores, len(scores), search, some, tables, scores, thresholds)
        scores, thresholds, first, features = backend.download(
            (scores, thresholds, tables.first, some.feature)
        )
        for entry, side in np.argwhere(scores >= 0).tolist():
            index = int(features[np.searchsorted(first, entry, side="right") - 1])
            keys = [float(thresholds[entry]), math.inf]
            left = conditions_from(index, about.schema.features[index], keys, [0, 1], 2)[0]
            yield index, condition_text(about, left, side == 1), scores[entry, side]


def list_subsets(grouped: Grouped, trace: Array, about: Fitted) -> Listed:
    """Replay the kernel's steps, each of which moved one level to the other side."""
    for job, index in enumerate(grouped.jobs.feature.tolist()):
        codes = grouped.tables.code[grouped.tables.first[job] : grouped.tables.end[job]].tolist()
        order, left = grouped.groups.index[grouped.groups.start[job] :], dict[int, None]()
        missing = len(about.schema.features[index].levels)
        for step, score in enumerate(trace[job][trace[job] >= 0].tolist(), 1):
            code = codes[level_moved(step) if len(codes) <= MOST_ENUMERATED else order[step - 1]]
            if left.pop(code, True):
                left[code] = None
            levels = tuple(islice((own for own in left if own != missing), MOST_NAMED + 1))
            text = condition_text(
                about, Condition(index, levels=tuple(sorted(levels[:MOST_NAMED]))), missing in left
            )
            yield index, text + " and more" * (len(levels) > MOST_NAMED), score


def list_groupings(backend: Backend, search: Search, grouped: Grouped, about: Fitted) -> Listed:
    rules, grouped = backend.download((rules_of(backend, search, grouped), grouped))
    for job in np.flatnonzero(grouped.found.score >= 0):
        index, entries = int(rules.rule_feature[job]), slice(*rules.entry_start[job : job + 2])
        keys, branches = rules.entry_key[entries].tolist(), rules.entry_branch[entries].tolist()
        conditions = conditions_from(
            index, about.schema.features[index], keys, branches, grouped.groups.n_branches[job]
        )
        has_gaps = grouped.tables.code[grouped.tables.end[job] - 1] == int(
            search.codes.n_values[index]
        )
        missing_branch = rules.rule_default[job] if has_gaps else -1
        texts = (
            condition_text(about, own, branch == missing_branch)
            for branch, own in enumerate(conditions)
        )
        yield index, " | ".join(texts), grouped.found.score[job]


def list_candidates(backend: Backend, search: Search, about: Fitted) -> Listed:
    xp = backend.xp
    is_grouped = groups_levels(search.recipe, search.codes.kind)
    cut, grouped = (
        Jobs(xp.zeros(len(own), np.int64), own.astype(np.int32))
        for own in (xp.flatnonzero(~is_grouped), xp.flatnonzero(is_grouped))
    )
    yield from list_cuts(backend, search, cut, about)
    if search.recipe.branching != BINARY:
        for own in group_jobs(backend, search, grouped, branching_grouper(backend, search)):
            yield from list_groupings(backend, search, own, about)
        return
    for _, some in backend.table_chunks(search, grouped):
        n_steps = max(2**MOST_ENUMERATED, int(search.codes.n_values[some.feature].max()))
        trace = xp.full((len(some.node), n_steps), NO_SPLIT)
        own = group_chunk(backend, search, some, Grouper(group_subsets, trace))
        yield from list_subsets(backend.download(own), backend.download(trace), about)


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
    (n_rows, n_features), about = data.X.shape, Fitted(data.schema, data.classes, Committee((), ()))
    plan = tree._plan(data, n_features, Extent(data.n_used, data.total_weight))
    with choose_backend(device, None, data.X.size, data.X) as backend:
        data = data.on(backend)
        table = encode_table(backend, data, plan)
        members = plan_members(range(1), Sampling(0, n_rows), data.weights, n_features, False)
        draw = members.draw(backend, range(1), table.labels)
        search = plant(backend, table, plan.recipe._replace(unit=members.unit), draw)
        sum_level(backend, search, table.target, 0)
        listed = sorted(list_candidates(backend, search, about), key=lambda row: row[0])
        scores = backend.xp.asarray(np.array([row[2] for row in listed], np.float64))
        backend.run(
            report_scores, len(scores), search, backend.xp.zeros(len(scores), np.int64), scores
        )
        return {
            "feature": np.array([data.schema.names[row[0]] for row in listed], object),
            "split": np.array([row[1] for row in listed], object),
            "score": backend.download(scores),
        }
