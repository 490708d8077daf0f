"""How much of a class is caught by taking the rows that a model rates highest."""

from typing import Any

import numpy as np

from ..data.targets import true_numbers
from ..device import runs_beside_its_data, to_host
from ..estimators.tree import Tree
from ..export.members import fitted_of
from ..export.text import rule_text
from ..kernels.layout import Array
from ..model.fitted import Fitted
from ..model.reading import read_tree

N_DECILES = 10
Record = dict[str, Any]


def by_leaf(fitted: Fitted, leaves: Array, is_positive: Array, number: int) -> list[Record]:
    nodes = read_tree(fitted)
    counts = np.bincount(leaves)
    positives = np.bincount(leaves, is_positive)
    records = [
        {
            "node": leaf,
            "rule": rule_text(fitted, nodes, nodes[leaf]),
            "score": float(nodes[leaf].answer[number]),
            "rows": int(counts[leaf]),
            "positives": float(positives[leaf]),
        }
        for leaf in np.flatnonzero(counts).tolist()
    ]
    return sorted(records, key=lambda record: -record["score"])


def by_decile(scores: Array, is_positive: Array) -> list[Record]:
    """Tied rows share their positives evenly, so that their order in the table cannot matter."""
    distinct, group, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    edges = np.unique(np.arange(N_DECILES + 1) * len(scores) // N_DECILES)

    def within_deciles(by_group: Array) -> list[float]:
        running = np.interp(edges, np.cumsum([0, *counts]), np.cumsum([0, *by_group]))
        return np.diff(running).tolist()

    parts = zip(
        np.diff(edges).tolist(),
        within_deciles(-distinct * counts),
        within_deciles(np.bincount(group, is_positive)),
        strict=True,
    )
    return [
        {"decile": place, "score": total / rows, "rows": rows, "positives": positives}
        for place, (rows, total, positives) in enumerate(parts, 1)
    ]


@runs_beside_its_data
def gains_table(model: Any, X: Any, y: Any, positive: Any = None) -> list[Record]:
    """A record for each leaf of one tree, or else each decile, from the highest `score` down.

    `score` is the model's probability of `positive`, which may be left out only for 0 and 1 or
    booleans. `rate` is its share among the group's `rows`, `lift` that over its share in
    all, and `captured` the share of all its rows so far. A leaf has its `node` and `rule`.
    """
    fitted = fitted_of(model, takes_graph=True)
    classes = fitted.classes
    if classes is None:
        raise ValueError(f"gains_table needs a classifier, not {type(model).__name__}.")
    query = model._query(X)
    truth = true_numbers(classes, y, len(query.X))
    number = classes.positive_number(positive, "positive")
    is_positive = truth == number
    if not is_positive.any():
        raise ValueError(f"y has no row of the class {classes.listed()[number]!r}. Pass more rows.")
    if isinstance(model, Tree):
        records = by_leaf(fitted, to_host(model.apply(X)), is_positive, number)
    else:
        records = by_decile(to_host(model._votes(query))[:, number], is_positive)
    n_positive = int(is_positive.sum())
    caught = 0.0
    for record in records:
        caught += record["positives"]
        record["rate"] = record["positives"] / record["rows"]
        record["lift"] = record["rate"] * len(truth) / n_positive
        record["captured"] = caught / n_positive
        record["class"] = classes.listed()[number]
    return records
