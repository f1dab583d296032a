"""Saving and loading arrays."""

from __future__ import annotations

import io
from typing import Any

from gluonish._arrays import saving
from gluonish._core.base.dialect import np_semantics
from gluonish._core.base.files import PathLike
from gluonish.ndarray.ndarray import NDArray

__all__ = ["load", "load_frombuffer", "save"]


def save(fname: PathLike, data: Any) -> None:
    """Write an array, or a list or dict of arrays, in MXNet's binary format."""
    saving.save_list(fname, data, np_shape=np_semantics().shape)


def load(fname: PathLike) -> Any:
    """The arrays in a file of any format: a dict if they have names, else a list."""
    return _listed(saving.load(fname, NDArray))


def load_frombuffer(buf: bytes) -> Any:
    """Like ``load``, from the bytes of such a file."""
    return _listed(saving.load_from(io.BytesIO(buf), "the buffer", NDArray))


def _listed(loaded: Any) -> Any:
    return loaded if isinstance(loaded, list | dict) else [loaded]
