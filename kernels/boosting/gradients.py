"""Take a loss over all rows. In each kernel a team takes a BLOCK of them.

`scratch` is (blocks, 3, BLOCK) float64.
"""

import math
from typing import Any

import numpy as np

from ..common.exact import add_exactly
from ..common.primitives import LANES, lane, long_chained, product, team_kernel, team_sum
from ..common.randomness import mix
from ..layout import Array
from ..losses.interface import Observation, loss
from .layout import (
    BLOCK,
    HESSIANS,
    MAX_GRADIENT,
    MAX_HESSIAN,
    SQUARES,
    SQUARES_REST,
    Round,
    Settings,
    TrainingRows,
)

LARGEST_LOSS = 1e290


def round_key(settings: Settings, number: int) -> Any:
    return mix(mix(np.uint64(settings.seed)) + np.uint64(number))


def take_steps(state: Round, scores: Array, first: Any, end: Any) -> None:
    """Add the latest trees to the scores."""
    for output in range(len(scores)):
        line = scores[output]
        leaves = state.leaves[output]
        steps = state.nodes.steps[output]
        for row in range(first + lane(), end, LANES):
            line[np.uint64(row)] += steps[np.uint32(leaves[np.uint64(row)])]


def draw_weights(settings: Settings, key: Any, weights: Array, first: int, out: Array) -> None:
    """The fixed-point weights of the rows from `first`; 0 for one that the round does not draw."""
    min_idle = np.uint64(product(settings.subsample, 2.0**53))
    scale = settings.gradient_scale
    first_key = key + np.uint64(settings.first_row + first)
    for place in range(lane(), len(out), LANES):
        is_drawn = mix(first_key + np.uint64(place)) >> np.uint64(11) < min_idle
        out[np.uint64(place)] = product(weights[np.uint64(first + place)], scale * is_drawn)


@long_chained
def write_gradients(
    state: Round, rows: TrainingRows, output: int, block: int, scratch: Array
) -> None:
    first = block * BLOCK
    parameter, scale = state.settings.parameter, state.settings.gradient_scale
    per_gradient = 1.0 / state.scales.bounds[MAX_GRADIENT]
    per_hessian = 1.0 / state.scales.bounds[MAX_HESSIAN]
    scores = rows.scores[output, first:]
    target = rows.target[first : first + BLOCK]
    gradients = state.gradients[output, 2 * first :]
    weights, totals = scratch[0], scratch[1]
    hessians = 0
    squares: Any = 0
    rest: Any = 0
    for place in range(lane(), len(target), LANES):
        row = np.uint64(place)
        gradient, hessian = loss.gradients(
            Observation(scores[row], target[row], parameter, output, totals[row])
        )
        gradient = max(-1.0, min(gradient * per_gradient, 1.0))
        weighted = product(gradient, weights[row])
        whole = np.int64(product(min(hessian * per_hessian, 1.0), weights[row]))
        whole += weights[row] > 0.0
        gradients[row + row] = np.int64(weighted)
        gradients[row + row + np.uint64(1)] = whole
        hessians += whole
        square = product(weighted, gradient)
        squares += np.int64(square)
        rest += np.int64(product(square - np.float64(np.int64(square)), scale))
    hessians, squares, rest = team_sum(hessians), team_sum(squares), team_sum(rest)
    if lane() == 0:
        sums = state.scales.totals[output]
        sums[HESSIANS, block], sums[SQUARES, block] = hessians, squares
        sums[SQUARES_REST, block] = rest


@team_kernel
def find_gradients(
    block: int, settings: Settings, state: Round, rows: TrainingRows, number: int, scratch: Array
) -> None:
    """Add the last round's trees to the scores, draw this round's rows, and fill `gradients`."""
    first = block * BLOCK
    count = min(BLOCK, len(rows.target) - first)
    lines = scratch[block]
    take_steps(state, rows.scores, first, first + count)
    draw_weights(settings, round_key(settings, number), rows.weights, first, lines[0, :count])
    loss.write_totals(rows.scores, first, lines[1, :count], lines[2])
    for output in range(len(rows.scores)):
        write_gradients(state, rows, output, block, lines)


@team_kernel
def find_exact_gradients(
    block: int, settings: Settings, rows: TrainingRows, out: Array, scratch: Array
) -> None:
    """out (outputs, 2, rows) float64: the gradients and hessians, unweighted and unrounded."""
    first = block * BLOCK
    totals = scratch[block, 1, : min(BLOCK, len(rows.target) - first)]
    loss.write_totals(rows.scores, first, totals, scratch[block, 2])
    for output in range(len(rows.scores)):
        for place in range(lane(), len(totals), LANES):
            row = first + place
            score, target = rows.scores[output, row], rows.target[row]
            out[output, 0, row], out[output, 1, row] = loss.gradients(
                Observation(score, target, settings.parameter, output, totals[place])
            )


def note_scores(item: int, state: Round, scores: Array, held: Array, noted: Array) -> None:
    """noted (outputs, held rows), out: their scores with the latest trees. One thread a row."""
    row = held[item]
    for output in range(len(scores)):
        step = state.nodes.steps[output, state.leaves[output, row]]
        noted[output, item] = scores[output, row] + step


@team_kernel
def sum_losses(
    item: int, settings: Settings, rows: TrainingRows, limbs: Array, scratch: Array
) -> None:
    """Add up weighted losses, exactly. A team takes a block of the rows after one round.

    rows.scores  (rounds, outputs, rows) float64   in
    limbs        (rounds, blocks, N_LIMBS) int64   out  zeroed by the caller
    """
    number, block = divmod(item, limbs.shape[1])
    scores = rows.scores[number]
    first = block * BLOCK
    totals = scratch[item, 1, : min(BLOCK, len(rows.target) - first)]
    loss.write_totals(scores, first, totals, scratch[item, 2])
    for base in range(0, len(totals), LANES):
        place = base + lane()
        value = 0.0
        for output in range(len(scores) if place < len(totals) else 0):
            score, target = scores[output, first + place], rows.target[first + place]
            term = loss.value(Observation(score, target, settings.parameter, output, totals[place]))
            value += product(rows.weights[first + place], term)
        value = LARGEST_LOSS if math.isnan(value) else max(0.0, min(value, LARGEST_LOSS))
        add_exactly(limbs[number, block], value)
