"""Trees as indented text, and as a rule for each leaf."""

from typing import Any, NamedTuple

from ..data.targets import as_objects
from ..model.fitted import Fitted
from ..model.graph import read_graph
from ..model.reading import Condition, Node, branch_into, depth_first, meet, read_tree
from ..model.wording import (
    branch_text,
    condition_text,
    missing_route,
    one_line,
    prediction_of,
    significance_text,
    size_text,
    surrogate_texts,
    weight_text,
    with_every_gap,
)
from .members import as_shown, chosen_members, fitted_of, member_title


def number_text(value: float, decimals: int | None) -> str:
    return f"{value:.6g}" if decimals is None else f"{value:.{decimals}f}"


def summary(fitted: Fitted, node: Node, decimals: int | None, show_weights: bool) -> str:
    if fitted.classes is None:
        return f"{number_text(node.answer[0], decimals)}  {size_text(node)}"
    pairs = zip(node.values, node.answer, strict=True)
    listed = ", ".join(f"{weight_text(n)} ({share:.0%})" for n, share in pairs)
    return (
        f"{one_line(prediction_of(fitted, node))}  {size_text(node)}"
        + f" [{listed}]" * show_weights
    )


class Format(NamedTuple):
    max_depth: int | None
    spacing: int
    decimals: int | None
    show_weights: bool


def tree_lines(fitted: Fitted, nodes: list[Node], form: Format) -> list[str]:
    lines = []
    step = "|" + " " * form.spacing
    for node in depth_first(nodes, form.max_depth):
        indent = step * node.depth
        about = summary(fitted, node, form.decimals, form.show_weights)
        line = f"{indent}{node.number}) {branch_text(fitted, nodes, node)}: {about}"
        if not node.children or node.depth == form.max_depth:
            lines.append(line + (" ..." if node.children else " *"))
            continue
        lines.append(f"{line}  {significance_text(fitted, nodes, node)}".rstrip())
        if not fitted.split_schema.had_gaps(node.feature):
            continue
        if node.fallback < 0 or len(node.tests) > 1:
            name = one_line(fitted.split_schema.names[node.feature])
            lines.append(f"{indent}{step}(missing {name} {missing_route(fitted, node)})")
        lines += [
            f"{indent}{step}(surrogate for {node.children[0]}: {text})"
            for text in surrogate_texts(fitted, node)
        ]
    return lines


def graph_lines(fitted: Fitted, form: Format) -> list[str]:
    lines = []
    for node, _, conditions in read_graph(fitted):
        lines.append(
            f"{node.number}) {summary(fitted, node, None, form.show_weights)}"
            + " *" * (not conditions)
        )
        pairs = zip(conditions, node.children, strict=True)
        lines += [f"|{' ' * form.spacing}{condition} -> {child}" for condition, child in pairs]
    return lines


def export_text(
    model: Any,
    *,
    max_depth: int | None = None,
    member: int | None = None,
    show_missing: bool = False,
    feature_names: Any = None,
    class_names: Any = None,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = True,
) -> str:
    """A line for each node, with a star on leaves. An ensemble gives all members, or one.

    It tells where missing values go, and by which surrogates, in the columns that had some, or with
    `show_missing` in all. `decimals` rounds estimates.
    """
    fitted = as_shown(model, feature_names, class_names, show_missing)
    lines, form = [], Format(max_depth, spacing, decimals, bool(show_weights))
    if fitted.classes:
        lines.append(f"classes: [{', '.join(map(one_line, fitted.classes.listed()))}]")
    if fitted.links is not None:
        return "\n".join(lines + graph_lines(fitted, form)) + "\n"
    for number in chosen_members(fitted, member):
        if len(fitted.forest) > 1 or fitted.combiner.adds_steps:
            lines.append(member_title(fitted, number))
        nodes = read_tree(fitted, number)
        lines += tree_lines(fitted.as_members(), nodes, form)
    return "\n".join(lines) + "\n"


def path_to(nodes: list[Node], leaf: Node) -> dict[int, tuple[Condition, str]]:
    """For each feature on the way: the values that come this far, and whether missing ones do."""
    path = []
    node = leaf
    while node.parent >= 0:
        node, branch = branch_into(nodes, node)
        path.append((node, branch))
    merged: dict[int, Condition] = {}
    routes: dict[int, set[str]] = {}
    for node, branch in reversed(path):
        condition = node.tests[0].conditions[branch]
        if node.feature in merged:
            condition = meet(merged[node.feature], condition)
        merged[node.feature] = condition
        route = "in part" if node.spreads else "included" if node.fallback == branch else "excluded"
        routes.setdefault(node.feature, set()).add(
            "by surrogates" if len(node.tests) > 1 else route
        )
    strictest = ("excluded", "by surrogates", "in part", "included")
    return {
        index: (text, min(routes[index], key=strictest.index)) for index, text in merged.items()
    }


def rule_text(fitted: Fitted, nodes: list[Node], leaf: Node) -> str:
    texts = [
        condition_text(
            fitted, condition, route == "included" and fitted.split_schema.had_gaps(index)
        )
        for index, (condition, route) in path_to(nodes, leaf).items()
    ]
    return " AND ".join(f"({text})" for text in texts) or "TRUE"


def leaf_rule(fitted: Fitted, nodes: list[Node], leaf: Node) -> dict[str, Any]:
    path = path_to(nodes, leaf)
    prediction = prediction_of(fitted, leaf)
    outcome = one_line(prediction) + (
        f" ({leaf.answer[fitted.classes.winners(leaf.answer)]:.1%})" if fitted.classes else ""
    )
    rule = {
        "conditions": [
            condition_text(fitted, text, route == "included") for text, route in path.values()
        ],
        "missing": {fitted.split_schema.names[index]: route for index, (_, route) in path.items()},
        "prediction": prediction,
        "support": leaf.weight,
        "rows": leaf.rows,
        "text": f"IF {rule_text(fitted, nodes, leaf)} THEN {outcome}  {size_text(leaf)}",
    }
    if fitted.classes:
        shares = fitted.classes.in_sorted_order(leaf.answer).tolist()
        rule["shares"] = dict(zip(as_objects(fitted.classes.sorted), shares, strict=True))
    return rule


def export_rules(
    model: Any, *, member: int | None = None, show_missing: bool = False
) -> list[dict[str, Any]]:
    """A record for each leaf: member, node, conditions, missing, prediction, support, rows, text
    and shares.

    There is one condition for each column on the leaf's path. `missing` says for each whether rows
    that lack it are "included", "excluded", included "in part", or routed "by surrogates".
    `support` is the leaf's weight, and `rows` its rows, if the model is a lone tree that knows
    them. `text` is the rule in a line, with "or missing" as in `export_text`.
    """
    fitted = with_every_gap(fitted_of(model)) if show_missing else fitted_of(model)
    rules = []
    for number in chosen_members(fitted, member):
        nodes = read_tree(fitted, number)
        leaves = (node for node in depth_first(nodes) if not node.children)
        rules += [
            {"member": number, "node": leaf.number} | leaf_rule(fitted.as_members(), nodes, leaf)
            for leaf in leaves
        ]
    return rules
