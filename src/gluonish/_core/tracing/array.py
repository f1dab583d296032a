"""Mutable arrays over immutable values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import jax

from gluonish._core.base.dialect import np_semantics
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import thread
from gluonish._core.engine.queue import engine
from gluonish._core.engine.tape import Variable
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.ir.registry import Op
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import Device, current_device
from gluonish._core.runtime.mesh import spans_workers

A = TypeVar("A", bound="Array")


class Array:
    """A handle on a value. Writing rebinds the handle, so whoever holds the old value keeps it.

    No value belongs to two handles. A view has a ``_view`` in place of a ``_value``. An array
    with neither is stored in some other way, and takes over the operators that it is passed to.
    """

    __slots__ = ("__weakref__", "_value", "_variable", "_view")

    _frontends: ClassVar[dict[str, type[Any]]] = {}
    _classes: ClassVar[set[type]] = set()  # all below this one
    _value: Any
    _view: Any
    _variable: Variable | None

    def __init_subclass__(cls, frontend: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        Array._classes.add(cls)
        if frontend:
            Array._frontends[frontend] = cls

    @property
    def _type(self) -> ArrayType:
        return (self._value or self._view.value).type

    @property
    def _is_sparse(self) -> bool:
        return self._value is None and self._view is None

    def _read(self) -> Value:
        """The current value."""
        return self._value or self._view.read(self)

    def _write(self, value: Value) -> None:
        """Take ``value``, which has this array's type and no other owner, without any check."""
        capture = thread.state.capture
        target = self if capture is None else capture.localize(self)
        with engine.writing:
            if target._view is None:
                target._value = marked(value, target._variable)
            else:
                target._view.write(target, value)

    def _assign(self, result: Array, *, whole: bool = True) -> None:
        """Take the value of a temporary array of this one's type, as a user's write does.

        ``whole`` says that none of the old contents went into ``result``.
        """
        value = result._dense()._read()
        if thread.state.recording:
            root = self._view.root if self._view and self._view.aliases_gradient else self
            if (
                self._read().is_tracked
                or root._read().is_tracked
                or (value.is_tracked and not whole)
            ):
                raise in_place_error()
        self._write(value)

    def _dense(self) -> Array:
        """This array, or a dense copy if it is stored in some other way."""
        return self

    def _intercept(self, op: Op, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
        """Apply ``op`` on behalf of ``invoke``; ``attrs`` includes its ``out`` and ``device``."""
        raise NotImplementedError


def in_place_error() -> MXNetError:
    """The error for changing an array that gradients depend on."""
    return MXNetError(
        "an array that takes part in differentiation cannot be changed in place while recording.",
        fix="make a new array (y = y + 1, np.where, np.stack), or write under autograd.pause()",
    )


def marked(value: Value, variable: Variable | None) -> Value:
    """``value``, noting that its gradient goes to ``variable``."""
    if variable is not None and variable.grad_req != "null":
        value.variable = variable
    return value


_new = object.__new__


def wrap(kind: type[A], value: Value) -> A:
    """A new array of class ``kind`` on ``value``."""
    array = _new(kind)
    array._value = value
    array._view = array._variable = None
    return array


def default_kind() -> type[Any]:
    """The class of the arrays that Gluon hands out: ``np`` ones under ``set_np``, else ``nd``."""
    return Array._frontends["np" if np_semantics().array else "nd"]


def adopt(
    data: Any,
    device: Device | None = None,
    kind: type[Any] | None = None,
    is_subnormal: bool = False,
) -> Any:
    """An array on NumPy data that nobody will change, or on a JAX array. Nothing is copied."""
    device = device or current_device()
    given = array_type(data.shape, data.dtype, device)
    assert given.physical is not None
    is_jax = isinstance(data, jax.Array)
    if (is_jax or given.physical.uploads_at_once) and not (is_jax and spans_workers(data)):
        data = backend.transfer(data, given.physical.jax_device)
    value = Value(given, data)
    value.shared, value.is_subnormal = is_jax, is_subnormal
    capture = thread.state.capture
    return wrap(kind or default_kind(), value if capture is None else capture.constant(value))


def current_value(array: Array) -> Value:
    """The value that an operator would read from ``array`` now, inside a trace or outside."""
    capture = thread.state.capture
    return (array if capture is None else capture.localize(array))._read()
