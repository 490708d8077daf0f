"""Find how many rounds help on held-out rows, and fit them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ...data.table import Data
from ...device import move_to
from ...kernels.backend import Backend
from ...kernels.cpu.backend import MIN_GROUP_CELLS
from ...kernels.layout import NUMERIC, Array
from ...model.fitted import Fitted, Query
from ...model.forest import Forest
from ..keeper import Keeper, State
from .columns import Coded
from .folds import held_out_shares
from .options import Options, Stopping, Targets
from .plan import Plan, plan_run
from .run import BoostingRun, Watched
from .start import bounds_of, exact_gradients
from .stopping import Judge
from .trees import forest_of

REFIT_GROWTH = 1.25  # more rows take more rounds
MAX_APART_CELLS = 4_000_000  # in a bigger table, threads share a round with little loss


Starter = Callable[[Backend, Options, Plan, bool], BoostingRun]  # as its constructor


class Boosted(NamedTuple):
    forest: Forest | None  # of the new rounds
    scores: list[float]  # of the held-out rows, before the first new round and after each


def batches(numbers: range, size: int) -> list[range]:
    return [numbers[first : first + size] for first in range(0, len(numbers), size)]


def refit_rounds(best: int, stopping: Stopping) -> int:
    return min(stopping.max_rounds, round(best * REFIT_GROWTH))


@dataclass(frozen=True)
class Booster:
    backend: Backend
    options: Options
    tables: tuple[Data, ...]  # the training rows, and any of `X_val`
    targets: Targets
    coded: Coded
    kept: Fitted | None  # by a warm start
    keeper: Keeper
    start: Starter

    @property
    def n_kept(self) -> int:
        return len(self.kept.members) // self.kept.combiner.round_size if self.kept else 0

    def scores_by(self, fitted: Fitted, X: Array) -> Array:
        """(outputs, rows)"""
        query = Query(X, self.tables[0].source)
        votes = fitted.add_votes(
            self.backend, query, range(len(fitted.members)), fitted.no_votes(X)
        )
        return move_to(self.backend.xp, votes).T[-fitted.combiner.round_size :]

    def kept_scores(self, kept: Fitted, plan: Plan) -> Array:
        """On the same table, rows go down the kept trees as their folds sent them."""
        xp = self.backend.xp
        ranked = self.coded.encoded.ranked
        trees = kept.forest.trees
        if not (ranked.is_cross_fitted.any() and np.array_equal(trees.ranks, plan.finish.ranks)):
            return xp.concatenate([self.scores_by(kept, data.X) for data in self.tables], axis=1)
        X = xp.concatenate([data.on(self.backend).X for data in self.tables])
        is_ranked = trees.rank_start >= 0
        column = np.where(is_ranked, X.shape[1] + np.cumsum(is_ranked) - 1, np.arange(X.shape[1]))
        kind = np.pad(trees.kind, (0, is_ranked.sum()), constant_values=NUMERIC)
        by_codes = trees._replace(
            feature=column[trees.feature].astype(np.int32),
            kind=kind,
            rank_start=np.full(len(kind), -1),
            ranks=trees.ranks[:, :0],
        )
        fitted = replace(kept, members=Forest(by_codes))
        scores = []
        for output, codes in enumerate(plan.ranked_codes):
            more = xp.where(ranked.level >= 0, codes, np.nan).T
            scores.append(self.scores_by(fitted, xp.concatenate([X, more], axis=1))[output])
        return xp.stack(scores)

    def plan(self, is_held: Array) -> Plan:
        plan = plan_run(self.backend, self.options, self.coded, self.targets, is_held)
        if not self.kept:
            return plan
        offset = self.targets.offset
        plan.rows.scores[:] = self.kept_scores(self.kept, plan) + (
            0.0 if offset is None else offset
        )
        plan.finish.first_scores[:] = 0.0
        if self.options.loss.is_bounded:
            return plan
        both = exact_gradients(self.backend, self.options, plan.settings, plan.rows)
        return plan._replace(bounds=np.maximum(plan.bounds, bounds_of(self.options, both)))

    def resume(self, runs: list[BoostingRun], stage: str) -> int:
        """From the checkpoint, if it is of this stage. Returns the next round."""
        saved = self.keeper.saved
        if saved.get("stage") != stage:
            return self.n_kept
        for run, state in zip(runs, saved["runs"], strict=True):
            run.resume(state)
        return saved["round"]

    def reach(self, runs: list[BoostingRun], stage: str, end: int, judged: State) -> None:
        if self.keeper.is_keeping:
            states = [run.snapshot() for run in runs]
            known = {"stage": stage, "round": end} | judged
            self.keeper.reach(lambda: known | {"runs": [describe() for describe in states]})

    def forest(self, run: BoostingRun, n_rounds: int) -> Forest:
        codes = self.coded.encoded.codes
        rank_start, bin_start = self.backend.download((codes.rank_start, codes.bin_start))
        like = rank_start, self.tables[0].schema.kinds, bin_start
        return forest_of(run.parts, n_rounds * run.n_outputs, run.plan.finish, like)

    def start_on_all_rows(self, backend: Backend) -> BoostingRun:
        plan = self.plan(np.zeros(len(self.targets.y), np.bool_))
        return self.start(backend, self.options, plan, True)

    def grow_all(
        self, end: int, is_shown: bool, judged: State, begun: BoostingRun | None = None
    ) -> Forest:
        run = begun or self.start_on_all_rows(self.backend)
        first = begun.go_on_with(self.backend) if begun else self.resume([run], "all rows")
        with tqdm(total=end, initial=first, unit="round", disable=not is_shown) as bar:
            for numbers in batches(range(first, end), run.n_rounds):
                run.advance(numbers)
                self.reach([run], "all rows", numbers.stop, judged)
                bar.update(len(numbers))
        return self.forest(run, end - self.n_kept)

    def shares(self, stopping: Stopping, groups: Array) -> list[Array]:
        """Masks of the rows that each run holds out."""
        data = self.tables[0]
        if len(self.tables) > 1:
            return [np.arange(len(self.targets.y)) >= len(data.y)]
        if not stopping.fraction:
            return []
        y = self.backend.download(data.y)
        strata, is_event = np.zeros(len(y), np.int64), np.full(len(y), True)
        if data.classes:
            strata, is_event = y, y != np.bincount(y).argmax()
        elif self.options.loss.link == "exponential":
            strata, is_event = (y > 0).astype(np.int64), y > 0
        plan = stopping.fraction, stopping.refits
        return held_out_shares(strata, is_event, groups, plan, self.options.seed)

    def follow(
        self,
        runs: list[BoostingRun],
        stopping: Stopping,
        sharer: Backend,
        refit: BoostingRun | None,
    ) -> Judge:
        """Advance the runs in step, until the held-out rows gain no more.

        The best round only gets later, so a `refit` that keeps behind it wastes none.
        """
        held = (self.backend.download((run.held_target, run.plan.held_weights)) for run in runs)
        targets = tuple(map(np.concatenate, zip(*held, strict=True)))
        judge = Judge(self.options, stopping, self.tables[0].classes, targets)
        wants_scores = stopping.scoring is not None
        first = self.resume(runs, "held out")
        if self.keeper.saved:
            vars(judge).update(self.keeper.saved["judge"])
        else:
            judge.take([run.watch(0, wants_scores) for run in runs])

        def advance(_: Backend, task: tuple[BoostingRun, range]) -> Watched | None:
            run, numbers = task
            run.advance(numbers)
            return None if run is refit else run.watch(len(numbers), wants_scores)

        rounds = range(first, stopping.max_rounds)
        with tqdm(total=len(rounds), unit="round", disable=not stopping.is_shown) as bar:
            for numbers in batches(rounds, min(run.n_rounds for run in runs)):
                tasks = [(run, numbers) for run in runs]
                if refit and (due := range(refit.n_done, refit_rounds(judge.best, stopping))):
                    tasks.insert(0, (refit, due[: len(numbers)]))
                if judge.take([seen for seen in sharer.map(advance, tasks) if seen]):
                    break
                self.reach(runs, "held out", numbers.stop, {"judge": judge.state()})
                bar.set_postfix_str(f"validation score {float(judge.scores[-1]):.5g}", False)
                bar.update(len(numbers))
        return judge

    def fit(self, stopping: Stopping, groups: Array) -> Boosted:
        shares = self.shares(stopping, groups)
        if not shares:
            return Boosted(self.grow_all(stopping.max_rounds, stopping.is_shown, {}), [])
        if self.keeper.saved.get("stage") == "all rows":
            return self.refit(stopping, self.keeper.saved["best"], self.keeper.saved["scores"])
        refits = stopping.refits and len(self.tables) == 1
        are_apart = self.are_apart(len(shares) + refits)
        alone = self.backend.alone()
        backend, sharer = (alone, self.backend) if are_apart else (self.backend, alone)
        runs = [self.start(backend, self.options, self.plan(share), not refits) for share in shares]
        begun = self.start_on_all_rows(backend) if refits and are_apart else None
        judge = self.follow(runs, stopping, sharer, begun)
        best, scores = max(judge.best, not self.kept), list(map(float, judge.scores))
        if not refits:
            return Boosted(self.forest(runs[0], best) if best else None, scores)
        runs.clear()
        return self.refit(stopping, best, scores, begun)

    def are_apart(self, n_runs: int) -> bool:
        """Whether a thread for each run keeps as many busy as sharing every round would."""
        n_cells = len(self.targets.y) * len(self.coded.lines.place)
        n_threads = self.backend.n_threads
        n_sharing = min(n_threads, n_cells * self.options.combiner.round_size // MIN_GROUP_CELLS)
        is_possible = self.start is BoostingRun and not self.options.function
        is_quicker = min(n_runs, n_threads) >= max(n_sharing, 2) and n_cells < MAX_APART_CELLS
        return is_possible and is_quicker

    def refit(
        self, stopping: Stopping, best: int, scores: list[float], begun: BoostingRun | None = None
    ) -> Boosted:
        judged = {"best": best, "scores": scores}
        end = refit_rounds(best, stopping)
        return Boosted(self.grow_all(end, stopping.is_shown, judged, begun), scores)
