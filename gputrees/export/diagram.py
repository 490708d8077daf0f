"""One tree as a picture: boxes with class bars, growing from left to right."""

import html
import math
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..model.fitted import Fitted
from ..model.reading import Node, depth_first, read_tree
from ..model.wording import branch_text, one_line, prediction_of, weight_text
from .canvas import axes_for, plain
from .members import chosen_members, fitted_of

COLOURS = "#4477aa #ee6677 #228833 #ccbb44 #66ccee #aa3377 #ee7733 #009988 #332288 #bbbbbb".split()
MOST_LEVELS = 4
MOST_COUNTS = 5
LINE_LENGTH = 30
FONT_SIZE = 8
BOX_WIDTH = 2.2  # inches, like the next two
LINE_HEIGHT = 0.14
GAP = 0.35
AXES_SHARE = 0.77  # of a figure, before its layout is tightened
MOST_BOXES = 1000
MOST_INCHES = 120


class Box(NamedTuple):
    node: Node
    condition: list[str]
    details: list[str]
    bar: list[tuple[str, float]]  # colour and share


def box_of(fitted: Fitted, nodes: list[Node], node: Node, is_cut_off: bool) -> Box:
    condition = textwrap.wrap(
        branch_text(fitted, nodes, node, MOST_LEVELS), LINE_LENGTH, max_lines=4
    )
    bar = []
    size = f"n = {weight_text(node.weight)}"
    answer = f"{node.answer[0]:.4g}"
    if fitted.classes:
        answer = one_line(prediction_of(fitted, node))
        counts = fitted.classes.in_sorted_order(node.values)
        bar = [(COLOURS[k % len(COLOURS)], n / node.weight) for k, n in enumerate(counts) if n]
        size = " | ".join(map(weight_text, counts)) if len(counts) <= MOST_COUNTS else size
    details = textwrap.wrap(f"{answer}: {size}", LINE_LENGTH, max_lines=2)
    if node.children and not math.isnan(node.p_value):
        details.append(f"split p = {node.p_value:.2g}")
    return Box(node, condition, details + ["(splits further)"] * is_cut_off, bar)


def boxes_of(model: Any, member: int, max_depth: int | None) -> tuple[Fitted, list[Box]]:
    fitted = fitted_of(model)
    nodes = read_tree(fitted, chosen_members(fitted, member)[0])
    shown = depth_first(nodes, max_depth)
    return fitted, [
        box_of(fitted, nodes, own, bool(own.children) and own.depth == max_depth) for own in shown
    ]


def legend_of(fitted: Fitted) -> Iterator[tuple[str, str]]:
    for number, label in enumerate(fitted.classes.sorted if fitted.classes else ()):
        yield COLOURS[number % len(COLOURS)], one_line(label)


def dot_text(text: str) -> str:
    """Graphviz reads backslashes even in HTML labels."""
    return html.escape(text).replace("\\", "\\\\")


def dot_label(rows: list[str]) -> str:
    return (
        '<<table border="0" cellspacing="0">'
        + "".join(f"<tr>{row}</tr>" for row in rows)
        + "</table>>"
    )


def export_graphviz(model: Any, *, max_depth: int | None = None, member: int = 0) -> str:
    """A tree, or one member of an ensemble, in the DOT language."""
    fitted, boxes = boxes_of(model, member, max_depth)
    lines = [
        "digraph tree {",
        "rankdir=LR;",
        'node [shape=box, style=rounded, fontname="Helvetica", fontsize=10];',
    ]
    for node, condition, details, bar in boxes:
        rows = [f"<td><b>{dot_text(line)}</b></td>" for line in condition]
        rows += [f"<td>{dot_text(line)}</td>" for line in details]
        if bar:
            cells = "".join(
                f'<td bgcolor="{colour}" width="{round(120 * share)}" height="8"></td>'
                for colour, share in bar
            )
            rows.append(
                '<td><table border="0" cellspacing="0" cellpadding="0">'
                f"<tr>{cells}</tr></table></td>"
            )
        lines.append(f"{node.number} [label={dot_label(rows)}];")
        if node.parent >= 0:
            lines.append(f"{node.parent} -> {node.number};")
    if key := [
        f'<td bgcolor="{c}" width="10"></td><td align="left">{dot_text(t)}</td>'
        for c, t in legend_of(fitted)
    ]:
        lines.append(f"classes [shape=plain, label={dot_label(key)}];")
    return "\n".join([*lines, "}\n"])


def height_of(box: Box) -> float:
    return LINE_HEIGHT * (len(box.condition) + len(box.details) + 0.5 + 0.6 * bool(box.bar))


def place_boxes(boxes: list[Box]) -> tuple[dict[int, float], float]:
    """Each box's middle, from the top, and the whole height. A parent sits amid its children."""
    numbers = {box.node.number for box in boxes}
    middles = {}
    bottom = 0.0
    for box in boxes:
        if not numbers.intersection(box.node.children[:1]):
            middles[box.node.number] = bottom + height_of(box) / 2 + 0.04
            bottom += height_of(box) + 0.08
    for node, *_ in reversed(boxes):
        if node.number not in middles:
            middles[node.number] = (middles[node.children[0]] + middles[node.children[-1]]) / 2
    return middles, bottom


def draw_box(ax: Any, box: Box, left: float, middle: float, font_size: float) -> None:
    top, bottom = middle - height_of(box) / 2, middle + height_of(box) / 2
    shade = "white" if box.node.children else "0.95"
    ax.fill_between(
        [left, left + BOX_WIDTH], top, bottom, facecolor=shade, edgecolor="0.5", linewidth=0.7
    )
    for place, line in enumerate(box.condition + box.details):
        colour = "black" if place < len(box.condition) else "0.3"
        ax.text(
            left + 0.05,
            top + LINE_HEIGHT * (place + 0.8),
            plain(line),
            size=font_size,
            va="center",
            color=colour,
        )
    for colour, share in box.bar:
        ax.fill_between(
            [left, left + share * BOX_WIDTH],
            bottom - 0.5 * LINE_HEIGHT,
            bottom,
            color=colour,
            linewidth=0,
        )
        left += share * BOX_WIDTH


def plot_tree(model: Any, *, max_depth: int | None = None, member: int = 0, ax: Any = None) -> Any:
    """Draw a tree, or one member of an ensemble. A new figure is sized to it. Returns the axes."""
    fitted, boxes = boxes_of(model, member, max_depth)
    if len(boxes) > MOST_BOXES:
        raise ValueError(
            f"The tree has {len(boxes):,} nodes, and {MOST_BOXES:,} is the most to draw. "
            "Pass a max_depth."
        )
    middles, height = place_boxes(boxes)
    step = BOX_WIDTH + GAP
    legend = list(legend_of(fitted))
    width = step * max(box.node.depth + 1 for box in boxes)
    header = 0.25 * math.ceil(len(legend) / 3) + 0.2
    ax = axes_for(ax, min(width, MOST_INCHES), min(height + header + 0.3, MOST_INCHES))
    room = ax.get_window_extent().size / ax.figure.dpi / AXES_SHARE
    font_size = FONT_SIZE * min(1.0, room[0] / width, room[1] / height)
    for box in boxes:
        left = step * box.node.depth
        middle = middles[box.node.number]
        draw_box(ax, box, left, middle, font_size)
        if box.node.parent >= 0:
            above = middles[box.node.parent]
            ax.plot(
                [left - GAP, left - GAP / 2, left - GAP / 2, left],
                [above, above, middle, middle],
                color="0.5",
                linewidth=0.8,
            )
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
