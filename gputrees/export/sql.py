"""A model's prediction as one SQL expression."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..data.doubts import suggest
from ..data.feature import Feature
from ..data.times import ALL_TIMES
from ..estimators.parameters import check, is_collection, is_integer, one_of
from ..kernels.layout import NUMERIC, STOP
from ..model.combiners import Sum
from ..model.fitted import Fitted
from ..model.reading import Condition, Node, read_tree
from ..model.wording import comparisons, shown_bound
from .dialects import DIALECTS, Standard
from .members import branch_order, chosen_members, fitted_of, labels_by_number

MAX_MEMBERS = 500  # also the most classes in a vote: SQLite takes no longer UNION
MAX_NODES = 1_000_000  # times the classes, in a vote
MAX_NESTED = 6  # deeper subtrees are listed flat, since parsers have small stacks
MAX_REPEATED = 8  # levels; what depends on a list of more is worked out once for each row
MAX_FLAGS = 1000  # engines limit the columns of a SELECT

Answer = Callable[[Node], str]


def balanced_sum(terms: list[str]) -> str:
    if len(terms) <= 32:
        return f"({' + '.join(terms) or '0e0'})"
    step = -(-len(terms) // 32)
    return balanced_sum(
        [balanced_sum(terms[first : first + step]) for first in range(0, len(terms), step)]
    )


def is_first_greatest(terms: list[str], place: int) -> str:
    """With no subquery, since MySQL lets none see the columns from two levels up."""
    tests = (
        f"{terms[place]} {'>' if other < place else '>='} {term}"
        for other, term in enumerate(terms)
        if other != place
    )
    return " AND ".join(tests) or "1 = 1"


class Writer:
    def __init__(self, fitted: Fitted, dialect: Standard, offsets: list[str]) -> None:
        self.fitted = fitted
        self.offsets = offsets  # by class number, or none
        self.dialect = dialect
        self.flags: dict[str, str] = {}  # expressions that the whole one refers to by name
        self.member = 0  # the one being written

    def operand(self, index: int) -> str:
        """A column, or an oblique split's sum, which adds its terms in the model's order."""
        features = self.fitted.schema.features
        if index < len(features):
            return self.dialect.operand(features[index])
        terms = (
            f"{self.dialect.double(weight)} * {self.dialect.operand(features[term])}"
            for term, weight in self.fitted.terms_of(index)
        )
        return f"({' + '.join(terms)})"

    def comparison(self, index: int, threshold: float, side: int) -> str:
        feature = self.fitted.split_schema.features[index]
        if feature.is_time:
            sign = ("<=", ">")[side]
            bound = self.dialect.time(math.floor(threshold), feature)
        else:
            sign = comparisons(self.fitted)[side]
            bound = self.dialect.double(shown_bound(self.fitted, threshold))
        return f"{self.operand(index)} {sign} {bound}"

    def predicate(self, condition: Condition) -> str:
        """True for the condition's values. For a missing one it is NULL, false to a WHEN."""
        feature = self.fitted.split_schema.features[condition.feature]
        parts = []
        operand = self.operand(condition.feature)
        if condition.levels and feature.measure in ALL_TIMES:
            raise ValueError(
                f"Column {feature.name!r} has {feature.measure} as levels, which SQL engines write "
                "each in its own way. Fit on them as ordered values, or convert them to text."
            )
        if condition.levels:
            levels = (self.dialect.literal(feature.levels[level]) for level in condition.levels)
            return f"{operand} IN ({', '.join(levels)})"
        for low, high in condition.ranges:
            bounds = [
                self.comparison(condition.feature, bound, side)
                for side, bound in ((1, low), (0, high))
                if math.isfinite(bound)
            ]
            parts.append(" AND ".join(bounds) or f"{operand} IS NOT NULL")
        return f"({' OR '.join(parts)})" if len(parts) > 1 else parts[0] if parts else "1 = 0"

    def rank_of(self, node: Node) -> str | None:
        """The name of a row's place in the order that the node cuts, if that order is long."""
        number = self.member % len(self.fitted.forest.trees.ranks)
        name = f"gt_rank_{number}_{node.feature}"
        if name in self.flags:
            return name
        if len(node.ranks) <= MAX_REPEATED or len(self.flags) >= MAX_FLAGS:
            return None
        order = np.argsort(node.ranks, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(node.ranks[order])) + 1)
        cases = (
            f"WHEN {self.predicate(Condition(node.feature, levels=tuple(group.tolist())))} "
            f"THEN {node.ranks[group[0]]}"
            for group in groups
        )
        self.flags[name] = f"CASE {' '.join(cases)} END"
        return name

    def takes(self, node: Node, branch: int) -> str:
        """True for rows that the node's tests send down a branch."""
        is_forests = node.ranks is not None and self.fitted.forest.trees.ranks.shape[1] > 0
        if is_forests and (rank := self.rank_of(node)):
            return f"{rank} {('<=', '>')[branch]} {math.floor(min(node.rank_threshold, 2**31))}"
        if len(node.tests) == 1:
            return self.predicate(node.tests[0].conditions[branch])
        cases = (
            f"WHEN {self.predicate(condition)} THEN {b}"
            for test in node.tests
            for b, condition in enumerate(test.conditions)
        )
        return f"CASE {' '.join(cases)} END = {branch}"

    def ways_on(self, nodes: list[Node], node: Node) -> Iterator[tuple[list[str], Node, bool]]:
        """Each way's test, which the last lacks, its node, and whether the row ends there."""
        if node.spreads:
            heaviest = max(node.children, key=lambda child: nodes[child].weight)
            for branch, child in enumerate(node.children):
                yield [self.takes(node, branch)], nodes[child], not nodes[child].children
            if not any(condition.ranges for condition in node.tests[0].conditions):
                yield [self.is_known(node.feature)], node, True
            yield [], nodes[heaviest], not nodes[heaviest].children
            return
        order = branch_order(node)
        for branch in order:
            target = node if branch == STOP else nodes[node.children[branch]]
            tests = [] if branch == order[-1] else [self.takes(node, branch)]
            yield tests, target, branch == STOP or not target.children

    def whole_row_case(self, nodes: list[Node], node: Node, answer: Answer) -> str:
        if not node.children:
            return answer(node)
        cases = []
        waiting = list(self.ways_on(nodes, node))[::-1]
        while waiting:
            tests, target, ends = waiting.pop()
            if ends or target.depth < MAX_NESTED:
                result = answer(target) if ends else self.whole_row_case(nodes, target, answer)
                cases.append(
                    f"WHEN {' AND '.join(tests)} THEN {result}" if tests else f"ELSE {result}"
                )
            else:
                ways = reversed(list(self.ways_on(nodes, target)))
                waiting += [(tests + more, below, is_last) for more, below, is_last in ways]
        return f"CASE {' '.join(cases)} END"

    def is_known(self, index: int) -> str:
        n_levels = len(self.fitted.split_schema.features[index].levels)
        name = f"gt_known_{index}"
        if name not in self.flags:
            test = self.predicate(
                Condition(index, ((-math.inf, math.inf),), tuple(range(n_levels)))
            )
            if n_levels <= MAX_REPEATED:
                return test
            self.flags[name] = f"CASE WHEN {test} THEN 1 ELSE 0 END"
        return f"{name} = 1"

    def fraction_terms(self, nodes: list[Node]) -> list[tuple[list[str], Node]]:
        """For C4.5: each place where part of a row can end, and the factors that give that part."""
        terms = []
        waiting = [(list[str](), nodes[0])]
        while waiting:
            factors, node = waiting.pop()
            if not node.children:
                terms.append((factors, node))
                continue
            feature = self.fitted.split_schema.features[node.feature]
            conditions = node.tests[0].conditions
            is_known = self.is_known(node.feature)
            for child, condition in zip(node.children, conditions, strict=True):
                share = self.dialect.double(nodes[child].weight / node.weight)
                is_taken = self.predicate(condition)
                factor = f"CASE WHEN {is_taken} THEN 1e0 WHEN {is_known} THEN 0e0 ELSE {share} END"
                waiting.append(([*factors, factor], nodes[child]))
            listed = tuple(level for condition in conditions for level in condition.levels)
            if feature.kind != NUMERIC and len(listed) < len(feature.levels):
                goes_on = self.predicate(Condition(node.feature, levels=listed))
                stops = f"CASE WHEN {goes_on} THEN 0e0 WHEN {is_known} THEN 1e0 ELSE 0e0 END"
                terms.append(([*factors, stops], node))
        return terms

    def fraction_shares(self, nodes: list[Node]) -> list[str]:
        terms = self.fraction_terms(nodes)
        return [
            balanced_sum(
                [
                    " * ".join([*factors, self.dialect.double(term.answer[k])])
                    for factors, term in terms
                    if term.answer[k]
                ]
            )
            for k in range(self.fitted.width)
        ]

    def winner(self, votes: list[str]) -> str:
        """The number of the class with the most."""
        rows = [{"gt_place": str(k), "gt_vote": vote} for k, vote in enumerate(votes)]
        table = self.dialect.table(rows, "gputrees_votes")
        return f"(SELECT gt_place FROM {table} ORDER BY gt_vote DESC, gt_place LIMIT 1)"

    def member_votes(self, member: int) -> list[str]:
        fitted = self.fitted
        self.member = member
        nodes = read_tree(fitted, member)
        columns = range(fitted.width)
        if not nodes[0].spreads:

            def vote(label: int, node: Node) -> str:
                return self.dialect.double(fitted.combiner.vote(node.answer, member)[label])

            return [self.whole_row_case(nodes, nodes[0], partial(vote, k)) for k in columns]
        shares = self.fraction_shares(nodes)
        if not fitted.combiner.picks_winner:
            return shares
        weight = self.dialect.double(fitted.combiner.all_weights(len(fitted.forest))[member])
        return [
            f"CASE WHEN {is_first_greatest(shares, k)} THEN {weight} ELSE 0e0 END" for k in columns
        ]

    def median(self, answers: list[str]) -> str:
        weights = self.fitted.combiner.whole_weights().tolist()
        rows = [
            {"gt_answer": answer, "gt_weight": str(weight)}
            for answer, weight in zip(answers, weights, strict=True)
        ]
        is_past = f"2 * SUM(gt_weight) OVER (ORDER BY gt_answer) >= {sum(weights)}"
        return (
            f"(SELECT gt_answer FROM {self.dialect.table(rows, 'gputrees_votes')} "
            f"ORDER BY CASE WHEN {is_past} THEN 0 ELSE 1 END, gt_answer LIMIT 1)"
        )

    def step_of(self, node: Node) -> str:
        return self.dialect.double(node.answer[0])

    def all_votes(self) -> list[tuple[str, ...]]:
        """By class, and then member. A sum of steps comes whole."""
        combiner = self.fitted.combiner
        if isinstance(combiner, Sum):
            steps: list[list[str]] = [[] for _ in range(self.fitted.width)]
            for member in range(len(self.fitted.forest)):
                self.member = member
                nodes = read_tree(self.fitted, self.member)
                case = self.whole_row_case(nodes, nodes[0], self.step_of)
                steps[combiner.column_of(self.member)].append(case)
            for output_steps, offset in zip(steps, self.offsets, strict=False):
                output_steps.insert(0, offset)
            return [(balanced_sum(output_steps),) for output_steps in steps]
        return list(zip(*map(self.member_votes, range(len(self.fitted.forest))), strict=True))

    def scaled_sum(self, votes: tuple[str, ...], divisor: float) -> str:
        if len(votes) == 1 == divisor:
            return votes[0]
        return "(" + "\n+ ".join(votes) + f") / {self.dialect.double(divisor)}"

    def combined(self) -> str:
        """The members' mean or median, or the number of the class that they vote for."""
        fitted = self.fitted
        votes = self.all_votes()
        if fitted.combiner.takes_median:
            return self.median(list(votes[0]))
        means = [self.scaled_sum(class_votes, len(class_votes)) for class_votes in votes]
        if fitted.classes and fitted.classes.costs is not None:
            means = [
                balanced_sum(
                    [
                        f"{self.dialect.double(-cost)} * {mean}"
                        for cost, mean in zip(costs, means, strict=True)
                        if cost
                    ]
                )
                for costs in fitted.classes.costs.T
            ]
        if fitted.combiner.link == "exponential":
            return f"EXP({means[0]})"
        return self.winner(means) if fitted.classes else means[0]

    def probability(self, label: int) -> str:
        combiner = self.fitted.combiner
        divisor = combiner.divisor(len(self.fitted.forest), self.fitted.width)
        if combiner.link == "identity":
            return self.scaled_sum(self.all_votes()[label], divisor)
        rows = [
            {"gt_place": str(place), "gt_vote": self.scaled_sum(class_votes, divisor)}
            for place, class_votes in enumerate(self.all_votes())
        ]
        of_label = f"SUM(CASE WHEN gt_place = {label} THEN EXP(gt_vote) END)"
        votes = self.dialect.table(rows, "gputrees_votes")
        return f"(SELECT {of_label} / SUM(EXP(gt_vote)) FROM {votes})"

    def leaf(self, member: int) -> str:
        """As in `apply`, a row that C4.5 would spread takes the heaviest branch."""
        self.member = member
        nodes = read_tree(self.fitted, member)
        return self.whole_row_case(nodes, nodes[0], lambda node: str(node.number))

    def with_flags(self, expression: str) -> str:
        if not self.flags:
            return expression
        return f"(SELECT {expression} FROM {self.dialect.table([self.flags], 'gputrees_row')})"


def check_size(fitted: Fitted, is_a_vote: bool) -> None:
    copies = fitted.width ** (is_a_vote + (fitted.combiner.picks_winner and fitted.forest.spreads))
    n_listed = len(fitted.forest)
    if fitted.combiner.adds_steps:
        copies = n_listed = 1
    for count, what, most in (
        (n_listed, "members", MAX_MEMBERS),
        (fitted.width * is_a_vote, "classes to vote on", MAX_MEMBERS),
        (
            len(fitted.forest.trees.child) * copies,
            "nodes, counting a copy for each class",
            MAX_NODES,
        ),
    ):
        if count > most:
            raise ValueError(
                f"export_sql takes up to {most:,} {what}, but this model has {count:,}. "
                "Fit a smaller one, or use to_onnx."
            )


def offset_terms(fitted: Fitted, dialect: Standard, offset: Any, is_needed: bool) -> list[str]:
    """What each class's score starts from."""
    size = fitted.combiner.round_size
    if offset is None and fitted.has_offset and is_needed:
        raise ValueError(
            'This model was fitted with an offset. Name its column, as in offset="log_exposure", '
            "or pass offset=0 for the score without it."
        )
    if offset is None or (is_integer(offset) and offset == 0):
        return []
    names = list(offset) if is_collection(offset) else [offset]
    if not fitted.combiner.adds_steps:
        raise ValueError("offset is for gradient boosting. Leave it out.")
    if len(names) != size or not all(isinstance(name, str) for name in names):
        what = "a column's name" if size == 1 else f"{size} column names, in the order of classes_"
        raise ValueError(f"offset must be {what}, or 0, not {offset!r}.")
    terms = ["0e0"] * (fitted.width - size) + [dialect.operand(Feature(name)) for name in names]
    return [terms[place] for place in fitted.classes.places] if fitted.classes else terms


def export_sql(
    model: Any,
    *,
    dialect: str | None = None,
    output: str = "label",
    positive: Any = None,
    member: int | None = None,
    offset: Any = None,
) -> str:
    """One expression, as in `SELECT <expression> FROM rows`.

    `output` is "label" for the prediction, "proba" for the probability of the class `positive`, or
    "leaf" for the node that `apply` gives, of one `member` if the model has several.

    Columns are named as in training, or x0, x1 and so on. NULL and unknown levels are missing.
    `dialect` must name the engine, since each misreads another's SQL in silence: "sqlite",
    "duckdb", "postgres" or "mysql", or "standard" for any other.
    `offset` names the column that a boosted model's score builds on.
    """
    check("output", output, one_of(["label", "proba", "leaf"]), "export_sql")
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ValueError(
            f"dialect must name the engine, as one of {', '.join(map(repr, DIALECTS))}, "
            f"not {dialect!r}.{suggest(str(dialect), DIALECTS)}"
        )
    fitted = fitted_of(model)
    is_a_vote = len(fitted.forest) > 1 or fitted.forest.spreads or fitted.combiner.adds_steps
    writer = Writer(
        fitted, DIALECTS[dialect], offset_terms(fitted, DIALECTS[dialect], offset, output != "leaf")
    )
    if (positive is not None and output != "proba") or (member is not None and output != "leaf"):
        raise ValueError('positive needs output="proba", and member needs output="leaf".')
    if output == "leaf":
        number, *others = chosen_members(fitted, member)
        if others:
            raise ValueError('output="leaf" is for one tree. Choose it with member=.')
        check_size(replace(fitted, members=fitted.forest.part(number, number + 1)), False)
        return writer.with_flags(writer.leaf(number))
    check_size(fitted, is_a_vote)
    if output == "proba":
        if not fitted.classes:
            raise ValueError(f'output="proba" needs a classifier, not {type(model).__name__}.')
        label = fitted.classes.positive_number(positive, "positive")
        return writer.with_flags(writer.probability(label))
    if not fitted.classes:
        return writer.with_flags(writer.combined())
    labels = [writer.dialect.literal(label) for label in labels_by_number(fitted)]
    if not is_a_vote:
        nodes = read_tree(fitted)
        winners = fitted.classes.winners
        case = writer.whole_row_case(nodes, nodes[0], lambda node: labels[winners(node.answer)])
        return writer.with_flags(case)
    cases = " ".join(f"WHEN {number} THEN {label}" for number, label in enumerate(labels))
    return f"CASE {writer.with_flags(writer.combined())} {cases} END"
