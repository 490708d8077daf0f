"""Run the kernels that group a feature's codes into branches, and turn groups into rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.backend import Backend, Rule, starts_of
from ..kernels.layout import (
    BINARY,
    FRACTIONS,
    MERGE,
    MULTIWAY,
    Array,
    Candidates,
    Groups,
    Jobs,
    Rules,
    Search,
    Sums,
    Tables,
)
from ..kernels.rules.grouping import MOST_DECLARED, group_singly, group_subsets, write_entries
from ..kernels.rules.merging import group_by_merging
from ..model.draft import join_rules

GROUPERS: dict[int, Rule] = {BINARY: group_subsets, MULTIWAY: group_singly, MERGE: group_by_merging}


class Grouper(NamedTuple):
    kernel: Rule
    extra: Array  # the kernel's last argument


class Grouped(NamedTuple):
    """A chunk of jobs after their kernel has run."""

    jobs: Jobs
    tables: Tables
    groups: Groups
    found: Candidates


def branching_grouper(backend: Backend, search: Search) -> Grouper:
    return Grouper(GROUPERS[search.recipe.branching], backend.xp.zeros((0, 0)))


def new_groups(backend: Backend, tables: Tables) -> Groups:
    xp, n_jobs, n_columns = backend.xp, len(tables.first), tables.sums.n_columns
    start = starts_of(xp, 2 * (tables.end - tables.first) + 4)
    size = int(start[-1])
    return Groups(
        start=start,
        branch=xp.zeros(size, np.int32),
        n_branches=xp.zeros(n_jobs, np.int32),
        default=xp.zeros(n_jobs, np.int32),
        score=xp.zeros(n_jobs),
        log_p=xp.zeros(n_jobs),
        sums=Sums(xp.empty(size * n_columns, np.int64), size, n_columns),
        key=xp.empty(size),
        index=xp.empty(size, np.int32),
        axis=xp.empty((n_jobs, 2, n_columns)),
    )


def group_chunk(backend: Backend, search: Search, jobs: Jobs, grouper: Grouper) -> Grouped:
    tables, n_jobs = backend.tabulate(search, jobs), len(jobs.node)
    groups, found = new_groups(backend, tables), backend.no_candidates(n_jobs)
    arguments = search, jobs, tables, groups, found, grouper.extra
    backend.run(grouper.kernel, n_jobs, *arguments, work=16 * len(groups.key))
    return Grouped(jobs, tables, groups, found)


def group_jobs(backend: Backend, search: Search, jobs: Jobs, grouper: Grouper) -> Iterator[Grouped]:
    chunks = backend.table_chunks(search, jobs)
    return (group_chunk(backend, search, some, grouper) for _, some in chunks)


def find_groupings(backend: Backend, search: Search, jobs: Jobs, grouper: Grouper) -> Candidates:
    parts = [grouped.found for grouped in group_jobs(backend, search, jobs, grouper)]
    return Candidates(*map(backend.xp.concatenate, zip(*parts, strict=True)))


def rules_of(backend: Backend, search: Search, grouped: Grouped) -> Rules:
    """One rule for each job. Its agreement is the job's score, which suits a surrogate."""
    xp, (jobs, tables, groups, _) = backend.xp, grouped
    room = tables.end - tables.first
    if search.recipe.missing == FRACTIONS:
        room = xp.maximum(room, xp.minimum(search.codes.n_values[jobs.feature], MOST_DECLARED))
    start = starts_of(xp, room)
    size = int(start[-1])
    keys, branches = xp.empty(size), xp.full(size, -1, np.int32)
    backend.run(write_entries, len(room), search, jobs, tables, groups, start, keys, branches)
    kept = xp.flatnonzero(branches >= 0)
    by_rule = jobs.feature, groups.default, groups.score
    entries = xp.searchsorted(kept, start), keys[kept], branches[kept]
    return Rules(xp.arange(len(room) + 1), *by_rule, *entries)


def settle_jobs(
    backend: Backend, search: Search, jobs: Jobs, grouper: Grouper
) -> tuple[Rules, Array, Array]:
    """Group the winners once more, now keeping their rules, branch counts and log p-values."""
    xp, rules, n_branches, log_p = backend.xp, [], [], []
    for grouped in group_jobs(backend, search, jobs, grouper):
        rules.append(rules_of(backend, search, grouped))
        n_branches.append(grouped.groups.n_branches)
        log_p.append(grouped.groups.log_p)
    return join_rules(xp, rules), xp.concatenate(n_branches), xp.concatenate(log_p)
