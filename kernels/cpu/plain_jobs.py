"""The breadth-first engine's search for plain cuts, when threads share one tree's features."""

import math
from typing import Any

from ..common.columns import store
from ..layout import Candidates, Jobs, Search, Span
from ..objectives.scoring import node_weight
from ..splitters.limits import limits_of
from .scoring import Node, Walk


def find_plain_cuts(own: Span, search: Search, jobs: Jobs, room: Any, out: Candidates) -> None:
    layer = search.layer
    for job in range(own.first, own.end):
        number = jobs.node[job]
        tree = layer.tree[number]
        totals = layer.totals[number]
        limits = limits_of(search.params, search.batch.weight[tree])
        first, end = layer.start[number], layer.start[number + 1]
        node = Node(tree, layer.key[number], first, end, totals, node_weight(totals), limits)
        if job == own.first or jobs.node[job - 1] != number:
            store.open_search(search, node, room)
        cut = store.best_cut(search, node, Walk(jobs.feature[job : job + 1], 0, 1), room)
        out.score[job] = out.gain[job] = cut.gain
        out.low[job], out.high[job] = cut.low, cut.high
        out.fallback[job] = cut.fallback
        out.log_p[job] = math.nan
