"""A user's own loss. The host calls it, and passes its gradients as scores, hessians as targets."""

from .interface import Loss, Observation


def value(_row: Observation) -> float:
    return 0.0


def gradients(row: Observation) -> tuple[float, float]:
    return row.score, row.target


GIVEN = Loss(value, gradients)
