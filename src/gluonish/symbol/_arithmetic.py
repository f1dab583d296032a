"""Python's operators on classic Symbols, and the functions that take Symbols or numbers."""

from __future__ import annotations

import builtins
import math
import numbers
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.tracing.array import Array
from gluonish.symbol import _calls, _tracing
from gluonish.symbol._base import SymbolBase

__all__ = ["hypot", "maximum", "minimum", "pow", "power"]


class _Binary(NamedTuple):
    """One operation: the names of its operators, as its nodes are called, and its function on arrays."""

    plain: Callable[[Any, Any], Any]
    same_shapes: str
    broadcasting: str
    number_second: str
    number_first: str = ""

    def __call__(self, lhs: Any, rhs: Any) -> Any:
        symbols = _calls.symbols_in((lhs, rhs))
        if not symbols or _calls.can_run(symbols):
            return _calls.as_symbols(self.plain(*_calls.as_arrays((lhs, rhs))), self.same_shapes)
        if _is_number(rhs):
            return _calls.call_named(self.number_second, lhs, scalar=rhs)
        if _is_number(lhs):
            return _calls.call_named(self.number_first or self.number_second, rhs, scalar=lhs)
        if not all(isinstance(x, SymbolBase | Array) for x in (lhs, rhs)):
            raise MXNetTypeError(
                "a Symbol can be combined only with Symbols and numbers.",
                got=f"{type(lhs).__name__} and {type(rhs).__name__}",
            )
        shapes = {_traced_shape(lhs), _traced_shape(rhs)}
        differ = len(shapes) == 2 and None not in shapes
        return _calls.call_named(self.broadcasting if differ else self.same_shapes, lhs, rhs)


def _is_number(x: Any) -> bool:
    return isinstance(x, numbers.Number) or jax.export.is_symbolic_dim(x)


def _traced_shape(x: Any) -> Any:
    array = x if isinstance(x, Array) else _tracing.array_at(x._ports[0])
    return None if array is None else array._type.shape


def _of_numbers_or(function: Any, of_arrays: Any) -> Callable[[Any, Any], Any]:
    return lambda a, b: (function if _is_number(a) and _is_number(b) else of_arrays)(a, b)


def _hypot(a: Any, b: Any) -> Any:
    if not _is_number(a) and not _is_number(b):
        return nd.broadcast_hypot(a, b)
    array, number = (a, b) if isinstance(a, Array) else (b, a)
    return nd._internal._hypot_scalar(array, scalar=number)


def _comparison(plain: Any, name: str) -> _Binary:
    return _Binary(plain, f"_{name}", f"broadcast_{name}", f"_{name}_scalar")


_ADD = _Binary(operator.add, "_Plus", "broadcast_add", "_PlusScalar")
_SUBTRACT = _Binary(operator.sub, "_Minus", "broadcast_sub", "_MinusScalar", "_RMinusScalar")
_MULTIPLY = _Binary(operator.mul, "_Mul", "broadcast_mul", "_MulScalar")
_DIVIDE = _Binary(operator.truediv, "_Div", "broadcast_div", "_DivScalar", "_RDivScalar")
_MODULO = _Binary(operator.mod, "_Mod", "broadcast_mod", "_ModScalar", "_RModScalar")
_POWER = _Binary(operator.pow, "_Power", "broadcast_power", "_PowerScalar", "_rpower_scalar")
_MAXIMUM = _Binary(
    _of_numbers_or(builtins.max, nd.maximum), "_Maximum", "broadcast_maximum", "_MaximumScalar"
)
_MINIMUM = _Binary(
    _of_numbers_or(builtins.min, nd.minimum), "_Minimum", "broadcast_minimum", "_MinimumScalar"
)
_HYPOT = _Binary(_of_numbers_or(math.hypot, _hypot), "_Hypot", "broadcast_hypot", "_HypotScalar")


def _forward(binary: _Binary) -> Callable[[Any, Any], Any]:
    return lambda self, other: binary(self, other)


def _reflected(binary: _Binary) -> Callable[[Any, Any], Any]:
    return lambda self, other: binary(other, self)


def _equality(binary: _Binary) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Any) -> Any:
        is_operand = _is_number(other) or isinstance(other, SymbolBase | Array)
        return binary(self, other) if is_operand else NotImplemented

    return compare


class Arithmetic(SymbolBase):
    """Python's operators. Outside a trace they need equal shapes, as in MXNet."""

    __slots__ = ()
    __array_priority__ = 1000.0

    __add__, __radd__ = _forward(_ADD), _reflected(_ADD)
    __sub__, __rsub__ = _forward(_SUBTRACT), _reflected(_SUBTRACT)
    __mul__, __rmul__ = _forward(_MULTIPLY), _reflected(_MULTIPLY)
    __truediv__, __rtruediv__ = _forward(_DIVIDE), _reflected(_DIVIDE)
    __div__, __rdiv__ = __truediv__, __rtruediv__
    __mod__, __rmod__ = _forward(_MODULO), _reflected(_MODULO)
    __pow__, __rpow__ = _forward(_POWER), _reflected(_POWER)
    __eq__ = _equality(_comparison(operator.eq, "equal"))  # type: ignore[assignment]
    __ne__ = _equality(_comparison(operator.ne, "not_equal"))  # type: ignore[assignment]
    __lt__ = _forward(_comparison(operator.lt, "lesser"))
    __le__ = _forward(_comparison(operator.le, "lesser_equal"))
    __gt__ = _forward(_comparison(operator.gt, "greater"))
    __ge__ = _forward(_comparison(operator.ge, "greater_equal"))

    def __neg__(self) -> Any:
        if _calls.can_run([self]):
            return _calls.as_symbols(-self._arrays())
        return _MULTIPLY(self, -1.0)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return _calls.call_named("abs", self)


def power(base: Any, exp: Any) -> Any:
    """``base ** exp``; either may be a number."""
    return _POWER(base, exp)


pow = power


def maximum(left: Any, right: Any) -> Any:
    """The larger of each pair; either operand may be a number."""
    return _MAXIMUM(left, right)


def minimum(left: Any, right: Any) -> Any:
    """The smaller of each pair; either operand may be a number."""
    return _MINIMUM(left, right)


def hypot(left: Any, right: Any) -> Any:
    """``sqrt(left² + right²)`` of each pair; either operand may be a number."""
    return _HYPOT(left, right)
