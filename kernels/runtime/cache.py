"""Compiled code on disk: a file for each piece, named after all that went into it.

Numba's own cache goes by a source's path and time, passes over a folder that it cannot write, and
hands damaged machine code to LLVM, which ends the process.
"""

import hashlib
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
from numba.misc.appdirs import user_cache_dir

from .binding import plumbing_hash

DIGEST_BYTES = hashlib.sha256().digest_size
BUNDLED = Path(__file__).with_name("compiled")  # a wheel may have it


def folders() -> list[Path]:
    """All are read, and BUNDLED too. The first that can be is written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "gputrees"]
    return [Path(__file__).with_name("__pycache__"), Path(user_cache_dir("numba")) / "gputrees"]


def spelled_out(kind: Any) -> Any:
    """Numba's name for a bundle leaves out the names of its fields."""
    kind = getattr(kind, "bundle", kind)
    if not isinstance(kind, tuple | numba.types.BaseTuple):
        return str(kind)
    return getattr(kind, "fields", None), [spelled_out(part) for part in kind]


def file_name(name: str, target: Any, kinds: tuple[Any, ...]) -> str:
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    facts = repr((versions, target, kinds))
    return f"{name}-{hashlib.sha256(facts.encode()).hexdigest()[:20]}.nbc"


def gpu_name(kernel: str) -> str:
    return f"gpu-{plumbing_hash()[:8]}-{kernel}"


def has_gpu_kernel(kernel: str) -> bool:
    """Whether some variant of it is compiled. This needs no GPU library."""
    return any(any(folder.glob(f"{gpu_name(kernel)}_*")) for folder in (*folders(), BUNDLED))


def load(name: str, targets: list[Any], kinds: tuple[Any, ...]) -> Any:
    """For the first of the targets that has it whole; or None."""
    kinds = spelled_out(kinds)
    for target, folder in product(targets, (*folders(), BUNDLED)):
        with suppress(OSError):
            stored = (folder / file_name(name, target, kinds)).read_bytes()
            if hashlib.sha256(stored[DIGEST_BYTES:]).digest() == stored[:DIGEST_BYTES]:
                return pickle.loads(zlib.decompress(stored[DIGEST_BYTES:]))
    return None


def save(name: str, target: Any, kinds: tuple[Any, ...], value: Any) -> None:
    """A full disk costs only a later compile."""
    name = file_name(name, target, spelled_out(kinds))
    data = zlib.compress(numba.core.serialize.dumps(value), 1)
    for folder in folders():
        unfinished = folder / f"{uuid.uuid4().hex}.tmp"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(hashlib.sha256(data).digest() + data)
            unfinished.replace(folder / name)
            return
        except OSError:
            with suppress(OSError):
                unfinished.unlink()


class KernelCache(NamedTuple):
    """Stands in for a dispatcher's."""

    name: str
    targets: Callable[[], list[Any]]  # this processor and its compiler, then others whose code fits
    reduce: Callable[[Any], Any]
    rebuild: Callable[[Any, Any], Any]  # takes the target's context too

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = load(self.name, self.targets(), signature)
        return None if stored is None else self.rebuild(context, stored)

    def save_overload(self, signature: Any, kernel: Any) -> None:
        save(self.name, self.targets()[0], signature, self.reduce(kernel))
