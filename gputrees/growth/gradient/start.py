"""Where a run's scores start, and the fixed point that its gradients need."""

import math
from typing import Any

import numpy as np

from ...data.weights import exact_sum, to_fixed
from ...device import array_module, is_on_gpu, move_to, to_host
from ...kernels.backend import Backend, starts_of
from ...kernels.boosting.gradients import find_exact_gradients
from ...kernels.boosting.layout import BLOCK, Settings, TrainingRows
from ...kernels.boosting.leaves import quantile_of
from ...kernels.common.maths import log, power_of_two_above
from ...kernels.layout import Array
from .options import Options

MAX_OVERSHOOT = 256.0  # times the first round's greatest gradient, beyond which one is cut off
MIN_SHARE = 1e-15  # the start of a class that has no weight
MAX_NEWTON_STEPS = 100
SETTLED = 1e-10


def signed_sum(values: Array) -> float:
    xp = array_module(values)
    return exact_sum(xp.maximum(values, 0.0)) - exact_sum(xp.maximum(-values, 0.0))


def mean_of(values: Array, weights: Array) -> float:
    least = float(values[weights > 0].min())
    above = array_module(values).maximum(values - least, 0.0)
    return least + exact_sum(above * weights) / exact_sum(weights)


def call_function(options: Options, target: Array, scores: Array) -> Array:
    """A user's loss, checked, as `exact_gradients` gives it."""
    assert options.function
    xp = array_module(target)
    result: Any = options.function(target.copy(), scores.copy())
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ValueError(f"loss must return (gradient, curvature), not a {type(result).__name__}.")
    both = xp.empty((1, 2, len(target)))
    for name, given, out in zip(("gradient", "curvature"), result, both[0], strict=True):
        values = move_to(xp, given if is_on_gpu(given) else np.asarray(given, np.float64))
        if values.shape not in ((), target.shape):
            raise ValueError(
                f"loss must return a {name} for each of the {len(target):,} rows, but its shape "
                f"is {values.shape}."
            )
        out[:] = values
        is_wrong = ~(abs(out) < 1e150) | ((out < 0) & (name == "curvature"))
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise ValueError(
                f"loss returned the {name} {float(out[row])} for row {row}, whose score is "
                f"{float(scores[row]):g}. Return finite numbers, and no negative curvature."
            )
    return both


def exact_gradients(
    backend: Backend, options: Options, settings: Settings, rows: TrainingRows
) -> Array:
    """(outputs, 2, rows): gradients and hessians; zeros for a row of no weight."""
    xp = backend.xp
    n_outputs, n_rows = rows.scores.shape
    if options.function:
        both = call_function(options, rows.target, rows.scores[0])
    else:
        both, scratch = xp.empty((n_outputs, 2, n_rows)), xp.empty((-(-n_rows // BLOCK), 3, BLOCK))
        arguments = settings, rows, both, scratch
        backend.run_evenly(find_exact_gradients, len(scratch), *arguments, work=both.size)
    return xp.where(rows.weights > 0, both, 0.0)


def best_constants(options: Options, target: Array, weights: Array) -> Array:
    """(outputs,) on the host."""
    xp = array_module(target)
    loss = options.loss
    if options.function:
        return np.zeros(1)
    if loss.link == "exponential":
        return np.array([log(mean_of(target, weights) or MIN_SHARE)])
    if loss.link == "identity" and not loss.refits_leaves:
        return np.array([mean_of(target, weights)])
    fixed = to_fixed(weights)
    if loss.refits_leaves:
        order = xp.argsort(target)
        values, running = to_host(target[order]), to_host(starts_of(xp, fixed[order]))
        return np.array([quantile_of(values, running, 0, len(values), options.parameter)])
    totals = xp.zeros(options.combiner.width, np.int64)
    xp.add.at(totals, target.astype(np.int64), fixed)
    shares = np.maximum(to_host(totals) / int(totals.sum()), MIN_SHARE)
    logs = np.array([log(share) for share in shares.tolist()])
    return logs[1:] - logs[0] if len(logs) == 2 else logs


def first_scores(
    backend: Backend, options: Options, settings: Settings, rows: TrainingRows, has_offset: bool
) -> Array:
    """(outputs,) on the host: the best constants to add to the rows' scores, their offsets."""
    target, weights, offset = rows
    if options.loss.link == "identity":
        return best_constants(options, target - offset[0], weights)
    first = best_constants(options, target, weights)
    first -= [mean_of(line, weights) if has_offset else 0.0 for line in offset]
    for _ in range(MAX_NEWTON_STEPS * has_offset):
        shifted = rows._replace(scores=offset + backend.xp.asarray(first)[:, None])
        both = exact_gradients(backend, options, settings, shifted) * weights
        steps = [signed_sum(gradient) / (exact_sum(hessian) or 1.0) for gradient, hessian in both]
        # Classes that all step at once would overshoot.
        first -= np.clip(steps, -1.0, 1.0) / min(len(first), 2)
        if max(map(abs, steps)) < SETTLED:
            break
    return first


def bounds_of(options: Options, both: Array) -> Array:
    """As in `Scales`, on the host, from `exact_gradients`."""
    gradient, hessian = (max(float(abs(both[:, part]).max()), 1e-100) for part in range(2))
    if options.loss.link == "exponential":  # a mean may grow to the greatest target
        gradient = hessian = MAX_OVERSHOOT * max(gradient, hessian)
    elif not options.function:  # whose bounds are found anew in each round
        gradient *= MAX_OVERSHOOT
    return np.array([power_of_two_above(gradient), power_of_two_above(hessian)])


def newton_targets(both: Array, weights: Array) -> list[tuple[Array, Array]]:
    """For each output, the targets and weights whose mean in a leaf is its Newton step."""
    xp = array_module(weights)
    pairs = []
    for gradient, hessian in both:
        floored = xp.maximum(hessian, math.ldexp(mean_of(hessian, weights), -10) or 1.0)
        pairs.append((-gradient / floored, weights * (floored / floored.max())))
    return pairs
