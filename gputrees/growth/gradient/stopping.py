"""Find how many rounds help on held-out rows, and fit them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ...data.table import Data, Encoded
from ...kernels.backend import Backend
from ...kernels.layout import Array
from ...model.fitted import Fitted, Query
from ...model.forest import Forest, concatenate
from ..members import FOLD_STREAM, hashes, member_keys, stream
from .columns import arrange, rank_outputs
from .run import BoostingRun, Options, Sample

TOLERANCE = 1e-7  # of the first loss; a smaller gain is none
ENOUGH_HELD = 1000  # rows; with fewer, several shares are held out in turn
MAX_SHARES = 5
REFIT_GROWTH = 1.1  # more rows take more rounds


class Stopping(NamedTuple):
    max_rounds: int
    patience: int
    fraction: float  # of the rows to hold out; 0 for none
    refits: bool
    is_shown: bool


class Boosted(NamedTuple):
    forest: Forest | None  # of the new rounds
    losses: list[float]  # of the held-out rows, before the first new round and after each


def held_out_shares(backend: Backend, data: Data, stopping: Stopping, seed: int) -> list[Array]:
    """Masks of rows, on the host. A share has its part of each class, but never a whole class."""
    n_rows = len(data.y)
    labels = backend.download(data.y) if data.classes else np.zeros(n_rows, np.int32)
    order = np.argsort(hashes(stream(member_keys(seed, range(1)), FOLD_STREAM), n_rows)[0])
    order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
    sizes = np.bincount(labels)
    place = np.empty(n_rows, np.int64)
    place[order] = np.arange(n_rows) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    taken = np.minimum(np.rint(sizes * stopping.fraction), sizes - 1).clip(0).astype(np.int64)
    if not taken.any():
        return []
    n_shares = min(MAX_SHARES, -(-ENOUGH_HELD // int(taken.sum()))) if stopping.refits else 1
    share = np.where((taken > 0)[labels], place // np.maximum(taken, 1)[labels], -1)
    return [
        share == fold for fold in range(min(n_shares, int(1 / stopping.fraction), share.max() + 1))
    ]


@dataclass(frozen=True)
class Booster:
    backend: Backend
    options: Options
    data: Data
    encoded: Encoded
    kept: Fitted | None  # by a warm start

    @property
    def n_kept(self) -> int:
        return len(self.kept.members) // self.kept.combiner.round_size if self.kept else 0

    def kept_scores(self, X: Array, forest: Forest | None = None) -> Array:
        """(outputs, rows), if rounds are kept."""
        if self.kept is None:
            return None
        fitted = replace(self.kept, members=forest or self.kept.members)
        votes = fitted.add_votes(
            self.backend, Query(X, self.data.source), range(len(fitted.members)), fitted.no_votes(X)
        )
        return votes.T[-fitted.combiner.round_size :]

    def scores_in_training(self, ranks: Array, codes: Array) -> Array:
        """On the same table, rows go down the kept trees as their folds sent them."""
        xp = self.backend.xp
        ranked = self.encoded.ranked
        trees = self.kept and self.kept.forest.trees
        if not (
            trees
            and ranked.is_cross_fitted.any()
            and np.array_equal(trees.ranks, self.backend.download(ranks))
        ):
            return self.kept_scores(self.data.X)
        bare = Forest(
            trees._replace(rank_start=np.full(len(trees.kind), -1), ranks=trees.ranks[:, :0])
        )
        X = self.data.X.copy()
        scores = []
        for output, output_codes in enumerate(codes):
            X[:, ranked.feature] = xp.where(ranked.level >= 0, output_codes, np.nan).T
            scores.append(self.kept_scores(X, bare)[output])
        return xp.stack(scores)

    def sample_of(self, data: Data, rows: Array, scores: Array = None) -> Sample:
        weights = None if data.weights is None else data.weights[rows]
        scores = None if scores is None else scores[:, rows]
        return Sample(None, data.y[rows].astype(np.float64), weights, scores)

    def watched(self, data: Data, rows: Array = slice(None)) -> Sample:
        X = data.X[rows]
        return self.sample_of(data, rows)._replace(X=X, scores=self.kept_scores(X))

    def start(self, is_held: Array = None) -> BoostingRun:
        """A run on all other rows than those."""
        xp = self.backend.xp
        data = self.data
        combiner = self.options.loss.combiner
        n_outputs = combiner.round_size
        ranked = xp.zeros((n_outputs, 0), np.int32), xp.zeros((n_outputs, 0, len(data.y)), np.uint8)
        if self.encoded.ranked.n_levels:
            weights = (
                xp.ones(len(data.y)) if data.weights is None else data.weights / data.weights.max()
            )
            weights = weights if is_held is None else weights * xp.asarray(~is_held)
            labels = range(combiner.width)[-n_outputs:]
            targets = [data.y == label for label in labels] if data.classes else [data.y]
            ranked = rank_outputs(self.backend, self.encoded, targets, weights, self.options.seed)
        rows = slice(None) if is_held is None else xp.asarray(np.flatnonzero(~is_held))
        table = self.encoded, arrange(self.backend, self.encoded, ranked, rows)
        sample = self.sample_of(data, rows, self.scores_in_training(*ranked))
        return BoostingRun(self.backend, self.options, table, sample)

    def batches(self, run: BoostingRun, end: int) -> Iterator[range]:
        numbers = range(self.n_kept, end)
        return (
            numbers[first : first + run.n_rounds] for first in range(0, len(numbers), run.n_rounds)
        )

    def grow_all(self, end: int, is_shown: bool) -> Forest:
        run = self.start()
        with tqdm(total=end - self.n_kept, unit="round", disable=not is_shown) as bar:
            for numbers in self.batches(run, end):
                run.advance(numbers)
                bar.update(len(numbers))
        return run.forest(end - self.n_kept)

    def follow(
        self, runs: list[BoostingRun], first_loss: float, stopping: Stopping
    ) -> tuple[int, list[float]]:
        """Advance the runs in step. Returns the best count of new rounds, and the mean losses."""
        losses = [first_loss]
        best = 0
        total = stopping.max_rounds - self.n_kept
        with tqdm(total=total, unit="round", disable=not stopping.is_shown) as bar:
            for numbers in self.batches(
                min(runs, key=lambda run: run.n_rounds), stopping.max_rounds
            ):
                for by_run in zip(*(run.advance(numbers) for run in runs), strict=True):
                    losses.append(math.fsum(by_run) / len(by_run))
                    if losses[-1] < losses[best] - TOLERANCE * first_loss:
                        best = len(losses) - 1
                    if len(losses) - 1 - best >= stopping.patience:
                        return best, losses
                bar.set_postfix_str(f"validation loss {losses[-1]:.5g}", refresh=False)
                bar.update(len(numbers))
        return best, losses

    def fit(self, stopping: Stopping, validation: Data | None) -> Boosted:
        if validation:
            runs, watched = [self.start()], [self.watched(validation)]
        else:
            shares = (
                held_out_shares(self.backend, self.data, stopping, self.options.seed)
                if stopping.fraction
                else []
            )
            runs = list(map(self.start, shares))
            watched = [
                self.watched(self.data, self.backend.xp.asarray(np.flatnonzero(share)))
                for share in shares
            ]
        if not runs:
            return Boosted(self.grow_all(stopping.max_rounds, stopping.is_shown), [])
        first_loss = math.fsum(map(BoostingRun.watch, runs, watched)) / len(runs)
        best, losses = self.follow(runs, first_loss, stopping)
        best = max(best, not self.kept)
        if stopping.refits and not validation:
            runs.clear()
            end = min(stopping.max_rounds, round(best * REFIT_GROWTH))
            return Boosted(self.grow_all(end, stopping.is_shown), losses)
        return Boosted(runs[0].forest(best) if best else None, losses)


def join_rounds(kept: Forest, new: Forest) -> Forest:
    """If the two order their levels differently, every tree gets an order of its own."""
    first, second = kept.trees, new.trees
    if np.array_equal(first.ranks, second.ranks):
        return concatenate([first, second._replace(ranks=second.ranks[:0])])
    return concatenate(
        model.trees._replace(
            ranks=model.trees.ranks[np.arange(len(model)) % len(model.trees.ranks)]
        )
        for model in (kept, new)
    )
