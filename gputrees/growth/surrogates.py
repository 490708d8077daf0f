"""Give a level's splits their surrogates."""

import numpy as np

from ..kernels.backend import Backend
from ..kernels.layout import NO_SPLIT, STOP, Array, Jobs, Rules, Search, Splits
from ..kernels.rules.surrogates import UNDECIDED, group_surrogates, label_by_branch
from ..model.draft import join_rules, take_rules
from .grouping import Grouper, find_groupings, settle_jobs
from .partition import route
from .splitting import job_chunks, pick


def relabel(backend: Backend, search: Search, branches: Array) -> tuple[Search, Grouper]:
    xp, level, samples = backend.xp, search.level, search.samples
    n_nodes, loads = len(level.tree), xp.empty_like(samples.load)
    responses = xp.zeros((n_nodes, 2), np.int64)
    backend.run_tiles(
        label_by_branch, n_nodes, len(loads), level, samples, branches, loads, responses
    )
    nothing = xp.zeros(0, np.int64)
    search = search._replace(
        recipe=search.recipe._replace(n_classes=UNDECIDED),
        level=level._replace(totals=xp.zeros((n_nodes, UNDECIDED + 1), np.int64)),
        samples=samples._replace(load=loads, amount=nothing, square=nothing),
    )
    return search, Grouper(group_surrogates, responses)


def add_surrogates(
    backend: Backend,
    search: Search,
    splits: Splits,
    rules: Rules,
    first_child: Array,
    n_children: int,
) -> Rules:
    """Each split's rules, followed by its best surrogates."""
    xp, n_nodes, slots = backend.xp, len(splits.feature), search.batch.features.shape[1]
    undecided = splits._replace(fallback=xp.full(n_nodes, STOP, np.int8))
    branches = route(backend, search, undecided, rules, first_child, n_children)[0]
    search, grouper = relabel(backend, search, branches)
    chosen = []
    for jobs in job_chunks(backend, search, xp.flatnonzero(splits.n_branches), range(slots)):
        scores = find_groupings(backend, search, jobs, grouper).score
        scores[jobs.feature == splits.feature[jobs.node]] = NO_SPLIT
        ranking = xp.argsort(-scores.reshape(-1, slots), axis=1, kind="stable")
        best = (ranking + xp.arange(0, len(scores), slots)[:, None])[
            :, : search.recipe.max_surrogates
        ].ravel()
        chosen.append(pick(jobs, best[scores[best] >= 0]))
    jobs = Jobs(*map(xp.concatenate, zip(*chosen, strict=True)))
    if not len(jobs.node):
        return rules
    surrogates = settle_jobs(backend, search, jobs, grouper)[0]
    owners = xp.concatenate([xp.flatnonzero(xp.diff(rules.rule_start)), jobs.node])
    order = xp.argsort(owners, kind="stable")
    rule_start = xp.searchsorted(owners[order], xp.arange(n_nodes + 1))
    return take_rules(xp, join_rules(xp, [rules, surrogates]), order, rule_start)
