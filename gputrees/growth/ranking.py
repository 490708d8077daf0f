"""Give each tree of a batch its own order of every ranked column's levels."""

import numpy as np

from ..data.table import Encoded
from ..kernels.backend import Backend
from ..kernels.layout import Array, Batch, Search, Sums
from ..kernels.stages.ranking import (
    ALL_FOLDS,
    N_FOLDS,
    Ranking,
    choose_axes,
    code_levels,
    code_rows,
    sum_levels,
)

MAX_STRANDS = 32  # a warp's lanes
MANY_LEVELS = 1024  # fewer do not repay adding the strands up


def rank_levels(backend: Backend, search: Search, encoded: Encoded, fold_keys: Array) -> Batch:
    """The batch with its ranks. The roots in `search` must be summed up."""
    xp = backend.xp
    ranked = encoded.ranked
    n_trees, n_columns = search.roots.totals.shape
    n_ranked, n_rows = ranked.level.shape
    shape = n_trees, N_FOLDS + 1, ranked.n_levels
    n_strands = MAX_STRANDS if ranked.n_levels >= MANY_LEVELS else 1
    axes = xp.empty((n_trees, n_ranked, 1 + n_strands, n_columns))
    ranking = Ranking(fold_keys, axes, xp.empty(shape), xp.empty(shape, np.uint8))
    cells = xp.zeros((n_columns, 1 + n_trees * ranked.n_levels * N_FOLDS), np.int64)
    backend.run_tiles(
        sum_levels, n_trees, len(search.samples.row) // 2, search, ranked, ranking, cells
    )
    # One scan serves all trees and columns: it may wrap round, but differences stay exact.
    sums = Sums(xp.cumsum(cells.ravel()), cells.shape[1], n_columns)
    for kernel in (choose_axes, code_levels):
        backend.run(kernel, n_trees * n_ranked, search, ranked, sums, ranking, work=cells.size)
    codes = xp.empty((n_trees, n_ranked, n_rows), np.uint8)
    start = xp.arange(n_trees + 1) * n_rows
    backend.run_tiles(code_rows, n_trees, n_trees * n_rows, start, ranked, ranking, codes)
    return search.batch._replace(
        ranks=ranking.codes[:, ALL_FOLDS].astype(np.int32, order="C"),
        ranked_codes=codes.ravel(),
        ranked_size=n_ranked * n_rows,
    )


def ranking_bytes(encoded: Encoded, n_columns: int) -> int:
    """The working memory that one tree's ranks take."""
    level_bytes = 16 * N_FOLDS * n_columns + 10 * (N_FOLDS + 1)
    return encoded.ranked.level.size + encoded.ranked.n_levels * level_bytes
