"""What the plots share."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. Install gputrees with its extra: "
            f'pip install ".[{extra}]"'
        ) from error


def axes_for(ax: Any, width: float, height: float) -> Any:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(
        figsize=(width, height), layout="constrained"
    )[1]


def plain(text: object) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
