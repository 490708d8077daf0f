"""Compare pairs of groups by their p-values, working out as few of those as will do.

At equal degrees of freedom the lesser chi-square has the greater p-value. Only where two are so
close that rounding could tell otherwise are the p-values themselves needed.
"""

import math
from typing import NamedTuple

from ..common.primitives import outlined, product
from ..common.tails import log_chi2_tail
from ..layout import CHI2
from ..objectives.interface import objective

MARGIN = 1e-9  # a tail is off by some 1e-14 of this scale


class Likeness(NamedTuple):
    group: int  # the other one; -1 if there is none
    log_p: float  # NaN for a chi-square's, until it is needed
    statistic: float
    n_classes: int


def unlike_any() -> Likeness:
    return Likeness(-1, -math.inf, 0.0, -1)


@outlined
def log_p_of(pair: Likeness) -> float:
    if not math.isnan(pair.log_p):
        return pair.log_p
    return log_chi2_tail(pair.statistic, pair.n_classes - 1.0) if pair.statistic > 0.0 else 0.0


def resolved(pair: Likeness) -> Likeness:
    return Likeness(pair.group, log_p_of(pair), pair.statistic, pair.n_classes)


def are_comparable(a: Likeness, b: Likeness) -> bool:
    """One class has the statistic 0 and the p-value 1, as two may have."""
    both_exist = min(a.n_classes, b.n_classes) > 0
    return objective.test == CHI2 and both_exist and max(a.n_classes, 2) == max(b.n_classes, 2)


def compare(a: Likeness, b: Likeness) -> float:
    """Positive if `a` has the greater p-value, and 0 if they are equal."""
    if b.group < 0:
        return 1.0
    if are_comparable(a, b):
        greater = max(a.statistic, b.statistic)
        lead = b.statistic - a.statistic
        is_steep = a.n_classes <= 2 or greater >= a.n_classes  # or p-values may both round to 1
        if lead == 0.0 or (is_steep and abs(lead) > product(MARGIN, 1.0 + greater)):
            return lead
    return log_p_of(a) - log_p_of(b)


def exceeds(pair: Likeness, min_log_p: float, alpha: float) -> bool:
    """`min_log_p` is log(alpha), or less. With two classes, 1 - sqrt(chi-square) is below p."""
    if math.isnan(pair.log_p) and pair.n_classes <= 2 and math.sqrt(pair.statistic) < 0.99 - alpha:
        return True
    return log_p_of(pair) > min_log_p
