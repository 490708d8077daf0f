"""Add floats with no rounding, so that neither their order nor their grouping can matter."""

from fractions import Fraction

from ..layout import Array
from .primitives import bits_of, team_tally

LIMB_BITS = 32  # which leaves each int64 room for 2**31 terms
N_LIMBS = 2048 // LIMB_BITS + 2
MANTISSA_BITS = 52
LEAST_EXPONENT = 1075


def add_exactly(limbs: Array, value: float) -> None:
    """To (N_LIMBS,) int64, for a finite value of 0 or more. All lanes must call it."""
    exponent = bits_of(value) >> MANTISSA_BITS & 2047
    mantissa = bits_of(value) & (1 << MANTISSA_BITS) - 1 | (exponent > 0) << MANTISSA_BITS
    limb, shift = exponent // LIMB_BITS, exponent % LIMB_BITS
    mask = (1 << LIMB_BITS) - 1
    team_tally(limbs, limb, (mantissa & mask >> shift) << shift)
    team_tally(limbs, limb + 1, mantissa >> LIMB_BITS - shift & mask)
    team_tally(limbs, limb + 2, mantissa >> LIMB_BITS - shift >> LIMB_BITS)


def total_of(limbs: Array) -> Fraction:
    """On the host."""
    whole = sum(limb << LIMB_BITS * place for place, limb in enumerate(limbs.tolist()) if limb)
    return Fraction(whole, 1 << LEAST_EXPONENT)
