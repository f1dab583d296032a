"""Arrays as they come out of a file, whatever its format."""

from __future__ import annotations

import io
import math
import os
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, NamedTuple

import numpy as np

from gluonish._core.ir.array_type import BFLOAT16

# In the order of MXNet's numbers for them.
DTYPES = [*map(np.dtype, "<f4 <f8 <f2 u1 <i4 i1 <i8 ? <i2 <u2 <u4 <u8".split()), BFLOAT16]  # noqa: SIM905
MAX_AXES = 32

_LARGE = 2 << 20  # bytes


class FormatError(Exception):
    """Why some bytes cannot be read. The caller adds which file they came from."""


def size_of(file: IO[bytes]) -> int:
    """A file's length. It is left at its start."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size


def check_shape(sizes: Sequence[Any]) -> tuple[int, ...]:
    """A shape that a file claims, if an array can have it."""
    if len(sizes) > MAX_AXES:
        raise FormatError(f"it is damaged: an array claims {len(sizes)} axes")
    if not all(type(size) is int for size in sizes):
        raise FormatError("it is damaged: an array's sizes are not all integers")
    if min(sizes, default=0) < 0 or math.prod(max(size, 1) for size in sizes) >= 2**59:
        raise FormatError(f"it is damaged: an array claims the shape {str(tuple(sizes))[:200]}")
    return tuple(sizes)


def raw_bytes(array: np.ndarray) -> memoryview:
    """An array's elements in C order: its own memory, if they lie so."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


class Reader:
    """A little-endian file whose length is checked before anything is allocated."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file: Any = file
        self._left = size_of(file)

    def _claim(self, size: int) -> None:
        if size > self._left:
            raise FormatError(
                f"it is cut short or damaged: {size} more bytes are needed, and {self._left} are left"
            )
        self._left -= size

    def bytes(self, size: int) -> Any:
        self._claim(size)
        data = self._file.read(size)
        _check_whole(len(data), size)
        return data

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.bytes(struct.calcsize(f"<{layout}")))

    def number(self, layout: str) -> int:
        return self.numbers(layout)[0]

    def array(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        self._claim(math.prod(check_shape(shape)) * dtype.itemsize)
        data = np.empty(shape, dtype)
        on_disk = type(self._file) is io.BufferedReader and hasattr(os, "preadv")
        read = self._in_halves if on_disk and data.nbytes >= _LARGE else self._file.readinto
        _check_whole(read(raw_bytes(data)), data.nbytes)
        return data

    def _in_halves(self, buffer: Any) -> int:
        """Read with two threads, since the time goes to copying into fresh memory."""
        half, start = len(buffer) // 2, self._file.tell()
        with ThreadPoolExecutor(1) as pool:
            # One call reads at most 2 GB; the rest, if any, is read after it.
            ahead = pool.submit(os.preadv, self._file.fileno(), [buffer[half:]], start + half)
            count = self._file.readinto(buffer[:half]) + ahead.result()
        self._file.seek(start + count)
        return count + self._file.readinto(buffer[count:])


def _check_whole(got: int, size: int) -> None:
    if got != size:  # as when another program truncates the file meanwhile
        raise FormatError("it is cut short: its data ends early")


class Sparse(NamedTuple):
    """A ``"csr"`` or ``"row_sparse"`` array; only the first has ``indptr``."""

    stype: str
    shape: tuple[int, ...]
    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray | None = None

    def checked(self) -> Sparse:
        """Itself, if its parts fit together."""
        shape, indices, indptr = check_shape(self.shape), self.indices, self.indptr
        if indptr is None:
            fits = bool(shape) and self.data.shape == (indices.size, *shape[1:])
        else:
            fits = (
                len(shape) == 2
                and self.data.shape == indices.shape
                and indptr.dtype.kind in "iu"
                and indptr.shape == (shape[0] + 1,)
                and (indptr[0], indptr[-1]) == (0, indices.size)
                and bool((indptr[1:] >= indptr[:-1]).all())
            )
        fits = fits and indices.ndim == 1 and indices.dtype.kind in "iu"
        fits = fits and (indptr is not None or bool((indices[1:] > indices[:-1]).all()))
        if not fits or ((indices < 0) | (indices >= shape[0 if indptr is None else 1])).any():
            raise FormatError(f"the parts of a {self.stype} array of shape {shape} do not fit")
        return self

    def dense(self) -> np.ndarray:
        """All its elements. The zeros take no memory until they are touched."""
        try:
            data = np.zeros(self.shape, self.data.dtype)
        except MemoryError:
            raise FormatError(
                f"a sparse array of shape {self.shape} is too large to fill"
            ) from None
        if self.indptr is None:
            data[self.indices] = self.data
        else:
            lengths: np.ndarray = np.diff(self.indptr.astype(np.int64))
            rows = np.repeat(np.arange(len(data)), lengths)
            data[rows, self.indices] = self.data
        return data


# None is MXNet's null array.
Stored = np.ndarray | Sparse | None
Contents = list[Stored] | dict[str, Stored]
