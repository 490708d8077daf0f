"""Follow the held-out rows from round to round, and say when more rounds do not help."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ...data.targets import Classes
from ...evaluation.scorers import require_higher_is_better, score_answers
from ...kernels.common.exact import total_of
from ...kernels.cpu.backend import CpuBackend
from ...kernels.layout import Array
from .options import Options, Stopping
from .run import Watched

TOLERANCE = 1e-3  # of the best score, or of what it has gained if that is less


class Judge:
    """Of the held-out rows of all runs together. `scores` has their score after each round."""

    def __init__(
        self, options: Options, stopping: Stopping, classes: Classes | None, held: tuple[Array, ...]
    ) -> None:
        """`held` has those rows' targets and weights, on the host."""
        self.options = options
        self.stopping = stopping
        self.classes = classes
        self.y, self.weights = held
        self.y = self.y.astype(np.int64) if classes else self.y
        self.per_weight = Fraction(options.loss_factor / math.fsum(self.weights))
        self.scores: list[Any] = []  # losses stay exact, lest one wild row hide all the others
        self.best = self.last_gain = 0  # the rounds of the best score, and of the last real gain
        if callable(stopping.scoring):
            require_higher_is_better(stopping.scoring, classes, self.y)

    def state(self) -> dict[str, Any]:
        return {"scores": list(self.scores), "best": self.best, "last_gain": self.last_gain}

    def score_of(self, scores: Array) -> float:
        """From (outputs, rows)."""
        combiner = self.options.combiner
        votes = np.zeros((len(self.y), combiner.width))
        votes[:, -len(scores) :] = scores.T
        answers = combiner.combine(CpuBackend(), votes, 1)
        weights = None if self.weights.min() == self.weights.max() else self.weights
        score = score_answers(self.stopping.scoring, self.classes, self.y, answers, weights)
        if math.isnan(score) or score == math.inf:
            raise ValueError(
                f"scoring gave {score} on the {len(self.y):,} held-out rows. Choose another, or "
                "pass more rows as X_val."
            )
        return score

    def take(self, by_run: list[Watched]) -> bool:
        """Some rounds' results. Returns whether to stop."""
        limbs, scores = zip(*by_run, strict=True)
        if self.stopping.scoring is None:
            new: Any = (-total_of(row) * self.per_weight for row in np.sum(limbs, axis=0))
        else:
            new = map(self.score_of, np.concatenate(scores, axis=2))
        for score in new:
            self.scores.append(score)
            number = len(self.scores) - 1
            if score > self.scores[self.best]:
                self.best = number
            bar = self.scores[self.last_gain]
            scale = min(abs(bar), bar - self.scores[0]) if math.isfinite(bar) else 0.0
            if score - bar > TOLERANCE * scale:
                self.last_gain = number
            if number - self.last_gain >= self.stopping.patience:
                return True
        return False
