"""The idx files that MNIST and its kin come in, gzipped or not."""

from __future__ import annotations

import gzip
import io
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.files import PathLike

MAX_BYTES = 1 << 33
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_FIX = "delete the file and get it again"


def read(path: PathLike, ndim: int) -> np.ndarray:
    """The array of ``ndim`` axes in an idx file. Gzip is told by content, whatever the name."""
    with Path(path).expanduser().open("rb") as file:
        packed = file.peek(2)[:2] == b"\x1f\x8b"
        try:
            return _parse(gzip.GzipFile(fileobj=file) if packed else file, ndim, path)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise MXNetError(f"{path} is damaged.", got=error, fix=_FIX) from None


def read_labelled(images: PathLike, labels: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """The pictures in one file, (count, height, width), and their labels in another."""
    data, label = read(images, 3), read(labels, 1)
    if len(data) != len(label):
        raise MXNetError(
            f"{images} and {labels} do not belong together.",
            got=f"{len(data)} images and {len(label)} labels",
        )
    return data, label


def _parse(file: io.BufferedIOBase, ndim: int, path: PathLike) -> np.ndarray:
    header = file.read(4 + 4 * ndim)
    if (
        len(header) < 4 + 4 * ndim
        or any(header[:2])
        or header[2] not in _DTYPES
        or header[3] != ndim
    ):
        raise MXNetError(
            f"{path} is not an idx file of {ndim} dimension(s).",
            got=f"a file that begins with {header!r}",
            fix=_FIX,
        )
    shape, dtype = struct.unpack(f">{ndim}I", header[4:]), np.dtype(_DTYPES[header[2]])
    size = math.prod(shape) * dtype.itemsize
    if size > MAX_BYTES:
        raise MXNetError(f"{path} is too large.", expected="at most 8 GiB", got=f"shape {shape}")
    # In pieces, so that memory follows what the file holds and not what it claims.
    data = bytearray()
    while len(data) <= size and (piece := file.read(1 << 22)):
        data += piece
    if len(data) != size:
        raise MXNetError(
            f"{path} is damaged.",
            expected=f"{size} bytes of data, for shape {shape}",
            got="more" if len(data) > size else len(data),
            fix=_FIX,
        )
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
