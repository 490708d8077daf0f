"""Score every split that a tree's root would consider, a feature at a time."""

from typing import Any, NamedTuple

import numpy as np

from ..data.table import Data
from ..kernels.backend import Backend
from ..kernels.common.samples import label_of, weight_of
from ..kernels.layout import AMOUNT, NO_SPLIT, ROWS, WEIGHT, Array, Sums
from ..kernels.objectives.criteria import objective_of
from ..kernels.splitters.choices import splitter_of
from ..kernels.splitters.jobs import Run
from ..kernels.splitters.subsets import gray_code
from ..kernels.splitters.thresholds import threshold_between
from ..kernels.stages import candidates
from ..kernels.tree.features import groups_levels
from ..kernels.tree.layout import CANDIDATE, NODE, Workspace
from .config import FitConfig
from .fitting import encode_data
from .members import Sampling, plan_members
from .roots import init_roots


class RootTable(NamedTuple):
    """On the host."""

    feature: int
    codes: list[int]  # those that occur
    sums: Array  # (columns, codes) int64
    has_missing: bool


class Root:
    """Its results are on the host, with scores on the kernels' scale."""

    def __init__(self, backend: Backend, data: Data, config: FitConfig) -> None:
        n_rows, n_features = data.X.shape
        encoded = encode_data(backend, data, config, 0)
        subset = config.subset(n_features)
        members = plan_members(range(1), Sampling(0, n_rows), data.weights, subset)
        sample = members.draw(backend, range(1), encoded.labels)
        self.params = params = config.params._replace(unit=members.unit)
        self.backend = backend
        self.search = init_roots(backend, encoded, params, sample)
        backend.sum_roots(self.search)
        self.codes, self.samples = backend.download((encoded.codes, self.search.samples))
        self.is_grouped = groups_levels(params, self.codes.kind, splitter_of(params).groups_numbers)

    def table(self, feature: int) -> RootTable:
        count = len(self.samples.row) // 2
        read = self.backend.xp.empty(count, np.int64)
        self.backend.run(candidates.read_codes, count, self.search, feature, read)
        codes, entries = np.unique(self.backend.download(read), return_inverse=True)
        sums = np.zeros((self.search.roots.totals.shape[1], len(codes)), np.int64)
        packed: Array = self.samples.packed[:count]
        sums[ROWS] = np.bincount(entries)
        np.add.at(sums, (np.add(WEIGHT, label_of(packed)), entries), weight_of(packed))
        for column, amounts in enumerate(self.samples.amounts, AMOUNT):
            np.add.at(sums[column], entries, amounts[:count])
        return RootTable(feature, codes.tolist(), sums, codes[-1] == self.codes.n_values[feature])

    def running(self, sums: Array, n_spare: int = 0) -> Sums:
        cells = np.cumsum(np.pad(sums, ((0, 0), (1, n_spare))), axis=1)
        return Sums(self.backend.upload(cells.ravel()), cells.shape[1], len(cells))

    def workspace(self, table: RootTable) -> Workspace:
        xp = self.backend.xp
        sums = self.running(table.sums, 2 * len(table.codes) + 4)
        integers = (xp.zeros(sums.stride, np.int32) for _ in range(2))
        codes, axes = xp.asarray(np.array(table.codes, np.int32)), xp.zeros((1, 2, sums.n_columns))
        return Workspace(sums, codes, xp.zeros(sums.stride), *integers, axes, 0)  # type: ignore[call-arg]

    def cut_scores(self, sums: Array, has_missing: bool = False) -> Array:
        """(entries - 1, 2): after each entry, with missing values on the right and on the left."""
        count = sums.shape[1]
        scores = self.backend.xp.full((count - 1, 2), NO_SPLIT)
        arguments = self.search, self.running(sums), Run(0, count - int(has_missing), count), scores
        self.backend.run(candidates.score_cut, len(scores), *arguments)
        return self.backend.download(scores)

    def threshold_after(self, table: RootTable, entry: int) -> float:
        low, high = table.codes[entry : entry + 2]
        return float(threshold_between(self.params.placement, self.codes, table.feature, low, high))

    def subsets(self, table: RootTable) -> tuple[list[int], Array]:
        """The entry that each step moves to the other side, and the score after it."""
        count = len(table.codes)
        if count <= self.params.max_enumerated:
            sides = gray_code(np.arange(1 << count - 1))[:, None] >> np.arange(count) & 1
            steps, moved = np.nonzero(changes := np.diff(sides, axis=0))
            signs = changes[steps, moved]
        else:
            workspace = self.workspace(table)
            self.backend.run(candidates.order_table, 1, self.search, workspace, count)
            moved, signs = self.backend.download(workspace.order[: count - 1]), 1
        sums = table.sums[:, moved] * signs
        rest = table.sums.sum(axis=1) - sums.sum(axis=1)
        return moved.tolist(), self.cut_scores(np.column_stack([sums, rest]))[:, 0]

    def grouping(self, table: RootTable) -> tuple[Any, list[int]]:
        """The splitter's candidate, and each entry's branch."""
        backend = self.backend
        root, found = np.zeros(1, NODE), np.zeros(1, CANDIDATE)
        weight_end = objective_of(self.params).weight_end(len(table.sums))
        root["weight"], root["min_weight"] = table.sums[WEIGHT:weight_end].sum(), 1.0
        found["score"], found["feature"] = NO_SPLIT, table.feature
        found["n_entries"] = len(table.codes)
        workspace, out = self.workspace(table), backend.upload_records(found)
        arguments = self.search, backend.upload_records(root), workspace, out
        backend.run(candidates.group_table, int(len(table.codes) > 1), *arguments)
        branches = backend.download(workspace.branch[: len(table.codes)])
        return backend.download_records(out)[0], branches.tolist()

    def in_user_units(self, scores: list[float]) -> Array:
        reported = self.backend.xp.asarray(np.array(scores, np.float64))
        self.backend.run(candidates.report_score, len(reported), self.search, reported)
        return self.backend.download(reported)
