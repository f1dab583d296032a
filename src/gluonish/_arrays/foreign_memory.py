"""Arrays in another library's memory, where each side sees the other's writes."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from gluonish._core.engine.queue import engine
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import array_type
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import Array, wrap
from gluonish._core.tracing.dispatch import twin
from gluonish._core.tracing.views import as_view


class _Memory(Array):
    """The root of such arrays. It keeps one value for good, and a write copies into that."""

    __slots__ = ("_lent",)

    def __init__(self, data: np.ndarray) -> None:
        self._lent = Value(array_type(data.shape, data.dtype, CPU), data)
        self._lent.shared = self._lent.is_lent = True  # so each call that reads it runs at once
        self._view = self._variable = None

    @property
    def _value(self) -> Value:
        return self._lent

    @_value.setter
    def _value(self, value: Value) -> None:
        self._lent.data[...] = value.to_numpy()


def shared_with(data: np.ndarray, kind: type[Any]) -> Any:
    """An array of class ``kind`` in the memory of contiguous ``data``."""
    # NumPy takes a capsule of the older protocol, which cannot say, for read-only.
    interface = {**data.__array_interface__, "data": (data.ctypes.data, False)}
    writable = np.asarray(SimpleNamespace(__array_interface__=interface, owner=data))
    root = _Memory(writable.view(data.dtype))  # the interface has no name for bfloat16
    with engine.writing:
        return as_view(wrap(kind, twin(root._value)), root)
