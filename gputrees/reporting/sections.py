"""What a report says of a model's columns, its tree and its settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..data.feature import Feature
from ..data.sparse import dense
from ..data.times import NO_DATES, NUMBERS
from ..device import to_host
from ..export.boxes import fills_of
from ..inspection.dependence import dependence_on, grid_of
from ..kernels.layout import NOMINAL, NUMERIC, Array
from ..model.fitted import Fitted, Query
from ..model.reading import depth_first, read_tree
from ..model.wording import branch_text, level_text, number_text, significance_text, size_text
from .charts import Axis, bar_chart, line_chart, number, padded, percent

MAX_IMPORTANCES = 15
MAX_DEPENDENCES = 6
DEPENDENCE_ROWS = 2000
GRID_POINTS, GRID_LEVELS = 30, 12
MAX_LEVELS = 12  # named in a condition
MAX_NODES = 3000
OPEN_NODES = 25  # a tree is folded at the depth where it would show more
MAX_DEPTH = 60  # browsers flatten what is nested much deeper
Label = Callable[[float], str]


def importance_chart(fitted: Fitted, importances: Array) -> dict[str, Any]:
    used = np.argsort(-importances, kind="stable")[: max(1, np.count_nonzero(importances))]
    shown = used[:MAX_IMPORTANCES]
    note = "Each column's share of what the splits gained in training."
    note += f" The other {len(used) - len(shown)} have {1 - importances[shown].sum():.0%}." * (
        len(used) > len(shown)
    )
    names = [fitted.schema.names[index] for index in shown]
    return bar_chart("Importance", note, names, importances[shown].tolist(), percent)


def day_text(feature: Feature, tick: float) -> str:
    return number_text(feature, tick)[:10]


def dependence_charts(
    model: Any, query: Query, weights: Array, importances: Array, outcome: tuple[int, str, Label]
) -> list[dict[str, Any]]:
    """`outcome` has the column of the votes, its title, and how to write it."""
    column, title, label = outcome
    rows = slice(None, None, -(-len(weights) // DEPENDENCE_ROWS))
    rows = rows if weights[rows].any() else slice(None)
    sample, charts = query.rows(rows), []
    for index in np.argsort(-importances, kind="stable")[
        : min(MAX_DEPENDENCES, np.count_nonzero(importances))
    ].tolist():
        feature = model._fitted.schema.features[index]
        values = to_host(dense(query.X[:, index : index + 1]))[weights > 0, 0]
        grid = grid_of(feature, values, GRID_POINTS if feature.kind == NUMERIC else GRID_LEVELS)
        means = dependence_on(model, sample, index, grid, weights[rows])[:, column].tolist()
        note = f"If it is missing: {label(means[-1])}." * bool(np.isnan(values).any())
        if feature.kind != NUMERIC:
            names = [level_text(feature, int(level)) for level in grid[:-1]]
            note += f" The commonest of {len(feature.levels):,} levels." * (
                len(names) < len(feature.levels)
            )
            charts += [bar_chart(feature.name, note, names, means[:-1], label)] if names else []
        elif len(grid) > 2:
            x = Axis("", grid[0], grid[-2])
            x = x._replace(label=partial(day_text, feature), n_ticks=3) if feature.is_time else x
            y = padded(title, means[:-1], label)
            charts.append(line_chart(feature.name, note, x, y, (grid[:-1], means[:-1])))
    return charts


def tree_of(fitted: Fitted, column: int, positive: Any, label: Label) -> dict[str, Any]:
    """Its nodes depth first. Each tells how many branches end with it."""
    nodes = read_tree(fitted)
    through = np.cumsum(np.bincount([node.depth for node in nodes]))
    deepest = min(max(int((through <= MAX_NODES).sum()) - 1, 1), MAX_DEPTH)
    listed, fills = depth_first(nodes, deepest), fills_of(fitted, nodes, positive)
    depths = [node.depth for node in listed[1:]] + [0]
    shown = [
        {
            "number": node.number,
            "condition": branch_text(fitted, nodes, node, MAX_LEVELS)
            if node.number
            else "All rows",
            "outcome": label(node.answer[column]),
            "size": size_text(node),
            "test": significance_text(fitted, nodes, node),
            "fill": fills[node.number],
            "has_children": following > node.depth,
            "goes_on": bool(node.children) and following <= node.depth,
            "is_open": node.depth == 0
            or through[min(node.depth + 1, len(through) - 1)] <= OPEN_NODES,
            "n_ended": max(node.depth - following, 0),
        }
        for node, following in zip(listed, depths, strict=True)
    ]
    return {
        "nodes": shown,
        "n_leaves": sum(not node.children for node in nodes),
        "is_cut": len(listed) < len(nodes),
    }


def column_records(fitted: Fitted, X: Array, weights: Array) -> list[tuple[str, ...]]:
    records: list[tuple[str, ...]] = []
    for index, feature in enumerate(fitted.schema.features):
        values = to_host(dense(X[:, index : index + 1]))[:, 0]
        known = values[~np.isnan(values)]
        kind = "numbers" if feature.measure in (NUMBERS, NO_DATES) else feature.measure
        about = ""
        if feature.kind != NUMERIC:
            kind = "levels" if feature.kind == NOMINAL else "ordered levels"
            about = f"{len(feature.levels):,} levels" if feature.levels else "left out"
        elif len(known):
            write = partial(number_text, feature) if feature.is_time else number
            about = f"{write(known.min())} to {write(known.max())}"
        records.append(
            (feature.name, kind, about, f"{np.average(np.isnan(values), weights=weights):.1%}")
        )
    return records


def settings_of(model: Any) -> list[tuple[str, str]]:
    idle = ("device", "n_jobs", "verbose")
    settings = model.get_params(deep=False).items()
    return [
        (name, getattr(value, "__name__", f"{value!r:.200}"))
        for name, value in settings
        if name not in idle
    ]
