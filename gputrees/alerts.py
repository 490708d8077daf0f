"""Warnings that point at the user's own line."""

import inspect
import warnings
from itertools import takewhile
from traceback import walk_stack


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frames = (frame for frame, _ in walk_stack(inspect.currentframe()))
    ours = takewhile(
        lambda frame: frame.f_globals.get("__name__", "").startswith("gputrees."), frames
    )
    warnings.warn(message, category, stacklevel=1 + sum(1 for _ in ours))
