"""Arrays to files and back. A file's format is told by its content, not by its name."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from gluonish._core.array import Array, adopt
from gluonish._core.array_type import as_dtype
from gluonish._core.device import CPU
from gluonish._core.errors import MXNetError, MXNetTypeError, MXNetValueError
from gluonish._core.files import PathLike, atomic_write
from gluonish._formats import array_list, numpy_files
from gluonish._formats.stored import Contents, FormatError, Sparse, Stored

_LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer; run `git lfs pull` to fetch the real file",
    b"<": "it is a web page, probably the error page of a failed download",
    b"{": "it is JSON; a model's arrays are in the .params file beside its graph",
    b"\x80": "it is a pickle, and those are never loaded",
}


class _MissingFileError(MXNetValueError, FileNotFoundError):
    """There is no such file; MXNet raises one or another of the first two bases for that."""


def load(path: PathLike, kind: type[Array]) -> Any:
    """The array of a ``.npy`` file, or the list or dict of any other, on the CPU."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return load_from(file, os.fspath(path), kind)
    except (FileNotFoundError, IsADirectoryError) as error:
        raise _MissingFileError(f"cannot load {os.fspath(path)}: {error.strerror}.") from None


def load_from(file: BinaryIO, name: str, kind: type[Array]) -> Any:
    """Likewise from an open file, which errors call ``name``."""
    try:
        contents = _read(file)
    except FormatError as error:
        raise MXNetValueError(f"cannot load {name}: {error}.") from None
    if isinstance(contents, dict):
        return {key: _restored(stored, kind) for key, stored in contents.items()}
    if isinstance(contents, list):
        return [_restored(stored, kind) for stored in contents]
    return _restored(contents, kind)


def _read(file: BinaryIO) -> Contents | Stored:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(64)
    file.seek(0)
    if start.startswith(array_list.MAGIC):
        return array_list.read(file)
    if start.startswith(numpy_files.NPZ_MAGIC):
        return numpy_files.read_npz(file)
    if start.startswith(numpy_files.NPY_MAGIC):
        return numpy_files.read_npy(file, size)
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    for beginning, reason in _LOOKALIKES.items():
        if text.startswith(beginning):
            raise FormatError(reason)
    raise FormatError("it is not a .params, .npz or .npy file" if start else "it is empty")


def _restored(stored: Stored, kind: type[Array]) -> Any:
    if stored is None:
        return None
    if isinstance(stored, Sparse):
        return Array._faces[stored.stype]._from_stored(stored)
    return adopt(stored.view(as_dtype(stored.dtype)), CPU, kind)


def _stored(array: Any) -> Any:
    if not isinstance(array, Array):
        raise MXNetValueError(
            "only arrays can be saved.",
            expected="an array, or a list or dict of arrays",
            got=type(array).__name__,
        )
    saved: Any = array
    return saved._host() if saved.stype == "default" else saved._to_stored()


def _named(arrays: Mapping[str, Any]) -> dict[str, Stored]:
    for name in arrays:
        if not isinstance(name, str):
            raise MXNetTypeError("the names of saved arrays must be strings.", got=repr(name))
    return {name: _stored(array) for name, array in arrays.items()}


def save_list(path: PathLike, data: Any, *, np_shape: bool) -> None:
    """Write an array, or a list or dict of them, in MXNet's binary format."""
    contents: Contents
    if isinstance(data, Mapping):
        contents = _named(data)
    else:
        contents = [
            _stored(array) for array in (data if isinstance(data, list | tuple) else [data])
        ]
    stored = contents.values() if isinstance(contents, dict) else contents
    # MXNet reads a file's records all as V2 or all as V3, and sparse ones only as V2.
    np_shape = np_shape and not any(isinstance(array, Sparse) for array in stored)
    with atomic_write(path) as file:
        array_list.write(file, contents, np_shape=np_shape)


def save_npz(path: PathLike, arrays: Mapping[str, Any]) -> None:
    """Write named arrays as an ``.npz`` file, under exactly this name."""
    contents = _named(arrays)
    with atomic_write(path) as file:
        numpy_files.write_npz(file, contents)


def save_npy(path: PathLike, array: Any) -> None:
    """Write one dense array as a ``.npy`` file, under exactly this name."""
    stored = _stored(array)
    if isinstance(stored, Sparse):
        raise MXNetError("a .npy file cannot hold a sparse array.", fix="use npx.savez or nd.save")
    with atomic_write(path) as file:
        numpy_files.write_npy(file, stored)
