"""A tree as yes-or-no tests, which is all that ONNX and Treelite know."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..kernels.layout import NUMERIC, STOP, Array
from ..model.fitted import Fitted
from ..model.reading import Node, read_tree
from .members import branch_order


class Question(NamedTuple):
    """Is the value one of `levels`, if there are any, or else up to `threshold`?"""

    feature: int
    threshold: float
    levels: tuple[int, ...]
    missing_says_yes: bool


class Step(NamedTuple):
    """A question and the steps that follow it, or else a vote."""

    question: Question | None
    yes: int = 0
    no: int = 0
    vote: Array = None


def questions_of(fitted: Fitted, node: Node) -> tuple[list[tuple[Question, int]], int]:
    """Questions to ask in turn, each with the branch of a yes, and the branch after the last no."""
    conditions = node.tests[0].conditions
    (*others, last) = branch_order(node)
    if fitted.split_schema.features[node.feature].kind != NUMERIC:
        return [
            (Question(node.feature, 0.0, conditions[b].levels, False), b)
            for b in others
            if conditions[b].levels
        ], last
    ranges = sorted(
        (high, branch)
        for branch, condition in enumerate(conditions)
        for _, high in condition.ranges
    )
    final = ranges.pop()[1] if any(branch == last for _, branch in ranges) else last
    return [
        (Question(node.feature, high, (), branch == last), branch) for high, branch in ranges
    ], final


def binary_steps(
    fitted: Fitted, member: int, target: str, rank_columns: Mapping[int, int] | None = None
) -> list[Step]:
    """Step 0 is the root. `rank_columns` says where the member finds a feature's ranks."""
    nodes = read_tree(fitted, member)
    if nodes[0].spreads:
        raise ValueError(f"{target} cannot express C4.5's fractional rows. Use export_sql or save.")
    if any(len(node.tests) > 1 for node in nodes):
        raise ValueError(
            f"{target} cannot express surrogate splits. Fit with max_surrogates=0, "
            "or use export_sql."
        )
    adds_steps = fitted.combiner.adds_steps  # each to one class, so it needs no vector
    steps = [Step(None)]
    waiting = [(0, nodes[0], False)]
    while waiting:
        place, node, stops = waiting.pop()
        if stops or not node.children:
            vote = node.answer if adds_steps else fitted.combiner.vote(node.answer, member)
            steps[place] = Step(None, vote=vote)
            continue
        if rank_columns and node.feature in rank_columns and node.ranks is not None:
            cut = Question(rank_columns[node.feature], node.rank_threshold, (), node.fallback == 0)
            questions = [(cut, 0)]
            final = 1
        else:
            questions, final = questions_of(fitted, node)
        targets = []
        for question, branch in questions:
            steps[place] = Step(question, len(steps), len(steps) + 1)
            targets.append((len(steps), branch))
            place = len(steps) + 1
            steps += [Step(None)] * 2
        for target_place, branch in (*targets, (place, final)):
            waiting.append(
                (
                    target_place,
                    node if branch == STOP else nodes[node.children[branch]],
                    branch == STOP,
                )
            )
    return steps


ALWAYS = Question(0, math.inf, (), True)
