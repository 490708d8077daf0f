"""Choose the rows that early stopping holds out."""

import math

import numpy as np

from ...kernels.layout import Array
from ..members import FOLD_STREAM, hashes, member_keys, stream

ENOUGH_ROWS = 1000  # held out; with fewer, more shares are held out, each by a run of its own
ENOUGH_EVENTS = 100  # likewise
MAX_SHARES = 5  # for want of rows
MAX_SHARES_FOR_EVENTS = 10


def share_numbers(strata: Array, groups: Array, fraction: float, seed: int) -> Array:
    """Each row's share, or -1. A share has its part of each stratum, but never a whole one.

    A group goes as one, and counts for the rarest stratum among its rows.
    """
    by_rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    sizes = np.bincount(groups)
    stratum = np.full(len(sizes), len(by_rarity), np.uint16)
    np.minimum.at(stratum, groups, by_rarity[strata].astype(np.uint16))
    order = np.argsort(hashes(stream(member_keys(seed, range(1)), FOLD_STREAM), len(sizes))[0])
    order = order[np.argsort(stratum[order], kind="stable")]
    stratum, sizes = stratum[order], sizes[order]
    totals = np.bincount(stratum, sizes)
    through = np.cumsum(sizes) - (np.cumsum(totals) - totals)[stratum]
    number = np.floor((through - sizes) / totals[stratum] / fraction).astype(np.int64)
    share = np.empty(len(order), np.int64)
    share[order] = np.where((number == 0) & (through == totals[stratum]), -1, number)
    return share[groups]


def held_out_shares(
    strata: Array, is_event: Array, groups: Array, plan: tuple[float, bool], seed: int
) -> list[Array]:
    """Masks of rows, on the host. `plan` has a share's size, and whether there may be several."""
    fraction, takes_several = plan
    share = share_numbers(
        strata, np.arange(len(strata)) if groups is None else groups, fraction, seed
    )

    def count_needed(is_counted: Array, enough: int, most: int) -> int:
        running = np.cumsum(np.bincount(share[is_counted & (share >= 0)]))
        return min(int(np.searchsorted(running, enough)) + 1, len(running), most)

    n_shares = max(
        count_needed(share >= 0, ENOUGH_ROWS, min(MAX_SHARES, math.floor(1 / fraction))),
        count_needed(is_event, ENOUGH_EVENTS, MAX_SHARES_FOR_EVENTS),
    )
    masks = [share == number for number in range(n_shares if takes_several else 1)]
    return [mask for mask in masks if mask.any()]
