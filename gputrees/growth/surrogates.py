"""Give a layer's splits their surrogates."""

import numpy as np

from ..kernels.backend import Backend
from ..kernels.layout import NO_SPLIT, STOP, Array, Jobs, Lookups, Search, Splits
from ..kernels.objectives.criteria import with_criterion
from ..kernels.splitters.surrogates import LEFT, RIGHT, UNDECIDED, group_surrogates, label_by_branch
from ..model.draft import join_lookups, take_lookups
from .grouping import Grouper, find_groupings, settle_jobs
from .partition import Children, route
from .splitting import job_chunks, pick


def relabel(backend: Backend, search: Search, branches: Array) -> tuple[Search, Grouper]:
    xp = backend.xp
    layer = search.layer
    samples = search.samples
    n_nodes = len(layer.tree)
    all_packed = xp.empty_like(samples.packed)
    responses = xp.zeros((n_nodes, 2), np.int64)
    backend.run_tiles(
        label_by_branch, n_nodes, len(all_packed), search, branches, all_packed, responses
    )
    search = search._replace(
        params=with_criterion(search.params, "gini")._replace(n_classes=UNDECIDED),
        layer=layer._replace(totals=xp.zeros((n_nodes, UNDECIDED + 1), np.int64)),
        samples=samples._replace(packed=all_packed, amounts=samples.amounts[:0]),
    )
    return search, Grouper(group_surrogates, responses)


def may_be_undecided(backend: Backend, search: Search, splits: Splits, lookups: Lookups) -> Array:
    """(nodes,) bool. A fold's tree sees only the table's own rows, so many of its splits cannot."""
    xp = backend.xp
    is_split = splits.n_branches > 0
    if not search.batch.complete.size:
        return is_split
    feature = splits.feature * is_split
    n_entries = xp.diff(lookups.entry_start[lookups.lookup_start])
    knows_all = ~xp.isnan(splits.threshold) | (n_entries == search.codes.n_values[feature])
    return is_split & ~(knows_all & search.batch.complete[search.layer.tree, feature])


def add_surrogates(
    backend: Backend, search: Search, splits: Splits, lookups: Lookups, children: Children
) -> Lookups:
    """Each split's lookups, followed by its best surrogates."""
    xp = backend.xp
    n_nodes = len(splits.feature)
    slots = search.batch.features.shape[1]
    is_wanted = may_be_undecided(backend, search, splits, lookups)
    wanted = xp.flatnonzero(is_wanted)
    if not len(wanted):
        return lookups
    undecided = splits._replace(
        n_branches=splits.n_branches * is_wanted, fallback=xp.full(n_nodes, STOP, np.int8)
    )
    branches = route(backend, search, undecided, lookups, children).branches
    search, grouper = relabel(backend, search, branches)
    if search.batch.unaltered.size:  # the majority is that of the rows' own weights
        backend.sum_nodes(search)
        lead = search.layer.totals[:, LEFT] - search.layer.totals[:, RIGHT]
        splits.fallback[:] = xp.where(lead == 0, STOP, lead < 0) * (splits.n_branches > 0)
    if not search.params.max_surrogates:
        return lookups
    chosen = []
    for jobs in job_chunks(backend, search, wanted, range(slots)):
        scores = find_groupings(backend, search, jobs, grouper).score
        scores[jobs.feature == splits.feature[jobs.node]] = NO_SPLIT
        ranking = xp.argsort(-scores.reshape(-1, slots), axis=1, kind="stable")
        best = (ranking + xp.arange(0, len(scores), slots)[:, None])[
            :, : search.params.max_surrogates
        ].ravel()
        chosen.append(pick(jobs, best[scores[best] >= 0]))
    jobs = Jobs(*map(xp.concatenate, zip(*chosen, strict=True)))
    if not len(jobs.node):
        return lookups
    settled = settle_jobs(backend, search, jobs, grouper)
    surrogates = settled.lookups._replace(lookup_agreement=settled.scores)
    owners = xp.concatenate([xp.flatnonzero(xp.diff(lookups.lookup_start)), jobs.node])
    order = xp.argsort(owners, kind="stable")
    lookup_start = xp.searchsorted(owners[order], xp.arange(n_nodes + 1))
    return take_lookups(xp, join_lookups(xp, [lookups, surrogates]), order, lookup_start)
