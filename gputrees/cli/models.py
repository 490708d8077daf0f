"""Make an estimator from the command line's words."""

import ast
import sys
from typing import Any

import gputrees

from ..data.doubts import suggest

MODELS = {
    "forest": "RandomForest",
    "bagging": "Bagging",
    "adaboost": "AdaBoost",
    "boosting": "GradientBoostedTrees",
    "cart": "CART",
    "c45": "C45",
    "chaid": "CHAID",
    "tree": "DecisionTree",
    "extra": "ExtraTrees",
    "graph": "DecisionGraph",
    "quantile": "QuantileForest",
}
WORDS = {"true": True, "false": False, "none": None}


def class_name(name: str, classifies: bool) -> str:
    return MODELS[name] + ("Classifier" if classifies else "Regressor")


def exists(name: str, classifies: bool) -> bool:
    return hasattr(gputrees, class_name(name, classifies))


def new_model(name: str, classifies: bool) -> Any:
    if name not in MODELS:
        raise ValueError(
            f"There is no model {name!r}; choose from {', '.join(MODELS)}.{suggest(name, MODELS)}"
        )
    if not exists(name, classifies):
        does, task = ("regresses", "regress") if classifies else ("classifies", "classify")
        raise ValueError(f"{name} only {does}. Pass --task {task}, or choose another model.")
    return getattr(gputrees, class_name(name, classifies))()


def parse_value(text: str) -> Any:
    try:
        return WORDS[text.lower()] if text.lower() in WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def make_models(names: list[str], classifies: bool, settings: list[str], device: str) -> list[Any]:
    """Each setting goes to the models that have it. The seed is 0, so that runs repeat."""
    models = [new_model(name, classifies) for name in names]
    for model in models:
        model.set_params(device=device, random_state=0, verbose=int(sys.stderr.isatty()))
    for setting in sorted(settings, key=lambda setting: setting.partition("=")[0].count("__")):
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"--set takes name=value, not {setting!r}.")
        takers = [model for model in models if name in model.get_params()]
        if not takers:
            known = sorted(
                {parameter_name for model in models for parameter_name in model.get_params()}
            )
            hint = suggest(name, known) or f" It has {', '.join(known)}."
            raise ValueError(f"{', '.join(names)} has no parameter {name!r}.{hint}")
        for model in takers:
            model.set_params(
                **{name: new_model(text, classifies) if name == "estimator" else parse_value(text)}
            )
    return models
