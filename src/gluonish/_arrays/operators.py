"""The arithmetic and comparison operators that ``np`` and ``nd`` arrays share."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Self, TypeVar

from gluonish._core.engine.queue import engine
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import conformed, invoke
from gluonish._ops import arithmetic, unary

A = TypeVar("A", bound="Operators")  # jedi does not follow ``Self`` through an operator

_NUMBERS = (float, int)
_FIXED_EXPONENTS = frozenset([*range(-4, 5), 0.5, -0.5])


def power(base: Any, exponent: Any, out: Any = None, **rules: Any) -> Any:
    """``base ** exponent``, by multiplication or a square root where that will do."""
    if type(exponent) in _NUMBERS and exponent in _FIXED_EXPONENTS:
        return invoke(arithmetic.integer_power, base, scalar=exponent, out=out, **rules)
    return invoke(arithmetic.power, base, exponent, out=out, **rules)


class Operators(Array):
    """Python's operators, by the dtype rules of the subclass."""

    __slots__ = ()
    __array_priority__ = 1000.0  # so that NumPy's scalars leave ``2 * x`` to us

    def _rules(self) -> dict[str, Any]:
        """The attributes that give an operator this class's dtype rules."""
        raise NotImplementedError

    def _accepts(self, operand: Any) -> bool:
        """Whether this class computes with ``operand``, as opposed to leaving that to it."""
        raise NotImplementedError

    def _binary(self, op: Op, other: Any) -> Self:
        if type(other) is type(self) or type(other) in _NUMBERS or self._accepts(other):
            return invoke(op, self, other, **self._rules())
        return NotImplemented

    def _reflected(self, op: Op, other: Any) -> Self:
        if type(other) in _NUMBERS or self._accepts(other):
            return invoke(op, other, self, kind=type(self), **self._rules())
        return NotImplemented

    def _update(self, function: Callable[[Any, Any], Any], other: Any) -> Self:
        """An augmented assignment, which no other thread's write can come into."""
        with engine.writing:
            self._assign(self._to_store(function(self, other)), whole=False)
        return self

    def _to_store(self, result: Any) -> Any:
        return conformed(result, self._type)

    def __neg__(self) -> Self:
        return invoke(unary.negative, self)

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return invoke(unary.absolute, self)

    def __pow__(self: A, other: Any) -> A:
        return power(self, other, **self._rules()) if self._accepts(other) else NotImplemented

    def __rpow__(self: A, other: Any) -> A:
        return self._reflected(arithmetic.power, other)

    def __add__(self: A, other: Any) -> A:
        return self._binary(arithmetic.add, other)

    def __radd__(self: A, other: Any) -> A:
        return self._reflected(arithmetic.add, other)

    def __iadd__(self: A, other: Any) -> A:
        return self._update(operator.add, other)

    def __sub__(self: A, other: Any) -> A:
        return self._binary(arithmetic.subtract, other)

    def __rsub__(self: A, other: Any) -> A:
        return self._reflected(arithmetic.subtract, other)

    def __isub__(self: A, other: Any) -> A:
        return self._update(operator.sub, other)

    def __mul__(self: A, other: Any) -> A:
        return self._binary(arithmetic.multiply, other)

    def __rmul__(self: A, other: Any) -> A:
        return self._reflected(arithmetic.multiply, other)

    def __imul__(self: A, other: Any) -> A:
        return self._update(operator.mul, other)

    def __truediv__(self: A, other: Any) -> A:
        return self._binary(arithmetic.divide, other)

    def __rtruediv__(self: A, other: Any) -> A:
        return self._reflected(arithmetic.divide, other)

    def __itruediv__(self: A, other: Any) -> A:
        return self._update(operator.truediv, other)

    def __mod__(self: A, other: Any) -> A:
        return self._binary(arithmetic.mod, other)

    def __rmod__(self: A, other: Any) -> A:
        return self._reflected(arithmetic.mod, other)

    def __imod__(self: A, other: Any) -> A:
        return self._update(operator.mod, other)

    def __eq__(self: A, other: Any) -> A:  # type: ignore[override]
        return self._binary(arithmetic.equal, other)

    def __ne__(self: A, other: Any) -> A:  # type: ignore[override]
        return self._binary(arithmetic.not_equal, other)

    def __lt__(self: A, other: Any) -> A:
        return self._binary(arithmetic.less, other)

    def __le__(self: A, other: Any) -> A:
        return self._binary(arithmetic.less_equal, other)

    def __gt__(self: A, other: Any) -> A:
        return self._binary(arithmetic.greater, other)

    def __ge__(self: A, other: Any) -> A:
        return self._binary(arithmetic.greater_equal, other)
