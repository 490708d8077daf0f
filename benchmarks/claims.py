"""Default boosting beside LightGBM's, on seeded insurance claims: deviance on new policies."""

import importlib
import statistics
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_tweedie_deviance

import gputrees as gt

from .measure import print_header, print_row

POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}


def policies(seed: int, n_rows: int) -> tuple[pd.DataFrame, dict[str, tuple[Any, Any]]]:
    """The table, and each loss's targets and weights."""
    rng = np.random.default_rng(seed)
    age, power = rng.integers(18, 90, n_rows), rng.lognormal(4.5, 0.3, n_rows)
    region, brand = rng.integers(0, 40, n_rows), rng.integers(0, 8, n_rows)
    density, years = rng.lognormal(6, 1.5, n_rows), rng.uniform(0.05, 1, n_rows)
    risk = 0.9 * np.exp((18 - age) / 8) + 0.1 * np.log(density) + rng.normal(0, 0.2, 40)[region]
    claims = rng.poisson(years * np.exp(risk + 0.5 * ((age < 30) & (power > 110)) - 2.6))
    size = 20 * power * np.exp(rng.normal(0, 0.25, 8)[brand] + 0.3 * (age > 70))
    cost = rng.gamma(1.5 * claims, size / 1.5)
    X = pd.DataFrame({"age": age, "power": power, "density": density})
    X = X.mask(rng.random(X.shape) < 0.03)
    X = X.assign(region=pd.Categorical(region), brand=pd.Categorical(brand))
    severity = cost / np.maximum(claims, 1), claims
    return X, {
        "poisson": (claims / years, years),
        "gamma": severity,
        "tweedie": (cost / years, years),
    }


def deviance(model: Any, loss: str, seed: int, n_rows: int) -> float:
    X, targets = policies(seed, 2 * n_rows)
    y, weights = targets[loss]
    old, new = ((weights > 0) & (np.arange(len(y)) % 2 == half) for half in range(2))
    predicted = model.fit(X[old], y[old], sample_weight=weights[old]).predict(X[new])
    return mean_tweedie_deviance(y[new], predicted, sample_weight=weights[new], power=POWERS[loss])


def run(options: Namespace) -> None:
    peer = importlib.import_module("lightgbm").LGBMRegressor
    print_header("loss", "policies", "our deviance over LightGBM's")
    for loss in POWERS:
        ours = gt.GradientBoostedTreesRegressor(loss=loss, device=options.device, random_state=0)
        theirs = peer(objective=loss, verbose=-1, random_state=0)
        for n_rows in (20_000, 200_000):
            ratios = (
                deviance(ours, loss, seed, n_rows) / deviance(theirs, loss, seed, n_rows)
                for seed in range(options.repeats)
            )
            print_row(loss, f"{n_rows:,}", statistics.geometric_mean(ratios))
