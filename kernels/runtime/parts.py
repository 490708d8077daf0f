"""What a kernel is compiled for: the objective, splitter, missing rule, kind of codes, or loss."""

from typing import Any

from ..boosting.layout import Settings
from ..common.columns import Store, dense_code, sparse_code
from ..layout import Search, TreeParams
from ..losses.choices import LOSSES
from ..missing.choices import missing_rule_of
from ..objectives.criteria import objective_of
from ..splitters.choices import splitter_of
from .binding import NO_PARTS, Parts

PLAIN = Store(is_sparse=False, is_plain=True, code_in=dense_code)
DENSE = Store(is_sparse=False, is_plain=False, code_in=dense_code)
SPARSE = Store(is_sparse=True, is_plain=False, code_in=sparse_code)


def store_of(search: Search) -> Store:
    return SPARSE if search.codes.n_sparse_rows else PLAIN if search.is_plain else DENSE


def parts_for(arguments: tuple[Any, ...]) -> Parts:
    for argument in arguments:
        if type(argument) is Settings:
            return Parts(loss=LOSSES[argument.loss])
        params = argument.params if type(argument) is Search else argument
        if type(params) is TreeParams:
            store = DENSE if params is argument else store_of(argument)
            return Parts(objective_of(params), splitter_of(params), missing_rule_of(params), store)
    return NO_PARTS
