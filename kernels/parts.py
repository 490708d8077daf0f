"""What a kernel is compiled for: the objective, splitter and kind of codes that it is given."""

from typing import Any

from .binding import NO_PARTS, Parts
from .common.columns import Store, dense_code, sparse_code
from .cpu import sparse
from .layout import Recipe, Search
from .objectives.criteria import objective_of
from .splitters.choices import splitter_of

DENSE = Store(False, dense_code, sparse.open_dense_node, sparse.count_none_listed)
SPARSE = Store(True, sparse_code, sparse.open_node, sparse.count_listed)


def parts_for(arguments: tuple[Any, ...]) -> Parts:
    for argument in arguments:
        recipe = argument.recipe if type(argument) is Search else argument
        if type(recipe) is Recipe:
            is_sparse = recipe is not argument and argument.codes.n_sparse_rows
            store = SPARSE if is_sparse else DENSE
            return Parts(objective_of(recipe), splitter_of(recipe), store=store)
    return NO_PARTS
