"""`gputrees report`: `report` on a file."""

from argparse import Namespace
from typing import Any

import pandas as pd

import gputrees

from ..data.columns import is_number
from .columns import (
    as_text,
    columns_of,
    complete,
    given_spelling,
    has_texts,
    tell,
    weights_of,
    without_marks,
)
from .commands import positive_named
from .files import require_columns
from .predicting import read_for_model, read_numbers


def read_truth(frame: pd.DataFrame, name: str, options: Namespace, model: Any) -> pd.Series:
    """In the type of the model's own classes."""
    require_columns(frame, [name], options)
    labels = model._fitted.classes.listed() if model._fitted.classes else [0.0]
    if all(map(is_number, labels)):
        return read_numbers(frame, name, "The target", options)
    column = without_marks(columns_of(frame)[name], given_spelling(options))
    if has_texts(frame) or isinstance(labels[0], str):
        known = {str(label): label for label in labels}
        if isinstance(labels[0], bool):
            known |= {
                form(text): label
                for text, label in known.items()
                for form in (str.lower, str.upper)
            }
        column = [known.get(text, text) for text in as_text(column)]
    return complete(pd.Series(column, name=name), "The target")


def report(options: Namespace) -> None:
    model = gputrees.load(options.model_file).set_params(device=options.device)
    fitted = model._fitted.of_one_target("The command line")
    target, weight = (
        vars(options)[role] or fitted.roles.get(role) for role in ("target", "weight")
    )
    if target is None:
        raise ValueError(
            f"{options.model_file} does not know its target's name. Pass --target COLUMN."
        )
    if options.positive is None and len(fitted.classes or ()) > 2:
        raise ValueError(
            f"Pass the class of interest as --positive: one of {model.classes_[:10].tolist()}."
        )
    X, _, offset, frame = read_for_model(options, model)
    if weight and not options.weight and weight not in frame:
        raise ValueError(
            f"The fit was weighted by {weight!r}, which {options.data} lacks. Add it, or pass "
            "--weight COLUMN."
        )
    weights = weights_of(
        frame, read_numbers(frame, weight, "--weight", options) if weight else None
    )
    y, positive = read_truth(frame, target, options, model), positive_named(model, options.positive)
    gputrees.report(model, X, y, options.output, positive=positive, sample_weight=weights, **offset)
    tell(f"Wrote {options.output}")
