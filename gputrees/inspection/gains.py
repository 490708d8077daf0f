"""How much of a class is caught by taking the rows that a model rates highest."""

from typing import Any

import numpy as np

from ..data.offsets import with_offset
from ..data.targets import finite_numbers, read_column, read_weights, true_numbers
from ..data.weights import are_whole
from ..device import runs_beside_its_data, to_host
from ..estimators.tree import Tree
from ..export.members import fitted_of
from ..export.text import rule_text
from ..kernels.layout import Array
from ..model.fitted import Fitted
from ..model.reading import read_tree

N_DECILES = 10
Record = dict[str, Any]


def by_leaf(
    fitted: Fitted, leaves: Array, amounts: Array, weights: Array, number: int
) -> list[Record]:
    nodes = read_tree(fitted)
    counts = np.bincount(leaves, weights)
    positives = np.bincount(leaves, amounts)
    records = [
        {
            "node": leaf,
            "rule": rule_text(fitted, nodes, nodes[leaf]),
            "score": float(nodes[leaf].answer[number]),
            "rows": float(counts[leaf]),
            "positives": float(positives[leaf]),
        }
        for leaf in np.flatnonzero(counts).tolist()
    ]
    return sorted(records, key=lambda record: -record["score"])


def by_decile(scores: Array, amounts: Array, weights: Array) -> list[Record]:
    """Tied rows share their positives evenly, so that their order in the table cannot matter."""
    distinct, group = np.unique(-scores, return_inverse=True)
    counts = np.bincount(group, weights)
    through = np.cumsum([0, *counts])
    edges = np.arange(N_DECILES + 1) * through[-1] / N_DECILES
    edges = np.unique(np.floor(edges)) if are_whole(weights) else edges

    def within_deciles(by_group: Array) -> list[float]:
        return np.diff(np.interp(edges, through, np.cumsum([0, *by_group]))).tolist()

    parts = zip(
        np.diff(edges).tolist(),
        within_deciles(-distinct * counts),
        within_deciles(np.bincount(group, amounts)),
        strict=True,
    )
    return [
        {"decile": place, "score": total / rows, "rows": rows, "positives": positives}
        for place, (rows, total, positives) in enumerate(parts, 1)
    ]


@runs_beside_its_data
def gains_table(
    model: Any,
    X: Any,
    y: Any,
    positive: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
) -> list[Record]:
    """A record for each leaf of one tree, or else each decile, from the highest `score` down.

    `score` is the model's probability of `positive`, which may be left out only for 0 and 1 or
    booleans. `rate` is its share among the group's `rows`, `lift` that over its share in
    all, and `captured` the share of all its rows so far. A leaf has its `node` and `rule`.
    Under weights, `rows` and `positives` are weights. For a regressor, `score` is the prediction,
    `positives` the sum of the target, and `rate` its mean. `offset` is as in `predict`.
    """
    fitted = fitted_of(model, takes_graph=True)
    classes = fitted.classes
    query = model._query(with_offset(X, offset))
    n_rows = len(query.X)
    given = to_host(read_weights(sample_weight, n_rows))
    weights = np.ones(n_rows) if given is None else given
    if classes:
        number = classes.positive_number(positive, "positive")
        label = classes.listed()[number]
        amounts = weights * (true_numbers(classes, y, n_rows) == number)
        lack = f"y has no row of the class {label!r}. Pass more rows."
    elif positive is not None:
        raise ValueError(f"positive is for classifiers, not {type(model).__name__}. Leave it out.")
    else:
        number, label = 0, None
        amounts = weights * to_host(finite_numbers(read_column(y, "y", n_rows), "y"))
        lack = "Lift is a share of y's total, which is not above 0. Shift y, or pass more rows."
    total = float(amounts.sum())
    if not total > 0:
        raise ValueError(lack)
    if isinstance(model, Tree):
        records = by_leaf(fitted, to_host(model.apply(X)), amounts, weights, number)
    else:
        used = weights > 0
        scores = to_host(model._votes(query))[used, number]
        records = by_decile(scores, amounts[used], weights[used])
    caught, base_rate = 0.0, total / float(weights.sum())
    for record in records:
        caught += record["positives"]
        record["rate"] = record["positives"] / record["rows"]
        record["rows"] = int(record["rows"]) if given is None else record["rows"]
        record["lift"] = record["rate"] / base_rate
        record["captured"] = caught / total
        record["class"] = label
    return records
