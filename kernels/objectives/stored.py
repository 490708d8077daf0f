"""Measures of fitted nodes, from their stored values. `params` only chooses the objective."""

from ..layout import Array, Span, Sums, TreeParams
from .interface import objective
from .scoring import Scale, table_log_p


def measure_gain(
    node: int, _: TreeParams, child: Array, n_branches: Array, values: Array, gains: Array
) -> None:
    """gains (nodes,) float64, out: the drop in impurity times weight. One thread per node."""
    if n_branches[node]:
        children = Span(child[node], child[node] + n_branches[node])
        gains[node] = objective.stored_gain(values, node, children)


def find_log_p(
    node: int, params: TreeParams, child: Array, n_branches: Array, sums: Sums, log_p: Array
) -> None:
    """log_p (nodes,) float64, out. `sums` has an entry for each node. One thread per node."""
    if n_branches[node]:
        end = child[node] + n_branches[node]
        log_p[node] = table_log_p(sums, child[node], end, Scale(params.unit, 1.0))
