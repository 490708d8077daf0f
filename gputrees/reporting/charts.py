"""The geometry of a report's charts. The template draws them as SVG."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.layout import Array

LEFT, RIGHT, TOP, BOTTOM = 70, 345, 10, 210  # of the plot, in a picture of 360 by 255
MAX_POINTS = 300
MAX_TICKS = 5


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def percent(value: float) -> str:
    return f"{100 * value:.3g}%"


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    label: Callable[[float], str] = number
    n_ticks: int = MAX_TICKS

    def places(self, values: Any, start: float, end: float) -> Array:
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low or 1.0)
        return (start + shares * (end - start)).round(1)

    def ticks(self, start: float, end: float) -> list[tuple[float, str]]:
        span = self.high - self.low or 1.0
        power = 10.0 ** math.floor(math.log10(span / self.n_ticks))
        step = next(power * n for n in (1, 2, 5, 10) if span / (power * n) <= self.n_ticks)
        values = step * np.arange(
            math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1
        )
        return list(
            zip(self.places(values, start, end).tolist(), map(self.label, values), strict=True)
        )


def padded(title: str, values: Any, label: Callable[[float], str] = number) -> Axis:
    low, high = float(np.min(values)), float(np.max(values))
    margin = 0.05 * (high - low or abs(high) or 1.0)
    return Axis(
        title, max(low - margin, min(low, 0.0) if low >= 0 else -math.inf), high + margin, label
    )


def line_chart(
    title: str, note: str, x: Axis, y: Axis, points: Any, has_diagonal: bool = False
) -> dict[str, Any]:
    xs, ys = x.places(points[0], LEFT, RIGHT), y.places(points[1], BOTTOM, TOP)
    along = np.cumsum(np.hypot(np.diff(xs, prepend=xs[0]), np.diff(ys, prepend=ys[0])))
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], MAX_POINTS)))
    kept = kept if len(xs) > MAX_POINTS else np.arange(len(xs))
    return {
        "title": title,
        "note": note,
        "x": {"title": x.title, "ticks": x.ticks(LEFT, RIGHT)},
        "y": {"title": y.title, "ticks": y.ticks(BOTTOM, TOP)},
        "points": list(zip(xs[kept].tolist(), ys[kept].tolist(), strict=True)),
        "has_diagonal": has_diagonal,
    }


def bar_chart(
    title: str, note: str, labels: Any, values: Any, label: Callable[[float], str]
) -> dict[str, Any]:
    least = min(0.0, *values)
    widths = 100 * (np.asarray(values) - least) / (max(0.0, *values) - least or 1.0)
    bars = zip(labels, map(label, values), widths.round(1).tolist(), strict=True)
    return {"title": title, "note": note, "bars": list(bars)}
