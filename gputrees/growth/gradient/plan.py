"""All that a run of rounds needs from the whole table, worked out before its first round."""

import math
from typing import NamedTuple

import numpy as np

from ...data.weights import exact_sum, to_fixed, unit_for
from ...kernels.backend import Backend
from ...kernels.boosting.layout import SUM_BITS, Settings, TrainingRows
from ...kernels.layout import Array
from ...kernels.losses.choices import LOSSES
from .columns import Coded, rank_output
from .options import Options, Targets
from .start import bounds_of, exact_gradients, first_scores, mean_of, newton_targets
from .trees import Finish

MAX_LOG_STEP = 3.0  # where the hessian vanishes, Newton's step has no bound of its own
RARE_RATE = 0.01  # below this mean hessian, L2 would stop all learning


class Plan(NamedTuple):
    settings: Settings
    rows: TrainingRows
    ranked_codes: list[Array]  # by output
    bounds: Array  # as in `Scales`
    fixed_weights: Array  # (rows,) int64, in the user's units; None if they are equal
    held: Array  # int64, the rows that are watched
    held_weights: Array  # float64, of those
    finish: Finish


def settings_for(options: Options, coded: Coded, n_used: int, is_weighted: bool) -> Settings:
    is_logarithm = options.loss.link != "identity"
    return Settings(
        loss=LOSSES.index(options.loss),
        parameter=options.parameter,
        learning_rate=options.learning_rate,
        l2=options.l2,
        max_step=MAX_LOG_STEP * options.learning_rate if is_logarithm else math.inf,
        subsample=options.subsample,
        max_depth=max(1, min(options.max_depth, n_used // options.min_rows - 1)),
        min_rows=options.min_rows,
        n_drawn=options.count_drawn(int(coded.lines.draw.max()) + 1),
        draws_cuts=options.draws_cuts,
        max_interacting=options.interactions.most,
        is_monotone=bool(coded.lines.direction.any()),
        is_weighted=is_weighted,
        seed=options.seed,
        first_row=0,
        row_bits=n_used.bit_length(),
        gradient_scale=2.0 ** (SUM_BITS - n_used.bit_length()),
    )


def plan_run(
    backend: Backend, options: Options, coded: Coded, targets: Targets, is_held: Array
) -> Plan:
    """For a fresh run on the rows that are not held out. `is_held` is on the host."""
    xp = backend.xp
    y, given, offset = targets
    n_outputs = options.combiner.round_size
    n_used = len(y) - int(is_held.sum())
    held = xp.asarray(np.flatnonzero(is_held))
    used = xp.asarray(~is_held) * (1.0 if given is None else given)
    weights = used / used.max()
    weights = weights / (exact_sum(weights) / n_used)
    settings = settings_for(options, coded, n_used, given is not None)
    scores = xp.zeros((n_outputs, len(y))) if offset is None else offset.copy()
    rows = TrainingRows(y, weights, scores)
    first = first_scores(backend, options, settings, rows, offset is not None)
    scores += xp.asarray(first)[:, None]
    bounds, ranked = np.array([1.0, 2.0]), []
    if coded.encoded.ranked.n_levels or not options.loss.is_bounded:
        both = exact_gradients(backend, options, settings, rows)
        bounds = bounds if options.loss.is_bounded else bounds_of(options, both)
        if options.loss.link == "exponential":
            share = min(1.0, mean_of(both[0, 1], weights) / RARE_RATE)
            settings = settings._replace(l2=options.l2 * share)
        for target, level_weights in (
            newton_targets(both, weights) if coded.encoded.ranked.n_levels else ()
        ):
            ranked.append(rank_output(backend, coded.encoded, target, level_weights, options.seed))
    ranks = np.zeros((n_outputs, 0), np.int32)
    if ranked:
        ranks = np.stack([backend.download(output_ranks) for output_ranks, _ in ranked])
    unit = 1.0 if given is None else unit_for(exact_sum(used), False)
    has_idle_rows = options.subsample < 1 or n_used < len(y)
    return Plan(
        settings=settings,
        rows=rows,
        ranked_codes=[codes.astype(np.uint8) for _, codes in ranked],
        bounds=bounds,
        fixed_weights=None if given is None else to_fixed(used, unit),
        held=held,
        held_weights=xp.ones(len(held)) if given is None else given[held] / given.max(),
        finish=Finish(coded, ranks, first, unit, given is not None, has_idle_rows),
    )
