"""The container of a model file: a ZIP of one JSON document and raw arrays."""

import json
import math
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..kernels.layout import Array
from .document import VERSION
from .upgrades import require_known

FORMAT = "gputrees"
DOCUMENT = "model.json"
UNIX = 3
PIECE_BYTES = 1 << 20
MAX_INFLATION = 1100  # deflate cannot pack tighter than 1032 to 1


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write a file whole or not at all. A pipe or device is written to, never replaced."""
    given = Path(path).absolute()
    is_stream = given.parent.resolve() == Path("/dev/fd").resolve() or given.parent == Path("/dev")
    if given.exists() and not given.is_dir() and (is_stream or not given.is_file()):
        with given.open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_archive(
    path: str | os.PathLike[str], document: dict[str, Any], arrays: list[Array]
) -> None:
    little = [np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for array in arrays]
    listed = [{"dtype": array.dtype.str, "shape": array.shape} for array in little]
    text = json.dumps({"format": FORMAT, "version": VERSION, "arrays": listed} | document)
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        entries = {str(n): array.reshape(-1).view(np.uint8).data for n, array in enumerate(little)}
        for name, data in ({DOCUMENT: text} | entries).items():
            entry = zipfile.ZipInfo(name)  # with no date or platform, so that the bytes repeat
            entry.create_system, entry.external_attr = UNIX, 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, 1)


def read_archive(file: BinaryIO) -> tuple[dict[str, Any], list[Array]]:
    """Sizes are checked against the file's own before anything is allocated."""
    file_size = os.fstat(file.fileno()).st_size
    arrays = []
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        if sum(part.file_size for part in parts) > MAX_INFLATION * file_size:
            raise ValueError("it declares more data than it can hold")
        if any(
            part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts
        ):
            raise ValueError("it uses an unknown compression")
        document = json.loads(archive.read(DOCUMENT))
        if document["format"] != FORMAT or document["version"] < 1:
            raise ValueError("it is another program's file")
        require_known(document["version"])
        for number, about in enumerate(document["arrays"]):
            dtype = np.dtype(about["dtype"])
            shape = about["shape"]
            size = archive.getinfo(str(number)).file_size
            # An array with no items could otherwise declare any length.
            if (
                math.prod(shape) * dtype.itemsize != size
                or max(shape, default=0) > MAX_INFLATION * file_size
            ):
                raise ValueError(f"array {number} does not have its declared size")
            data = bytearray(size)
            with archive.open(str(number)) as part:  # in pieces, so that it is never held twice
                for first in range(0, size, PIECE_BYTES):
                    memoryview(data)[first : first + PIECE_BYTES] = part.read(PIECE_BYTES)
            arrays.append(np.frombuffer(data, dtype).reshape(shape))
    return document, arrays
