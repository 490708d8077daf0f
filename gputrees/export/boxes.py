"""What a picture of a tree shows of each node."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..estimators.parameters import check, one_of
from ..model.fitted import Fitted
from ..model.graph import read_graph
from ..model.reading import Node, depth_first, read_tree
from ..model.wording import branch_text, one_line, significance_text, size_text
from .members import chosen_members

COLOURS = "#4477aa #ee6677 #228833 #ccbb44 #66ccee #aa3377 #ee7733 #009988 #332288 #bbbbbb".split()
MAX_LEVELS = 4
MAX_SHARES = 4
LINE_LENGTH = 30
DEEPEST_TINT = 0.6


class Style(NamedTuple):
    """scikit-learn's options that have a meaning here."""

    filled: bool
    node_ids: bool
    proportion: bool  # sizes are shares of the root's
    precision: int  # the significant digits of an estimate
    label: str  # the nodes whose figures are named: "all", "root" or "none"
    impurity: bool
    positive: Any  # the class whose share gives the tint; None for the second of two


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


def share_lines(fitted: Fitted, node: Node, is_named: bool) -> list[str]:
    """The greatest shares, in the classes' own order."""
    assert fitted.classes is not None
    labels = fitted.classes.listed()
    order = np.argsort(-node.answer, kind="stable")
    order = order if len(order) <= MAX_SHARES else order[node.answer[order] > 0]
    lines = [
        f"{one_line(labels[label])[: LINE_LENGTH - 8]}: " * is_named + f"{node.answer[label]:.1%}"
        for label in np.sort(order[:MAX_SHARES])
    ]
    return lines + [f"and {len(order) - MAX_SHARES} more"] * (len(order) > MAX_SHARES)


def tinted_class(fitted: Fitted, positive: Any) -> int | None:
    """Its number, or 0 for an estimate. None leaves each box the tint of its own class."""
    classes = fitted.classes
    if classes is None and positive is not None:
        raise ValueError("positive is for a tree of classes. Leave it out.")
    if classes is None or positive is not None:
        return classes.positive_number(positive, "positive") if classes else 0
    return int(classes.places.argmax()) if len(classes) == 2 else None


def fills_of(fitted: Fitted, nodes: list[Node], positive: Any) -> list[str]:
    """From white for the least share or estimate in the tree, to the deepest for the greatest."""
    answers = np.array([node.answer for node in nodes])
    number = tinted_class(fitted, positive)
    if number is None:
        return [tint(COLOURS[row.argmax() % len(COLOURS)], row.max()) for row in answers]
    values = answers[:, number]
    strengths = (values - values.min()) / (np.ptp(values) or 1.0)
    return [tint(COLOURS[number % len(COLOURS)], strength) for strength in strengths]


def impurity_of(fitted: Fitted, node: Node) -> tuple[str, float]:
    shares = node.answer[node.answer > 0]
    if fitted.criterion in ("entropy", "log_loss", "gain_ratio"):
        return "entropy", float(-(shares * np.log2(shares)).sum()) + 0.0
    if fitted.criterion in ("poisson", "newton"):
        raise ValueError(f"impurity=True is not for a tree of {fitted.criterion}. Leave it out.")
    return (
        ("gini", 1 - shares @ shares)
        if fitted.classes
        else ("variance", node.values[-1] / node.weight)
    )


def box_of(
    fitted: Fitted, nodes: list[Node], node: Node, style: Style, fill: str, condition: list[str]
) -> Box:
    is_named = style.label == "all" or (style.label == "root" and node.number == 0)
    size = f"{node.weight / nodes[0].weight:.1%} of all" if style.proportion else size_text(node)
    size = size if is_named else size.removeprefix("n=").removesuffix(" of all")
    number = f"{'node ' if is_named else '#'}{node.number}, " * style.node_ids
    details, bar = textwrap.wrap(number + size, LINE_LENGTH), []
    if fitted.classes:
        details += share_lines(fitted, node, is_named)
        bar = [(COLOURS[n % len(COLOURS)], share) for n, share in enumerate(node.answer) if share]
    else:
        details.append("estimate " * is_named + f"{node.answer[0]:.{style.precision}g}")
    if style.impurity:
        name, value = impurity_of(fitted, node)
        details.append(f"{name} " * is_named + f"{value:.{style.precision}g}")
    if node.children and fitted.links is None:
        statistic, _, p_value = significance_text(fitted, nodes, node).rpartition(", ")
        details += [*textwrap.wrap(statistic, LINE_LENGTH), p_value] * bool(p_value)
    fill = fill if style.filled or style.positive is not None else ""
    return Box(node, condition, details, bar, fill, (node.parent,) * (node.parent >= 0))


def graph_boxes(fitted: Fitted, max_depth: int | None, style: Style) -> list[Box]:
    """A node has many ways in, so its box tells the ways out."""
    graph = read_graph(fitted, MAX_LEVELS)
    nodes = [drawn.node for drawn in graph]
    boxes, fills = [], fills_of(fitted, nodes, style.positive)
    for node, parents, conditions in graph:
        ways = (
            f"to {child}: {text}" for child, text in zip(node.children, conditions, strict=True)
        )
        lines = [line for way in ways for line in textwrap.wrap(way, LINE_LENGTH, max_lines=3)]
        box = box_of(fitted, nodes, node, style._replace(node_ids=True), fills[node.number], lines)
        boxes.append(box._replace(parents=parents))
    return [box for box in boxes if max_depth is None or box.node.depth <= max_depth]


def boxes_of(fitted: Fitted, member: int, max_depth: int | None, style: Style) -> list[Box]:
    check("label", style.label, one_of(["all", "root", "none"]), "a picture of a tree")
    if fitted.links is not None:
        return graph_boxes(fitted, max_depth, style)
    nodes = read_tree(fitted, chosen_members(fitted, member)[0])
    fills = fills_of(fitted, nodes, style.positive)
    boxes = []
    for node in depth_first(nodes, max_depth):
        text = branch_text(fitted, nodes, node, MAX_LEVELS)
        condition = textwrap.wrap(text, LINE_LENGTH, max_lines=4)
        boxes.append(box_of(fitted, nodes, node, style, fills[node.number], condition))
    for box in boxes:
        if box.node.children and box.node.depth == max_depth:
            box.details.append("(splits further)")
    return boxes


def legend_of(fitted: Fitted) -> Iterator[tuple[str, str]]:
    for number, label in enumerate(fitted.classes.listed() if fitted.classes else ()):
        yield COLOURS[number % len(COLOURS)], one_line(label)
