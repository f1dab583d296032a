"""NumPy's ``.npy`` and ``.npz`` files, as MXNet 2.0 writes them. Nothing is ever unpickled."""

from __future__ import annotations

import io
import math
import struct
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO, Any, BinaryIO

import numpy as np

from gluonish._core.ir.array_type import BFLOAT16
from gluonish._formats.stored import (
    DTYPES,
    FormatError,
    Sparse,
    Stored,
    check_shape,
    raw_bytes,
    size_of,
)

# An archive may unpack to 100 times its size, or to 1 GiB if that is more.
_MAX_RATIO, _ALWAYS_ALLOWED = 100, 1 << 30
_HEADER_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    SyntaxError,
    tokenize.TokenError,
    RecursionError,
    MemoryError,
)
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    OverflowError,
)
_SPARSE_FORMATS = ("csr", "row_sparse", "bsr", "coo", "csc", "dia")
_MAX_HEADER = 1 << 14
_CHUNK = 1 << 18  # zipfile copies what it reads, and this much stays in the cache


def read_npy(file: IO[bytes], size: int) -> np.ndarray:
    """The array in the ``size`` bytes of a ``.npy`` file."""
    start = io.BytesIO(file.read(_MAX_HEADER))
    shape, fortran_order, dtype = _read_header(start)
    if (needed := math.prod(shape) * dtype.itemsize) > size - start.tell():
        raise FormatError(f"it is cut short or damaged: an array claims the shape {shape}")
    data = np.empty(math.prod(shape), dtype)
    raw = raw_bytes(data)
    filled = start.readinto(raw)
    while filled < needed:
        if not (got := file.readinto(raw[filled : filled + _CHUNK])):  # type: ignore[attr-defined]
            raise FormatError("it is cut short: an array's data ends early")
        filled += got
    if not dtype.isnative:
        data = data.byteswap(inplace=True).view(dtype.newbyteorder())
    return data.reshape(shape, order="F" if fortran_order else "C")


def _read_header(start: io.BytesIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    headers = np.lib.format
    try:
        major, _ = headers.read_magic(start)
        read_header = headers.read_array_header_1_0 if major == 1 else headers.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # of headers that Python 2 wrote
            shape, fortran_order, dtype = read_header(start)
    except _HEADER_ERRORS:
        raise FormatError("it is cut short or damaged: an array's header cannot be read") from None
    if dtype == np.dtype("V2"):
        dtype = BFLOAT16  # which NumPy saves without its name
    elif dtype.kind not in "biuf" or dtype.newbyteorder("<") not in DTYPES:
        raise FormatError(f"it holds data of dtype {dtype}, and only numbers to 64 bits are loaded")
    return check_shape(shape), fortran_order, dtype


def read_npz(file: BinaryIO) -> dict[str, Stored]:
    """The arrays of an ``.npz`` file, by name."""
    members: dict[str, Any] = {}
    size = size_of(file)
    try:
        with zipfile.ZipFile(file) as archive:
            for info in _checked_members(archive, size):
                with archive.open(info) as member:
                    name = info.filename.removesuffix(".npy")
                    members[name] = _storage_type(name, member) or read_npy(member, info.file_size)
    except _ZIP_ERRORS as error:
        raise FormatError(f"it is a cut or damaged zip archive ({error})") from None
    for prefix in [key.removesuffix("format") for key, x in members.items() if isinstance(x, str)]:
        members[prefix.removesuffix("/")] = _gather_sparse(prefix, members)
    return members


def _checked_members(archive: zipfile.ZipFile, size: int) -> list[zipfile.ZipInfo]:
    # An archive that was unpacked and zipped again has folders, and macOS adds its own.
    members = [
        info
        for info in archive.infolist()
        if not (info.filename.endswith("/") or info.filename.startswith("__MACOSX/"))
    ]
    limit = max(_ALWAYS_ALLOWED, _MAX_RATIO * size)
    if (total := sum(info.file_size for info in members)) > limit:
        raise FormatError(f"it would unpack to {total} bytes, and the limit is {limit}")
    if sum(info.compress_size for info in members) > size:
        raise FormatError("it is a cut or damaged zip archive (its members overlap)")
    for info in members:
        if not info.filename.endswith(".npy"):
            raise FormatError(f"it is a zip archive with {info.filename[:80]!r}, not an .npz file")
        # zipfile puts no bound on how far the other methods expand one piece.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError("it is compressed by another method than deflate, which NumPy uses")
    return members


def _storage_type(name: str, member: IO[bytes]) -> str | None:
    if name.rpartition("/")[2] == "format":  # with no folder, it is a file of SciPy's
        # MXNet gave this member a header that cannot be parsed, so only its end counts.
        text = member.read(256)
        member.seek(0)
        return next((s for s in _SPARSE_FORMATS if text.endswith(s.encode())), None)
    return None


def _gather_sparse(prefix: str, members: dict[str, Any]) -> Sparse:
    stype = members.pop(f"{prefix}format")
    if stype not in _SPARSE_FORMATS[:2]:
        raise FormatError(f"it holds a {stype} matrix, which SciPy's tocsr() must convert first")
    members.pop(f"{prefix}_is_array", None)
    fields = ("shape", "data", "indices", *(["indptr"] if stype == "csr" else []))
    try:
        shape, *parts = (members.pop(prefix + field) for field in fields)
    except KeyError as error:
        raise FormatError(f"a sparse array lacks its part {error}") from None
    if not all(isinstance(part, np.ndarray) for part in (shape, *parts)):
        raise FormatError("it is damaged: a sparse array has another among its parts")
    return Sparse(stype, tuple(shape.ravel().tolist()), *parts).checked()


def write_npy(file: IO[bytes], array: np.ndarray) -> None:
    """Write one array as a ``.npy`` file."""
    descr = "|V2" if array.dtype == BFLOAT16 else array.dtype.str
    header = {"descr": descr, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(file, header)
    file.write(raw_bytes(array))


def write_npz(file: BinaryIO, arrays: Mapping[str, Stored]) -> None:
    """Write an uncompressed ``.npz`` file."""
    members: dict[str, Any] = {}
    for name, array in arrays.items():
        if isinstance(array, Sparse):
            parts = {**array._asdict(), "shape": np.array(array.shape, np.int64)}
            parts["format"] = np.array(parts.pop("stype").encode())
            prefix = f"{name}/" if name else ""  # the nameless one is the matrix that SciPy reads
            members.update({prefix + key: x for key, x in parts.items() if x is not None})
        else:
            members[name] = array
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=data.nbytes >= 1 << 30) as member:
                write_npy(member, data)
