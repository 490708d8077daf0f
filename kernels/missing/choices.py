"""Every rule for missing values."""

from ..layout import FLOATING, FRACTIONS, LEARNED_SIDE, SURROGATES, TreeParams
from .fractions import SPREADING
from .interface import MissingRule
from .learned import LEARNED
from .surrogates import BY_SURROGATES

# CHAID's floating level is one more level to merge, so its splitter has already placed it.
RULES = {LEARNED_SIDE: LEARNED, FLOATING: LEARNED, SURROGATES: BY_SURROGATES, FRACTIONS: SPREADING}


def missing_rule_of(params: TreeParams) -> MissingRule:
    return RULES[params.missing]
