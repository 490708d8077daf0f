"""Run the kernels that group a feature's codes into branches, and turn groups into lookups."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.backend import Backend, Kernel, starts_of
from ..kernels.layout import Array, Candidates, Groups, Histograms, Jobs, Lookups, Search, Sums
from ..kernels.splitters.choices import splitter_of
from ..kernels.splitters.entries import write_entries
from ..kernels.stages.selection import groups_levels
from ..model.draft import join_lookups


class Grouper(NamedTuple):
    kernel: Kernel
    extra: Array  # the kernel's last argument


class Grouped(NamedTuple):
    """A chunk of jobs after their kernel has run."""

    histograms: Histograms
    groups: Groups
    found: Candidates


class Settled(NamedTuple):
    """Each job's grouping as it finally stands."""

    lookups: Lookups
    scores: Array  # on the kernels' scale
    n_branches: Array
    log_p: Array


def are_grouped(search: Search, kinds: Array) -> Array:
    return groups_levels(search.params, kinds, splitter_of(search.params).groups_numbers)


def grouper_of(backend: Backend, search: Search) -> Grouper:
    return Grouper(splitter_of(search.params).group_levels, backend.xp.zeros((0, 0)))


def new_groups(backend: Backend, histograms: Histograms) -> Groups:
    xp = backend.xp
    n_jobs = len(histograms.first)
    n_columns = histograms.sums.n_columns
    start = starts_of(xp, 2 * (histograms.end - histograms.first) + 4)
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
    histograms = backend.tabulate(search, jobs)
    n_jobs = len(jobs.node)
    groups = new_groups(backend, histograms)
    found = backend.no_candidates(n_jobs)
    arguments = search, histograms, groups, found, grouper.extra
    backend.run(grouper.kernel, n_jobs, *arguments, work=16 * len(groups.key))
    return Grouped(histograms, groups, found)


def group_jobs(backend: Backend, search: Search, jobs: Jobs, grouper: Grouper) -> Iterator[Grouped]:
    chunks = backend.histogram_chunks(search, jobs)
    return (group_chunk(backend, search, some, grouper) for _, some in chunks)


def find_groupings(backend: Backend, search: Search, jobs: Jobs, grouper: Grouper) -> Candidates:
    parts = [grouped.found for grouped in group_jobs(backend, search, jobs, grouper)]
    return Candidates(*map(backend.xp.concatenate, zip(*parts, strict=True)))


def lookups_of(backend: Backend, search: Search, grouped: Grouped) -> Lookups:
    """One for each job."""
    xp = backend.xp
    histograms, groups, _ = grouped
    features = histograms.jobs.feature
    room = histograms.end - histograms.first
    if max_declared := splitter_of(search.params).max_declared:
        room = xp.maximum(room, xp.minimum(search.codes.n_values[features], max_declared))
    start = starts_of(xp, room)
    size = int(start[-1])
    roomy = Lookups(
        lookup_start=xp.arange(len(room) + 1),
        lookup_feature=features,
        lookup_default=groups.default,
        lookup_agreement=xp.ones(len(room)),
        entry_start=start,
        entry_key=xp.empty(size),
        entry_branch=xp.full(size, -1, np.int32),
    )
    backend.run(write_entries, len(room), search, histograms, groups, roomy)
    kept = xp.flatnonzero(roomy.entry_branch >= 0)
    return roomy._replace(
        entry_start=xp.searchsorted(kept, start),
        entry_key=roomy.entry_key[kept],
        entry_branch=roomy.entry_branch[kept],
    )


def settle_jobs(backend: Backend, search: Search, jobs: Jobs, grouper: Grouper) -> Settled:
    """Group the winners once more, now keeping all about them."""
    lookups = []
    by_job = []
    for grouped in group_jobs(backend, search, jobs, grouper):
        lookups.append(lookups_of(backend, search, grouped))
        by_job.append((grouped.groups.score, grouped.groups.n_branches, grouped.groups.log_p))
    joined = map(backend.xp.concatenate, zip(*by_job, strict=True))
    return Settled(join_lookups(backend.xp, lookups), *joined)
