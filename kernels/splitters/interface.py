"""What the engine asks of a splitter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..runtime.binding import Slot


@dataclass(frozen=True, eq=False)
class Splitter:
    """A *job* is a node and a feature. Its histogram has an entry for each code that occurs."""

    find_cut: Callable[..., Any]  # a job's best cut of ordered codes, as `best_cut.best_among`
    group_levels: Callable[..., None]  # a kernel, as `subsets.group_subsets`
    best_job: Callable[..., int]  # the winner among a node's jobs, as `competition.best_job`
    place_threshold: Callable[..., float]  # as `best_cut.place_threshold`
    drawn_entry: Callable[..., int]  # as `random_cut.drawn_entry`
    draws_cut: bool = False  # it tries only the cut before `drawn_entry`
    groups_numbers: bool = False  # ordered codes are grouped too, not cut
    max_declared: int = 0  # with up to this many levels, absent ones get empty branches
    cuts_at_best_gain: bool = False  # the growers of plain cuts may stand in for `find_cut`
    shares_cuts: bool = True  # several teams may each search a part of one job's cuts


splitter: Splitter = Slot("splitter")  # type: ignore[assignment]
