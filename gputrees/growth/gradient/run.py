"""One run of boosting rounds. The host only launches them, and fetches a few rounds at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data.table import Encoded
from ...data.weights import exact_sum, to_fixed, unit_for
from ...kernels.backend import Backend, starts_of
from ...kernels.blank import plain_trees
from ...kernels.boosting.layout import (
    BLOCK,
    POISSON,
    QUANTILE,
    SUM_BITS,
    Nodes,
    Round,
    Settings,
    TrainingRows,
)
from ...kernels.boosting.leaves import (
    Residuals,
    RoundStore,
    refit_leaves,
    store_trees,
    weigh_leaves,
)
from ...kernels.boosting.losses import LOSSES_A_SUM, find_gradients, sum_losses
from ...kernels.boosting.splits import open_roots
from ...kernels.common.maths import power_of_two_above
from ...kernels.layout import Array, Trees
from ...kernels.objectives.mean import MEAN, NODE_WEIGHT
from ...model.draft import layers_of, unpack
from ...model.forest import Forest, concatenate
from .columns import Arranged
from .losses import Loss

ROUNDS_AT_ONCE = 10
MAX_STORED_NODES = 1 << 21
NODE_TYPES = Nodes(
    key=np.uint64,
    rows=np.int64,
    step=np.float64,
    lower=np.float64,
    upper=np.float64,
    child=np.int32,
    feature=np.int32,
    cut=np.int32,
    fallback=np.int8,
    threshold=np.float64,
    gain=np.float64,
)


@dataclass(frozen=True)
class Options:
    """How each round's trees grow."""

    loss: Loss
    learning_rate: float
    l2: float
    subsample: float
    max_depth: int
    min_rows: int
    n_drawn: int
    seed: int


class Sample(NamedTuple):
    """Rows on the device."""

    X: Array  # raw values; None for the rows that trees grow on
    target: Array  # float64
    weights: Array  # float64; None if they are equal
    scores: Array = None  # (outputs, rows), of the rounds that a warm start keeps


def settings_for(options: Options, rows: TrainingRows, encoded: Encoded) -> Settings:
    loss = options.loss
    n_rows = len(rows.target)
    max_gradient = power_of_two_above(max(loss.max_gradient(rows.target), 1e-100))
    return Settings(
        loss=loss.kind,
        quantile=loss.quantile,
        learning_rate=options.learning_rate,
        l2=options.l2 * loss.l2_share(rows.target, rows.weights),
        max_step=loss.max_step,
        subsample=options.subsample,
        max_depth=max(1, min(options.max_depth, n_rows // options.min_rows - 1)),
        min_rows=options.min_rows,
        n_drawn=options.n_drawn,
        is_monotone=bool(encoded.directions.any()),
        seed=options.seed,
        row_bits=n_rows.bit_length(),
        max_gradient=float(max_gradient),
        max_hessian=float(max_gradient) if loss.kind == POISSON else 2.0,
        gradient_scale=2.0 ** (SUM_BITS - n_rows.bit_length()),
    )


def rows_of(backend: Backend, sample: Sample, first_scores: Array) -> TrainingRows:
    xp = backend.xp
    n_rows = len(sample.target)
    weights = xp.ones(n_rows)
    if sample.weights is not None:
        weights = sample.weights / sample.weights.max()
        weights = weights / (exact_sum(weights) / n_rows)
    scores = xp.empty((len(first_scores), n_rows))
    scores[:] = xp.asarray(first_scores)[:, None] if sample.scores is None else sample.scores
    return TrainingRows(sample.target, weights, scores, xp.zeros(scores.shape, np.int32))


def with_inner_values(forest: Forest, unit: float) -> Forest:
    """Fill in each split node from its leaves, whose weights come in steps of `unit`."""
    draft = unpack(forest.trees)
    weights, steps = forest.trees.values[:, NODE_WEIGHT], forest.trees.values[:, MEAN]
    weights[:] = np.maximum(weights, 1.0) * unit  # a round may draw no row of a tiny table
    for layer in reversed(layers_of(draft)):
        nodes = layer[draft.splits.n_branches[layer] > 0]
        left = draft.child[nodes]
        weights[nodes] = weights[left] + weights[left + 1]
        change = (steps[left + 1] - steps[left]) * (weights[left + 1] / weights[nodes])
        steps[nodes] = steps[left] + change
    return forest


class BoostingRun:
    def __init__(
        self, backend: Backend, options: Options, table: tuple[Encoded, Arranged], sample: Sample
    ) -> None:
        xp = backend.xp
        encoded, (columns, ranks) = table
        self.backend = backend
        self.options = options
        self.n_outputs = len(ranks)
        n_rows = len(sample.target)
        self.rows = rows_of(backend, sample, np.zeros(self.n_outputs))
        self.first_scores = np.zeros(self.n_outputs)
        if sample.scores is None:
            self.first_scores = options.loss.first_scores(sample.target, self.rows.weights)
            self.rows.scores[:] = xp.asarray(self.first_scores)[:, None]
        self.starts = xp.asarray(self.first_scores.copy())
        settings = settings_for(options, self.rows, encoded)
        max_leaves = max(1, min(1 << min(settings.max_depth, 32), n_rows // options.min_rows))
        shape = self.n_outputs, 2 * max_leaves - 1
        n_blocks = -(-n_rows // BLOCK)
        self.state = Round(
            settings=settings,
            codes=encoded.codes,
            columns=columns,
            nodes=Nodes._make(xp.zeros(shape, dtype) for dtype in NODE_TYPES),
            gradients=xp.empty((self.n_outputs, 2 * n_rows), np.int64),
            hessians=xp.empty((self.n_outputs, n_blocks), np.int64),
            shifts=xp.empty(self.n_outputs, np.int64),
            leaves=self.rows.leaves,
        )
        self.scratch = xp.empty((n_blocks, 3, BLOCK))
        self.grow = backend.round_grower(self.state)
        self.weigh(sample.weights)
        self.make_store(ranks)
        self.parts: list[Trees] = []
        self.held: tuple[Array, TrainingRows] | None = None

    def weigh(self, weights: Array) -> None:
        """Nodes report their weights in the user's units."""
        self.unit = 1.0 if weights is None else unit_for(exact_sum(weights), False)
        self.fixed_weights = None if weights is None else to_fixed(weights, self.unit)
        self.edges = self.backend.xp.arange(self.n_outputs + 1) * len(self.rows.target)

    def make_store(self, ranks: Array) -> None:
        xp = self.backend.xp
        nodes = self.state.nodes
        codes = self.state.codes
        max_nodes = nodes.child.shape[1]
        self.n_rounds = max(1, min(ROUNDS_AT_ONCE, MAX_STORED_NODES // nodes.child.size))
        n_trees = self.n_rounds * self.n_outputs
        trees = plain_trees(
            xp, codes.rank_start, codes.kind, ranks, n_trees * (max_nodes + 1), xp.zeros((0, 3))
        )
        starts = xp.arange(n_trees + 1) * (max_nodes + 1)
        trees = trees._replace(node_start=starts, slot_start=starts // 2)
        weights = nodes.rows if self.fixed_weights is None else xp.empty_like(nodes.rows)
        self.store = RoundStore(
            trees, xp.zeros(n_trees, np.int64), xp.empty_like(nodes.child), weights
        )

    def watch(self, sample: Sample) -> float:
        """Follow the loss of these rows from now on. Returns their loss so far."""
        xp = self.backend.xp
        rows = rows_of(self.backend, sample, self.first_scores)
        self.held = xp.ascontiguousarray(sample.X), rows
        self.sums = xp.empty((self.n_rounds, -(-len(rows.target) // LOSSES_A_SUM)))
        self.measure(-1)
        if sample.scores is None:
            rows.scores.fill(0.0)  # the first trees' leaves include the first scores
        return self.losses(1)[0]

    def measure(self, place: int) -> None:
        """Of the stored round at that place, or of none."""
        assert self.held
        X, rows = self.held
        first_tree = max(place * self.n_outputs, -1)
        if place >= 0:
            self.backend.find_nodes(self.store.trees, X, first_tree, rows.leaves)
        sums = self.sums[max(place, 0)]
        arguments = self.state.settings, self.store.trees, first_tree, rows, sums
        self.backend.run_evenly(sum_losses, len(sums), *arguments, work=rows.scores.size)

    def losses(self, count: int) -> list[float]:
        if not self.held:
            return []
        per_row = self.options.loss.factor / len(self.held[0])
        return [
            exact_sum(block_sums) * per_row
            for block_sums in self.backend.download(self.sums[:count])
        ]

    def refit(self) -> None:
        xp = self.backend.xp
        leaves = self.rows.leaves[0]
        residuals = self.rows.target - self.rows.scores[0]
        order = xp.argsort(residuals)
        keys = leaves[order].astype(np.min_scalar_type(self.state.nodes.child.size))
        order = order[xp.argsort(keys, kind="stable")]
        weights = (self.state.gradients[0, 1::2] > 0).astype(np.int64)
        if self.fixed_weights is not None:
            weights *= self.fixed_weights
        ordered = Residuals(leaves[order], residuals[order], starts_of(xp, weights[order]))
        self.backend.run(refit_leaves, self.state.nodes.child.size, self.state, ordered)

    def grow_round(self, number: int, place: int) -> None:
        backend = self.backend
        state = self.state
        n_cells = self.rows.scores.size
        arguments = state, self.rows, number, self.scratch
        backend.run_evenly(find_gradients, len(self.scratch), *arguments, work=n_cells)
        backend.run(open_roots, self.n_outputs, state, number)
        self.grow()
        if self.fixed_weights is not None:
            self.store.weights.fill(0)
            weighing = self.edges, state, self.fixed_weights, self.store.weights
            backend.run_tiles(weigh_leaves, self.n_outputs, n_cells, *weighing)
        if state.settings.loss == QUANTILE:
            self.refit()
        storing = state, self.store, place * self.n_outputs, self.starts
        backend.run(store_trees, self.n_outputs, *storing)
        if number == 0:
            self.starts.fill(0.0)
        if self.held:
            self.measure(place)

    def advance(self, numbers: range) -> list[float]:
        """Grow these rounds, at most `n_rounds`. Returns the watched rows' loss after each."""
        for place, number in enumerate(numbers):
            self.grow_round(number, place)
        self.parts.append(self.fetch(len(numbers) * self.n_outputs))
        return self.losses(len(numbers))

    def fetch(self, n_trees: int) -> Trees:
        """The stored trees, on the host and with no gaps."""
        stored = self.store.trees
        room = self.state.nodes.child.shape[1] + 1
        sizes = self.backend.download(self.store.sizes)[:n_trees]
        nodes = np.flatnonzero(np.arange(room) < sizes[:, None])
        slots = np.flatnonzero(np.arange(room // 2) < sizes[:, None] // 2)
        taken = {"child": nodes, "values": nodes, "feature": slots}
        taken |= {"threshold": slots, "fallback": slots}
        like = self.parts[-1] if self.parts else self.backend.download(stored)
        return like._replace(
            node_start=starts_of(np, sizes),
            slot_start=starts_of(np, sizes // 2),
            ranks=like.ranks[: 0 if self.parts else None],
            **{
                name: self.backend.download(getattr(stored, name))[array]
                for name, array in taken.items()
            },
        )

    def forest(self, n_rounds: int) -> Forest:
        """The first so many rounds."""
        forest = concatenate([concatenate(self.parts).part(0, n_rounds * self.n_outputs).trees])
        return with_inner_values(forest, self.unit)
