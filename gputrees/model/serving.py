"""Predict a few rows on the CPU, with all that can be done once already done."""

from typing import Any

import numpy as np

from ..data.rows import RowReader
from ..data.schema import Schema
from ..kernels.cpu import few_rows
from ..kernels.cpu.backend import CpuBackend
from ..kernels.layout import Array
from ..kernels.prediction.voting import Votes
from ..kernels.runtime.cpu_compiler import typed_once
from .combiners import Combiner
from .voting import Voters

LINKS = {
    "identity": few_rows.NO_LINK,
    "exponential": few_rows.EXPONENTIAL,
    "softmax": few_rows.SOFTMAX,
}
NO_CLASSES = np.zeros(0, np.int16)


class Server:
    """It keeps nothing of a call, so any number of threads may share it."""

    def __init__(self, schema: Schema, voters: Voters, combiner: Combiner, width: int) -> None:
        self.read = RowReader(schema).read
        self.voters, self.combiner, self.width = voters, combiner, width
        self.trees, self.n_trees = voters.forest.trees, len(voters.forest)
        self.link = LINKS[combiner.link] if combiner.adds_steps else few_rows.NO_LINK
        self.kernel = typed_once(few_rows.vote_on_few)

    def totals(self, X: Any, link: int = few_rows.NO_LINK) -> Array:
        """The sums of the votes. None if X must take the usual way, which tells what is wrong."""
        if (matrix := self.read(X)) is None:
            return None
        n_rows, voters = len(matrix), self.voters
        votes = Votes(
            voters.kind, voters.weights, np.zeros((n_rows, self.width)), n_rows, NO_CLASSES
        )
        nodes = np.empty((self.n_trees, n_rows), np.int32)
        return votes.totals if self.kernel(self.trees, matrix, nodes, votes, link) else None

    def votes(self, X: Any) -> Array:
        """As `Fitted.stages` gives them, or None."""
        totals = self.totals(X, self.link)
        if totals is None or self.combiner.adds_steps:
            return totals
        return self.combiner.combine(CpuBackend(), totals, self.n_trees)
