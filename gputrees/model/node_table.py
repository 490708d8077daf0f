"""The `nodes_` table of a single tree."""

from dataclasses import replace

import numpy as np

from ..kernels.layout import Array
from .fitted import Fitted
from .reading import read_tree
from .wording import (
    branch_text,
    missing_route,
    prediction_of,
    shown_bound,
    surrogate_texts,
    with_every_gap,
)

FIELDS = [
    ("parent", int),  # -1 for the root
    ("depth", int),
    ("condition", object),  # that leads here from the parent
    ("weight", float),
    ("counts", object),  # class weights in the order of `classes_`; for regression, the weight
    ("value", object),  # the prediction
    ("is_leaf", bool),
    ("feature", object),
    ("threshold", float),  # NaN unless the split is one cut of a number
    ("score", float),
    ("p_value", float),
    ("surrogates", object),
    ("missing", object),
    ("rows", float),  # NaN in an ensemble's member
]


def node_table(fitted: Fitted) -> Array:
    fitted = replace(fitted, landmarks=None)  # records are exact
    nodes = read_tree(fitted)
    complete = with_every_gap(fitted)
    table = np.empty(len(nodes), FIELDS)
    for node in nodes:
        counts = (
            fitted.classes.in_sorted_order(node.values)
            if fitted.classes
            else np.array([node.weight])
        )
        table[node.number] = (
            node.parent,
            node.depth,
            branch_text(complete, nodes, node),
            node.weight,
            tuple(counts.tolist()),
            prediction_of(fitted, node),
            not node.children,
            fitted.split_schema.names[node.feature] if node.children else None,
            shown_bound(fitted, node.threshold),
            node.score,
            node.p_value,
            tuple(surrogate_texts(fitted, node)),
            missing_route(fitted, node) if node.children else None,
            np.nan if node.rows is None else node.rows,
        )
    table.flags.writeable = False
    return table
