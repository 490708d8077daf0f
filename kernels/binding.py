"""Turn a plain rule, and every rule it calls, into one device's compiled code."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

Function = Callable[..., Any]


@cache
def source_hash(variant: str) -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"".join([*sources, variant.encode()])).hexdigest()[:12]


def forgiving(dispatcher: Any) -> Any:
    """Let a damaged or full disk cache cost only a compile."""
    cache = dispatcher._cache
    load, save = cache.load_overload, cache.save_overload

    def load_if_whole(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                cache.flush()
            return None

    def save_if_possible(*arguments: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            save(*arguments)

    cache.load_overload, cache.save_overload = load_if_whole, save_if_possible
    return dispatcher


class Compiler:
    """Compiles copies of plain functions whose globals point at this device's versions.

    `jit(function, **options)` is Numba's decorator, `as_helper(function, inlines)` makes a function
    callable from compiled code, and `primitives` replaces globals by name. Compilers with other
    primitives for the same device need a `variant` of their own.
    """

    def __init__(
        self, jit: Function, as_helper: Function, primitives: Mapping[str, Any], variant: str = ""
    ) -> None:
        self._variant = variant
        self._jit, self._as_helper, self._primitives = jit, as_helper, primitives
        self._helpers: dict[Function, Any] = {}
        self._entries: dict[Function, Any] = {}
        self._lock = threading.RLock()

    def entry(self, function: Function, loop: Function, **options: Any) -> Any:
        """Compile `function` to be called from Python, as the `rule` of `loop`."""
        with self._lock:
            if function not in self._entries:
                bound = self._bind(loop, rule=function)
                bound.__name__ = function.__name__
                # Numba names a cache file after the function and watches only that function's
                # file. The hash retires the cache when any rule changes.
                bound.__qualname__ = f"{function.__name__}_{source_hash(self._variant)}"
                try:
                    self._entries[function] = forgiving(self._jit(bound, cache=True, **options))
                except RuntimeError:  # no folder is writable
                    self._entries[function] = self._jit(bound, **options)
            return self._entries[function]

    def _helper(self, function: Function) -> Any:
        if function not in self._helpers:
            inlines = not getattr(function, "is_outlined", False)
            self._helpers[function] = self._as_helper(self._bind(function), inlines)
        return self._helpers[function]

    def _bind(self, function: Function, **replaced: Function) -> FunctionType:
        scope = {**function.__globals__, **replaced}
        for name in function.__code__.co_names:
            value = self._primitives.get(name, scope.get(name))
            if isinstance(value, FunctionType) and value.__module__.startswith(__package__):
                scope[name] = self._helper(value)
            elif value is not None:
                scope[name] = value
        return FunctionType(function.__code__, scope, function.__name__)
