"""One tree drawn by matplotlib: boxes with class bars."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from .boxes import Box, Style, boxes_of, legend_of
from .canvas import axes_for, plain, require
from .members import as_shown

FONT_SIZE = 8
BOX_WIDTH = 2.2  # inches, like the next two
LINE_HEIGHT = 0.14
GAP = 0.35
AXES_SHARE = 0.77  # of a figure, before its layout is tightened
MAX_BOXES = 1000
MAX_INCHES = 120


class Frame(NamedTuple):
    left: float
    top: float
    height: float


def height_of(box: Box) -> float:
    return LINE_HEIGHT * (len(box.condition) + len(box.details) + 0.5 + 0.6 * bool(box.bar))


def spread(boxes: list[Box], size_of: Callable[[Box], float]) -> dict[int, float]:
    """Each box's middle, across the tree. A parent sits amid its children."""
    numbers = {box.node.number for box in boxes}
    middles = {}
    end = 0.0
    for box in boxes:
        if not numbers.intersection(box.node.children[:1]):
            middles[box.node.number] = end + size_of(box) / 2 + 0.04
            end += size_of(box) + 0.08
    for node, *_ in reversed(boxes):
        if node.number not in middles:
            middles[node.number] = (middles[node.children[0]] + middles[node.children[-1]]) / 2
    return middles


def stack(boxes: list[Box], size_of: Callable[[Box], float]) -> dict[int, float]:
    """`spread` for a graph: those of each depth lie side by side, about one middle."""
    pitch = max(map(size_of, boxes)) + 0.15
    counts = Counter(box.node.depth for box in boxes)
    starts = {depth: pitch * (max(counts.values()) - count) / 2 for depth, count in counts.items()}
    middles = {}
    for node, *_ in boxes:
        middles[node.number] = starts[node.depth] + pitch / 2
        starts[node.depth] += pitch
    return middles


def frames_of(boxes: list[Box], is_graph: bool, rotate: bool) -> dict[int, Frame]:
    middles = (stack if is_graph else spread)(boxes, height_of if rotate else lambda _: BOX_WIDTH)
    step = GAP + (BOX_WIDTH if rotate else max(map(height_of, boxes)))
    frames = {}
    for box in boxes:
        along, across, height = step * box.node.depth, middles[box.node.number], height_of(box)
        corner = (along, across - height / 2) if rotate else (across - BOX_WIDTH / 2, along)
        frames[box.node.number] = Frame(*corner, height)
    return frames


def draw_edge(ax: Any, parent: Frame, child: Frame, bend: float, rotate: bool) -> None:
    if rotate:
        start, above, below = (
            parent.left + BOX_WIDTH,
            *(f.top + f.height / 2 for f in (parent, child)),
        )
        places = [start, start + bend, child.left - bend, child.left], [above, above, below, below]
    else:
        start, above, below = (
            parent.top + parent.height,
            *(f.left + BOX_WIDTH / 2 for f in (parent, child)),
        )
        turn = child.top - bend if bend else start
        places = [above, above, below, below], [start, turn, child.top - bend, child.top]
    ax.plot(*places, color="0.5", linewidth=0.8, zorder=0)


def draw_box(ax: Any, box: Box, frame: Frame, font_size: float, rounded: bool) -> None:
    left, top, height = frame
    shade = box.fill or ("white" if box.node.children else "0.95")
    shape = f"round,pad=0,rounding_size={0.08 * rounded}"
    outline = require("matplotlib.patches", "plot").FancyBboxPatch(
        (left, top), BOX_WIDTH, height, shape, facecolor=shade, edgecolor="0.5", linewidth=0.7
    )
    ax.add_artist(outline)
    for place, line in enumerate(box.condition + box.details):
        weight = "bold" if place < len(box.condition) else "normal"
        middle = top + LINE_HEIGHT * (place + 0.8)
        ax.text(left + 0.05, middle, plain(line), size=font_size, va="center", weight=weight)
    for colour, share in box.bar:
        ends, bottom = [left, left + share * BOX_WIDTH], top + height
        bar = ax.fill_between(ends, bottom - 0.5 * LINE_HEIGHT, bottom, color=colour, linewidth=0)
        bar.set_clip_path(outline)
        left = ends[1]


def plot_tree(
    model: Any,
    *,
    max_depth: int | None = None,
    member: int = 0,
    ax: Any = None,
    show_missing: bool = False,
    positive: Any = None,
    rotate: bool = True,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = False,
    node_ids: bool = True,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 4,
    fontsize: float | None = None,
) -> Any:
    """Draw a tree, or one member of an ensemble. A new figure is sized to it. Returns the axes.

    Boxes are tinted by their share of the class `positive`, which under `filled` is by default the
    second of two. `rotate=False` puts the root at the top. `show_missing` is as in `export_text`,
    and the other options are scikit-learn's.
    """
    fitted = as_shown(model, feature_names, class_names, show_missing).as_members()
    style = Style(filled, node_ids, proportion, precision, label, impurity, positive)
    boxes = boxes_of(fitted, member, max_depth, style)
    if len(boxes) > MAX_BOXES:
        raise ValueError(
            f"The tree has {len(boxes):,} nodes, and {MAX_BOXES:,} is the most to draw. "
            "Pass a max_depth."
        )
    frames = frames_of(boxes, fitted.links is not None, rotate)
    height = max(frame.top + frame.height for frame in frames.values())
    legend = list(legend_of(fitted))
    width = max(frame.left for frame in frames.values()) + BOX_WIDTH + GAP
    header = 0.25 * math.ceil(len(legend) / 3) + 0.2
    ax = axes_for(ax, min(width, MAX_INCHES), min(height + header + 0.3, MAX_INCHES))
    room = ax.get_window_extent().size / ax.figure.dpi / AXES_SHARE
    font_size = fontsize or FONT_SIZE * min(1.0, room[0] / width, room[1] / height)
    for box in boxes:
        draw_box(ax, box, frames[box.node.number], font_size, rounded)
        for parent in box.parents:
            bend = GAP / 2 if fitted.links is None else 0.0
            draw_edge(ax, frames[parent], frames[box.node.number], bend, rotate)
    if legend:
        keys = [ax.fill_between([], [], color=colour) for colour, _ in legend]
        names = [plain(text) for _, text in legend]
        ax.legend(
            keys,
            names,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=3,
            fontsize=FONT_SIZE,
            frameon=False,
        )
    ax.set(xlim=(-0.05, width - GAP + 0.05), ylim=(height + 0.15, -0.15))
    ax.set_axis_off()
    return ax
