"""Each loss, its gradients, and the kernels that take them over all rows."""

from typing import Any

import numpy as np

from ..common.maths import MAX_EXPONENT, exp, log
from ..common.primitives import LANES, lane, product, team_kernel, team_sum
from ..common.randomness import mix
from ..layout import Array, Trees
from ..objectives.mean import MEAN
from .layout import (
    BLOCK,
    LOGISTIC,
    POISSON,
    QUANTILE,
    SOFTMAX,
    SQUARED,
    Round,
    Settings,
    TrainingRows,
)

LOSSES_A_SUM = 16


def safe_exp(x: float) -> float:
    return exp(min(x, MAX_EXPONENT))


def share_gradients(share: float, is_true: float) -> tuple[float, float]:
    return share - is_true, product(share, 1.0 - share)


def gradients_of(loss: int, quantile: float, score: float, target: float) -> tuple[float, float]:
    if loss == LOGISTIC:
        return share_gradients(1.0 / (1.0 + safe_exp(-score)), target)
    if loss == POISSON:
        return safe_exp(score) - target, safe_exp(score)
    if loss == QUANTILE:
        return 1.0 - quantile if score > target else -quantile if score < target else 0.0, 1.0
    return score - target, 1.0


def loss_of(settings: Settings, scores: Array, row: int, target: float) -> float:
    score = scores[0, row]
    if settings.loss == SQUARED:
        return product(0.5 * (score - target), score - target)
    if settings.loss == QUANTILE:
        return product(gradients_of(QUANTILE, settings.quantile, score, target)[0], score - target)
    if settings.loss == POISSON:
        surprise = product(target, log(max(target, 1e-300)) - score)
        return surprise + (safe_exp(score) - target)
    if settings.loss == LOGISTIC:
        against = -score if target else score
        return max(against, 0.0) + log(1.0 + exp(-abs(against)))
    for output in range(1, len(scores)):
        score = max(score, scores[output, row])
    total = 0.0
    for output in range(len(scores)):
        total += exp(scores[output, row] - score)
    return log(total) + (score - scores[int(target), row])


def round_key(settings: Settings, number: int) -> Any:
    return mix(mix(np.uint64(settings.seed)) + np.uint64(number))


def take_steps(state: Round, rows: TrainingRows, first: Any, end: Any) -> None:
    """Add the latest trees to the scores."""
    for output in range(len(rows.scores)):
        scores = rows.scores[output]
        leaves = rows.leaves[output]
        steps = state.nodes.step[output]
        for row in range(first + lane(), end, LANES):
            scores[np.uint64(row)] += steps[np.uint32(leaves[np.uint64(row)])]


def draw_weights(settings: Settings, key: Any, weights: Array, first: int, out: Array) -> None:
    """The fixed-point weights of the rows from `first`; 0 for one that the round does not draw."""
    min_idle = np.uint64(product(settings.subsample, 2.0**53))
    scale = settings.gradient_scale
    for place in range(lane(), len(out), LANES):
        is_drawn = mix(key + np.uint64(first + place)) >> np.uint64(11) < min_idle
        out[np.uint64(place)] = product(weights[np.uint64(first + place)], scale * is_drawn)


def sum_exponentials(scores: Array, first: int, tops: Array, totals: Array) -> None:
    """For the softmax of the rows from `first`."""
    for place in range(lane(), len(tops), LANES):
        tops[np.uint64(place)] = -np.inf
        totals[np.uint64(place)] = 0.0
    for output in range(len(scores)):
        output_scores = scores[output, first:]
        for place in range(lane(), len(tops), LANES):
            tops[np.uint64(place)] = max(tops[np.uint64(place)], output_scores[np.uint64(place)])
    for output in range(len(scores)):
        output_scores = scores[output, first:]
        for place in range(lane(), len(tops), LANES):
            totals[np.uint64(place)] += exp(
                output_scores[np.uint64(place)] - tops[np.uint64(place)]
            )


def write_slopes(
    loss: int, state: Round, rows: TrainingRows, output: int, block: int, scratch: Array
) -> None:
    first = block * BLOCK
    quantile = state.settings.quantile
    per_gradient = 1.0 / state.settings.max_gradient
    per_hessian = 1.0 / state.settings.max_hessian
    scores = rows.scores[output, first:]
    target = rows.target[first : first + BLOCK]
    gradients = state.gradients[output, 2 * first :]
    weights, tops, totals = scratch[0], scratch[1], scratch[2]
    all_hessians = 0
    for place in range(lane(), len(target), LANES):
        row = np.uint64(place)
        if loss == SOFTMAX:
            share = exp(scores[row] - tops[row]) / totals[row]
            gradient, hessian = share_gradients(share, np.float64(target[row] == output))
        else:
            gradient, hessian = gradients_of(loss, quantile, scores[row], target[row])
        gradient = max(-1.0, min(gradient * per_gradient, 1.0))
        hessian = min(hessian * per_hessian, 1.0)
        whole = np.int64(product(hessian, weights[row])) + (weights[row] > 0.0)
        gradients[row + row] = np.int64(product(gradient, weights[row]))
        gradients[row + row + np.uint64(1)] = whole
        all_hessians += whole
    all_hessians = team_sum(all_hessians)
    if lane() == 0:
        state.hessians[output, block] = all_hessians


@team_kernel
def find_gradients(
    block: int, state: Round, rows: TrainingRows, number: int, scratch: Array
) -> None:
    """Add the last round's trees to the scores, draw this round's rows, and find their gradients.

    scratch  (blocks, 3, BLOCK) float64

    A team takes a block of rows.
    """
    settings = state.settings
    first = block * BLOCK
    count = min(BLOCK, len(rows.target) - first)
    block_scratch = scratch[block]
    take_steps(state, rows, first, first + count)
    draw_weights(
        settings, round_key(settings, number), rows.weights, first, block_scratch[0, :count]
    )
    # A constant gives each loss a vector loop of its own.
    if settings.loss == SOFTMAX:
        sum_exponentials(rows.scores, first, block_scratch[1, :count], block_scratch[2, :count])
        for output in range(len(rows.scores)):
            write_slopes(SOFTMAX, state, rows, output, block, block_scratch)
    elif settings.loss == LOGISTIC:
        write_slopes(LOGISTIC, state, rows, 0, block, block_scratch)
    elif settings.loss == SQUARED:
        write_slopes(SQUARED, state, rows, 0, block, block_scratch)
    else:
        write_slopes(
            QUANTILE if settings.loss == QUANTILE else POISSON, state, rows, 0, block, block_scratch
        )


def sum_losses(
    item: int, settings: Settings, trees: Trees, first_tree: int, rows: TrainingRows, sums: Array
) -> None:
    """Add a round's trees, unless `first_tree` is -1, to held-out scores; clear their leaves.

    sums  (items,) float64  out  the weighted losses of LOSSES_A_SUM rows; one thread each
    """
    first = item * LOSSES_A_SUM
    total = 0.0
    for row in range(first, min(first + LOSSES_A_SUM, len(rows.target))):
        for output in range(len(rows.scores) if first_tree >= 0 else 0):
            leaf = trees.node_start[first_tree + output] + rows.leaves[output, row]
            rows.scores[output, row] += trees.values[leaf, MEAN]
            rows.leaves[output, row] = 0
        loss = max(loss_of(settings, rows.scores, row, rows.target[row]), 0.0)
        total += product(rows.weights[row], loss)
    sums[item] = total
