"""MXNet's binary list of arrays: the format of ``nd.save`` and of ``.params`` files.

A header, one record for each array, then their names if they have any; all little-endian.
"""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from gluonish._formats.stored import (
    DTYPES,
    MAX_AXES,
    Contents,
    FormatError,
    Reader,
    Sparse,
    Stored,
    check_shape,
    raw_bytes,
)

MAGIC = struct.pack("<Q", 0x112)
# V0 has no tag, V2 adds sparse arrays, and V3 lets arrays be 0-d or empty.
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
STORAGE_TYPES = ("default", "row_sparse", "csr")
_CPU = (1, 0)


class _Reader(Reader):
    def shape(self, ndim: int | None = None, layout: str = "q") -> tuple[int, ...]:
        ndim = self.number("i") if ndim is None else ndim
        if not 0 <= ndim <= MAX_AXES:
            raise FormatError(f"it is damaged: an array claims {ndim} axes")
        return check_shape(self.numbers(f"{ndim}{layout}"))

    def choice(self, what: str, choices: Sequence[Any]) -> Any:
        code = self.number("i")
        if not 0 <= code < len(choices):
            raise FormatError(f"it is damaged: {code} stands for no {what}")
        return choices[code]


def read(file: BinaryIO) -> Contents:
    """The arrays of a file that begins with ``MAGIC``: a dict if they have names, else a list."""
    reader = _Reader(file)
    _magic, _reserved, count = reader.numbers("3Q")
    arrays = [_read_record(reader) for _ in range(count)]
    named = reader.number("Q")
    if named == 0:
        return arrays
    if named != count:
        raise FormatError(f"it is damaged: it has {count} arrays and {named} names")
    try:
        return {reader.bytes(reader.number("Q")).decode(): array for array in arrays}
    except UnicodeDecodeError:
        raise FormatError("it is damaged: an array's name is not UTF-8") from None


def read_record(data: bytes) -> Stored:
    """One array from the bytes of its record, as MXNet's pickles hold it."""
    return _read_record(_Reader(io.BytesIO(data)))


def _read_record(reader: _Reader) -> Stored:
    tag = reader.number("I")
    stype = reader.choice("storage type", STORAGE_TYPES) if tag in (_V2, _V3) else "default"
    if stype != "default":
        reader.shape()  # the stored values' shape, which MXNet sometimes wrote wrongly
    ndim = reader.number("i") if tag in (_V1, _V2, _V3) else tag
    if ndim == (-1 if tag == _V3 else 0):
        return None
    shape = reader.shape(ndim, "q" if tag in (_V1, _V2, _V3) else "I")
    reader.numbers("2i")  # the device that it was saved from
    dtype = reader.choice("dtype", DTYPES)
    if stype == "default":
        return reader.array(shape, dtype)
    parts = [(reader.choice("dtype", DTYPES), reader.shape()) for _ in range(1 + (stype == "csr"))]
    stored = math.prod(parts[-1][1])
    data = reader.array((stored,) if stype == "csr" else (stored, *shape[1:]), dtype)
    *indptr, indices = (reader.array(part_shape, part_dtype) for part_dtype, part_shape in parts)
    return Sparse(stype, shape, data, indices, *indptr).checked()


def write(file: BinaryIO, contents: Contents, *, np_shape: bool = False) -> None:
    """Write V2 records, which every MXNet since 1.0 reads, or V3 ones if ``np_shape``."""
    arrays = list(contents.values() if isinstance(contents, dict) else contents)
    names = [name.encode() for name in contents] if isinstance(contents, dict) else []
    file.write(MAGIC + struct.pack("<2Q", 0, len(arrays)))
    for array in arrays:
        assert array is not None
        _write_record(file, array, np_shape)
    file.write(struct.pack("<Q", len(names)))
    for name in names:
        file.write(struct.pack("<Q", len(name)) + name)


def _packed(shape: Sequence[int]) -> bytes:
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def _write_record(file: BinaryIO, array: np.ndarray | Sparse, np_shape: bool) -> None:
    if isinstance(array, Sparse):
        data = array.data
        parts = [x.astype(np.int64) for x in (array.indptr, array.indices) if x is not None]
        head = struct.pack("<Ii", _V2, STORAGE_TYPES.index(array.stype)) + _packed(data.shape)
    else:
        data, parts = array, []
        head = struct.pack("<Ii", _V3 if np_shape or array.ndim == 0 else _V2, 0)
    file.write(head + _packed(array.shape) + struct.pack("<3i", *_CPU, DTYPES.index(data.dtype)))
    for part in parts:
        file.write(struct.pack("<i", DTYPES.index(part.dtype)) + _packed(part.shape))
    for part in (data, *parts):
        file.write(raw_bytes(part))
