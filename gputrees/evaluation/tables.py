"""Score one table of counts."""

from typing import Any

import numpy as np

from ..data.weights import are_whole, exact_sum, to_fixed, unit_for
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import WEIGHT, Sums, TreeParams
from ..kernels.objectives.criteria import with_criterion
from ..kernels.objectives.scoring import score_one_table


def score_counts(counts: Any, criterion: str) -> float:
    table = np.asarray(counts, np.float64)
    if table.ndim != 2 or not (np.isfinite(table).all() and (table >= 0).all() and table.any()):
        raise ValueError(
            "counts must be a table of branches by classes, with finite, non-negative numbers "
            f"that are not all zero, not {counts!r:.80}."
        )
    table = table[table.any(axis=1)]
    unit = unit_for(exact_sum(table.ravel()), are_whole(table))
    running = np.zeros((WEIGHT + table.shape[1], len(table) + 1), np.int64)
    running[WEIGHT:, 1:] = np.cumsum(to_fixed(table, unit), axis=0).T
    score = np.zeros(1)
    sums = Sums(running.ravel(), len(table) + 1, len(running))
    CpuBackend().run(
        score_one_table, 1, with_criterion(TreeParams(unit=unit), criterion), sums, score
    )
    return float(score[0])
