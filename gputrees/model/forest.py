"""The one fitted structure: any number of trees of any algorithm, in flat arrays on the host."""

import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from ..device import gpu_of, is_on_gpu, to_host
from ..kernels.backend import Backend, map_arrays
from ..kernels.blank import BY_SLOT
from ..kernels.cpu import packed
from ..kernels.cpu.backend import CpuBackend
from ..kernels.cpu.blocks import Channels, Folds
from ..kernels.layout import SPREAD, Array, Lookups, TreeParams, Trees, WeightedSums
from ..kernels.objectives.stored import measure_gain
from .draft import Draft, unpack
from .folding import fold

BY_NODE = ("child", "values", "parent")
BY_LOOKUP = ("lookup_feature", "lookup_default", "lookup_agreement")
BY_ENTRY = ("entry_key", "entry_branch")
COMMON = ("rank_start", "kind", "is_detailed", *WeightedSums._fields)  # to all trees
NODES_AT_ONCE = 1 << 20
MIN_PACKED_ROWS = 512
PACKING = threading.Lock()
NODES_A_PAIR = 8  # packing so many costs what it saves on one row and tree


def named_arrays(trees: Trees) -> dict[str, Array]:
    """And the flag `is_detailed`."""
    arrays = trees._asdict()
    nested = arrays.pop("lookups")._asdict() | arrays.pop("sums")._asdict()
    return arrays | nested


def from_named_arrays(arrays: dict[str, Array]) -> Trees:
    fields = arrays | {"lookups": Lookups(*(arrays[name] for name in Lookups._fields))}
    fields["sums"] = WeightedSums(*(arrays[name] for name in WeightedSums._fields))
    return Trees._make(fields[name] for name in Trees._fields)


class Forest:
    def __init__(self, trees: Trees) -> None:
        self.trees = trees
        self._resident: dict[int, Trees] = {}  # by GPU
        self._packed: dict[Any, packed.Packed | None] = {}  # by the type of the rows
        self._folded: dict[Any, tuple[Channels, Folds] | None] = {}  # and by the kind of votes

    def __len__(self) -> int:
        return len(self.trees.node_start) - 1

    @cached_property
    def spreads(self) -> bool:
        """Whether a row may go down several branches, as under C4.5."""
        return self.trees.is_detailed and bool((self.trees.fallback == SPREAD).any())

    @cached_property
    def used_features(self) -> set[int]:
        trees = self.trees
        is_split = trees.n_branches > 0 if trees.is_detailed else slice(None)
        used = np.concatenate([trees.feature[is_split], trees.lookups.lookup_feature])
        return set(np.flatnonzero(np.bincount(used)).tolist())

    def on(self, backend: Backend) -> Trees:
        """The arrays on a device, where they stay for the next prediction."""
        if backend.xp is np:
            return self.trees
        if backend.index not in self._resident:
            self._resident[backend.index] = backend.upload(self.trees)
        return self._resident[backend.index]

    def packed_for(
        self, n_rows: int, n_members: int, backend: Backend, X: Array
    ) -> packed.Packed | None:
        """The CPU's form for rows like X. The first prediction that repays it builds it."""
        if backend.xp is not np or n_rows < MIN_PACKED_ROWS:
            return None
        repays = NODES_A_PAIR * n_rows * n_members > len(self.trees.child)
        with PACKING:
            if X.dtype not in self._packed and repays:
                room = packed.room_to_pack(self.trees, X.dtype)
                if room:
                    CpuBackend().run(packed.pack_tree, len(self), self.trees, room)
                self._packed[X.dtype] = room
        return self._packed.get(X.dtype)

    def folded_for(
        self, votes: tuple[int, Array, int], n_levels: Array, dtype: Any, n_rows: int
    ) -> tuple[Channels, Folds] | None:
        """The CPU's form for small trees, likewise. The arguments are those of `fold`."""
        key = votes[0], votes[2], dtype
        with PACKING:
            if key not in self._folded and n_rows >= MIN_PACKED_ROWS:
                self._folded[key] = fold(self.trees, votes, n_levels, dtype)
        return self._folded.get(key)

    def part(self, first: int, end: int) -> "Forest":
        """Trees first:end, sharing this forest's memory."""
        arrays = named_arrays(self.trees)
        ranks = arrays["ranks"]
        arrays["ranks"] = ranks[first:end]
        if len(ranks) < len(self):
            arrays["ranks"] = ranks[np.arange(first, end)[: len(ranks)] % len(ranks)]

        def narrow(start_name: str, low: int, high: int, names: tuple[str, ...]) -> tuple[int, int]:
            start = arrays[start_name][low : high + 1]
            arrays[start_name] = start - start[0]
            arrays.update({name: arrays[name][start[0] : start[-1]] for name in names})
            return start[0], start[-1]

        narrow("node_start", first, end, BY_NODE)
        slots = narrow("slot_start", first, end, BY_SLOT)
        if self.trees.is_detailed:
            narrow("entry_start", *narrow("lookup_start", *slots, BY_LOOKUP), BY_ENTRY)
        return Forest(from_named_arrays(arrays))

    def parts(self, n_nodes: int) -> Iterator["Forest"]:
        """Runs of trees with about so many nodes."""
        step = max(1, n_nodes * len(self) // len(self.trees.child))
        for first in range(0, len(self), step):
            yield self.part(first, min(first + step, len(self)))

    def drafts(self) -> Iterator[Draft]:
        """The trees unpacked, as many at a time as take little room."""
        return (unpack(part.trees) for part in self.parts(NODES_AT_ONCE))

    def features_by_tree(self) -> Array:
        """(trees, columns) bool: those that a tree may read, as surrogates and in sums too."""
        trees = self.trees
        is_read = np.zeros((len(self), len(trees.kind)), np.bool_)
        tree = np.repeat(np.arange(len(self)), np.diff(trees.slot_start))
        is_split = trees.n_branches > 0 if trees.is_detailed else slice(None)
        is_read[tree[is_split], trees.feature[is_split]] = True
        if trees.is_detailed:
            lookups = trees.lookups
            is_read[np.repeat(tree, np.diff(lookups.lookup_start)), lookups.lookup_feature] = True
        n_columns = len(trees.kind) - len(trees.sums.term_feature)
        for place, terms in enumerate(trees.sums.term_feature, n_columns):
            is_read[:, terms[terms >= 0]] |= is_read[:, [place]]
        return is_read[:, :n_columns]

    def importances(self, params: TreeParams, weights: Array) -> Array:
        """Each feature's share of a tree's drop in impurity, averaged over the trees.

        With no weights, its share of the drop in all trees.
        """
        total = np.zeros(len(self.trees.kind))
        done = 0
        for draft in self.drafts():
            gains = split_gains(draft, params)
            per_tree = np.bincount(draft.tree, gains)
            if weights is not None:
                gains = (
                    gains * weights[done + draft.tree] / np.maximum(per_tree, 1e-300)[draft.tree]
                )
            total += np.bincount(np.maximum(draft.splits.feature, 0), gains, len(total))
            done += len(per_tree)
        features = self.trees.sums.term_feature  # an oblique split's terms share its part
        total, of_sums = np.split(total, [len(total) - len(features)])
        each = of_sums / (features >= 0).sum(axis=1)
        total += np.bincount(
            features[features >= 0], each[np.nonzero(features >= 0)[0]], len(total)
        )
        return total / total.sum() if total.any() else total


def split_gains(draft: Draft, params: TreeParams) -> Array:
    """Each node's drop in impurity times its weight; 0 for a leaf."""
    gains = np.zeros(len(draft.child))
    arguments = params, draft.child, draft.splits.n_branches, draft.values, gains
    CpuBackend().run(measure_gain, len(gains), *arguments)
    return gains


class GrowingArray:
    """An array extended in place, so that joining parts never holds the model twice."""

    def __init__(self, like: Array) -> None:
        self._bytes = bytearray()
        self._length = 0
        self._dtype = like.dtype
        self._row_shape = like.shape[1:]

    def extend(self, part: Array) -> None:
        if np.promote_types(self._dtype, part.dtype) != self._dtype:
            self._bytes = bytearray(self.array().astype(part.dtype))
            self._dtype = part.dtype
        self._bytes.extend(np.ascontiguousarray(part, self._dtype).reshape(-1).view(np.uint8).data)
        self._length += len(part)

    def array(self) -> Array:
        return np.frombuffer(self._bytes, self._dtype).reshape(self._length, *self._row_shape)


def join_trees(parts: Iterable[Trees]) -> Forest:
    """A lone part on a GPU is downloaded with no further copy, and stays there for prediction."""
    parts = iter(parts)
    leading = list(islice(parts, 2))
    if len(leading) == 1 and is_on_gpu(leading[0].child):
        forest = Forest(map_arrays(to_host, leading[0]))
        forest._resident[gpu_of(leading[0].child)] = leading[0]
        return forest
    return concatenate(map_arrays(to_host, part) for part in chain(leading, parts))


def concatenate(parts: Iterable[Trees]) -> Forest:
    grown: dict[str, GrowingArray] = {}
    common: dict[str, Any] = {}
    ends: dict[str, int] = {}
    for part in parts:
        for name, array in named_arrays(part).items():
            if name in COMMON:
                common[name] = array
                continue
            if name not in grown:
                grown[name] = GrowingArray(array)
            elif name in ends:
                array = array[1:] + ends[name]
            if name.endswith("_start") and len(array):
                ends[name] = array[-1]
            grown[name].extend(array)
    return Forest(
        from_named_arrays(common | {name: growing.array() for name, growing in grown.items()})
    )
