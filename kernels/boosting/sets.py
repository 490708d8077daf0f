"""Divide a page of levels in two by a node's own gradients (after Fisher, 1958).

A level's *key* is its Newton step less the node's, shrunk toward 0. Levels with few rows in the
node count as missing. The candidates are the sets of levels whose keys pass some share of the
greatest key, or of the least: that needs no sort, and so few choices fit less noise.
"""

from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import LANES, lane, product, team_best, team_sum
from ..layout import Array
from .cells import (
    Cell,
    Spot,
    Terms,
    cell_at,
    free_purity,
    gain_over,
    hessian_in,
    minus,
    monotone_purity,
    plus,
    rows_in,
    sum_cells,
    terms_of,
)
from .layout import Round

MIN_LEVEL_ROWS = 3
PRIOR_ROWS = 5.0
N_SHARES = 3  # on each side
CHANCE_GAIN = 0.7  # of `Scales.noise`, for each level: in pure noise it is 2 / pi


class Page(NamedTuple):
    cells: Array
    missing: int
    whole: Cell
    gaps: Cell  # with the thin levels
    n_levels: int  # that are not thin
    mean: float  # gradient over hessian
    prior: float


def is_thin(terms: Terms, cell: Cell) -> bool:
    return rows_in(terms, cell) < MIN_LEVEL_ROWS


def read_page(terms: Terms, cells: Array, missing: int) -> Page:
    """All lanes must call it, as they must each function here that takes no one cell."""
    whole = sum_cells(cells, missing + 1)
    filled = Cell(0, 0)
    count = 0
    for code in range(lane(), missing, LANES):
        cell = cell_at(cells, code)
        filled = plus(filled, Cell(0, 0) if is_thin(terms, cell) else cell)
        count += not is_thin(terms, cell)
    gaps = minus(whole, Cell(team_sum(filled.gradient), team_sum(filled.packed)))
    hessian = max(hessian_in(terms, whole), 1.0)
    prior = product(PRIOR_ROWS, hessian) / max(rows_in(terms, whole), 1)
    mean = np.float64(whole.gradient) / hessian
    return Page(cells, missing, whole, gaps, team_sum(count), mean, prior)


def key_of(terms: Terms, page: Page, cell: Cell) -> float:
    hessian = hessian_in(terms, cell)
    return (np.float64(cell.gradient) - product(hessian, page.mean)) / (hessian + page.prior)


def level_key(terms: Terms, page: Page, code: int) -> float:
    """0 for a thin level, which so passes no bar."""
    cell = cell_at(page.cells, code)
    return 0.0 if is_thin(terms, cell) else key_of(terms, page, cell)


def extreme_key(terms: Terms, page: Page, sign: float) -> float:
    top = 0.0
    for code in range(lane(), page.missing, LANES):
        top = max(top, sign * level_key(terms, page, code))
    return team_best(top, 0)[0]


def sign_of(candidate: int) -> float:
    return 1.0 if candidate < N_SHARES else -1.0


def bar_of(candidate: int, extreme: float) -> float:
    return product(extreme, np.float64(candidate % N_SHARES) / N_SHARES)


def takes_gaps(terms: Terms, page: Page, sign: float, bar: float) -> bool:
    return sign * key_of(terms, page, page.gaps) > bar


def left_of(terms: Terms, page: Page, sign: float, bar: float) -> Cell:
    gradient = packed = 0
    for code in range(lane(), page.missing, LANES):
        cell = cell_at(page.cells, code)
        is_left = sign * level_key(terms, page, code) > bar
        gradient += cell.gradient * is_left
        packed += cell.packed * is_left
    left = Cell(team_sum(gradient), team_sum(packed))
    return plus(left, page.gaps) if takes_gaps(terms, page, sign, bar) else left


def search_page(state: Round, spot: Spot, line: int, cells: Array) -> tuple[float, Any]:
    """The best set's gain, less what chance would give, and its candidate."""
    terms = terms_of(state, spot)
    page = read_page(terms, cells, state.lines.missing[line])
    best = extreme = 0.0
    chosen = 0
    for candidate in range(2 * N_SHARES if page.n_levels > 1 else 0):
        sign = sign_of(candidate)
        if candidate % N_SHARES == 0:
            extreme = extreme_key(terms, page, sign)
        left = left_of(terms, page, sign, bar_of(candidate, extreme))
        purity = free_purity(terms, left, minus(page.whole, left))
        if state.settings.is_monotone:
            purity = monotone_purity(terms, left, minus(page.whole, left), 0)
        if purity > best:
            best, chosen = purity, candidate
    chance = product(CHANCE_GAIN * (page.n_levels - 1), state.scales.noise[spot.output])
    return max(gain_over(state, terms, page.whole, best) - chance, 0.0), chosen


def write_set(terms: Terms, page: Page, sign: float, bar: float, side: int, out: Array) -> None:
    """Each code's side, as a bit of `out`. Gaps and thin levels take `side`."""
    for byte in range(lane(), len(out), LANES):
        bits = 0
        for bit in range(8):
            code = 8 * byte + bit
            goes_right: Any = side
            if code < page.missing and not is_thin(terms, cell_at(page.cells, code)):
                goes_right = np.int64(not sign * level_key(terms, page, code) > bar)
            bits |= goes_right << bit
        out[byte] = bits


def side_in_set(bits: Array, code: Any) -> Any:
    return np.int64(bits[np.uint32(code) >> 3]) >> (np.int64(code) & 7) & 1
