"""Score every split that a tree's root would consider."""

from collections.abc import Iterator

import numpy as np

from ..data.table import Data
from ..kernels.backend import Backend
from ..kernels.layout import NO_SPLIT, Array, Histograms, Jobs, Lookups, Search
from ..kernels.splitters.best_cut import list_cut_scores
from ..kernels.splitters.subsets import group_subsets
from ..kernels.stages.selection import report_scores
from .config import FitConfig
from .fitting import encode_data
from .grouping import Grouped, Grouper, are_grouped, group_chunk, group_jobs, grouper_of, lookups_of
from .members import Sampling, plan_members
from .roots import init_roots, sum_layer


class Root:
    """Its results are on the host, with scores on the kernels' scale."""

    def __init__(self, backend: Backend, data: Data, config: FitConfig) -> None:
        n_rows, n_features = data.X.shape
        encoded = encode_data(backend, data, config, 0)
        members = plan_members(
            range(1), Sampling(0, n_rows), data.weights, config.subset(n_features)
        )
        sample = members.draw(backend, range(1), encoded.labels)
        self.backend = backend
        self.search: Search = init_roots(
            backend, encoded, config.params._replace(unit=members.unit), sample
        )
        sum_layer(backend, self.search, 0)

    def _jobs(self, is_grouped: bool) -> Jobs:
        xp = self.backend.xp
        features = xp.flatnonzero(are_grouped(self.search, self.search.codes.kind) == is_grouped)
        return Jobs(xp.zeros(len(features), np.int64), features.astype(np.int32))

    def cuts(self) -> Iterator[tuple[Histograms, Array, Array]]:
        """With the results of `list_cut_scores`."""
        backend = self.backend
        for _, jobs in backend.histogram_chunks(self.search, self._jobs(False)):
            histograms = backend.tabulate(self.search, jobs)
            scores = backend.xp.full((len(histograms.code), 2), NO_SPLIT)
            thresholds = backend.xp.zeros(len(histograms.code))
            backend.run(list_cut_scores, len(scores), self.search, histograms, scores, thresholds)
            yield backend.download((histograms, scores, thresholds))

    def groupings(self) -> Iterator[tuple[Grouped, Lookups]]:
        backend = self.backend
        grouper = grouper_of(backend, self.search)
        for grouped in group_jobs(backend, self.search, self._jobs(True), grouper):
            yield backend.download((grouped, lookups_of(backend, self.search, grouped)))

    def subsets(self) -> Iterator[tuple[Grouped, Array]]:
        """With the trace of `group_subsets`."""
        backend = self.backend
        for _, jobs in backend.histogram_chunks(self.search, self._jobs(True)):
            max_levels = int(self.search.codes.n_values[jobs.feature].max())
            n_steps = max(2**self.search.params.max_enumerated, max_levels)
            trace = backend.xp.full((len(jobs.node), n_steps), NO_SPLIT)
            grouped = group_chunk(backend, self.search, jobs, Grouper(group_subsets, trace))
            yield backend.download((grouped, trace))

    def in_user_units(self, scores: list[float]) -> Array:
        xp = self.backend.xp
        own = xp.asarray(np.array(scores, np.float64))
        self.backend.run(report_scores, len(own), self.search, xp.zeros(len(own), np.int64), own)
        return self.backend.download(own)
