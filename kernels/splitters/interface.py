"""What a node step asks of a splitter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..runtime.binding import Slot


@dataclass(frozen=True, eq=False)
class Splitter:
    """A *job* is a node and a feature. Its table has an entry for each code that occurs."""

    find_cut: Callable[..., Any]  # a job's best cut of ordered codes, as `best_cut.find_cut`
    group_levels: Callable[..., None]  # its best grouping, as `subsets.group_subsets`
    choose: Callable[..., int]  # the winner among a node's candidates, as `competition.choose`
    place_threshold: Callable[..., float]  # as `best_cut.place_threshold`
    drawn_code: Callable[..., int]  # as `random_cut.drawn_code`
    draws_cut: bool = False  # it tries only the cut after `drawn_code`
    groups_numbers: bool = False  # ordered codes are grouped too, not cut
    groups_alone: bool = False  # `group_levels` is for one thread, not a team
    is_binary: bool = True
    max_declared: int = 0  # with up to this many levels, absent ones get empty branches
    cuts_at_best_gain: bool = False  # a search of many byte columns at once may do for `find_cut`


splitter: Splitter = Slot("splitter")  # type: ignore[assignment]
