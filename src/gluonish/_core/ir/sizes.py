"""Sizes that remember how they were used, so that one trace can serve other shapes.

A ``Size`` has a value, as an int has, and also a formula in the sizes that the trace began with. What
code learns of the value becomes a guard: a condition that other shapes must meet to reuse the trace.

To JAX it is a symbolic dimension, which stays in the jaxpr. To other code it is an int, so operators
take the branches that they take without it. Code that needs the bare number, such as ``range``, gets
it, and the guard then admits no other.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn

import jax
import numpy as np

from gluonish._core.base.jax_internals import Primitive, register_dimension
from gluonish._core.base.threads import fork_safe_lock

_JAX = ("jax.", "opt_einsum")


class Guards:
    """The sizes that a trace begins with, and what it has assumed of them.

    Args:
        are_for_jax: whether an operator is traced. Otherwise a block is, whose sizes users may see,
            and JAX may not.
    """

    _lock = fork_safe_lock()

    def __init__(self, are_for_jax: bool = True) -> None:
        self.are_for_jax = are_for_jax
        self.names: list[str] = []
        self.hashes = 0  # how often any of its sizes has been hashed
        self._has_escaped = False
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

    def symbol(self, value: int) -> Size:
        """The next size."""
        self.names.append(f"s{len(self.names)}")
        return Size(value, self.names[-1], self)

    def size(self, value: int) -> Any:
        """The next size of an operator. One under 2 stays an int, as JAX's broadcasting needs."""
        size = self.symbol(value)
        self.assume(f"{size.formula} > 0" if value > 1 else f"{size.formula} == {value}")
        return size if value > 1 else value

    def assume(self, condition: str) -> None:
        """Add a guard."""
        self._conditions[condition] = None

    def check_hidden(self, attrs: Mapping[str, Any]) -> None:
        """Refuse attributes that hold a size in some other container than a tuple."""
        before = self.hashes
        with contextlib.suppress(TypeError):
            hash(tuple(attrs.values()))
        if self.hashes != before:
            self.escape()

    def escape(self) -> NoReturn:
        """Give up on a trace, one of whose sizes has gone where it cannot be followed."""
        self._has_escaped = True
        raise NotImplementedError("this needs the sizes as integers")

    def require_all_seen(self) -> None:
        """Raise again what ``escape`` has raised, since the traced code may have caught it."""
        if self._has_escaped:
            self.escape()

    def hold_for(self, values: dict[str, int]) -> bool:
        """Whether all guards hold if the sizes have these values."""
        return self.evaluate(self._all(), values)

    @staticmethod
    def evaluate(expression: str, values: dict[str, int]) -> Any:
        """The value of a formula."""
        return eval(_compiled(expression), {}, values)

    def _all(self) -> str:
        return " and ".join(self._conditions) or "True"

    def guarded(self, result: Any) -> Callable[..., Any]:
        """A function of the sizes that gives ``result`` for them, or None if a guard fails."""
        return self.function(f"{formula(result)} if {self._all()} else None")

    def function(self, expression: str) -> Callable[..., Any]:
        """A function of the sizes. The expression is made of formulas, and never of users' text."""
        return eval(f"lambda {', '.join(self.names)}: {expression}", {"inf": float("inf")})


@functools.lru_cache(1024)
def _compiled(expression: str) -> Any:
    return compile(expression, "<sizes>", "eval")


def guards_of(shapes: Iterable[Iterable[Any]]) -> Guards | None:
    """Those of the symbolic sizes in these shapes, if there are any."""
    return next((x.guards for shape in shapes for x in shape if isinstance(x, Size)), None)


def is_dimension(x: Any) -> bool:
    """Whether this is a symbolic size: one of these, or one of an export's."""
    return isinstance(x, Size) or jax.export.is_symbolic_dim(x)


def max_dim(a: Any, b: Any) -> Any:
    """The larger of two sizes, which may be symbolic."""
    return (
        a.max(b)
        if isinstance(a, Size)
        else b.rmax(a)
        if isinstance(b, Size)
        else jax.core.max_dim(a, b)
    )


def min_dim(a: Any, b: Any) -> Any:
    """The smaller of two sizes, which may be symbolic."""
    return (
        a.min(b)
        if isinstance(a, Size)
        else b.rmin(a)
        if isinstance(b, Size)
        else jax.core.min_dim(a, b)
    )


def formula(x: Any) -> str:
    """Python for a number, or for a nest of tuples of them."""
    if isinstance(x, Size):
        return x.formula
    if type(x) in (tuple, list):
        return f"({''.join(f'{formula(item)}, ' for item in x)})"
    number = x.item() if isinstance(x, np.generic) else x
    if type(number) not in (int, float, bool, type(None)):
        raise TypeError(f"{x!r} has no formula")
    return f"({number!r})"


def is_symbolic(x: Any) -> bool:
    """Whether this is a ``Size``, or a nest of tuples that holds one."""
    return isinstance(x, Size) or (isinstance(x, tuple | list) and any(map(is_symbolic, x)))


def _caller() -> str:
    """The module whose code has called the method that calls this."""
    return sys._getframe(2).f_globals.get("__name__", "")


def _number(x: Any) -> int | float | None:
    if isinstance(x, Size):
        return x.value
    if isinstance(x, np.generic) or (type(x) is np.ndarray and not x.ndim):
        x = x.item()
    return x if type(x) in (int, float, bool) else None


def _arithmetic(function: Callable[..., Any], pattern: str, neutral: int | None = None) -> Any:
    """A binary operator's method, and its reflection."""

    def method(self: Size, other: Any, is_reflected: bool = False) -> Any:
        order: Any = slice(None, None, -1 if is_reflected else 1)
        if isinstance(other, Size) and other.guards is not self.guards:
            other = other.fixed()
        if (number := _number(other)) is None:
            if isinstance(other, jax.Array):
                return function(*(self.dimension_as_value(), other)[order])
            if not isinstance(other, np.ndarray | tuple | list | str):
                return NotImplemented  # such as to one of our arrays, which takes it as it is
            return function(*(self.fixed(), other)[order])
        if type(other) is int and other == neutral and (function in _COMMUTING or not is_reflected):
            return self
        texts = self.formula, other.formula if isinstance(other, Size) else formula(number)
        value = function(number, self.value) if is_reflected else function(self.value, number)
        kind = Size if type(value) is int else Ratio
        return kind(value, pattern.format(*texts[order]), self.guards)

    return method, lambda self, other: method(self, other, True)


_COMMUTING = operator.add, operator.mul


def _comparison(function: Callable[..., bool], sign: str, opposite: str) -> Any:
    def method(self: Size, other: Any) -> Any:
        if (number := _number(other)) is None:
            if isinstance(other, jax.Array):
                return NotImplemented
            return function(self.fixed(), other) if type(other) is np.ndarray else NotImplemented
        is_stranger = isinstance(other, Size) and other.guards is not self.guards
        if self.guards.are_for_jax and (is_stranger or self.guards.thread != threading.get_ident()):
            return NotImplemented
        if is_stranger:
            return function(self.fixed(), other.fixed())
        holds, text = (
            function(self.value, number),
            formula(other if isinstance(other, Size) else number),
        )
        # JAX's code for sizes that differ is right for equal ones too, as its exports rely on.
        is_idle = sign in ("==", "!=") and 0 != number != self.value and _caller().startswith(_JAX)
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
        self.guards.hashes += 1
        if not self.guards.are_for_jax and not _caller().startswith(("gluonish.", "weakref")):
            return hash(self.fixed())
        # Unlike an int's, or caches would tie a trace to the shapes that they hold.
        return hash((id(self.guards), self.value))

    def __index__(self) -> int:
        # JAX tells constants so. But a convolution's padding must be one, and takes few values.
        asks = (caller := _caller()).startswith(_JAX) and not caller.endswith(".convolution")
        if asks and self.guards.are_for_jax:
            raise self.guards.no_index.with_traceback(None)
        return operator.index(self.fixed())

    def __int__(self) -> int:
        return int(self.fixed())

    def __float__(self) -> float:
        return float(self.fixed())

    def bit_length(self) -> int:
        """That of the bare number, which ties the trace to sizes with as many bits."""
        self.guards.assume(f"{self.formula}.bit_length() == {self.value.bit_length()}")
        return self.value.bit_length()

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        return (
            type(self)
            if self.guards.are_for_jax and _caller().startswith(_JAX)
            else type(self.value)
        )

    def dimension_as_value(self) -> jax.Array:
        """The number as a scalar of the trace."""
        if not self.guards.are_for_jax:
            self.guards.escape()
        return SIZE.bind(size=self, dtype=np.dtype(type(self.value)))

    __jax_array__ = dimension_as_value

    def __repr__(self) -> str:
        return self.formula if self.guards.are_for_jax else repr(self.fixed())

    def __format__(self, spec: str) -> str:
        return self.formula if self.guards.are_for_jax else format(self.fixed(), spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self.value), (self.fixed(),)


class Ratio(Size):
    """One that is a float, which JAX must be able to tell by its class."""

    __slots__ = ()


SIZE = Primitive("size")
SIZE.def_abstract_eval(lambda *, size, dtype: jax.core.ShapedArray((), dtype, weak_type=True))
register_dimension(Size, int)
register_dimension(Ratio, float)
