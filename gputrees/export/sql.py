"""A model's prediction as one SQL expression."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..data.weights import to_fixed
from ..kernels.layout import NUMERIC, STOP
from ..model.fitted import Fitted
from ..model.reading import Condition, Node, read_tree
from ..model.wording import comparisons, shown_bound
from .members import branch_order, fitted_of, labels_by_number, takes_median, vote_of

MOST_MEMBERS = 500  # also the most classes in a vote: SQLite takes no longer UNION
MOST_NODES = 1_000_000  # times the classes, in a vote
MOST_NESTED = 6  # deeper subtrees are listed flat, since parsers have small stacks

Answer = Callable[[Node], str]


def quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Rename it and refit.")
    return mark + text.replace(mark, 2 * mark) + mark


def literal(value: Any) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):  # the exponent makes it a double in every dialect
        return repr(float(value)) + "e0" * ("e" not in repr(float(value)))
    return str(value) if isinstance(value, int) else quoted(str(value), "'")


def comparison(fitted: Fitted, index: int, threshold: float, side: int) -> str:
    feature = fitted.schema.features[index]
    name = quoted(feature.name, '"')
    if feature.is_date:
        moment = str(np.datetime64(math.floor(threshold), "us")).replace("T", " ")
        return f"{name} {('<=', '>')[side]} '{moment}'"
    return f"{name} {comparisons(fitted)[side]} {literal(shown_bound(fitted, threshold))}"


def predicate(fitted: Fitted, condition: Condition) -> str:
    """True for the condition's values. For a missing one it is NULL, which WHEN takes as false."""
    feature, parts = fitted.schema.features[condition.feature], []
    name = quoted(feature.name, '"')
    if condition.levels:
        return f"{name} IN ({', '.join(literal(feature.levels[own]) for own in condition.levels)})"
    for low, high in condition.ranges:
        bounds = [
            comparison(fitted, condition.feature, own, side)
            for side, own in ((1, low), (0, high))
            if math.isfinite(own)
        ]
        parts.append(" AND ".join(bounds) or f"{name} IS NOT NULL")
    return f"({' OR '.join(parts)})" if len(parts) > 1 else parts[0] if parts else "1 = 0"


def takes(fitted: Fitted, node: Node, branch: int) -> str:
    """True for rows that the node's tests send down a branch."""
    if len(node.tests) == 1:
        return predicate(fitted, node.tests[0].conditions[branch])
    cases = (
        f"WHEN {predicate(fitted, own)} THEN {b}"
        for test in node.tests
        for b, own in enumerate(test.conditions)
    )
    return f"CASE {' '.join(cases)} END = {branch}"


def ways_on(
    fitted: Fitted, nodes: list[Node], node: Node
) -> Iterator[tuple[list[str], Node, bool]]:
    """Each way's test, which the last does not need, its node, and whether the row ends there."""
    order = branch_order(node)
    for branch in order:
        target = node if branch == STOP else nodes[node.children[branch]]
        tests = [] if branch == order[-1] else [takes(fitted, node, branch)]
        yield tests, target, branch == STOP or not target.children


def whole_row_case(fitted: Fitted, nodes: list[Node], node: Node, answer: Answer) -> str:
    if not node.children:
        return answer(node)
    cases, waiting = [], list(ways_on(fitted, nodes, node))[::-1]
    while waiting:
        tests, target, ends = waiting.pop()
        if ends or target.depth < MOST_NESTED:
            result = answer(target) if ends else whole_row_case(fitted, nodes, target, answer)
            cases.append(f"WHEN {' AND '.join(tests)} THEN {result}" if tests else f"ELSE {result}")
        else:
            ways = reversed(list(ways_on(fitted, nodes, target)))
            waiting += [(tests + more, below, is_last) for more, below, is_last in ways]
    return f"CASE {' '.join(cases)} END"


def balanced_sum(terms: list[str]) -> str:
    if len(terms) <= 32:
        return f"({' + '.join(terms) or '0e0'})"
    step = -(-len(terms) // 32)
    return balanced_sum(
        [balanced_sum(terms[first : first + step]) for first in range(0, len(terms), step)]
    )


def fraction_terms(fitted: Fitted, nodes: list[Node]) -> list[tuple[list[str], Node]]:
    """For C4.5: each place where part of a row can end, and the factors that give that part."""
    terms, waiting = [], [(list[str](), nodes[0])]
    while waiting:
        factors, node = waiting.pop()
        if not node.children:
            terms.append((factors, node))
            continue
        feature, conditions = fitted.schema.features[node.feature], node.tests[0].conditions
        every = Condition(node.feature, ((-math.inf, math.inf),), tuple(range(len(feature.levels))))
        is_known = predicate(fitted, every)
        for child, condition in zip(node.children, conditions, strict=True):
            share = literal(nodes[child].weight / node.weight)
            is_taken = predicate(fitted, condition)
            factor = f"CASE WHEN {is_taken} THEN 1e0 WHEN {is_known} THEN 0e0 ELSE {share} END"
            waiting.append(([*factors, factor], nodes[child]))
        stray = set(every.levels).difference(*(own.levels for own in conditions))
        if feature.kind != NUMERIC and stray:
            stops = predicate(fitted, Condition(node.feature, levels=tuple(sorted(stray))))
            terms.append(([*factors, f"CASE WHEN {stops} THEN 1e0 ELSE 0e0 END"], node))
    return terms


def fraction_shares(fitted: Fitted, nodes: list[Node]) -> list[str]:
    terms = fraction_terms(fitted, nodes)
    return [
        balanced_sum(
            [
                " * ".join([*factors, literal(float(own.answer[k]))])
                for factors, own in terms
                if own.answer[k]
            ]
        )
        for k in range(fitted.width)
    ]


def union(rows: list[dict[str, str]]) -> str:
    selects = (
        "SELECT " + ", ".join(f"{value} AS {name}" for name, value in row.items()) for row in rows
    )
    return "(" + "\nUNION ALL ".join(selects) + ") AS gputrees_votes"


def winner(labels: list[str], votes: list[str]) -> str:
    rows = [
        {"gt_label": own, "gt_place": str(k), "gt_vote": votes[k]} for k, own in enumerate(labels)
    ]
    return f"(SELECT gt_label FROM {union(rows)} ORDER BY gt_vote DESC, gt_place LIMIT 1)"


def member_votes(fitted: Fitted, member: int) -> list[str]:
    nodes, columns = read_tree(fitted, member), range(fitted.width)
    if not nodes[0].spreads:

        def vote(label: int, node: Node) -> str:
            return literal(float(vote_of(fitted, member, node)[label]))

        return [whole_row_case(fitted, nodes, nodes[0], partial(vote, k)) for k in columns]
    shares = fraction_shares(fitted, nodes)
    if not fitted.is_hard:
        return shares
    choice, say = winner(list(map(str, columns)), shares), literal(float(fitted.all_says()[member]))
    return [f"CASE {choice} WHEN {k} THEN {say} ELSE 0e0 END" for k in columns]


def median(fitted: Fitted, answers: list[str]) -> str:
    says = to_fixed(fitted.says).tolist()
    rows = [
        {"gt_answer": answer, "gt_say": str(say)} for answer, say in zip(answers, says, strict=True)
    ]
    running = (
        f"SELECT gt_answer, SUM(gt_say) OVER (ORDER BY gt_answer) AS gt_sum FROM {union(rows)}"
    )
    return (
        f"(SELECT MIN(gt_answer) FROM ({running}) AS gputrees_sums WHERE 2 * gt_sum >= {sum(says)})"
    )


def check_size(fitted: Fitted, is_a_vote: bool) -> None:
    copies = fitted.width ** (is_a_vote + (fitted.is_hard and fitted.forest.spreads))
    for count, what, most in (
        (len(fitted.forest), "members", MOST_MEMBERS),
        (fitted.width * is_a_vote, "classes to vote on", MOST_MEMBERS),
        (
            len(fitted.forest.trees.child) * copies,
            "nodes, counting a copy for each class",
            MOST_NODES,
        ),
    ):
        if count > most:
            raise ValueError(
                f"export_sql takes up to {most:,} {what}, but this model has {count:,}. "
                "Fit a smaller one, or use to_onnx."
            )


def export_sql(model: Any) -> str:
    """One expression for the prediction, as in `SELECT <expression> FROM rows`.

    Columns are named as in training, or x0, x1 and so on. NULL and unknown levels are missing.
    """
    fitted = fitted_of(model)
    n_members, first = len(fitted.forest), read_tree(fitted)
    is_a_vote = n_members > 1 or first[0].spreads
    check_size(fitted, is_a_vote)
    labels = [literal(label) for label in labels_by_number(fitted)] if fitted.classes else []
    if labels and not is_a_vote:
        return whole_row_case(fitted, first, first[0], lambda node: labels[node.answer.argmax()])
    votes = list(zip(*(member_votes(fitted, member) for member in range(n_members)), strict=True))
    if takes_median(fitted):
        return median(fitted, list(votes[0]))
    means = [
        "(" + "\n+ ".join(own) + f") / {literal(float(n_members))}" if n_members > 1 else own[0]
        for own in votes
    ]
    return winner(labels, means) if labels else means[0]
