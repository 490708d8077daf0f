"""A run of rounds whose rows are shared out. All that crosses between its parts is exact."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Any, Protocol

import numpy as np

from ...kernels.backend import Backend, map_arrays
from ...kernels.boosting.layout import Nodes, TrainingRows
from ...kernels.cpu.shards import OUTPUT, SMALLER, Histograms, split_pairs, write_messages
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


def joined(answers: list[Any]) -> Any:
    """Of some shards, in the order of their rows. The first is overwritten, if it can be."""
    first, *others = answers
    if isinstance(first, tuple):
        return tuple(map(joined, map(list, zip(*answers, strict=True))))
    is_array = isinstance(first, np.ndarray)
    return reduce(
        iadd, others, np.require(first, requirements=["C", "A", "W"]) if is_array else first
    )


class Shard(BoostingRun):
    """Some of the rows. Every answer is on the host."""

    def __init__(self, backend: Backend, options: Options, plan: Plan) -> None:
        super().__init__(backend, options, plan, False)
        self.filler = backend.layer_filler(self.state)
        self.n_codes = backend.download(self.state.columns.n_codes)
        self.messages = Histograms(self.state, 2 * int(self.n_codes.sum()))

    def fill(self, layer: Array, depth: int) -> Array:
        histograms = self.filler(layer, depth)
        messages = self.messages.first(len(histograms))
        compiled(write_messages)(self.n_codes, histograms, messages)
        return messages

    def take_nodes(self, nodes: Nodes, shifts: Array) -> None:
        own = *self.state.nodes, self.state.scales.shifts
        for array, values in zip(own, (*nodes, shifts), strict=True):
            self.backend.overwrite(array, values)

    def start_round(self, number: int) -> tuple[Array, Array]:
        """Its totals, and the roots' histograms at the last round's shifts."""
        self.find_gradients(number)
        totals = self.backend.download(self.state.scales.totals).sum(axis=2, keepdims=True)
        return totals, self.fill(NO_NODES, 0)

    def sum_weights(self) -> Array:
        self.weigh()
        return self.backend.download(self.store.weights).copy()

    def list_residuals(self) -> list[tuple[Array, ...]]:
        return [self.backend.download(self.residuals())]

    def list_watched(self, count: int, wants_scores: bool) -> list[Watched]:
        return [self.watch(count, wants_scores)] if len(self.plan.held) else []

    def obey(self, orders: list[Order]) -> Any:
        """The answer to the last."""
        return [getattr(self, name)(*arguments) for name, *arguments in orders][-1]


class Crew(Protocol):
    def ask(self, orders: list[Order]) -> Any:
        """All shards' answers, `joined`."""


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
        self.histograms = Histograms(self.state), Histograms(self.state)  # for layers in turn
        self.state.scales.shifts.fill(0)
        self.send_nodes()

    def ask(self, *order: Any) -> Any:
        orders, self.orders = [*self.orders, order], []
        return self.crew.ask(orders)

    def send_nodes(self) -> None:
        nodes = Nodes(*(array.copy() for array in self.state.nodes))
        self.orders.append(("take_nodes", nodes, self.state.scales.shifts.copy()))

    def find_gradients(self, number: int) -> None:
        self.state.scales.totals[:], self.root_sums = self.ask("start_round", number)
        self.root_shifts = self.state.scales.shifts.copy()

    def grow(self) -> None:
        opened = np.zeros((self.n_outputs, 4), np.int64)
        opened[:, OUTPUT] = np.arange(self.n_outputs)
        n_nodes = np.ones(self.n_outputs, np.int64)
        layer, tables, depth = NO_NODES, NO_NODES, 0
        sums = self.root_sums
        group, (thread,) = self.lone_thread
        while len(opened):
            if depth or (self.root_shifts != self.state.scales.shifts).any():  # which is rare
                self.send_nodes()
                sums = self.ask("fill", layer, depth)
            above, tables = tables, self.histograms[depth % 2].first(2 * len(sums))
            layer = np.empty((len(tables), 4), np.int64)
            group = group._replace(histograms=tables)
            arrays = opened, sums, above, n_nodes, layer
            layer = layer[: compiled(split_pairs)(self.state, group, thread, arrays, depth)]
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
