"""C4.5 sends a row that lacks the value down every branch, with a share of its weight."""

from dataclasses import replace

from ..common.primitives import product
from ..common.samples import label_of, pack_sample, weight_of
from ..layout import SPREAD
from .learned import LEARNED


def fallback(_missing_left: int, _lead_of_left: float) -> int:
    return SPREAD


def fraction_of(packed: int, share: float) -> int:
    weight = max(1, int(product(float(weight_of(packed)), share) + 0.5))
    return pack_sample(weight, label_of(packed))


SPREADING = replace(LEARNED, fallback=fallback, sets_aside=True, spreads=True)
