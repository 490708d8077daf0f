"""One run of boosting rounds. The host only launches them, and fetches a few rounds at a time."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...kernels.backend import Backend, starts_of
from ...kernels.boosting.gradients import find_gradients, note_scores, sum_losses
from ...kernels.boosting.layout import (
    BLOCK,
    NODE,
    SET_BYTES,
    STORED,
    Nodes,
    Round,
    Scales,
    TrainingRows,
)
from ...kernels.boosting.leaves import (
    Residuals,
    RoundStore,
    refit_leaves,
    store_trees,
    weigh_leaves,
)
from ...kernels.boosting.splits import open_roots
from ...kernels.common.exact import N_LIMBS
from ...kernels.cpu.lone_rounds import Rounds, take_rounds
from ...kernels.cpu.rounds import ThreadGroup, ThreadState, new_group
from ...kernels.layout import Array
from ...kernels.runtime.cpu_compiler import compiled
from ...kernels.tree.layout import SPLIT
from ..keeper import State
from ..members import FEATURE_STREAM, member_keys, shuffled, stream
from ..roots import coprime_strides
from .columns import with_ranked
from .options import Options
from .plan import Plan
from .start import bounds_of, exact_gradients
from .trees import Grown

ROUNDS_AT_ONCE = 10
MAX_LONE_CELLS = 2_000_000  # with more, launches hardly count, and Ctrl-C would wait
MAX_STORED = 1 << 21  # nodes, or held-out scores, of those rounds


class Watched(NamedTuple):
    """The held-out rows after each of some rounds, on the host. One of the two is None."""

    limbs: Array  # (rounds, N_LIMBS) int64, of their weighted losses
    scores: Array  # (rounds, outputs, rows) float64


def max_nodes_of(plan: Plan) -> int:
    settings = plan.settings
    max_leaves = min(
        1 << min(settings.max_depth, 32), (1 << settings.row_bits) // settings.min_rows
    )
    return 2 * max(max_leaves, 1) - 1


def rounds_at_once(plan: Plan) -> int:
    size = len(plan.rows.scores) * max(max_nodes_of(plan), len(plan.held))
    return max(1, min(ROUNDS_AT_ONCE, MAX_STORED // size))


class BoostingRun:
    def __init__(self, backend: Backend, options: Options, plan: Plan, keeps_trees: bool) -> None:
        xp = backend.xp
        self.backend = backend
        self.options = options
        self.plan = plan
        self.keeps_trees = keeps_trees
        self.n_rounds = rounds_at_once(plan)
        self.n_done = 0
        self.parts: list[Grown] = []
        self.rows = plan.rows
        self.n_outputs, n_rows = plan.rows.scores.shape
        coded = plan.finish.coded
        shape = self.n_outputs, max_nodes_of(plan)
        set_bytes = SET_BYTES * bool(coded.pages)
        n_blocks = -(-n_rows // BLOCK)
        n_features = int(coded.lines.draw.max()) + 1
        self.state = Round(
            settings=plan.settings,
            codes=coded.encoded.codes,
            lines=backend.upload(coded.lines),
            columns=with_ranked(backend, coded.shared, plan.ranked_codes),
            nodes=Nodes(
                facts=backend.records(NODE, *shape),
                splits=backend.records(SPLIT, *shape),
                steps=xp.zeros(shape),
                sets=xp.zeros((*shape, set_bytes), np.uint8),
            ),
            scales=Scales(
                bounds=xp.array(plan.bounds),
                totals=xp.empty((self.n_outputs, 3, n_blocks), np.int64),
                shifts=xp.empty(self.n_outputs, np.int64),
                noise=xp.empty(self.n_outputs),
            ),
            shuffles=xp.empty((self.n_outputs, n_features), np.int32),
            strides=xp.asarray(coprime_strides(n_features)),
            gradients=xp.empty((self.n_outputs, 2 * n_rows), np.int64),
            leaves=xp.zeros((self.n_outputs, n_rows), np.int32),
        )
        n_stored = self.n_rounds * self.n_outputs * keeps_trees
        self.store = RoundStore(
            nodes=backend.records(STORED, n_stored, shape[1]),
            sets=xp.zeros((n_stored, shape[1], set_bytes), np.uint8),
            sizes=xp.zeros(n_stored, np.int64),
            queue=xp.empty(shape, np.int32),
            weights=xp.empty((shape[0], shape[1] * plan.settings.is_weighted), np.int64),
        )
        self.noted = xp.empty((self.n_rounds, self.n_outputs, len(plan.held)))
        self.held_target = plan.rows.target[plan.held]
        n_held_blocks = self.n_rounds * -(-len(plan.held) // BLOCK)
        self.scratch = xp.empty((max(n_blocks, n_held_blocks), 3, BLOCK))
        self.edges = xp.arange(self.n_outputs + 1) * n_rows

    @cached_property
    def grower(self) -> Callable[[], None]:
        return self.backend.round_grower(self.state)

    def grow(self) -> None:
        self.grower()

    def go_on_with(self, backend: Backend) -> int:
        """On the same device, with other threads. Returns the next round."""
        self.backend = backend
        self.grower = backend.round_grower(self.state)
        return self.n_done

    def snapshot(self) -> Callable[[], State]:
        """Gives what `resume` takes, as it is now."""
        steps = self.backend.xp.take_along_axis(self.state.nodes.steps, self.state.leaves, 1)
        scores, parts = self.backend.download(self.rows.scores + steps), list(self.parts)

        def describe() -> State:
            joined = map(np.concatenate, zip(*parts, strict=True))
            return {"scores": scores, "trees": [array.view(np.uint8) for array in joined]}

        return describe

    def resume(self, saved: State) -> None:
        self.backend.overwrite(self.rows.scores, saved["scores"])
        if saved["trees"]:
            sizes, nodes, sets = saved["trees"]
            self.parts = [Grown(sizes.view(np.int64), nodes.view(STORED), sets)]

    def given_rows(self) -> TrainingRows:
        """With a user's gradients and hessians, as `losses/given.py` takes them."""
        state, rows = self.state, self.rows
        rows.scores[0] += state.nodes.steps[0][state.leaves[0]]
        state.nodes.steps.fill(0.0)
        both = exact_gradients(self.backend, self.options, state.settings, rows)
        state.scales.bounds[:] = self.backend.xp.asarray(bounds_of(self.options, both))
        return TrainingRows(both[0, 1], rows.weights, both[:, 0].copy())

    def find_gradients(self, number: int) -> None:
        rows = self.given_rows() if self.options.function else self.rows
        arguments = self.state.settings, self.state, rows, number, self.scratch
        n_blocks = self.state.scales.totals.shape[2]
        self.backend.run_evenly(find_gradients, n_blocks, *arguments, work=rows.scores.size)

    def residuals(self) -> tuple[Array, ...]:
        """Each row's leaf, residual, and fixed-point weight if it is drawn."""
        weights = (self.state.gradients[0, 1::2] > 0).astype(np.int64)
        if self.plan.fixed_weights is not None:
            weights *= self.plan.fixed_weights
        return self.state.leaves[0], self.rows.target - self.rows.scores[0], weights

    def refit(self, leaves: Array, residuals: Array, weights: Array) -> None:
        xp = self.backend.xp
        n_nodes = self.state.nodes.steps.size
        order = xp.argsort(residuals)
        order = order[xp.argsort(leaves[order].astype(np.min_scalar_type(n_nodes)), kind="stable")]
        ordered = Residuals(leaves[order], residuals[order], starts_of(xp, weights[order]))
        self.backend.run(refit_leaves, n_nodes, self.state, ordered)

    def weigh(self) -> None:
        self.store.weights.fill(0)
        weighing = self.edges, self.state, self.plan.fixed_weights, self.store.weights
        self.backend.run_tiles(weigh_leaves, self.n_outputs, self.rows.scores.size, *weighing)

    def note(self, place: int) -> None:
        held, noted = self.plan.held, self.noted[place]
        if len(held):
            arguments = self.state, self.rows.scores, held, noted
            self.backend.run_evenly(note_scores, len(held), *arguments, work=noted.size // 8)

    def grow_round(self, number: int, place: int, shuffles: Array) -> None:
        self.find_gradients(number)
        self.backend.run(open_roots, self.n_outputs, self.state, number, shuffles)
        self.grow()
        if self.options.loss.refits_leaves:
            self.refit(*self.residuals())
        if self.keeps_trees:
            if self.plan.settings.is_weighted:
                self.weigh()
            storing = self.state, self.store, place * self.n_outputs
            self.backend.run(store_trees, self.n_outputs, *storing)
        self.note(place)

    def grow_rounds(self, numbers: range, shuffles: Array) -> None:
        if not self.is_one_kernel():
            for place, number in enumerate(numbers):
                self.grow_round(number, place, shuffles[place])
            return
        state = self.state
        group, (thread,) = self.lone_thread
        rounds = Rounds(numbers.start, shuffles, self.plan.held, self.noted, self.scratch)
        compiled(take_rounds)(state.settings, state, self.rows, self.store, rounds, group, thread)

    def is_one_kernel(self) -> bool:
        """Whether some rounds need neither a second thread nor the host."""
        has_more_steps = self.options.loss.refits_leaves or bool(self.options.function)
        has_more_steps |= self.keeps_trees and self.plan.settings.is_weighted
        is_lone = not self.backend.is_gpu and self.backend.n_threads == 1
        n_cells = self.rows.scores.size * len(self.state.lines.place)
        return is_lone and not has_more_steps and 0 < n_cells <= MAX_LONE_CELLS

    @cached_property
    def lone_thread(self) -> tuple[ThreadGroup, list[ThreadState]]:
        return new_group(self.state, 1, np.zeros(1, np.bool_))

    def advance(self, numbers: range) -> None:
        """Grow these rounds, at most `n_rounds`."""
        trees = range(numbers.start * self.n_outputs, numbers.stop * self.n_outputs)
        keys = stream(member_keys(self.options.seed, trees), FEATURE_STREAM)
        n_features = self.state.shuffles.shape[1]
        shuffles = shuffled(np, keys, n_features, n_features).reshape(len(numbers), -1, n_features)
        self.grow_rounds(numbers, self.backend.xp.asarray(shuffles))
        self.n_done = numbers.stop
        if self.keeps_trees:
            self.parts.append(self.fetch(len(trees)))

    def fetch(self, n_trees: int) -> Grown:
        backend = self.backend
        sizes = backend.download(self.store.sizes)[:n_trees].copy()
        room = self.state.nodes.steps.shape[1]
        places = np.flatnonzero(np.arange(room) < sizes[:, None])
        nodes = backend.download_records(self.store.nodes).ravel().take(places)
        sets = np.zeros((0, SET_BYTES), np.uint8)
        coded = self.plan.finish.coded
        if coded.pages:
            splits = np.flatnonzero(nodes["child"])
            splits = splits[coded.lines.is_page[nodes["line"][splits]]]
            sets = backend.download(self.store.sets).reshape(-1, SET_BYTES)[places[splits]]
        return Grown(sizes, nodes, sets)

    def watch(self, count: int, wants_scores: bool) -> Watched:
        """After each of the last so many rounds; for 0, as the rows stand before the first."""
        backend = self.backend
        if not count:
            self.note(0)
        noted = self.noted[: count or 1]
        if wants_scores:
            return Watched(None, backend.download(noted).copy())
        shape = len(noted), -(-len(self.held_target) // BLOCK)
        limbs = backend.xp.zeros((*shape, N_LIMBS), np.int64)
        rows = TrainingRows(self.held_target, self.plan.held_weights, noted)
        arguments = self.state.settings, rows, limbs, self.scratch
        backend.run_evenly(sum_losses, shape[0] * shape[1], *arguments, work=noted.size)
        return Watched(backend.download(limbs).sum(axis=1), None)
