"""Arrays to files and back. A file's format is told by its content, not by its name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import Array, adopt
from gluonish._formats import array_files, array_list, numpy_files, opening, safetensors
from gluonish._formats.stored import Contents, FormatError, Sparse, Stored


def load(path: PathLike, kind: type[Array]) -> Any:
    """The array of a ``.npy`` file, or the list or dict of any other, on the CPU."""
    with opening.reading(path) as file:
        return _arrays_in(file, kind)


def load_from(file: BinaryIO, name: str, kind: type[Array]) -> Any:
    """Likewise from an open file, which errors call ``name``."""
    with opening.named(name):
        return _arrays_in(file, kind)


def _arrays_in(file: BinaryIO, kind: type[Array]) -> Any:
    contents = array_files.read(file)
    try:
        if isinstance(contents, dict):
            return {key: _restored(stored, kind) for key, stored in contents.items()}
        if isinstance(contents, list):
            return [_restored(stored, kind) for stored in contents]
        return _restored(contents, kind)
    except (MXNetError, MemoryError) as error:  # the shape of a sparse array can be anything
        raise FormatError(f"it claims an array that is too large ({error})") from None


def _restored(stored: Stored, kind: type[Array]) -> Any:
    if stored is None:
        return None
    if isinstance(stored, Sparse):
        return Array._frontends[stored.stype]._from_stored(stored)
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


def save_safetensors(path: PathLike, arrays: Mapping[str, Any]) -> None:
    """Write named arrays as a ``.safetensors`` file. It has no sparse ones, so those are filled."""
    if safetensors.METADATA in arrays:
        raise MXNetValueError(f"a .safetensors file cannot hold the name {safetensors.METADATA}.")
    dense: Any = {
        key: x.dense() if isinstance(x, Sparse) else x for key, x in _named(arrays).items()
    }
    with atomic_write(path) as file:
        safetensors.write(file, dense)


def save_parameters(path: PathLike, arrays: Mapping[str, Any]) -> None:
    """Write a model's arrays as safetensors if the suffix says so, or else as both MXNets read."""
    if Path(os.fsdecode(path)).suffix.lower() == ".safetensors":
        save_safetensors(path, arrays)
    elif any(array.ndim == 0 for array in arrays.values()):
        save_npz(path, arrays)  # V2 records have no 0-d arrays
    else:
        save_list(path, arrays, np_shape=False)


def save_npy(path: PathLike, array: Any) -> None:
    """Write one dense array as a ``.npy`` file, under exactly this name."""
    stored = _stored(array)
    if isinstance(stored, Sparse):
        fix = "use nd.save, or npx.savez(file, **{'': array}) for SciPy's load_npz"
        raise MXNetError("a .npy file cannot hold a sparse array.", fix=fix)
    with atomic_write(path) as file:
        numpy_files.write_npy(file, stored)
