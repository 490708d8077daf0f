"""Conditions and nodes in words."""

import math
from dataclasses import replace

from ..data.schema import Feature
from ..data.targets import as_objects
from ..data.times import ALL_TIMES, time_text
from ..kernels.layout import BELOW_MIDPOINT, NUMERIC, SPREAD, STOP
from .fitted import Fitted
from .landmarks import shortest
from .reading import Condition, Node, Range, branch_into

MAX_SPELLED = 20  # levels on the bigger side of a cut, whose sibling names the rest
STATISTICS = {"chi2": "chi-square", "f_test": "F", "tschuprow": "Tschuprow's t"}


def one_line(text: object) -> str:
    plain = str(text)
    return plain if plain.isprintable() and plain else repr(plain)


def with_every_gap(fitted: Fitted) -> Fitted:
    """Texts tell where missing values go only in the columns that had some. This has them all."""
    return replace(fitted, schema=replace(fitted.schema, gaps=None))


def shown_bound(fitted: Fitted, threshold: float) -> float:
    """CART's thresholds lie just below a midpoint, and read better as "less than the midpoint"."""
    return math.nextafter(threshold, math.inf) if fitted.placement == BELOW_MIDPOINT else threshold


def comparisons(fitted: Fitted) -> tuple[str, str]:
    """The signs for a value up to, and beyond, a `shown_bound`."""
    return ("<", ">=") if fitted.placement == BELOW_MIDPOINT else ("<=", ">")


def readable_bound(fitted: Fitted, index: int, threshold: float) -> float:
    """In a lone tree, the shortest number that splits the training rows as the threshold does."""
    bound = shown_bound(fitted, threshold) + 0.0
    is_strict, is_time = (
        fitted.placement == BELOW_MIDPOINT,
        fitted.split_schema.features[index].is_time,
    )
    if fitted.landmarks and (span := fitted.landmarks.around(index, threshold)):
        bound = shortest(bound, span, is_strict, is_time) + 0.0
    return float(math.ceil(bound) if is_strict else math.floor(bound)) if is_time else bound


def number_text(feature: Feature, number: float) -> str:
    if feature.is_time:
        return time_text(int(number), feature.measure)
    return repr(float(number)).removesuffix(".0")


def level_text(feature: Feature, number: int) -> str:
    level = feature.levels[number]
    if feature.measure in ALL_TIMES and isinstance(level, int):
        return time_text(level, feature.measure)
    return one_line(level)


def range_text(fitted: Fitted, index: int, span: Range) -> str:
    feature = fitted.split_schema.features[index]
    name = one_line(feature.name)
    (up_to, beyond) = comparisons(fitted)
    bounds = [readable_bound(fitted, index, end) if math.isfinite(end) else end for end in span]
    low, high = (number_text(feature, bound) if math.isfinite(bound) else "" for bound in bounds)
    is_whole = fitted.landmarks and fitted.landmarks.is_whole[index : index + 1].any()
    if is_whole and bounds[1] - bounds[0] == 1 and not bounds[0] % 1:
        return f"{name} = {low if up_to == '<' else high}"
    if low and high:
        return f"{low} {beyond.replace('>', '<')} {name} {up_to} {high}"
    if low or high:
        return f"{name} {up_to} {high}" if high else f"{name} {beyond} {low}"
    return f"{name} is not missing"


def condition_text(
    fitted: Fitted,
    condition: Condition,
    takes_missing: bool = False,
    max_levels: int | None = None,
) -> str:
    feature = fitted.split_schema.features[condition.feature]
    name = one_line(feature.name)
    parts = []
    if feature.kind == NUMERIC:
        parts = [range_text(fitted, condition.feature, span) for span in condition.ranges]
    elif condition.levels:
        if len(condition.levels) - 1 == max_levels:  # "and 1 more" would save nothing
            max_levels = None
        shown = [level_text(feature, level) for level in condition.levels[:max_levels]]
        if len(shown) < len(condition.levels):
            shown.append(f"and {len(condition.levels) - len(shown)} more")
        parts = [f"{name} = {shown[0]}" if len(shown) == 1 else f"{name} in {{{', '.join(shown)}}}"]
    if takes_missing:
        parts.append("missing" if parts else f"{name} is missing")
    return " or ".join(parts) or "never"  # as where a cross-fitted cut parts only folds


def branch_text(
    fitted: Fitted, nodes: list[Node], node: Node, max_levels: int | None = None
) -> str:
    """The condition that leads to a node. It claims missing values if they all come this way."""
    if node.parent < 0:
        return "root"
    parent, branch = branch_into(nodes, node)
    takes_missing = parent.fallback == branch and len(parent.tests) == 1
    takes_missing &= fitted.split_schema.had_gaps(parent.feature)
    condition, other = (parent.tests[0].conditions[side] for side in (branch, branch == 0))
    lists_all = parent.ranks is not None or fitted.criterion == "newton"
    if lists_all and len(condition.levels) > max(len(other.levels), MAX_SPELLED):
        name = one_line(fitted.split_schema.names[condition.feature])
        rest = f"{name} in the other {len(condition.levels)} levels"
        return rest + " or missing" * takes_missing
    return condition_text(fitted, condition, takes_missing, max_levels)


def surrogate_texts(fitted: Fitted, node: Node, max_levels: int | None = None) -> list[str]:
    """For each surrogate, the condition for the first branch."""
    return [
        f"{condition_text(fitted, test.conditions[0], False, max_levels)} (agrees "
        f"{test.agreement:.1%})"
        for test in node.tests[1:]
    ]


def missing_route(fitted: Fitted, node: Node) -> str:
    """Where a row goes that lacks the value that the node tests."""
    routes = {STOP: "stops here", SPREAD: "goes down every branch in proportion"}
    route = routes.get(node.fallback) or f"goes to node {node.children[node.fallback]}"
    stand_ins = [
        one_line(fitted.split_schema.names[test.conditions[0].feature]) for test in node.tests[1:]
    ]
    return f"follows {', then '.join(stand_ins)}, or else {route}" if stand_ins else route


def significance_text(fitted: Fitted, nodes: list[Node], node: Node) -> str:
    """Of a split; empty if it made none. The criterion gives the statistic, if it is a test's."""
    if math.isnan(node.p_value):
        return ""
    p_value = "p < 0.001" if node.p_value < 0.001 else f"p = {node.p_value:.3f}"
    weights = [nodes[child].weight for child in node.children if nodes[child].weight]
    freedom = f"{len(weights) - 1}, {weight_text(sum(weights) - len(weights))}"
    if fitted.classes:
        freedom = str((len(weights) - 1) * (int((node.values > 0).sum()) - 1))
    name = STATISTICS.get(fitted.criterion)
    statistic = f"{node.score:.3g}" if node.score < 100 else f"{node.score:.1f}"
    return f"{name} = {statistic}, " * bool(name) + f"df = {freedom}, {p_value}"


def prediction_of(fitted: Fitted, node: Node) -> object:
    if fitted.classes is None:
        return float(node.answer[0])
    place = fitted.classes.places[fitted.classes.winners(node.answer)]
    return as_objects(fitted.classes.sorted[place : place + 1])[0]


def weight_text(weight: float) -> str:
    return f"{weight:.3g}" if weight < 1 else f"{weight:.2f}".rstrip("0").removesuffix(".")


def size_text(node: Node) -> str:
    """Its rows, and its weight too if that is another number."""
    weight = weight_text(node.weight)
    if node.rows is None or weight_text(node.rows) == weight:
        return f"n={weight}"
    return f"n={weight_text(node.rows)} weight={weight}"
