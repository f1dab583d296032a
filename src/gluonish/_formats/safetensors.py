"""The ``.safetensors`` format: the length of a JSON header, the header, and the arrays' bytes.

It is read here, and not by its own library, so that it streams from any open file, has bfloat16
without PyTorch, and needs no extra.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from gluonish._formats import json_text
from gluonish._formats.stored import DTYPES, FormatError, Reader, Stored, check_shape, raw_bytes

_CODES = "F32 F64 F16 U8 I32 I8 I64 BOOL I16 U16 U32 U64 BF16".split()  # noqa: SIM905
_DTYPES = dict(zip(_CODES, DTYPES, strict=True))
METADATA = "__metadata__"


def read(file: BinaryIO) -> dict[str, Stored]:
    """The arrays of a file, by name."""
    reader = Reader(file)
    length = reader.number("Q")
    if length > json_text.MAX_BYTES:
        raise FormatError(f"it is damaged: its header claims {length} bytes")
    header = json_text.parse(reader.bytes(length))
    if not isinstance(header, dict):
        raise FormatError("it is damaged: its header is not a table of arrays")
    header.pop(METADATA, None)
    entries = {name: _entry(name, entry) for name, entry in header.items()}
    arrays: dict[str, Stored] = dict.fromkeys(entries)
    position = 0
    for name, (begin, end, shape, dtype) in sorted(entries.items(), key=lambda item: item[1][:2]):
        if begin != position or end - begin != math.prod(shape) * dtype.itemsize:
            raise FormatError(f"it is damaged: the place of {name[:80]!r} does not fit its shape")
        arrays[name], position = reader.array(shape, dtype), end
    return arrays


def _entry(name: str, entry: Any) -> tuple[int, int, tuple[int, ...], np.dtype]:
    match entry:
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [int(begin), int(end)]}:
            if code not in _DTYPES:
                raise FormatError(f"{name[:80]!r} has the dtype {code[:20]}, which gluonish lacks")
            return begin, end, check_shape(shape), _DTYPES[code]
    raise FormatError(f"it is damaged: {name[:80]!r} lacks a dtype, a shape or a place")


def write(file: BinaryIO, arrays: Mapping[str, np.ndarray], metadata: Any = None) -> None:
    """Write named dense arrays, the widest dtypes first, so that each is aligned."""
    header: dict[str, Any] = ({METADATA: metadata} if metadata else {}) | dict.fromkeys(arrays)
    order = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    position = 0
    for name in order:
        array = arrays[name]
        code, place = _CODES[DTYPES.index(array.dtype)], [position, position + array.nbytes]
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": place}
        position += array.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in order:
        file.write(raw_bytes(arrays[name]))
