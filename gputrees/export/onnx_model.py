"""Models for ONNX. The trees find each row's leaves, and ordinary operators count the votes."""

import math
from collections import defaultdict
from functools import partial, reduce
from typing import Any

import numpy as np

from ..data.schema import Feature
from ..data.targets import COST_ROUNDING
from ..kernels.layout import NUMERIC, Array
from ..model.fitted import Fitted
from .binary import ALWAYS, Step, binary_steps
from .canvas import require
from .members import labels_by_number, without_offset

ML = "ai.onnx.ml"
BRANCH_LEQ = 0
BRANCH_MEMBER = 6
MAX_LISTED = 8  # levels


class Graph:
    def __init__(self, taken: list[str]) -> None:
        self.onnx = require("onnx", "export")
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._taken = set(taken)

    def fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def tensor(self, values: Any, dtype: Any = None) -> Any:
        return self.onnx.numpy_helper.from_array(np.asarray(values, dtype))

    def declare(self, ports: list[Any], name: str, dtype: Any, shape: list[int | None]) -> str:
        kind = self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        ports.append(self.onnx.helper.make_tensor_value_info(name, kind, shape))
        return name

    def add(self, operator: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> Any:
        """An input that is not a name becomes a constant."""
        names = [
            graph_input
            if isinstance(graph_input, str)
            else self.add("Constant", value=self.tensor(graph_input))
            for graph_input in inputs
        ]
        outputs = [self.fresh(f"{operator}_{len(self.nodes)}") for _ in range(n_outputs)]
        self.nodes.append(self.onnx.helper.make_node(operator, names, outputs, **attributes))
        return outputs if n_outputs > 1 else outputs[0]

    def give(self, value: str, name: str, dtype: Any, shape: list[int | None]) -> None:
        if name in (graph_input.name for graph_input in self.inputs):
            raise ValueError(
                f"ONNX cannot name both an input and an output {name!r}. Rename that column and "
                "refit."
            )
        self.declare(self.outputs, name, dtype, shape)
        self.nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))


def column_input(graph: Graph, feature: Feature) -> str:
    """A level becomes its number plus one, since ONNX's own evaluator ends a set at a zero."""
    dtype = object if feature.has_text else np.int64 if feature.has_long_levels else np.float64
    name = graph.declare(graph.inputs, feature.name, dtype, [None, 1])
    if feature.kind == NUMERIC or not feature.levels:
        return name
    if dtype is np.int64 and not all(
        type(level) is int and abs(level) < 2**63 for level in feature.levels
    ):
        raise ValueError(
            f"Column {feature.name!r} has levels that fit neither int64 nor float64. Convert it to "
            "text and refit."
        )
    keys = graph.tensor(
        list(map(str, feature.levels)) if feature.has_text else feature.levels, dtype
    )
    numbers = graph.tensor(np.arange(1, len(feature.levels) + 1, dtype=np.int64))
    unknown = graph.tensor([-1], np.int64)
    codes = graph.add(
        "LabelEncoder",
        name,
        domain=ML,
        keys_tensor=keys,
        values_tensor=numbers,
        default_tensor=unknown,
    )
    return graph.add("Cast", codes, to=graph.onnx.TensorProto.DOUBLE)


def add_sums(graph: Graph, fitted: Fitted, X: str) -> str:
    """X with a column for each weighted sum. A term that is not there reads a zero."""
    features, weights = fitted.forest.trees.sums
    if not len(features):
        return X
    padded = graph.add("Pad", X, [0, 0, 0, 1])
    terms = (
        graph.add("Mul", graph.add("Gather", padded, term.astype(np.int64), axis=1), weight)
        for term, weight in zip(features.T, weights.T, strict=True)
    )
    return graph.add("Concat", X, reduce(partial(graph.add, "Add"), terms), axis=1)


def add_ranks(graph: Graph, fitted: Fitted, X: str) -> tuple[str, dict[int, int]]:
    """X with a column for each tree's order of each long list of levels, and where those begin.

    A cut of that column is one number, where a set of levels would grow with the list.
    """
    trees = fitted.forest.trees
    parts = [X]
    starts = dict[int, int]()
    for index, feature in enumerate(fitted.schema.features):
        if (first := trees.rank_start[index]) >= 0 and len(feature.levels) > MAX_LISTED:
            table = np.full((len(feature.levels) + 2, len(trees.ranks)), np.nan)  # -1 is the last
            table[1:-1] = trees.ranks[:, first : first + len(feature.levels)].T
            codes = graph.add("Gather", X, index, axis=1)
            parts.append(
                graph.add(
                    "Gather", table, graph.add("Cast", codes, to=graph.onnx.TensorProto.INT64)
                )
            )
            starts[index] = len(trees.kind) + len(starts) * len(trees.ranks)
    return graph.add("Concat", *parts, axis=1) if starts else X, starts


def add_trees(graph: Graph, fitted: Fitted, X: str) -> str:
    """(rows, members, classes or 1) votes."""
    lists: dict[str, Any] = defaultdict(list)
    modes = list[int]()
    splits = list[float]()
    members = list[float]()
    votes = list[Array]()
    n_orders = len(fitted.forest.trees.ranks)
    X, starts = add_ranks(graph, fitted, add_sums(graph, fitted, X))
    for member in range(len(fitted.forest)):
        rank_columns = {index: start + member % n_orders for index, start in starts.items()}
        steps = binary_steps(fitted, member, "ONNX", rank_columns)
        if len(steps) == 1:
            steps = [Step(ALWAYS, 1, 2), steps[0], steps[0]]
        is_leaf = np.array([step.question is None for step in steps])
        ids = (
            np.where(is_leaf, len(votes) + np.cumsum(is_leaf), len(modes) + np.cumsum(~is_leaf)) - 1
        )
        lists["tree_roots"].append(len(modes))
        for question, yes, no, vote in steps:
            if question is None:
                votes.append(vote)
                lists["leaf_targetids"].append(member)
                continue
            modes.append(BRANCH_MEMBER if question.levels else BRANCH_LEQ)
            splits.append(question.threshold)
            members += (
                [*(level + 1 for level in question.levels), math.nan] if question.levels else []
            )
            lists["nodes_featureids"].append(question.feature)
            lists["nodes_missing_value_tracks_true"].append(int(question.missing_says_yes))
            for way, step in (("true", yes), ("false", no)):
                lists[f"nodes_{way}nodeids"].append(int(ids[step]))
                lists[f"nodes_{way}leafs"].append(int(is_leaf[step]))
    tensors = {
        "nodes_modes": graph.tensor(modes, np.uint8),
        "nodes_splits": graph.tensor(splits, np.float64),
        "leaf_weights": graph.tensor(np.arange(len(votes)), np.float64),
    } | ({"membership_values": graph.tensor(members, np.float64)} if members else {})
    leaves = graph.add(
        "TreeEnsemble", X, domain=ML, n_targets=len(fitted.forest), **lists, **tensors
    )
    return graph.add(
        "Gather", np.array(votes), graph.add("Cast", leaves, to=graph.onnx.TensorProto.INT64)
    )


def add_median(graph: Graph, fitted: Fitted, votes: str) -> str:
    weights = fitted.combiner.whole_weights()
    answers, order = graph.add(
        "TopK", graph.add("Squeeze", votes, [2]), [len(weights)], n_outputs=2, largest=0
    )
    running = graph.add("CumSum", graph.add("Gather", 2 * weights, order), 1)
    is_past = graph.add(
        "Cast", graph.add("GreaterOrEqual", running, weights.sum()), to=graph.onnx.TensorProto.INT32
    )
    return graph.add("GatherElements", answers, graph.add("ArgMax", is_past, axis=1), axis=1)


def add_outputs(graph: Graph, fitted: Fitted, votes: str) -> None:
    if fitted.combiner.takes_median:
        return graph.give(add_median(graph, fitted, votes), "prediction", np.float64, [None, 1])
    combiner = fitted.combiner
    n_rounds = len(fitted.forest) // combiner.round_size
    if combiner.adds_steps:
        votes = graph.add("Reshape", votes, [-1, n_rounds, combiner.round_size])
        votes = graph.add("Pad", votes, [0, 0, fitted.width - combiner.round_size, 0, 0, 0])
    # A running sum adds the members in their order, as we do, so that ties stay ties.
    total = graph.add("Gather", graph.add("CumSum", votes, 1), n_rounds - 1, axis=1)
    result = graph.add("Div", total, fitted.combiner.divisor(len(fitted.forest), fitted.width))
    if fitted.combiner.link == "softmax":
        result = graph.add("Softmax", result, axis=1)
    if fitted.combiner.link == "exponential":
        result = graph.add("Exp", result)
    if fitted.classes is None:
        return graph.give(result, "prediction", np.float64, [None, 1])
    labels = fitted.classes.sorted[fitted.classes.places]
    if labels.dtype.kind not in "biuf":
        labels = np.array(list(map(str, labels_by_number(fitted))), object)
    merits = result
    if fitted.classes.costs is not None:
        expected = graph.add("MatMul", result, fitted.classes.costs)
        least = graph.add("Mul", graph.add("ReduceMin", expected, [1]), 1 + COST_ROUNDING)
        merits = graph.add(
            "Cast", graph.add("LessOrEqual", expected, least), to=graph.onnx.TensorProto.INT32
        )
    label = graph.add("Gather", labels, graph.add("ArgMax", merits, axis=1, keepdims=0))
    graph.give(label, "label", labels.dtype, [None])
    shares = graph.add("Gather", result, np.argsort(fitted.classes.places), axis=1)
    return graph.give(shares, "probabilities", np.float64, [None, fitted.width])


def to_onnx(model: Any) -> Any:
    """An `onnx.ModelProto` with the outputs `label` and `probabilities`, or `prediction`.

    A model of numbers alone takes one float64 matrix, `X`. Any other takes a (rows, 1) input named
    after each column: text for text levels, where an unknown one is missing; int64 for levels
    that are integers too long for a float; and otherwise float64.
    """
    fitted = without_offset(model, "to_onnx")
    graph = Graph([*fitted.schema.names, "X"])
    features = fitted.schema.features
    if fitted.schema.is_numeric:
        X = graph.declare(graph.inputs, "X", np.float64, [None, len(features)])
    else:
        X = graph.add("Concat", *(column_input(graph, feature) for feature in features), axis=1)
    add_outputs(graph, fitted, add_trees(graph, fitted, X))
    helper = graph.onnx.helper
    body = helper.make_graph(graph.nodes, type(model).__name__, graph.inputs, graph.outputs)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]
    return helper.make_model(body, opset_imports=opsets, ir_version=10, producer_name="gputrees")
