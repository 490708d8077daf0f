"""One tree as a picture: boxes with class bars, growing from left to right."""

import html
import json
import math
import os
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..kernels.layout import Array
from ..model.fitted import Fitted
from ..model.graph import read_graph
from ..model.reading import Node, depth_first, read_tree
from ..model.wording import branch_text, one_line, size_text
from .canvas import axes_for, plain
from .members import as_shown, chosen_members

COLOURS = "#4477aa #ee6677 #228833 #ccbb44 #66ccee #aa3377 #ee7733 #009988 #332288 #bbbbbb".split()
MAX_LEVELS = 4
MAX_SHARES = 4
DEEPEST_TINT = 0.45
LINE_LENGTH = 30
FONT_SIZE = 8
BOX_WIDTH = 2.2  # inches, like the next two
LINE_HEIGHT = 0.14
GAP = 0.35
AXES_SHARE = 0.77  # of a figure, before its layout is tightened
MAX_BOXES = 1000
MAX_INCHES = 120


class Style(NamedTuple):
    """scikit-learn's options that have a meaning here."""

    filled: bool  # a box takes the tint of its class, or of its estimate
    node_ids: bool
    proportion: bool  # sizes are shares of the root's
    precision: int  # the significant digits of an estimate


class Box(NamedTuple):
    node: Node
    condition: list[str]
    details: list[str]
    bar: list[tuple[str, float]]  # colour and share
    fill: str
    parents: tuple[int, ...]


def tint(colour: str, strength: float) -> str:
    channels = (
        255 + (channel - 255) * strength * DEEPEST_TINT for channel in bytes.fromhex(colour[1:])
    )
    return "#" + bytes(map(round, channels)).hex()


def share_lines(fitted: Fitted, node: Node) -> list[str]:
    """Each class's share by name, the greatest first."""
    assert fitted.classes is not None
    labels = fitted.classes.listed()
    order = [label for label in np.argsort(-node.answer, kind="stable") if node.answer[label]]
    names = (one_line(labels[label])[: LINE_LENGTH - 8] for label in order[:MAX_SHARES])
    lines = [f"{name}: {node.answer[label]:.1%}" for name, label in zip(names, order, strict=False)]
    return lines + [f"and {len(order) - MAX_SHARES} more"] * (len(order) > MAX_SHARES)


def box_of(
    fitted: Fitted, nodes: list[Node], node: Node, style: Style, span: Array, condition: list[str]
) -> Box:
    """`span` has the least and greatest estimate in the tree."""
    size = f"{node.weight / nodes[0].weight:.1%} of all" if style.proportion else size_text(node)
    details = textwrap.wrap(f"node {node.number}, " * style.node_ids + size, LINE_LENGTH)
    if fitted.classes:
        details += share_lines(fitted, node)
        shares = fitted.classes.in_sorted_order(node.answer)
        bar = [
            (COLOURS[place % len(COLOURS)], share) for place, share in enumerate(shares) if share
        ]
        fill = tint(*max(bar, key=lambda part: part[1]))
    else:
        details.append(f"estimate {node.answer[0]:.{style.precision}g}")
        bar = []
        fill = tint(COLOURS[0], (node.answer[0] - span[0]) / (span[1] - span[0] or 1.0))
    if node.children and not math.isnan(node.p_value):
        details.append(f"split p = {node.p_value:.2g}")
    return Box(
        node,
        condition,
        details,
        bar,
        fill if style.filled else "",
        (node.parent,) * (node.parent >= 0),
    )


def graph_boxes(fitted: Fitted, max_depth: int | None, style: Style) -> list[Box]:
    """A node has many ways in, so its box tells the ways out."""
    graph = read_graph(fitted, MAX_LEVELS)
    nodes = [drawn.node for drawn in graph]
    boxes = []
    for node, parents, conditions in graph:
        ways = (
            f"to {child}: {text}" for child, text in zip(node.children, conditions, strict=True)
        )
        lines = [line for way in ways for line in textwrap.wrap(way, LINE_LENGTH, max_lines=3)]
        box = box_of(fitted, nodes, node, style._replace(node_ids=True), None, lines)
        boxes.append(box._replace(parents=parents))
    return [box for box in boxes if max_depth is None or box.node.depth <= max_depth]


def boxes_of(fitted: Fitted, member: int, max_depth: int | None, style: Style) -> list[Box]:
    if fitted.links is not None:
        return graph_boxes(fitted, max_depth, style)
    nodes = read_tree(fitted, chosen_members(fitted, member)[0])
    span = np.quantile([node.answer[0] for node in nodes], [0, 1])
    boxes = []
    for node in depth_first(nodes, max_depth):
        text = branch_text(fitted, nodes, node, MAX_LEVELS)
        condition = textwrap.wrap(text, LINE_LENGTH, max_lines=4)
        boxes.append(box_of(fitted, nodes, node, style, span, condition))
    for box in boxes:
        if box.node.children and box.node.depth == max_depth:
            box.details.append("(splits further)")
    return boxes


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


def export_graphviz(
    model: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    member: int = 0,
    show_missing: bool = False,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = True,
    proportion: bool = False,
    rotate: bool = True,
    rounded: bool = True,
    special_characters: bool = False,
    precision: int = 4,
    fontname: str = "Helvetica",
) -> Any:
    """A tree, or one member of an ensemble, in the DOT language; or None, if it goes to `out_file`.

    The options are scikit-learn's, of which `label`, `impurity` and `special_characters` change
    nothing. `show_missing` is as in `export_text`.
    """
    fitted = as_shown(model, feature_names, class_names, show_missing).as_members()
    boxes = boxes_of(fitted, member, max_depth, Style(filled, node_ids, proportion, precision))
    font = json.dumps(fontname, ensure_ascii=False)
    lines = [
        "digraph tree {",
        f"rankdir={'LR' if rotate else 'TB'};",
        f'node [shape=box, style="{"rounded," * rounded}filled", fontname={font}, fontsize=10];',
    ]
    for node, condition, details, bar, fill, parents in boxes:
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
        lines.append(f'{node.number} [label={dot_label(rows)}, fillcolor="{fill or "white"}"];')
        lines += [f"{parent} -> {node.number};" for parent in parents]
    if key := [
        f'<td bgcolor="{c}" width="10"></td><td align="left">{dot_text(t)}</td>'
        for c, t in legend_of(fitted)
    ]:
        lines.append(f"classes [shape=plain, style=solid, label={dot_label(key)}];")
    if leaves_parallel:
        leaves = (str(box.node.number) for box in boxes if not box.node.children)
        lines.append(f"{{rank=same; {'; '.join(leaves)}}}")
    text = "\n".join([*lines, "}\n"])
    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(text, "utf-8")
    else:
        out_file.write(text)
    return None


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


def stack_boxes(boxes: list[Box]) -> tuple[dict[int, float], float]:
    """`place_boxes` for a graph: those of each depth lie one below another, about one middle."""
    pitch = max(map(height_of, boxes)) + 0.15
    counts = Counter(box.node.depth for box in boxes)
    height = pitch * max(counts.values())
    tops = {depth: (height - pitch * count) / 2 for depth, count in counts.items()}
    middles = {}
    for node, *_ in boxes:
        middles[node.number] = tops[node.depth] + pitch / 2
        tops[node.depth] += pitch
    return middles, height


def draw_box(ax: Any, box: Box, left: float, middle: float, font_size: float) -> None:
    top, bottom = middle - height_of(box) / 2, middle + height_of(box) / 2
    shade = box.fill or ("white" if box.node.children else "0.95")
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


def plot_tree(
    model: Any,
    *,
    max_depth: int | None = None,
    member: int = 0,
    ax: Any = None,
    show_missing: bool = False,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = True,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 4,
    fontsize: float | None = None,
) -> Any:
    """Draw a tree, or one member of an ensemble. A new figure is sized to it. Returns the axes.

    The options are scikit-learn's, of which `label`, `impurity` and `rounded` change nothing.
    `show_missing` is as in `export_text`.
    """
    fitted = as_shown(model, feature_names, class_names, show_missing).as_members()
    boxes = boxes_of(fitted, member, max_depth, Style(filled, node_ids, proportion, precision))
    if len(boxes) > MAX_BOXES:
        raise ValueError(
            f"The tree has {len(boxes):,} nodes, and {MAX_BOXES:,} is the most to draw. "
            "Pass a max_depth."
        )
    middles, height = (place_boxes if fitted.links is None else stack_boxes)(boxes)
    depths = {box.node.number: box.node.depth for box in boxes}
    step = BOX_WIDTH + GAP
    legend = list(legend_of(fitted))
    width = step * max(box.node.depth + 1 for box in boxes)
    header = 0.25 * math.ceil(len(legend) / 3) + 0.2
    ax = axes_for(ax, min(width, MAX_INCHES), min(height + header + 0.3, MAX_INCHES))
    room = ax.get_window_extent().size / ax.figure.dpi / AXES_SHARE
    font_size = fontsize or FONT_SIZE * min(1.0, room[0] / width, room[1] / height)
    for box in boxes:
        left = step * box.node.depth
        middle = middles[box.node.number]
        draw_box(ax, box, left, middle, font_size)
        for parent in box.parents:
            start = step * depths[parent] + BOX_WIDTH
            above = middles[parent]
            bend = GAP / 2 if fitted.links is None else 0.0
            places = [start, start + bend, left - bend, left], [above, above, middle, middle]
            ax.plot(*places, color="0.5", linewidth=0.8, zorder=0)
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
