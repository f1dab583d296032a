"""Applying an update rule to arrays in place, for optimizers and the ``nd.*_update`` operators."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.base.state import thread
from gluonish._core.engine.queue import flush_checked
from gluonish._core.ir.registry import Op
from gluonish._core.ir.subnormals import is_subnormal
from gluonish._core.tracing.array import Array, adopt
from gluonish._core.tracing.dispatch import Update, invoke
from gluonish._ops.updates import batch, scaling
from gluonish._ops.updates.rules import Rule


class Slot(NamedTuple):
    """The arrays of one parameter.

    ``master`` is a float32 copy of a half-precision weight. ``lazy`` lets a row-sparse gradient
    update only the rows that it stores.
    """

    weight: Any
    grad: Any
    state: Sequence[Any] = ()
    master: Any = None
    lazy: bool = False

    @property
    def written(self) -> list[Any]:
        return [self.weight, *([] if self.master is None else [self.master]), *self.state]

    @property
    def is_lazy(self) -> bool:
        return self.lazy and self.grad.stype == "row_sparse"


def stored_values(array: Any) -> Any:
    """A dense array of the elements that ``array`` stores, apart from zeros."""
    return array._padded()[0] if array.stype == "row_sparse" else array._dense()


def scale_all(arrays: Sequence[Any], factor: Any, *, divide: bool = False) -> None:
    """Multiply or divide arrays in place by a one-element array, in one operator for each device."""
    for device in dict.fromkeys(x.device for x in arrays):
        here = [x for x in arrays if x.device == device]
        values = list(map(stored_values, here))
        invoke(scaling.scale, factor.to_device(device), *values, count=len(here), divide=divide)
        for array, scaled in zip(here, values, strict=True):
            if array.stype == "row_sparse":
                array._set_padded(scaled, array._padded()[1])
            elif scaled is not array:
                scaled.copyto(array)


def check_arrays(*arrays: Any) -> None:
    """Refuse anything but gluonish's own arrays, since an update must write into them."""
    for x in arrays:
        if not isinstance(x, Array):
            raise MXNetTypeError(
                "an update takes np or nd arrays as its weight, gradient and state.",
                got=f"{type(x).__module__}.{type(x).__name__}",
            )


class Batch:
    """Parameters on one device that one operator updates. It serves for any number of steps."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        arrays = [x for slot in slots for x in (slot.grad, *slot.written)]
        check_arrays(*arrays)
        self._slots = slots
        self._device = slots[0].weight.device
        is_double = any(slot.weight.dtype == np.float64 for slot in slots)
        self._dtype = np.dtype(np.float64 if is_double else np.float32)
        self._parameters = tuple(
            batch.ParameterInputs(slot.is_lazy, slot.master is not None, len(slot.state))
            for slot in slots
        )
        self._dense = arrays if all(x.stype == "default" for x in arrays) else None
        self._key: Any = None
        self._bound: Update | None = None
        self._last: tuple[Any, Any] = (None, None)  # the numbers of the last step, and their array

    def _table(self, shared: Mapping[str, float], own: Mapping[str, Sequence[float]]) -> Array:
        """The numbers as one array, which stays on the device for as long as they stay the same."""
        try:
            numbers = list(map(float, itertools.chain(shared.values(), *own.values())))
        except (TypeError, ValueError):
            raise _not_numbers({**shared, **own}) from None
        if numbers != self._last[0] or thread.state.capture is not None:
            table = np.array([*numbers, 0.0], self._dtype)
            is_delicate = is_subnormal(shared.get("epsilon", 0.0))  # which is divided by
            self._last = numbers, adopt(table, self._device, Array, is_delicate)
        return self._last[1]

    def update(
        self,
        rule: Rule,
        flags: Mapping[str, Any],
        shared: Mapping[str, float],
        own: Mapping[str, Sequence[float]],
        live: Mapping[str, Any],
    ) -> None:
        """Apply ``rule(..., **flags)`` once. ``batch.Plan`` explains the three kinds of number."""
        key = (rule, *flags.items(), *shared, *own, *live)
        if key != self._key:
            names = (tuple(shared), tuple(own), tuple(live))
            self._plan = batch.plan(rule, tuple(flags.items()), self._parameters, *names)
            self._key, self._bound = key, None
        table = self._table(shared, own)
        if self._dense is not None and not live:
            self._bound = self._bound or Update(
                batch.update, [table, *self._dense], plan=self._plan
            )
            self._bound(table)
            return
        inputs: list[Any] = []
        copies = []
        for slot in self._slots:
            inputs += slot.grad._padded() if slot.is_lazy else [slot.grad._dense()]
            for array in slot.written:
                inputs.append(array._in_full() if array.stype == "row_sparse" else array._dense())
                if array.stype == "csr":
                    copies.append((inputs[-1], array))
        if any(parameter.is_lazy for parameter in self._parameters):
            flush_checked()  # or the program would have to keep every row, in case a check fails
        invoke(batch.update, table, *live.values(), *inputs, plan=self._plan)
        for updated, sparse in copies:
            updated.copyto(sparse)


def _not_numbers(numbers: Mapping[str, Any]) -> MXNetTypeError:
    flat = {name: x[0] if isinstance(x, list) else x for name, x in numbers.items()}
    bad = [f"{name}={x!r}" for name, x in flat.items() if not isinstance(x, Real)]
    return MXNetTypeError("an update's hyperparameters must be numbers.", got=", ".join(bad))


def on_each_device(operator: Op, arrays: Sequence[Any]) -> list[Any]:
    """``operator`` of the stored elements of each device's arrays, moved to the first's device."""
    devices = list(dict.fromkeys(x.device for x in arrays))
    return [
        invoke(operator, *(stored_values(x) for x in arrays if x.device == device)).to_device(
            devices[0]
        )
        for device in devices
    ]
