"""Errors that only an array's values can show, such as an index that is out of range.

An operator states what must hold with ``require``. While a call is traced, its requirements are
gathered into a status, which leaves the call or the program beside its results.
"""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError

T = TypeVar("T")


class Check(NamedTuple):
    """What to say when a requirement is not met; ``{}`` in ``problem`` is the offending value."""

    problem: str
    error: type[MXNetError]
    fix: str
    operator: str = ""
    line: str = ""

    def failure(self, value: float) -> MXNetError:
        """The error for this offending value."""
        problem = self.problem.format(f"{value:.0f}" if value.is_integer() else f"{value:g}")
        return self.error(f"{self.operator}: {problem}", called=self.line or None, fix=self.fix)

    def within(self, operator: str, line: str) -> Check:
        """This check, placed in a call unless an inner one has claimed it."""
        return self._replace(operator=self.operator or operator, line=self.line or line)


class Status(NamedTuple):
    """The number of the first check that failed, counted from 1 or else 0, and the value at fault."""

    number: Any
    value: Any


PASSED = Status(np.int32(0), np.float64(0))


def first_of(earlier: Status | None, later: Status | None) -> Status | None:
    """The status that tells of the first failure. None stands for code without checks."""
    if earlier is None or later is None:
        return earlier or later
    has_failed = earlier.number != 0
    return Status(*(jnp.where(has_failed, *pair) for pair in zip(earlier, later, strict=True)))


@dataclasses.dataclass
class _Collector:
    checks: list[Check]
    status: Status | None = None


# There is none in exports and in a caller's own JAX code, where nothing could raise an error.
_collector: contextvars.ContextVar[_Collector | None] = contextvars.ContextVar(
    "collector", default=None
)


def collected(
    checks: list[Check] | None, function: Callable[..., T], *arguments: Any
) -> tuple[T, Status | None]:
    """Trace ``function``, and give its status too. Its checks are added to ``checks``, or dropped."""
    collector = None if checks is None else _Collector(checks)
    token = _collector.set(collector)
    try:
        return function(*arguments), collector.status if collector else None
    finally:
        _collector.reset(token)


def nested(function: Callable[..., T], *arguments: Any) -> tuple[T, Status | None]:
    """``collected`` for code that JAX traces apart, such as a loop's body; ``merge`` its status."""
    outer = _collector.get()
    return collected(outer.checks if outer else None, function, *arguments)


def is_collecting() -> bool:
    """Whether requirements count here."""
    return _collector.get() is not None


def have_passed() -> jax.Array:
    """An int32 that is 1 if no check that has been traced so far fails, and else 0."""
    collector = _collector.get()
    return jnp.asarray(((collector and collector.status) or PASSED).number == 0, np.int32)


def merge(status: Status | None) -> None:
    """Take in the status that ``nested`` gave."""
    if (collector := _collector.get()) is not None:
        collector.status = first_of(collector.status, status)


def report(checks: Sequence[Check], status: Status) -> None:
    """Take in a status whose number counts in a list of its own."""
    if (collector := _collector.get()) is not None:
        if known := len(collector.checks):
            status = status._replace(number=jnp.where(status.number, status.number + known, 0))
        collector.checks += checks
        merge(status)


@contextlib.contextmanager
def placed(operator: str, line: str) -> Iterator[None]:
    """Blame the checks of a ``with`` block on a call."""
    checks = collector.checks if (collector := _collector.get()) else []
    known = len(checks)
    yield
    checks[known:] = [check.within(operator, line) for check in checks[known:]]


def require(
    holds: Callable[[], jax.Array],
    problem: str,
    values: jax.Array | None = None,
    *,
    error: type[MXNetError] = MXNetError,
    fix: str = "",
) -> None:
    """Make the operator that is being traced fail, unless all of ``holds()`` is true.

    Args:
        holds: gives bools. It is not called where nothing could raise the error.
        problem: the message, in which ``{}`` stands for the first offending value.
        values: the values that were tested, in the shape of ``holds()``.
        error: the class of the error.
        fix: what the user can do about it.
    """
    if not is_collecting() or not (fails := ~jnp.ravel(holds())).size:
        return
    value: Any = np.float64(0)
    if values is not None:
        value = jnp.ravel(jax.lax.stop_gradient(values))[jnp.argmax(fails)].astype(np.float64)
    report([Check(problem, error, fix)], Status(fails.any().astype(np.int32), value))
