"""Trees as indented text, and as a rule for each leaf."""

import math
from typing import Any

from ..data.targets import as_objects
from ..model.fitted import Fitted
from ..model.reading import Condition, Node, branch_into, depth_first, meet, read_tree
from ..model.wording import (
    branch_text,
    condition_text,
    missing_route,
    one_line,
    prediction_of,
    surrogate_texts,
    weight_text,
)
from .members import chosen_members, fitted_of


def summary(fitted: Fitted, node: Node) -> str:
    if fitted.classes is None:
        return f"{node.answer[0]:.6g}  n={weight_text(node.weight)}"
    counts, shares = (fitted.classes.in_sorted_order(own) for own in (node.values, node.answer))
    listed = ", ".join(
        f"{weight_text(n)} ({share:.0%})" for n, share in zip(counts, shares, strict=True)
    )
    return f"{one_line(prediction_of(fitted, node))}  n={weight_text(node.weight)} [{listed}]"


def tree_lines(fitted: Fitted, nodes: list[Node], max_depth: int | None) -> list[str]:
    lines = []
    for node in depth_first(nodes, max_depth):
        indent = "|   " * node.depth
        line = f"{indent}{node.number}) {branch_text(fitted, nodes, node)}: {summary(fitted, node)}"
        if not node.children or node.depth == max_depth:
            lines.append(line + (" ..." if node.children else " *"))
            continue
        lines.append(line if math.isnan(node.p_value) else f"{line}  p={node.p_value:.3g}")
        if node.fallback < 0 or len(node.tests) > 1:
            name = one_line(fitted.schema.names[node.feature])
            lines.append(f"{indent}|   (missing {name} {missing_route(fitted, node)})")
        lines += [
            f"{indent}|   (surrogate for {node.children[0]}: {own})"
            for own in surrogate_texts(fitted, node)
        ]
    return lines


def export_text(model: Any, *, max_depth: int | None = None, member: int | None = None) -> str:
    """A line for each node, with a star on leaves. An ensemble gives all members, or one."""
    fitted = fitted_of(model)
    lines = []
    if fitted.classes:
        lines.append(f"classes: [{', '.join(map(one_line, fitted.classes.sorted))}]")
    for number in chosen_members(fitted, member):
        if len(fitted.forest) > 1:
            lines.append(
                f"member {number}"
                + (
                    ""
                    if fitted.combiner.weights is None
                    else f", weight {fitted.combiner.weights[number]:.4g}"
                )
            )
        lines += tree_lines(fitted, read_tree(fitted, number), max_depth)
    return "\n".join(lines) + "\n"


def leaf_rule(fitted: Fitted, nodes: list[Node], leaf: Node) -> dict[str, Any]:
    path = []
    node = leaf
    while node.parent >= 0:
        node, branch = branch_into(nodes, node)
        path.append((node, branch))
    merged: dict[int, Condition] = {}
    routes: dict[int, set[str]] = {}
    for node, branch in reversed(path):
        condition = node.tests[0].conditions[branch]
        if node.feature in merged and node.ranks is None:  # a cut of levels is narrowed already
            condition = meet(merged[node.feature], condition)
        merged[node.feature] = condition
        route = "in part" if node.spreads else "included" if node.fallback == branch else "excluded"
        routes.setdefault(node.feature, set()).add(
            "by surrogates" if len(node.tests) > 1 else route
        )
    strictest = ("excluded", "by surrogates", "in part", "included")
    missing = {feature: min(own, key=strictest.index) for feature, own in routes.items()}
    rule = {
        "conditions": [
            condition_text(fitted, own, missing[f] == "included") for f, own in merged.items()
        ],
        "missing": {fitted.schema.names[feature]: route for feature, route in missing.items()},
        "prediction": prediction_of(fitted, leaf),
        "support": leaf.weight,
    }
    if fitted.classes:
        shares = fitted.classes.in_sorted_order(leaf.answer).tolist()
        rule["shares"] = dict(zip(as_objects(fitted.classes.sorted), shares, strict=True))
    return rule


def export_rules(model: Any, *, member: int | None = None) -> list[dict[str, Any]]:
    """A record for each leaf: member, node, conditions, missing, prediction, support and shares.

    There is one condition for each column on the leaf's path. `missing` says for each whether rows
    that lack it are "included", "excluded", included "in part", or routed "by surrogates".
    """
    fitted = fitted_of(model)
    rules = []
    for number in chosen_members(fitted, member):
        nodes = read_tree(fitted, number)
        leaves = (node for node in depth_first(nodes) if not node.children)
        rules += [
            {"member": number, "node": leaf.number} | leaf_rule(fitted, nodes, leaf)
            for leaf in leaves
        ]
    return rules
