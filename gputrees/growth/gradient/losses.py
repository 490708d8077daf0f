"""Each loss by name: where its scores start, and how steep it can get."""

import math
from typing import NamedTuple

import numpy as np

from ...data.weights import exact_sum, to_fixed
from ...device import array_module, to_host
from ...kernels.backend import starts_of
from ...kernels.boosting.layout import LOGISTIC, POISSON, QUANTILE, SOFTMAX, SQUARED
from ...kernels.boosting.leaves import quantile_of
from ...kernels.common.maths import log
from ...kernels.layout import Array
from ...model.combiners import ExpOfSum, SoftmaxOfSums, Sum

MAX_OVERSHOOT = 256.0  # times the target's range: a gradient beyond that is cut off
MAX_LOG_STEP = 3.0  # where the hessian vanishes, Newton's step has no bound of its own
MIN_SHARE = 1e-15  # the start of a class that has no weight
RARE_RATE = 0.01  # below this mean, counts are so small that L2 would stop all learning


class Loss(NamedTuple):
    kind: int
    combiner: Sum
    quantile: float = 0.5
    factor: float = 1.0  # on the kernels' loss, to report it

    @property
    def max_step(self) -> float:
        return math.inf if self.combiner.link == "identity" else MAX_LOG_STEP

    def max_gradient(self, target: Array) -> float:
        if self.kind not in (SQUARED, POISSON):
            return 1.0
        least = float(target.min()) if self.kind == SQUARED else 0.0
        return MAX_OVERSHOOT * (float(target.max()) - least) or 1.0

    def l2_share(self, target: Array, weights: Array) -> float:
        is_rate = self.kind == POISSON
        return min(1.0, mean_of(target, weights) / RARE_RATE) if is_rate else 1.0

    def first_scores(self, target: Array, weights: Array) -> Array:
        """(outputs,) on the host: the best constants."""
        xp = array_module(target)
        if self.kind == SQUARED:
            return np.array([mean_of(target, weights)])
        if self.kind == POISSON:
            return np.array([log(mean_of(target, weights) or MIN_SHARE)])
        fixed = to_fixed(weights)
        if self.kind == QUANTILE:
            order = xp.argsort(target)
            values, running = to_host(target[order]), to_host(starts_of(xp, fixed[order]))
            return np.array([quantile_of(values, running, 0, len(values), self.quantile)])
        totals = xp.zeros(self.combiner.width, np.int64)
        xp.add.at(totals, target.astype(np.int64), fixed)
        shares = np.maximum(to_host(totals) / int(totals.sum()), MIN_SHARE)
        logs = np.array([log(share) for share in shares.tolist()])
        return logs[1:] - logs[0] if self.kind == LOGISTIC else logs


def mean_of(target: Array, weights: Array) -> float:
    least = float(target.min())
    return least + exact_sum((target - least) * weights) / exact_sum(weights)


def loss_named(name: str, quantile: float | None, n_classes: int) -> Loss:
    return {
        "log_loss": Loss(LOGISTIC if n_classes == 2 else SOFTMAX, SoftmaxOfSums(width=n_classes)),
        "squared_error": Loss(SQUARED, Sum()),
        "absolute_error": Loss(QUANTILE, Sum(), factor=2.0),
        "quantile": Loss(QUANTILE, Sum(), float(quantile or 0.5)),
        "poisson": Loss(POISSON, ExpOfSum()),
    }[name]
