"""A fitted model's trees, with what is needed to read them."""

from dataclasses import dataclass

from ..data.schema import Schema
from ..data.targets import Classes
from ..kernels.layout import Recipe
from .forest import Forest


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    classes: Classes | None  # None for regression
    criterion: int
    placement: int
    forest: Forest


def fitted_with(schema: Schema, classes: Classes | None, recipe: Recipe, forest: Forest) -> Fitted:
    return Fitted(schema, classes, recipe.criterion, recipe.placement, forest)
