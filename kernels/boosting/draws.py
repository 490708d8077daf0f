"""What a node may search: the lines and cuts that it draws, and that may join its path."""

from typing import Any

import numpy as np

from ..common.randomness import mix
from ..tree.features import draw_walk
from .cells import Spot
from .layout import Round

DRAWN_CUTS = 2


def cut_draw(state: Round, spot: Spot, line: int) -> tuple[Any, Any]:
    """A mask and a phase for `is_cut_drawn`: evenly spaced cuts, from a random start."""
    facts = state.nodes.facts
    mask = 0
    if state.settings.draws_cuts and facts[spot.output, 0].key >> np.uint64(63):
        while state.lines.missing[line] > (mask + 1) * DRAWN_CUTS:
            mask = 2 * mask + 1
    key = mix(facts[spot.output, spot.node].key - np.uint64(state.lines.draw[line] + 1))
    return mask, np.int64(key >> np.uint64(40))


def is_cut_drawn(draw: tuple[int, int], code: int) -> bool:
    mask, phase = draw
    return (code + phase) & mask == 0


def is_drawn_at(state: Round, spot: Spot, line: int) -> bool:
    shuffle = state.shuffles[spot.output]
    if state.settings.n_drawn == len(shuffle):
        return True
    key = state.nodes.facts[spot.output, spot.node].key
    start, stride = draw_walk(state.strides, key, len(shuffle))
    return (start + shuffle[state.lines.draw[line]] * stride) % len(
        shuffle
    ) < state.settings.n_drawn


def step_up(state: Round, output: int, node: int) -> tuple[Any, Any]:
    """The node's parent, and the line that that splits on."""
    parent = np.int64(state.nodes.facts[output, node].parent)
    return parent, np.int64(state.nodes.splits[output, parent].feature)


def shares_a_group(state: Round, spot: Spot, line: int) -> bool:
    groups = state.lines.groups
    for word in range(groups.shape[1]):
        common = groups[line, word]
        node: Any = np.int64(spot.node)
        while node:
            node, above = step_up(state, spot.output, node)
            common &= groups[above, word]
        if common:
            return True
    return groups.shape[1] == 0


def is_tried(state: Round, spot: Spot, line: int) -> bool:
    """Under limits on interactions a path's own features need no draw, lest it have no other."""
    lines = state.lines
    most = state.settings.max_interacting
    is_on_path = False
    n_others = 0  # exact up to two
    other = -1
    node: Any = np.int64(spot.node if most or lines.groups.shape[1] else 0)
    while node:
        node, above = step_up(state, spot.output, node)
        is_on_path |= lines.feature[above] == lines.feature[line]
        n_others += lines.feature[above] != other
        other = lines.feature[above] if other < 0 else other
    return is_on_path or (
        is_drawn_at(state, spot, line)
        and (most == 0 or n_others < most)
        and shares_a_group(state, spot, line)
    )
