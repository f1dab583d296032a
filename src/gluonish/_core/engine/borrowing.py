"""Passing a large array between the tiers with no copy, so that each can change it in place.

The first tier borrows the memory of a JAX array that nothing else can see, as a NumPy array. A fused
program takes the JAX array back, and may then be given it to overwrite.
"""

from __future__ import annotations

import sys
from typing import Any

import jax
import numpy as np

from gluonish._core.engine.value import Value
from gluonish._core.runtime import backend
from gluonish._core.runtime.mesh import layout_of

_LEAST_BYTES = 1 << 18  # a smaller array is copied about as soon


class Loan:
    """The ``base`` of a NumPy array that lies in a JAX array's memory."""

    def __init__(self, array: jax.Array) -> None:
        self.array, self._view = array, np.asarray(array)  # which keeps XLA from overwriting it
        interface = self._view.__array_interface__
        self.__array_interface__ = {**interface, "data": (interface["data"][0], False)}


def _holders(value: Any) -> int:
    return sys.getrefcount(value.data)


_ALONE = _holders(Value(None, object()))  # type: ignore[arg-type]


def borrow(leaf: Value) -> None:
    """Make writable the data of a leaf on the CPU, if that is a large JAX array and its own."""
    given = leaf.type
    if given.bytes < _LEAST_BYTES or type(leaf.data) is np.ndarray or leaf.shared or leaf.is_lent:
        return
    if given.physical.platform != "cpu":  # type: ignore[union-attr]  # NumPy would see a copy
        return
    backend.wait_for_all()  # a program may still be reading it
    # NumPy's interface cannot name bfloat16.
    if _holders(leaf) == _ALONE and given.dtype.kind != "V" and not layout_of(leaf.data):
        leaf.data = np.asarray(Loan(leaf.data))


def hand_to_xla(leaf: Value, device: Any) -> None:
    """Give a fused program's leaf a JAX array for its NumPy data, where that pays."""
    is_alone, data = _holders(leaf) == _ALONE, leaf.data
    if is_alone and type(data.base) is Loan and data.base.array.device == device:
        leaf.data = data.base.array
    # Passing NumPy data is the cheaper way once, and the dearer way every time after. But a large array
    # may be written to and come again, as a cache does, and XLA would copy it or hold on to it.
    elif leaf.sent or data.nbytes >= _LEAST_BYTES:
        leaf.data = backend.transfer(data, device)
        if data.nbytes >= _LEAST_BYTES and not (is_alone and data.flags.owndata):
            leaf.shared |= leaf.data.unsafe_buffer_pointer() == data.ctypes.data
    leaf.sent = True
