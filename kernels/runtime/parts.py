"""What a kernel is compiled for: the objective, splitter and kind of codes that it is given."""

from dataclasses import replace
from typing import Any

from ..common.columns import Store, dense_code, narrow_code, sparse_code
from ..cpu import narrow_search, sparse, wide_search
from ..layout import Codes, Search, TreeParams
from ..objectives.criteria import objective_of
from ..splitters.choices import splitter_of
from .binding import NO_PARTS, Parts

WIDE = Store(
    is_sparse=False,
    code_in=dense_code,
    open_node=sparse.open_dense_node,
    count_listed=sparse.count_none_listed,
    open_search=wide_search.open_dense_search,
    best_cut=wide_search.best_cut,
    node_code=dense_code,
)
NARROW = replace(WIDE, best_cut=narrow_search.best_cut, node_code=narrow_code)
SPARSE = Store(
    is_sparse=True,
    code_in=sparse_code,
    open_node=sparse.open_node,
    count_listed=sparse.count_listed,
    open_search=wide_search.open_sparse_search,
    best_cut=wide_search.best_cut,
    node_code=sparse_code,
)


def store_of(codes: Codes) -> Store:
    return SPARSE if codes.n_sparse_rows else WIDE if len(codes.wide) else NARROW


def parts_for(arguments: tuple[Any, ...]) -> Parts:
    for argument in arguments:
        params = argument.params if type(argument) is Search else argument
        if type(params) is TreeParams:
            store = WIDE if params is argument else store_of(argument.codes)
            return Parts(objective_of(params), splitter_of(params), store=store)
    return NO_PARTS
