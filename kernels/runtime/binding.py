"""Turn a plain function, and every function it calls, into one device's compiled code."""

import dis
import gc
import hashlib
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from numba import config

Function = Callable[..., Any]
KERNELS = __name__.rsplit(".", 2)[0]


class Slot:
    """A global that is given its value when a kernel is compiled."""

    def __init__(self, name: str) -> None:
        self.name = name


class Parts(NamedTuple):
    """What fills the slots of these names. A kernel is compiled again for each one that it uses."""

    objective: Any = None
    splitter: Any = None
    missing: Any = None
    store: Any = None  # dense or sparse codes
    cell: Any = None  # the type of a GPU histogram's cells
    loss: Any = None


NO_PARTS = Parts()


@cache
def module_hash(name: str) -> str:
    return hashlib.sha256(Path(str(sys.modules[name].__file__)).read_bytes()).hexdigest()


@cache
def plumbing_hash() -> str:
    """Of what every kernel depends on: this folder, and the layouts of arguments."""
    here = Path(__file__).parent
    paths = sorted([*here.glob("*.py"), *here.parent.rglob("layout.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def source_of(value: Any) -> str:
    """What a compiled copy of a global depends on: its module's text, or its own value."""
    module = getattr(value, "__module__", "")
    if callable(value) and str(module).startswith(KERNELS):
        return module_hash(module)
    return repr(value) if isinstance(value, int | float | tuple) else ""


def is_ours(value: Any) -> bool:
    """Whether it is a plain function or a module of this package."""
    if isinstance(value, ModuleType):
        return value.__name__.startswith(KERNELS)
    return isinstance(value, FunctionType) and value.__module__.startswith(KERNELS)


@cache
def globals_read(function: Function) -> set[tuple[str, str]]:
    """Each global's name, with the attribute that is taken from it, if any."""
    steps = (step for step in dis.get_instructions(function) if step.opname != "EXTENDED_ARG")
    return {
        (step.argval, after.argval if after.opname in ("LOAD_ATTR", "LOAD_METHOD") else "")
        for step, after in pairwise(steps)
        if step.opname == "LOAD_GLOBAL"
    }


def uncollected(dispatcher: Any) -> Any:
    """Compiling makes millions of objects and little garbage, so the collector rests meanwhile."""
    compile_for = dispatcher.compile

    def compile_in_peace(signature: Any) -> Any:
        was_on = gc.isenabled()
        gc.disable()
        try:
            return compile_for(signature)
        finally:
            if was_on:
                gc.enable()

    dispatcher.compile = compile_in_peace
    return dispatcher


class Use(NamedTuple):
    """A global that a function reads, as this device has it."""

    name: str
    attribute: str  # empty if the global itself is replaced
    value: Any
    is_part: bool


class Compiler:
    """Compiles copies of plain functions whose globals point at this device's versions.

    `jit(function, **options)` gives a dispatcher, and `as_helper(function, inlines)` makes a
    function callable from compiled code. `primitives` replaces objects, under whatever name they
    were imported.
    """

    def __init__(self, jit: Function, as_helper: Function, primitives: Mapping[Any, Any]) -> None:
        self._jit = jit
        self._as_helper = as_helper
        self._primitives = {id(plain): replacement for plain, replacement in primitives.items()}
        self._variants: dict[tuple[Function, Parts], frozenset[str]] = {}
        self._helpers: dict[tuple[Function, frozenset[str]], Any] = {}
        self._entries: dict[Function, dict[frozenset[str], Any]] = {}
        self._lock = threading.RLock()

    def entry(
        self, function: Function, loop: Function, parts: Parts = NO_PARTS, **options: Any
    ) -> Any:
        """Compile `function` to be called from Python, as the `kernel` of `loop`."""
        with self._lock:
            entries = self._entries.setdefault(function, {})
            variant = self._variant(function, parts)
            if variant not in entries:
                bound = self._bind(loop, parts)
                bound.__globals__["kernel"] = self._helper(function, parts)
                self._name(bound, function, parts, loop.__name__)
                entries[variant] = self._compile(bound, options)
            return entries[variant]

    def _compile(self, bound: Function, options: dict[str, Any]) -> Any:
        if config.DISABLE_JIT:
            return bound
        return uncollected(self._jit(bound, **options))

    def _name(self, bound: Function, function: Function, parts: Parts, loop: str = "") -> None:
        """Cache files and symbols are named after a function."""
        facts = plumbing_hash(), function.__module__, loop, config.BOUNDSCHECK
        text = repr((facts, sorted(self._variant(function, parts))))
        bound.__name__ = function.__name__
        bound.__qualname__ = f"{function.__name__}_{hashlib.sha256(text.encode()).hexdigest()[:12]}"

    def _uses(self, function: Function, parts: Parts) -> Iterator[Use]:
        for name, attribute in globals_read(function):
            if name not in function.__globals__:
                continue
            value = function.__globals__[name]
            is_part = isinstance(value, Slot) and value.name in Parts._fields
            if is_part:
                value = getattr(parts, value.name)
                if value is None:
                    raise TypeError(f"{function.__name__} needs TreeParams to fill in its {name}.")
            value = self._primitives.get(id(value), value)
            if is_dataclass(value) or (isinstance(value, ModuleType) and is_ours(value)):
                value = getattr(value, attribute)
            else:
                attribute = ""
            yield Use(name, attribute, self._primitives.get(id(value), value), is_part)

    def _variant(self, function: Function, parts: Parts) -> frozenset[str]:
        """All that the function, and those it calls, take from the parts and from the sources."""
        if (function, parts) not in self._variants:
            bundles = (kind for kind in function.__annotations__.values() if isinstance(kind, type))
            taken = {source_of(function), *map(source_of, bundles)}
            for name, attribute, value, is_part in self._uses(function, parts):
                if is_part:
                    text = f"{value.__module__}.{value.__name__}" if callable(value) else value
                    taken.add(f"{name}.{attribute}={text}")
                elif source := source_of(value):
                    taken.add(source if callable(value) else f"{name}.{attribute}={source}")
                if is_ours(value):
                    taken |= self._variant(value, parts)
            self._variants[function, parts] = frozenset(taken)
        return self._variants[function, parts]

    def _helper(self, function: Function, parts: Parts) -> Any:
        key = function, self._variant(function, parts)
        if key not in self._helpers:
            bound = self._bind(function, parts)
            self._name(bound, function, parts)
            self._helpers[key] = self._as_helper(bound, not getattr(function, "is_outlined", False))
        return self._helpers[key]

    def _bind(self, function: Function, parts: Parts) -> FunctionType:
        scope = dict(function.__globals__)
        holders: dict[str, ModuleType] = {}  # Numba takes a module's attributes as constants
        for name, attribute, value, _ in self._uses(function, parts):
            bound_value = self._helper(value, parts) if is_ours(value) else value
            if attribute:
                setattr(holders.setdefault(name, ModuleType(name)), attribute, bound_value)
            else:
                scope[name] = bound_value
        bound = FunctionType(function.__code__, scope | holders, function.__name__)
        vars(bound).update(vars(function))
        return bound
