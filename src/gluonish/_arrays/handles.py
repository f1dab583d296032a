"""Handles of arrays, for callbacks that were written for MXNet's.

MXNet gives a monitor's callback a pointer, and ``NDArray(ctypes.cast(pointer, NDArrayHandle))`` is
the only way to read it. Ours get the array, which that line turns into itself during the call.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

_lent: dict[int, Any] = {}


@contextlib.contextmanager
def lending(array: Any) -> Iterator[None]:
    """Within this, ``array`` has a handle."""
    _lent[id(array)] = array
    try:
        yield
    finally:
        del _lent[id(array)]


def handle_of(array: Any) -> ctypes.c_void_p:
    """A key of a lent array. No other has one, lest a C function take it for an address."""
    if id(array) not in _lent:
        raise AttributeError("_as_parameter_")
    return ctypes.c_void_p(id(array))


def array_of(handle: Any) -> Any:
    """The lent array that has this handle, or None."""
    return _lent.get(handle.value or 0) if isinstance(handle, ctypes.c_void_p) else None
