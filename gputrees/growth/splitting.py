"""Find the splits of all open nodes of a layer at once."""

from collections.abc import Iterator

import numpy as np

from ..kernels.backend import Backend
from ..kernels.blank import no_lookups
from ..kernels.common.randomness import list_jobs
from ..kernels.layout import Array, Candidates, Jobs, Lookups, Search, Splits
from ..kernels.stages.selection import Round, choose_splits, report_scores
from .grouping import are_grouped, find_groupings, grouper_of, settle_jobs

JOB_BYTES = 160


def pick(jobs: Jobs, places: Array) -> Jobs:
    return Jobs(jobs.node[places], jobs.feature[places])


def job_chunks(backend: Backend, search: Search, nodes: Array, slots: range) -> Iterator[Jobs]:
    """The features at `slots` of each node's order, for as many nodes at a time as fit."""
    xp = backend.xp
    step = max(1, backend.room() // (JOB_BYTES * len(slots)))
    for first in range(0, len(nodes), step):
        some = nodes[first : first + step]
        count = len(some) * len(slots)
        jobs = Jobs(xp.empty(count, np.int64), xp.empty(count, np.int32))
        backend.run(list_jobs, count, search, some, slots.start, jobs)
        yield jobs


def find_candidates(backend: Backend, search: Search, jobs: Jobs, has_groups: bool) -> Candidates:
    if not has_groups:
        return backend.find_cuts(search, jobs)
    xp = backend.xp
    found = backend.no_candidates(len(jobs.node))
    is_grouped = are_grouped(search, search.codes.kind[jobs.feature])
    for groups, places in enumerate((xp.flatnonzero(~is_grouped), xp.flatnonzero(is_grouped))):
        if len(places):
            some = pick(jobs, places)
            grouper = grouper_of(backend, search)
            part = (
                find_groupings(backend, search, some, grouper)
                if groups
                else backend.find_cuts(search, some)
            )
            for field, values in zip(found, part, strict=True):
                field[places] = values
    return found


def no_splits(backend: Backend, n_nodes: int) -> Splits:
    kinds = (np.int32, np.int32, np.int32, np.float64, np.int8, np.float64, np.float64)
    return Splits(*(backend.xp.zeros(n_nodes, kind) for kind in kinds))


def choose_features(backend: Backend, search: Search, risks: Array, has_groups: bool) -> Splits:
    """Nodes whose drawn features cannot split get one more round, with all the others."""
    xp = backend.xp
    n_drawn = search.params.n_drawn
    splits = no_splits(backend, len(risks))
    nodes = xp.flatnonzero(risks)
    for slots in (range(n_drawn), range(n_drawn, search.batch.features.shape[1])):
        if not (len(slots) and len(nodes)):
            break
        barren = []
        for jobs in job_chunks(backend, search, nodes, slots):
            found = find_candidates(backend, search, jobs, has_groups)
            barren.append(xp.empty(len(jobs.node) // len(slots), np.bool_))
            arguments = (
                search,
                jobs,
                found,
                Round(len(slots), slots.start > 0, risks, barren[-1]),
                splits,
            )
            backend.run(choose_splits, len(barren[-1]), *arguments, work=len(jobs.node))
        if slots.stop < search.batch.features.shape[1]:
            nodes = nodes[xp.concatenate(barren)]
    return splits


def find_splits(
    backend: Backend, search: Search, risks: Array, has_groups: bool
) -> tuple[Splits, Lookups]:
    """`risks` is 0 for a node that stays a leaf. The lookups start by node."""
    xp = backend.xp
    n_nodes = len(risks)
    splits = choose_features(backend, search, risks, has_groups)
    nodes = xp.flatnonzero(xp.isnan(splits.threshold)) if has_groups else ()
    if not len(nodes):
        return splits, no_lookups(xp, n_nodes + 1)
    jobs = Jobs(nodes, splits.feature[nodes])
    grouper = grouper_of(backend, search)
    settled = settle_jobs(backend, search, jobs, grouper)
    backend.run(report_scores, len(nodes), search, nodes, settled.scores)
    splits.score[nodes] = settled.scores
    splits.n_branches[nodes] = settled.n_branches
    splits.log_p[nodes] = settled.log_p
    lookup_start = xp.searchsorted(nodes, xp.arange(n_nodes + 1))
    return splits, settled.lookups._replace(lookup_start=lookup_start)
