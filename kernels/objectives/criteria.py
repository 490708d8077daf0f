"""Every criterion by name. These names stand in model files."""

from typing import NamedTuple

from ..layout import CHI2, F_TEST, GAIN, GAIN_RATIO, TSCHUPROW, TreeParams
from . import classes, entropy, mean, newton, poisson, several
from .interface import Objective


class Criterion(NamedTuple):
    objective: Objective
    statistic: int = GAIN  # by which splits compete


CRITERIA = {
    "gini": Criterion(classes.GINI),
    "entropy": Criterion(entropy.ENTROPY),
    "log_loss": Criterion(entropy.ENTROPY),
    "gain_ratio": Criterion(entropy.ENTROPY, GAIN_RATIO),
    "chi2": Criterion(classes.GINI, CHI2),
    "tschuprow": Criterion(classes.GINI, TSCHUPROW),
    "squared_error": Criterion(mean.SQUARED_ERROR),
    "f_test": Criterion(mean.SQUARED_ERROR, F_TEST),
    "poisson": Criterion(poisson.POISSON),
    "newton": Criterion(newton.NEWTON),
}
CLASS_CRITERIA = [name for name, criterion in CRITERIA.items() if criterion.objective.test == CHI2]
NUMBER_CRITERIA = [name for name in CRITERIA if name not in [*CLASS_CRITERIA, "newton"]]
NAMES = list(CRITERIA)


def with_criterion(params: TreeParams, name: str) -> TreeParams:
    return params._replace(criterion=NAMES.index(name), statistic=CRITERIA[name].statistic)


def criterion_of(params: TreeParams) -> str:
    return NAMES[params.criterion]


def objective_of(params: TreeParams) -> Objective:
    plain_objective = CRITERIA[criterion_of(params)].objective
    return (
        several.SEVERAL if plain_objective.n_amounts and params.n_targets > 1 else plain_objective
    )


def width_of(params: TreeParams) -> int:
    """Of a node's answer: the classes of all targets, or the targets."""
    return params.n_classes or params.n_targets
