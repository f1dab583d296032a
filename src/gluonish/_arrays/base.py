"""What ``np`` and ``nd`` arrays have in common: reading, copying, moving, gradients, operators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np

from gluonish._arrays import subscripts
from gluonish._core import backend, backward
from gluonish._core.array import (
    CAST,
    Array,
    adopt,
    as_view,
    conformed,
    current_value,
    invoke,
    twin,
    wrap,
)
from gluonish._core.array_type import DTypeLike, Shape, array_type, as_dtype
from gluonish._core.device import Device, physical, resolve
from gluonish._core.dialect import is_legacy
from gluonish._core.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.lowering import IDENTITY
from gluonish._core.registry import Op
from gluonish._core.state import thread
from gluonish._core.tape import Variable
from gluonish._core.value import Value
from gluonish._ops import arithmetic, creation, unary

GRAD_REQS = ("write", "add", "null")
_FIXED_EXPONENTS = frozenset(range(-4, 5))


def filled(kind: type[Any], shape: Shape, value: Any, dtype: np.dtype, device: Device) -> Any:
    """A new array that holds one value throughout."""
    return invoke(creation.full, value, shape=shape, dtype=dtype, device=device, kind=kind)


def zeros_now(kind: type[Any], shape: Shape, dtype: np.dtype, device: Device) -> Any:
    """Zeros that exist at once, so that the first training step is the same program as the rest."""
    return adopt(np.zeros(shape, dtype), device, kind)


def power(base: Any, exponent: Any, out: Any = None, **rules: Any) -> Any:
    """``base ** exponent``, by multiplication for a small whole exponent."""
    if type(exponent) in (int, float) and exponent in _FIXED_EXPONENTS:
        return invoke(arithmetic.integer_power, base, scalar=exponent, out=out, **rules)
    return invoke(arithmetic.power, base, exponent, out=out, **rules)


class BaseArray(Array):
    """A dense array on a device. Its value is computed when it is first read."""

    __slots__ = ()
    __array_priority__ = 1000.0

    def _rules(self) -> dict[str, Any]:
        """The attributes that give an operator this class's dtype rules."""
        raise NotImplementedError

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._type.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._type.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._type.size

    @property
    def dtype(self) -> Any:
        """The type of the elements."""
        return self._type.dtype

    @property
    def device(self) -> Device:
        """Where the array lives."""
        return self._type.device

    ctx = context = device

    @property
    def stype(self) -> str:
        """The storage type: ``"default"`` for a dense array."""
        return "default"

    def asnumpy(self) -> np.ndarray:
        """A copy as a NumPy array, once the value has been computed."""
        return np.array(self._host(), order="C")

    def _host(self) -> np.ndarray:
        """The elements in NumPy, perhaps in the array's own memory: for reading only."""
        return current_value(self).to_numpy()

    def wait_to_read(self) -> None:
        """Wait until the value has been computed, and raise any error in computing it."""
        value = current_value(self)
        if self._type.physical is physical(Device("cpu")):
            value.to_numpy()
        else:
            jax.block_until_ready(value.compute())

    wait_to_write = wait_to_read

    def copy(self) -> Self:
        """A new array with the same elements."""
        if thread.state.recording:
            return invoke(IDENTITY, self)
        return wrap(type(self), twin(current_value(self)))

    def _converted(self, dtype: DTypeLike, copy: bool) -> Self:
        dtype = as_dtype(dtype, np.float32)
        if dtype != self._type.dtype:
            return invoke(CAST, self, dtype=dtype)
        return self.copy() if copy else self

    def to_device(self, device: Device) -> Self:
        """This array if it is on ``device``, and otherwise a copy there. Gradients follow it."""
        own, device = self._type, resolve(device)
        if device == own.device:
            return self
        target = physical(device)
        if target is own.physical:
            return invoke(IDENTITY, self, device=device)
        value = current_value(self)
        data = backend.transfer(value.compute(), target.jax_device, copy=True)
        moved = wrap(type(self), Value(array_type(own.shape, own.dtype, device), data))
        backward.record_custom([self], [moved], lambda grads: [grads[0].to_device(own.device)])
        return moved

    as_in_context = as_in_ctx = to_device

    def copyto(self, other: Any) -> Any:
        """Copy the elements into the array ``other``, or to a new array on the device ``other``."""
        if not isinstance(other, Array | Device):
            raise MXNetTypeError("bad target.", expected="an array or a device", got=type(other))
        device = other if isinstance(other, Device) else other._type.device
        result = self.copy() if device == self.device else self.to_device(device)
        if isinstance(other, Device):
            return result
        other._assign(conformed(result, other._type))
        return other

    def _as_face(self, face: str) -> Any:
        kind = Array._faces[face]
        if type(self) is kind:
            return self
        # As in MXNet, the other face stays on the tape whether or not anything is being recorded.
        result = wrap(kind, twin(current_value(self)))
        if thread.state.capture is not None:
            result = invoke(IDENTITY, self, kind=kind)
        elif self._read().is_tracked:
            recording, thread.state.recording = thread.state.recording, True
            try:
                result = invoke(IDENTITY, self, kind=kind)
            finally:
                thread.state.recording = recording
        return as_view(result, self)

    def as_np_ndarray(self) -> Any:
        """This array's storage as an ``np.ndarray``."""
        return self._as_face("np")

    def as_nd_ndarray(self) -> Any:
        """This array's storage as a classic ``NDArray``."""
        return self._as_face("nd")

    def _attach(self, grad: Array | None, grad_req: str) -> None:
        """Make this array a variable whose gradient is written into ``grad``."""
        value = self._read()
        # 2.0 lets gradients flow on through an intermediate result. Else the past must not reach it.
        if is_legacy() or value.node is None or not value.is_tracked:
            value = twin(value)
        self._variable = Variable(grad, check_choice("grad_req", grad_req, GRAD_REQS))
        value.variable = None if grad_req == "null" else self._variable
        if self._view is None:
            self._value = value
        else:
            self._view.value = value

    def attach_grad(self, grad_req: str = "write") -> None:
        """Give the array a gradient, which ``backward`` overwrites, adds to or leaves alone."""
        own = self._type
        self._attach(zeros_now(type(self), own.shape, own.dtype, own.device), grad_req)

    @property
    def grad(self) -> Any:
        """The gradient buffer, or None before ``attach_grad``."""
        return None if self._variable is None else self._variable.grad

    def backward(
        self, out_grad: Array | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Compute this array's gradient with respect to every variable that it was recorded from.

        Args:
            out_grad: the gradient of this array itself; ones by default.
            retain_graph: keep the recording for another backward pass.
            train_mode: the backward pass always matches the mode that its forward pass ran in.
        """
        backward.backward([self], [out_grad], retain_graph)

    def detach(self) -> Self:
        """This array's storage, cut off from the recording."""
        return as_view(wrap(type(self), twin(current_value(self))), self, detached=True)

    def __getitem__(self, key: Any) -> Self:
        return subscripts.get_item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        subscripts.set_item(self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise MXNetTypeError("a 0-d array has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        if self.size > 1:
            raise MXNetValueError(
                "the truth of an array of several elements is ambiguous.", fix="use any() or all()"
            )
        return bool(self._host().any())

    def __reduce__(self) -> tuple[Any, ...]:
        return adopt, (self.asnumpy(), self.device, type(self))

    def _binary(self, op: Op, a: Any, b: Any) -> Self:
        return invoke(op, a, b, **self._rules())

    def _update(self, result: Self) -> Self:
        self._assign(conformed(result, self._type), whole=False)
        return self

    def __neg__(self) -> Self:
        return invoke(unary.negative, self)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return invoke(unary.absolute, self)

    def __pow__(self, other: Any) -> Self:
        return power(self, other, **self._rules())

    def __rpow__(self, other: Any) -> Self:
        return self._binary(arithmetic.power, other, self)

    def __ipow__(self, other: Any) -> Self:
        return self._update(self**other)

    def __add__(self, other: Any) -> Self:
        return self._binary(arithmetic.add, self, other)

    def __radd__(self, other: Any) -> Self:
        return self._binary(arithmetic.add, other, self)

    def __iadd__(self, other: Any) -> Self:
        return self._update(self + other)

    def __sub__(self, other: Any) -> Self:
        return self._binary(arithmetic.subtract, self, other)

    def __rsub__(self, other: Any) -> Self:
        return self._binary(arithmetic.subtract, other, self)

    def __isub__(self, other: Any) -> Self:
        return self._update(self - other)

    def __mul__(self, other: Any) -> Self:
        return self._binary(arithmetic.multiply, self, other)

    def __rmul__(self, other: Any) -> Self:
        return self._binary(arithmetic.multiply, other, self)

    def __imul__(self, other: Any) -> Self:
        return self._update(self * other)

    def __truediv__(self, other: Any) -> Self:
        return self._binary(arithmetic.divide, self, other)

    def __rtruediv__(self, other: Any) -> Self:
        return self._binary(arithmetic.divide, other, self)

    def __itruediv__(self, other: Any) -> Self:
        return self._update(self / other)

    def __floordiv__(self, other: Any) -> Self:
        return self._binary(arithmetic.floor_divide, self, other)

    def __rfloordiv__(self, other: Any) -> Self:
        return self._binary(arithmetic.floor_divide, other, self)

    def __ifloordiv__(self, other: Any) -> Self:
        return self._update(self // other)

    def __mod__(self, other: Any) -> Self:
        return self._binary(arithmetic.mod, self, other)

    def __rmod__(self, other: Any) -> Self:
        return self._binary(arithmetic.mod, other, self)

    def __imod__(self, other: Any) -> Self:
        return self._update(self % other)

    def __eq__(self, other: Any) -> Self:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return self._binary(arithmetic.equal, self, other)

    def __ne__(self, other: Any) -> Self:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return self._binary(arithmetic.not_equal, self, other)

    def __lt__(self, other: Any) -> Self:
        return self._binary(arithmetic.less, self, other)

    def __le__(self, other: Any) -> Self:
        return self._binary(arithmetic.less_equal, self, other)

    def __gt__(self, other: Any) -> Self:
        return self._binary(arithmetic.greater, self, other)

    def __ge__(self, other: Any) -> Self:
        return self._binary(arithmetic.greater_equal, self, other)
