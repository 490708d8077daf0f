"""Which objective and splitter a kernel is compiled for: those of the recipe that it is given."""

from typing import Any

from .binding import NO_PARTS, Parts
from .layout import Recipe, Search
from .objectives.criteria import objective_of
from .splitters.choices import splitter_of


def parts_for(arguments: tuple[Any, ...]) -> Parts:
    for argument in arguments:
        recipe = argument.recipe if type(argument) is Search else argument
        if type(recipe) is Recipe:
            return Parts(objective_of(recipe), splitter_of(recipe))
    return NO_PARTS
