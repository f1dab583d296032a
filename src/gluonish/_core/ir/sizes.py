"""Sizes that remember how they were used, so that one trace can serve other shapes.

A ``Size`` has a value, as an int has, and also a formula in the sizes that the trace began with. What
code learns of the value becomes a guard: a condition that other shapes must meet to reuse the trace.

To JAX it is a symbolic dimension, which stays in the jaxpr. To other code it is an int, so operators
take the branches that they take without it. Code that needs the bare number, such as ``range``, gets
it, and the guard then admits no other.
"""

from __future__ import annotations

import contextlib
import operator
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import Primitive, register_dimension
from gluonish._core.base.threads import fork_safe_lock


class Guards:
    """The sizes that a trace begins with, and what it has assumed of them."""

    _lock = fork_safe_lock()

    def __init__(self) -> None:
        self.names: list[str] = []
        self.thread: int | None = None  # the one that is using its sizes
        # JAX keeps this in a cycle with its traceback, which would keep its callers' arrays alive.
        self.no_index = TypeError("a symbolic size has no index")
        self._conditions: dict[str, None] = {}

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Outside such a block a size equals only itself, so JAX's caches give its trace to no other."""
        with self._lock:
            before, self.thread = self.thread, threading.get_ident()
            try:
                yield
            finally:
                self.thread = before
                self.no_index.__traceback__ = self.no_index.__context__ = None

    def size(self, value: int) -> Any:
        """The next size. One under 2 stays an int, since it means something else to most code."""
        self.names.append(name := f"s{len(self.names)}")
        self.assume(f"{name} > 0" if value > 1 else f"{name} == {value}")
        return Size(value, name, self) if value > 1 else value

    def assume(self, condition: str) -> None:
        """Add a guard."""
        self._conditions[condition] = None

    def guarded(self, result: Any) -> Callable[..., Any]:
        """A function of the sizes that gives ``result`` for them, or None if a guard fails."""
        conditions = " and ".join(self._conditions) or "True"
        return self.function(f"{formula(result)} if {conditions} else None")

    def function(self, expression: str) -> Callable[..., Any]:
        """A function of the sizes. The expression is made of formulas, and never of users' text."""
        return eval(f"lambda {', '.join(self.names)}: {expression}", {"inf": float("inf")})


def formula(x: Any) -> str:
    """Python for a number, or for a nest of tuples of them."""
    if type(x) is Size:
        return x.formula
    if type(x) in (tuple, list):
        return f"({''.join(f'{formula(item)}, ' for item in x)})"
    number = x.item() if isinstance(x, np.generic) else x
    if type(number) not in (int, float, bool, type(None)):
        raise TypeError(f"{x!r} has no formula")
    return f"({number!r})"


def is_symbolic(x: Any) -> bool:
    """Whether this is a ``Size``, or a nest of tuples that holds one."""
    return type(x) is Size or (isinstance(x, tuple | list) and any(map(is_symbolic, x)))


def _asked_by_jax() -> bool:
    return sys._getframe(2).f_globals.get("__name__", "").startswith(("jax.", "opt_einsum"))


def _number(x: Any) -> int | float | None:
    if type(x) is Size:
        return x.value
    if isinstance(x, np.generic) or (type(x) is np.ndarray and not x.ndim):
        x = x.item()
    return x if type(x) in (int, float, bool) else None


def _arithmetic(function: Callable[..., Any], pattern: str, neutral: int | None = None) -> Any:
    """A binary operator's method, and its reflection."""

    def method(self: Size, other: Any, is_reflected: bool = False) -> Any:
        order: Any = slice(None, None, -1 if is_reflected else 1)
        if (number := _number(other)) is None:
            if isinstance(other, jax.Array):
                return function(*(self.dimension_as_value(), other)[order])
            return function(*(self.fixed(), other)[order])
        if type(other) is int and other == neutral and (function in _COMMUTING or not is_reflected):
            return self
        texts = self.formula, other.formula if type(other) is Size else formula(number)
        value = function(*(self.value, number)[order])
        return Size(value, pattern.format(*texts[order]), self.guards)

    return method, lambda self, other: method(self, other, True)


_COMMUTING = operator.add, operator.mul


def _comparison(function: Callable[..., bool], sign: str, opposite: str) -> Any:
    def method(self: Size, other: Any) -> Any:
        if (number := _number(other)) is None:
            if isinstance(other, jax.Array):
                return NotImplemented
            return function(self.fixed(), other) if type(other) is np.ndarray else NotImplemented
        is_stranger = type(other) is Size and other.guards is not self.guards
        if is_stranger or self.guards.thread != threading.get_ident():
            return NotImplemented
        holds, text = (
            function(self.value, number),
            formula(other if type(other) is Size else number),
        )
        # JAX's code for sizes that differ is right for equal ones too, as its exports rely on.
        is_idle = sign in ("==", "!=") and 0 != number != self.value and _asked_by_jax()
        if not is_idle and text != self.formula:
            self.guards.assume(f"{self.formula} {sign if holds else opposite} {text}")
        return holds

    return method


class Size:
    """A number that follows from the sizes of a trace."""

    __slots__ = ("formula", "guards", "value")
    __array_priority__ = 1000

    def __init__(self, value: Any, formula: str, guards: Guards) -> None:
        self.value, self.formula, self.guards = value, formula, guards

    def fixed(self) -> Any:
        """The bare number, to which the trace is then tied."""
        self.guards.assume(f"{self.formula} == {self.value!r}")
        return self.value

    __add__, __radd__ = _arithmetic(operator.add, "({} + {})", 0)
    __sub__, __rsub__ = _arithmetic(operator.sub, "({} - {})", 0)
    __mul__, __rmul__ = _arithmetic(operator.mul, "({} * {})", 1)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, "({} // {})", 1)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, "({} / {})")
    __mod__, __rmod__ = _arithmetic(operator.mod, "({} % {})")
    __pow__, __rpow__ = _arithmetic(operator.pow, "({} ** {})", 1)
    max, rmax = _arithmetic(max, "max({}, {})")
    min, rmin = _arithmetic(min, "min({}, {})")
    __eq__, __ne__ = _comparison(operator.eq, "==", "!="), _comparison(operator.ne, "!=", "==")
    __lt__, __ge__ = _comparison(operator.lt, "<", ">="), _comparison(operator.ge, ">=", "<")
    __gt__, __le__ = _comparison(operator.gt, ">", "<="), _comparison(operator.le, "<=", ">")

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __neg__(self) -> Size:
        return 0 - self

    def __abs__(self) -> Size:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return self != 0

    def __hash__(self) -> int:
        # Unlike an int's, or JAX's caches would tie a trace to the shapes that they hold.
        return hash((id(self.guards), self.value))

    def __index__(self) -> int:
        # JAX tells constants so. But a convolution's padding must be one, and takes few values.
        if _asked_by_jax() and not sys._getframe(1).f_globals["__name__"].endswith(".convolution"):
            raise self.guards.no_index.with_traceback(None)
        return operator.index(self.fixed())

    def __int__(self) -> int:
        return int(self.fixed())

    def __float__(self) -> float:
        return float(self.fixed())

    def bit_length(self) -> int:
        """That of the bare number."""
        return self.fixed().bit_length()

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        return Size if _asked_by_jax() else type(self.value)

    def dimension_as_value(self) -> jax.Array:
        """The number as a scalar of the trace."""
        return SIZE.bind(size=self, dtype=np.dtype(type(self.value)))

    __jax_array__ = dimension_as_value

    def __repr__(self) -> str:
        return self.formula


def _scalar(dtype: Any) -> Any:
    return jax.core.ShapedArray((), np.dtype(dtype), weak_type=True)


SIZE = Primitive("size")
SIZE.def_abstract_eval(lambda *, size, dtype: _scalar(dtype))
register_dimension(Size, lambda size: _scalar(type(size.value)))
