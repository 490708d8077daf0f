"""Models for Treelite."""

from typing import Any

import numpy as np

from ..model.combiners import Sum
from .binary import binary_steps
from .canvas import require
from .members import without_offset


def to_treelite(model: Any) -> Any:
    """A `treelite.Model` that gives `predict_proba`, or a regressor's `predict`.

    Gradient boosting of two classes gives only the second's probability.
    It takes a float64 matrix. A level is its position in `result.attributes["levels"]`
    for its column, and NaN if it is not there. A date is microseconds since 1970.
    """
    fitted = without_offset(model, "to_treelite")
    api = require("treelite.model_builder", "export")
    if fitted.combiner.takes_median:
        raise ValueError(
            "Treelite cannot express AdaBoostRegressor's weighted median. Use to_onnx."
        )
    if len(fitted.forest.trees.sums.term_weight):
        raise ValueError("Treelite cannot express oblique splits. Use to_onnx or export_sql.")
    n_members = len(fitted.forest)
    width = fitted.width
    combiner = fitted.combiner
    averages = combiner.link == "identity" and not combiner.adds_steps
    leaf_width = 1 if combiner.adds_steps else width
    classes = [-1 if width > 1 else 0] * n_members
    members = np.arange(n_members)
    link, sign = combiner.link, 1.0
    task = "kMultiClf" if width > 1 else "kRegressor"
    # FIL takes tree t to serve class t modulo the classes, and two classes to have one output.
    if isinstance(combiner, Sum) and fitted.classes and width == 2:
        link, sign, task, width = "sigmoid", 2.0 * fitted.classes.places[1] - 1, "kBinaryClf", 1
        classes = [0] * n_members
    elif isinstance(combiner, Sum) and fitted.classes:
        classes = (members % width).tolist()
        members = members.reshape(-1, width)[:, np.argsort(fitted.classes.places)].ravel()
    levels = {feature.name: feature.levels for feature in fitted.schema.features if feature.levels}
    builder = api.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=api.Metadata(
            num_feature=len(fitted.schema.features),
            task_type=task,
            average_tree_output=averages,
            num_target=1,
            num_class=[width],
            leaf_vector_shape=(1, leaf_width),
        ),
        tree_annotation=api.TreeAnnotation(n_members, [0] * n_members, classes),
        postprocessor=api.PostProcessorFunc(link),
        base_scores=[0.0] * width,
        attributes={"features": fitted.schema.names, "levels": levels},
    )
    divisor = 1.0 if averages else sign * combiner.divisor(n_members, width)
    for member in members.tolist():
        builder.start_tree()
        for number, (question, yes, no, vote) in enumerate(
            binary_steps(fitted, member, "Treelite")
        ):
            builder.start_node(number)
            if question is None:
                if fitted.classes and leaf_width > 1:
                    builder.leaf((fitted.classes.in_sorted_order(vote) / divisor).tolist())
                else:
                    builder.leaf(float(vote[0] / divisor))
            else:
                ways = {
                    "default_left": question.missing_says_yes,
                    "left_child_key": yes,
                    "right_child_key": no,
                }
                if question.levels:
                    builder.categorical_test(
                        question.feature,
                        category_list=list(question.levels),
                        category_list_right_child=False,
                        **ways,
                    )
                else:
                    builder.numerical_test(
                        question.feature, question.threshold, opname="<=", **ways
                    )
            builder.end_node()
        builder.end_tree()
    return builder.commit()
