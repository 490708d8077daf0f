"""Fitted members from other libraries. They see the user's own table and labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.source import Source
from ..data.targets import Classes
from ..kernels.layout import Array


def class_numbers(classes: Classes, labels: Any) -> Array:
    return np.argsort(classes.places)[np.searchsorted(classes.sorted, np.asarray(labels))]


def answers_of(member: Any, table: Any, classes: Classes | None) -> Array:
    """Class numbers, or estimates."""
    predicted = np.ravel(member.predict(table))
    return class_numbers(classes, predicted) if classes else predicted.astype(np.float64)


@dataclass(frozen=True)
class Committee:
    members: tuple[Any, ...]
    features: tuple[Array, ...]  # the columns that each member uses

    def __len__(self) -> int:
        return len(self.members)

    def votes_of(
        self, number: int, source: Source, classes: Classes | None, is_soft: bool
    ) -> Array:
        """(rows, classes or 1). A member may have seen only some of the classes."""
        member = self.members[number]
        table = source.native(columns=self.features[number])
        if classes is None:
            return answers_of(member, table, None)[:, None]
        votes = np.zeros((source.shape[0], len(classes)))
        if is_soft and hasattr(member, "predict_proba"):
            votes[:, class_numbers(classes, member.classes_)] = member.predict_proba(table)
        else:
            votes[np.arange(len(votes)), answers_of(member, table, classes)] = 1.0
        return votes

    def importances(self, n_features: int, weights: Array) -> Array:
        total = np.zeros(n_features)
        for member, features, weight in zip(self.members, self.features, weights, strict=True):
            total[features] += weight * member.feature_importances_
        return total / weights.sum()
