"""Arrays that several workers write in parts: a folder with one Zarr 3 array for each, by TensorStore.

A chunk is one device's part, uncompressed, and ends in its CRC-32C.
"""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gluonish._core.base.errors import missing_extra
from gluonish._formats.stored import FormatError

_CODECS = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]


def library() -> Any:
    """TensorStore, or an error that says how to install it."""
    try:
        return importlib.import_module("tensorstore")
    except ImportError:
        raise missing_extra("a checkpoint in shards", "tensorstore", "shards") from None


def _open(folder: Path, name: str, **options: Any) -> Any:
    spec = {
        "driver": "zarr3",
        "kvstore": {"driver": "file", "path": f"{folder.absolute() / name}/"},
        "metadata": {"codecs": _CODECS},
        # Or a lost chunk would read as zeros.
        "fill_missing_data_reads": False,
        "store_data_equal_to_fill_value": True,
    }
    return library().open(spec, **options)


def create(folder: Path, arrays: dict[str, Any]) -> None:
    """Make empty arrays like these JAX arrays. One worker does so, before any writes."""
    made = []
    for name, x in arrays.items():
        chunks = library().ChunkLayout(chunk_shape=x.sharding.shard_shape(x.shape))
        made.append(
            _open(folder, name, create=True, shape=x.shape, dtype=x.dtype, chunk_layout=chunks)
        )
    for future in made:
        future.result()


def write(folder: Path, arrays: dict[str, Any]) -> None:
    """Write this worker's parts of the arrays."""
    for name, x in arrays.items():
        stored = _open(folder, name, write=True).result()
        for future in [stored[y.index].write(np.asarray(y.data)) for y in x.addressable_shards]:
            future.result()


class Stored:
    """One array of a folder, of which a subscript reads only the chunks that it needs."""

    def __init__(self, folder: Path, name: str) -> None:
        self._path = folder / name
        with self._reading():
            self._array = _open(folder, name, read=True).result()
            held = sum(x.stat().st_size for x in self._path.rglob("*") if x.is_file())
        self.shape: Sequence[int] = self._array.shape
        chunk = self._array.chunk_layout.read_chunk.shape
        if max(map(math.prod, (self.shape, chunk))) * self._array.dtype.numpy_dtype.itemsize > held:
            raise FormatError(f"some of its shards in {str(self._path)!r} are missing or cut short")

    def __getitem__(self, index: Any) -> np.ndarray:
        with self._reading():
            return self._array[index].read().result()  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            cause = str(error).partition(" [")[0]
            raise FormatError(
                f"its shards in {str(self._path)!r} cannot be read ({cause})"
            ) from None
