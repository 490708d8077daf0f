"""A run of rounds whose rows are shared out. All that crosses between its parts is exact."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from ...kernels.backend import Backend, map_arrays
from ...kernels.boosting.layout import Nodes, TrainingRows
from ...kernels.cpu.rounds import new_group
from ...kernels.cpu.shards import OUTPUT, SMALLER, split_pairs
from ...kernels.layout import Array
from ...kernels.runtime.cpu_compiler import compiled
from .options import Options
from .plan import Plan
from .run import BoostingRun, Watched, rounds_at_once

Order = tuple[Any, ...]  # the name of a method of `Shard`, and its arguments
NO_NODES = np.zeros((0, 4), np.int64)


def part_of(plan: Plan, first: int, end: int, move: Callable[[Array], Array] = np.asarray) -> Plan:
    """For those rows alone. `move` takes each array to the device that will have them."""

    def cut(array: Array) -> Array:
        return None if array is None else move(array[..., first:end].copy())

    coded = plan.finish.coded
    codes = map_arrays(move, coded.encoded.codes)
    shared = coded.shared._replace(
        by_row=move(coded.shared.by_row[first:end]),
        by_column=cut(coded.shared.by_column),
        n_codes=move(coded.shared.n_codes),
    )
    bare = coded.encoded._replace(**dict.fromkeys(coded.encoded._fields) | {"codes": codes})  # type: ignore[arg-type]
    held = slice(*np.searchsorted(plan.held, [first, end]))
    return plan._replace(
        settings=plan.settings._replace(first_row=plan.settings.first_row + first),
        rows=TrainingRows(*map(cut, plan.rows)),
        ranked_codes=list(map(cut, plan.ranked_codes)),
        fixed_weights=cut(plan.fixed_weights),
        held=move(plan.held[held] - first),
        held_weights=move(plan.held_weights[held]),
        finish=plan.finish._replace(coded=coded._replace(encoded=bare, shared=shared)),
    )


def divided(plan: Plan, shares: list[int], move: Any = np.asarray) -> list[Plan]:
    edges = (np.cumsum([0, *shares]) * len(plan.rows.target) // sum(shares)).tolist()
    return [part_of(plan, a, b, move) for a, b in pairwise(edges) if a < b]


class Shard(BoostingRun):
    """Some of the rows. Every answer is on the host."""

    def __init__(self, backend: Backend, options: Options, plan: Plan) -> None:
        super().__init__(backend, options, plan, False)
        self.fill = backend.layer_filler(self.state)

    def take_nodes(self, nodes: Nodes, shifts: Array) -> None:
        own = *self.state.nodes, self.state.scales.shifts
        for array, values in zip(own, (*nodes, shifts), strict=True):
            self.backend.overwrite(array, values)

    def sum_gradients(self, number: int) -> Array:
        self.find_gradients(number)
        return self.backend.download(self.state.scales.totals).sum(axis=2, keepdims=True)

    def sum_weights(self) -> Array:
        self.weigh()
        return self.backend.download(self.store.weights).copy()

    def list_residuals(self) -> list[tuple[Array, ...]]:
        return [self.backend.download(self.residuals())]

    def list_watched(self, count: int, wants_scores: bool) -> list[Watched]:
        return [self.watch(count, wants_scores)] if len(self.plan.held) else []

    def obey(self, orders: list[Order]) -> Any:
        """The answer to the last. Those of several shards are joined by adding them."""
        return [getattr(self, name)(*arguments) for name, *arguments in orders][-1]


class Crew(Protocol):
    def ask(self, orders: list[Order]) -> Any:
        """The sum of all shards' answers, in the order of their rows."""


class ShardedRun(BoostingRun):
    """It has no rows itself, and runs on the CPU. Orders that need no answer go with the next."""

    def __init__(
        self, crew: Crew, backend: Backend, options: Options, plan: Plan, keeps_trees: bool
    ) -> None:
        super().__init__(backend, options, part_of(plan, 0, 0), keeps_trees)
        self.crew = crew
        self.plan = plan
        self.n_rounds = rounds_at_once(plan)
        self.held_target = plan.rows.target[plan.held]
        self.orders: list[Order] = []
        totals = np.zeros((self.n_outputs, 3, 1), np.int64)
        self.state = self.state._replace(scales=self.state.scales._replace(totals=totals))
        group, (thread,) = new_group(self.state, 1, np.zeros(1, np.bool_))
        self.workers = group, thread

    def ask(self, *order: Any) -> Any:
        orders, self.orders = [*self.orders, order], []
        return self.crew.ask(orders)

    def send_nodes(self) -> None:
        nodes = Nodes(*(array.copy() for array in self.state.nodes))
        self.orders.append(("take_nodes", nodes, self.state.scales.shifts.copy()))

    def find_gradients(self, number: int) -> None:
        self.state.scales.totals[:] = self.ask("sum_gradients", number)

    def grow(self) -> None:
        opened = np.zeros((self.n_outputs, 4), np.int64)
        opened[:, OUTPUT] = np.arange(self.n_outputs)
        n_nodes = np.ones(self.n_outputs, np.int64)
        layer, tables, depth = NO_NODES, NO_NODES, 0
        while len(opened):
            self.send_nodes()
            sums = np.require(self.ask("fill", layer, depth), requirements=["C", "A", "W"])
            above, tables = tables, np.empty((2 * len(sums), sums.shape[1]), np.int64)
            layer = np.empty((len(tables), 4), np.int64)
            arrays = opened, sums, above, tables, n_nodes, layer
            layer = layer[: compiled(split_pairs)(self.state, *self.workers, arrays, depth)]
            opened = layer[layer[:, SMALLER] >= 0]
            depth += 1
        self.send_nodes()
        self.orders.append(("fill", layer, depth))

    def residuals(self) -> tuple[Array, ...]:
        return tuple(map(np.concatenate, zip(*self.ask("list_residuals"), strict=True)))

    def refit(self, leaves: Array, residuals: Array, weights: Array) -> None:
        super().refit(leaves, residuals, weights)
        self.send_nodes()

    def weigh(self) -> None:
        self.store.weights[:] = self.ask("sum_weights")

    def note(self, place: int) -> None:
        self.orders.append(("note", place))

    def watch(self, count: int, wants_scores: bool) -> Watched:
        limbs, scores = zip(*self.ask("list_watched", count, wants_scores), strict=True)
        if wants_scores:
            return Watched(None, np.concatenate(scores, axis=2))
        return Watched(np.sum(limbs, axis=0), None)
