"""DLPack, the protocol by which array libraries hand each other memory.

Arrays implement ``__dlpack__``, so another library's ``from_dlpack`` takes them as they are.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

from gluonish._arrays import interchange as _interchange
from gluonish._arrays.interchange import to_dlpack_for_read, to_dlpack_for_write
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.tracing.array import default_kind as _default_kind

__all__ = [
    "DLDeviceType",
    "from_dlpack",
    "ndarray_from_dlpack",
    "ndarray_from_numpy",
    "ndarray_to_dlpack_for_read",
    "ndarray_to_dlpack_for_write",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
]


class DLDeviceType(enum.IntEnum):
    """The codes that ``__dlpack_device__`` gives."""

    DLCPU = 1
    DLGPU = 2
    DLCPUPINNED = 3
    DLOPENCL = 4
    DLVULKAN = 7
    DLMETAL = 8
    DLVPI = 9
    DLROCM = 10
    DLEXTDEV = 12


def from_dlpack(dlpack: Any) -> Any:
    """Another library's array, or a capsule: ``np`` under ``set_np``, else ``nd``."""
    return _interchange.from_dlpack(dlpack, _default_kind())


def ndarray_from_dlpack(array_cls: type) -> Callable[[Any], Any]:
    """A ``from_dlpack`` that gives arrays of this class."""
    return lambda dlpack: _interchange.from_dlpack(dlpack, array_cls)


def ndarray_from_numpy(array_cls: type, array_create_fn: Callable[..., Any]) -> Callable[..., Any]:
    """A ``from_numpy`` that gives arrays of this class, and copies with ``array_create_fn``."""

    def from_numpy(ndarray: Any, zero_copy: bool = True) -> Any:
        if not zero_copy:
            return array_create_fn(ndarray, dtype=ndarray.dtype)
        return _interchange.from_numpy(ndarray, zero_copy, array_cls)

    return from_numpy


def ndarray_to_dlpack_for_read() -> Callable[[Any], Any]:
    """The function ``to_dlpack_for_read``."""
    return to_dlpack_for_read


def ndarray_to_dlpack_for_write() -> Callable[[Any], Any]:
    """The function ``to_dlpack_for_write``."""
    return to_dlpack_for_write


_publish(globals())
