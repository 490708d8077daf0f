"""A sample's weight and label share one integer, so that a row of classes costs one read."""

LABEL_BITS = 16
LABEL_MASK = 2**LABEL_BITS - 1


def weight_of(packed: int) -> int:
    return packed >> LABEL_BITS


def label_of(packed: int) -> int:
    return packed & LABEL_MASK


def pack_sample(weight: int, label: int) -> int:
    return weight << LABEL_BITS | label
