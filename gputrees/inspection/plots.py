"""Pictures of what this package finds. Each takes a function's result, or its arguments."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..export.canvas import axes_for, plain
from .curve import oob_curve
from .dependence import partial_dependence
from .gains import gains_table


def result_of(find: Callable[..., Any], source: Any, *arguments: Any, **options: Any) -> Any:
    if not isinstance(source, Mapping | list):
        return find(source, *arguments, **options)
    for name in options:
        raise ValueError(f"{name} cannot change a finished result. Pass it to {find.__name__}.")
    return source


def plot_dependence(
    source: Any,
    X: Any = None,
    column: Any = None,
    *,
    positive: Any = None,
    ax: Any = None,
    **options: Any,
) -> Any:
    """A result of `partial_dependence`, or a model with X and a column. Returns the axes.

    It draws the class `positive`: by default the second of two, or all of more. `options` are
    those of `partial_dependence`.
    """
    result = result_of(partial_dependence, source, X, column, **options)
    grid = result["grid"]
    average = result["average"].reshape(len(grid), -1)
    names = ["prediction"] if result["classes"] is None else list(result["classes"])
    shown = range(len(names) == 2, len(names))
    if positive is not None:
        if result["classes"] is None or positive not in names:
            raise ValueError(f"positive={positive!r} is not among the model's classes.")
        shown = range(names.index(positive), names.index(positive) + 1)
    title = "Mean prediction" if result["classes"] is None else "Mean probability"
    title += f" of {plain(names[shown[0]])}" if len(shown) < len(names) else ""
    if grid.dtype == object:
        ax = axes_for(ax, 6.4, 1.2 + 0.26 * len(grid))
        for place in shown:
            ax.plot(average[:, place], range(len(grid)), "o", label=plain(names[place]))
        ax.set_yticks(range(len(grid)), [*map(plain, grid[:-1]), "(missing)"])
        ax.set(xlabel=title, ylabel=plain(result["column"]), ylim=(len(grid) - 0.5, -0.5))
        ax.grid(axis="y", color="0.9")
    else:
        ax = axes_for(ax, 6.4, 4.2)
        is_duration = grid.dtype.kind == "m"
        points = grid[:-1] / pd.Timedelta(seconds=1).to_numpy() if is_duration else grid[:-1]
        for place in shown:
            (line,) = ax.plot(points, average[:-1, place], marker=".", label=plain(names[place]))
            label = "if missing" if place == shown[-1] else None
            ax.axhline(average[-1, place], color=line.get_color(), linestyle=":", label=label)
        ax.set(xlabel=plain(result["column"]) + ", seconds" * is_duration, ylabel=title)
    if len(shown) > 1 or grid.dtype != object:
        ax.legend()
    return ax


def plot_oob_curve(
    source: Any,
    X: Any = None,
    y: Any = None,
    scoring: str | None = None,
    *,
    ax: Any = None,
    **options: Any,
) -> Any:
    """A result of `oob_curve`, or a model with its training data. Returns the axes."""
    result = result_of(oob_curve, source, X, y, scoring, **options)
    ax = axes_for(ax, 6.4, 4.2)
    ax.plot(result["n_estimators"], result["scores"])
    ax.set(xlabel="Members", ylabel=f"Out-of-bag {result['scoring']}")
    return ax


def plot_gains(
    source: Any,
    X: Any = None,
    y: Any = None,
    positive: Any = None,
    *,
    ax: Any = None,
    **options: Any,
) -> Any:
    """A result of `gains_table`, or a model with that function's arguments. Returns the axes."""
    records = result_of(gains_table, source, X, y, positive, **options)
    label = records[0]["class"]
    rows = np.cumsum([0, *(record["rows"] for record in records)])
    share = sum(record["positives"] for record in records) / rows[-1]
    ax = axes_for(ax, 5.6, 4.6)
    ax.plot(
        rows / rows[-1], [0, *(record["captured"] for record in records)], marker="o", label="model"
    )
    if label is not None:
        ax.plot([0, share, 1], [0, 1, 1], color="0.6", linestyle=":", label="perfect")
    ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", label="chance")
    ax.set(
        xlabel="Share of rows, highest score first",
        ylabel=f"Share of {'the target' if label is None else plain(label)} captured",
    )
    ax.legend(loc="lower right")
    return ax


def plot_mean_shap(values: Any, names: list[str], most: int = 20) -> Any:
    """Bars of the mean size of (rows, columns) SHAP values."""
    sizes = abs(values).mean(axis=0)
    shown = np.argsort(-sizes, kind="stable")[:most][::-1]
    ax = axes_for(None, 6.4, 1.0 + 0.28 * len(shown))
    ax.barh(range(len(shown)), sizes[shown], tick_label=[plain(names[index]) for index in shown])
    ax.set(xlabel="Mean absolute SHAP value")
    return ax
