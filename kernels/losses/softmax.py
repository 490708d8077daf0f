"""The log loss of three or more classes, each with a score."""

import numpy as np

from ..common.maths import exp, log
from ..common.primitives import LANES, lane, long_chained
from ..layout import Array
from .interface import Loss, Observation
from .logistic import share_gradients


@long_chained
def write_totals(scores: Array, first: int, totals: Array, tops: Array) -> None:
    """`Observation.log_total` of the rows from `first`. A lane keeps to its own rows."""
    for place in range(lane(), len(totals), LANES):
        tops[np.uint64(place)] = -np.inf
        totals[np.uint64(place)] = 0.0
    for output in range(len(scores)):
        line = scores[output, first:]
        for place in range(lane(), len(totals), LANES):
            tops[np.uint64(place)] = max(tops[np.uint64(place)], line[np.uint64(place)])
    for output in range(len(scores)):
        line = scores[output, first:]
        for place in range(lane(), len(totals), LANES):
            totals[np.uint64(place)] += exp(line[np.uint64(place)] - tops[np.uint64(place)])
    for place in range(lane(), len(totals), LANES):
        totals[np.uint64(place)] = tops[np.uint64(place)] + log(totals[np.uint64(place)])


def value(row: Observation) -> float:
    return row.log_total - row.score if row.target == row.output else 0.0


def gradients(row: Observation) -> tuple[float, float]:
    share = min(exp(row.score - row.log_total), 1.0)
    return share_gradients(share, np.float64(row.target == row.output))


SOFTMAX = Loss(value, gradients, link="softmax", write_totals=write_totals, is_bounded=True)
