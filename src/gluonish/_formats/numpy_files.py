"""NumPy's ``.npy`` and ``.npz`` files, as MXNet 2.0 writes them. Nothing is ever unpickled."""

from __future__ import annotations

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO, Any, BinaryIO

import numpy as np

from gluonish._core.array_type import BFLOAT16
from gluonish._formats.stored import FormatError, Sparse, Stored

NPY_MAGIC = b"\x93NUMPY"
NPZ_MAGIC = b"PK"
# An archive may unpack to 100 times its size, or to 1 GiB if that is more.
_MAX_RATIO, _ALWAYS_ALLOWED = 100, 1 << 30
_CHUNK = 1 << 24


def read_npy(file: IO[bytes], size: int) -> np.ndarray:
    """The array in the ``size`` bytes of a ``.npy`` file."""
    headers = np.lib.format
    try:
        major, _ = headers.read_magic(file)
        read_header = headers.read_array_header_1_0 if major == 1 else headers.read_array_header_2_0
        shape, fortran_order, dtype = read_header(file)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise FormatError("it is cut short or damaged: an array's header cannot be read") from None
    if dtype == np.dtype("V2"):
        dtype = BFLOAT16  # which NumPy saves without its name
    elif dtype.kind not in "biuf":
        raise FormatError(f"it holds data of dtype {dtype}, and only numbers are loaded")
    too_large = math.prod(max(n, 1) for n in shape) >= 2**59 or len(shape) > 32
    if (
        too_large
        or min(shape, default=0) < 0
        or math.prod(shape) * dtype.itemsize > size - file.tell()
    ):
        raise FormatError(f"it is cut short or damaged: an array claims the shape {shape}")
    data = np.empty(math.prod(shape), dtype)
    raw = data.view(np.uint8)
    for start in range(0, raw.size, _CHUNK):
        chunk = raw[start : start + _CHUNK]
        if file.readinto(chunk) != chunk.size:  # type: ignore[attr-defined]
            raise FormatError("it is cut short: an array's data ends early")
    data = data.reshape(shape, order="F" if fortran_order else "C")
    return data if dtype.isnative else data.astype(dtype.newbyteorder())


def read_npz(file: BinaryIO) -> dict[str, Stored]:
    """The arrays of an ``.npz`` file, by name."""
    limit = max(_ALWAYS_ALLOWED, _MAX_RATIO * file.seek(0, io.SEEK_END))
    members: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(file) as archive:
            if (total := sum(info.file_size for info in archive.infolist())) > limit:
                raise FormatError(f"it would unpack to {total} bytes, and the limit is {limit}")
            for info in archive.infolist():
                if not info.filename.endswith(".npy"):
                    raise FormatError(
                        f"it is a zip archive with {info.filename!r}, not an .npz file"
                    )
                with archive.open(info) as member:
                    name = info.filename.removesuffix(".npy")
                    members[name] = _storage_type(name, member) or read_npy(member, info.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise FormatError(f"it is a cut or damaged zip archive ({error})") from None
    for name in [key.removesuffix("/format") for key, x in members.items() if isinstance(x, str)]:
        members[name] = _gather_sparse(name, members)
    return members


def _storage_type(name: str, member: IO[bytes]) -> str | None:
    if name.endswith("/format"):
        # MXNet gave this member a header that cannot be parsed, so only its end counts.
        text = member.read(256)
        member.seek(0)
        return next((s for s in ("csr", "row_sparse") if text.endswith(s.encode())), None)
    return None


def _gather_sparse(name: str, members: dict[str, Any]) -> Sparse:
    stype = members.pop(f"{name}/format")
    fields = ("shape", "data", "indices", *(["indptr"] if stype == "csr" else []))
    try:
        shape, *parts = (members.pop(f"{name}/{field}") for field in fields)
    except KeyError as error:
        raise FormatError(f"a sparse array lacks its part {error}") from None
    return Sparse(stype, tuple(shape.astype(np.int64).ravel().tolist()), *parts).checked()


def write_npy(file: IO[bytes], array: np.ndarray) -> None:
    """Write one array as a ``.npy`` file."""
    np.lib.format.write_array(file, np.asarray(array, order="C"), allow_pickle=False)


def write_npz(file: BinaryIO, arrays: Mapping[str, Stored]) -> None:
    """Write an uncompressed ``.npz`` file."""
    members: dict[str, Any] = {}
    for name, array in arrays.items():
        if isinstance(array, Sparse):
            parts = {**array._asdict(), "shape": np.array(array.shape, np.int64)}
            parts["format"] = np.array(parts.pop("stype").encode())
            members.update({f"{name}/{key}": x for key, x in parts.items() if x is not None})
        else:
            members[name] = array
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=data.nbytes >= 1 << 30) as member:
                write_npy(member, data)
