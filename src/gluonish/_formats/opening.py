"""Opening a saved model's files: which format one is in, and errors that name it."""

from __future__ import annotations

import contextlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._formats.stored import FormatError
from gluonish._formats.text import MissingFileError

ARRAY_LIST, NPZ, NPY, SAFETENSORS = "MXNet array list", "npz", "npy", "safetensors"
JSON, PICKLE = "JSON", "pickle"


class _Signature(NamedTuple):
    format: str
    start: bytes  # a regular expression
    reason: str  # what to say where another format is wanted


ONLY_ARRAYS = "it holds arrays alone, as a file of parameters does"
_TEXT = rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*"  # after any BOM, in any UTF
# The first that fits counts: the length that opens a safetensors file can look like anything.
_SIGNATURES = (
    _Signature(ARRAY_LIST, rb"\x12\x01\0\0\0\0\0\0(?!\{)", ONLY_ARRAYS),
    _Signature(SAFETENSORS, rb'.{6}\0\0\{["}\s]', ONLY_ARRAYS),
    _Signature(NPZ, rb"PK", ONLY_ARRAYS),
    _Signature(NPY, rb"\x93NUMPY", ONLY_ARRAYS),
    _Signature(
        PICKLE,
        rb"\x80[\x02-\x05]|\(\(dp\d|\(dp\d",
        "it is a pickle, and of those only MXNet's optimizer states are loaded, by load_states",
    ),
    _Signature(
        JSON,
        _TEXT + rb"\{",
        "it is JSON; a model's arrays are in the .params file beside its graph",
    ),
    _Signature("", _TEXT + rb"<", "it is a web page, probably the error page of a failed download"),
    _Signature(
        "",
        _TEXT + rb"version https://git-lfs",
        "it is a Git LFS pointer; run `git lfs pull` to fetch the real file",
    ),
    _Signature("", rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd", "it is compressed; unpack it first"),
    _Signature("", rb".{257}ustar", "it is a tar archive; unpack it first"),
    _Signature("", rb"\x89HDF", "it is an HDF5 file, as Keras writes"),
    _Signature("", rb"\x0a\x23\xd7\xce", "it is a RecordIO file; mx.recordio reads those"),
    _Signature("", rb"\0{64}", "it begins with nothing but zeros"),
    _Signature("", _TEXT + rb"\Z", "it is empty"),
    _Signature("", rb".{1,9}\Z", "it is cut short"),
)


def _signature(file: BinaryIO) -> _Signature | None:
    file.seek(0)
    start = file.read(4096)
    file.seek(0)
    return next((each for each in _SIGNATURES if re.match(each.start, start, re.DOTALL)), None)


def format_of(file: BinaryIO) -> str:
    """The format that a file's start suggests, if it is one of ours. It is left at its start."""
    signature = _signature(file)
    return signature.format if signature else ""


def identify(file: BinaryIO, wanted: tuple[str, ...], otherwise: str) -> str:
    """Which of the ``wanted`` formats a file is in. If none, the error says what it is."""
    signature = _signature(file)
    if signature is None or signature.format not in wanted:
        raise FormatError(signature.reason if signature else otherwise)
    return signature.format


@contextlib.contextmanager
def named(name: str) -> Iterator[None]:
    """Have a ``FormatError`` in the ``with`` block reach the user, as the fault of ``name``."""
    try:
        yield
    except FormatError as error:
        raise MXNetValueError(f"cannot load {name}: {error}.") from None


@contextlib.contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file, which errors in the ``with`` block then name."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise MXNetTypeError("bad file name.", expected="text or a Path", got=type(path).__name__)
    name = os.fsdecode(path)
    try:
        file = Path(name).expanduser().open("rb")
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise MissingFileError(f"cannot load {name}: {error.strerror}.") from None
    with file, named(name):
        yield file if file.seekable() else io.BytesIO(file.read())
