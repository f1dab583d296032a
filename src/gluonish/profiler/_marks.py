"""The user's own spans, counters and markers in the trace."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Self

from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.base.pickling import versioned
from gluonish.profiler._recorder import recorder

_scope = contextvars.ContextVar("scope", default="")
_REACH = {"global": "g", "process": "p", "thread": "t", "task": "t", "marker": "t"}


@contextlib.contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[None]:
    """Show a ``with`` block in the trace; with ``append_mode``, under the enclosing scopes' names."""
    name = name.removesuffix(":")
    if append_mode and _scope.get():
        name = f"{_scope.get()}:{name}"
    token, start = _scope.set(name), recorder.now()
    try:
        yield
    finally:
        _scope.reset(token)
        recorder.add_span("scope", name, start)


@versioned
class _Named:
    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return str(self.name)


class Domain(_Named):
    """A category for tasks, frames, counters and markers."""

    def new_task(self, name: str) -> Task:
        """A ``Task`` in this domain."""
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        """A ``Frame`` in this domain."""
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        """A ``Counter`` in this domain."""
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        """A ``Marker`` in this domain."""
        return Marker(self, name)


class _Span(_Named):
    def __init__(self, category: str, name: str) -> None:
        super().__init__(name)
        self._category = category
        self._start: float | None = None

    def start(self) -> None:
        """Begin the span."""
        self._start = recorder.now()

    def stop(self) -> None:
        """End it. Operators that are still pending are not waited for."""
        if self._start is None:
            raise MXNetError(f"{self.name} has not been started.", fix="call start() before stop()")
        # A track of its own, since spans on one track must nest and these need not.
        recorder.add_span(self._category, str(self), self._start, track=f"{self._category}: {self}")
        self._start = None


class Task(_Span):
    """A piece of work, from ``start()`` to ``stop()``. It may overlap others and change threads."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(str(domain), name)


class Frame(_Span):
    """One round of something that repeats, from ``start()`` to ``stop()``."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(f"{domain},frame", name)


class Event(_Span):
    """A span without a domain, from ``start()`` to ``stop()``."""

    def __init__(self, name: str) -> None:
        super().__init__("event", name)


class Counter(_Named):
    """A whole number whose changes the trace draws."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        super().__init__(name)
        self._domain, self._value = domain, 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        """Give it a new value."""
        self._value = int(value)
        recorder.add("C", str(self._domain), str(self), recorder.now(), args={"value": self._value})

    def increment(self, delta: int = 1) -> None:
        """Add to it."""
        self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        """Subtract from it."""
        self.set_value(self._value - delta)

    def __iadd__(self, delta: int) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Self:
        self.decrement(delta)
        return self


class Marker(_Named):
    """A named instant."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name)
        self.domain = domain

    def mark(self, scope: str = "process") -> None:
        """Mark this moment across the ``"thread"``, the ``"process"`` or, if ``"global"``, all."""
        reach = _REACH[check_choice("scope", scope, _REACH)]
        recorder.add("i", f"{self.domain},instant_marker", str(self), recorder.now(), s=reach)
