"""The errors that users see: where, expected, got, fix."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from gluonish._core.base.pickling import tagged, versioned

T = TypeVar("T")


@versioned
class MXNetError(RuntimeError):
    """A mistake in shapes, types, devices, arguments or files.

    The subclasses below also derive from the built-in exception that MXNet raises for a
    mistake, so either ``except`` clause catches them.
    """

    __module__ = "gluonish.base"

    def __init__(
        self,
        problem: object = "",
        *,
        expected: object = None,
        got: object = None,
        called: str | None = None,
        fix: str = "",
    ) -> None:
        super().__init__(problem)
        details = {"expected": expected, "got": got, "called": called, "fix": fix or None}
        self._details = {label: str(text) for label, text in details.items() if text is not None}
        # Filled in by the blocks that the error passes on its way out.
        self._where = ""
        self._innermost: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, {**vars(self), "_innermost": None}

    def __str__(self) -> str:
        head = f"{self._where}: {self.args[0]}" if self._where else str(self.args[0])
        rows = (f"  {label + ':':<9} {text}" for label, text in self._details.items())
        return "\n".join((head, *rows))


@tagged("gluonish:value error")
class MXNetValueError(MXNetError, ValueError):
    """An argument of the right type with a value that cannot work."""


@tagged("gluonish:type error")
class MXNetTypeError(MXNetError, TypeError):
    """An argument of the wrong type."""


@tagged("gluonish:index error")
class MXNetIndexError(MXNetError, IndexError):
    """An index or axis out of range."""


@tagged("gluonish:key error")
class MXNetKeyError(MXNetValueError, KeyError):
    """A name that stands for nothing, where MXNet raises ``KeyError``."""


@tagged("gluonish:assertion error")
class MXNetAssertionError(MXNetError, AssertionError):
    """A mistake that MXNet reports with ``assert``."""


@tagged("gluonish:unsupported error")
class UnsupportedError(MXNetError, NotImplementedError):
    """Something that MXNet offered and gluonish does not."""


def check_choice(
    name: str, value: T, choices: Iterable[Any], error: type[MXNetError] = MXNetValueError
) -> T:
    """Return ``value`` if it is one of ``choices``, and list them otherwise."""
    choices = list(choices)
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise error(f"unknown {name}.", expected=f"one of {listed}", got=repr(value))
    return value


def _users_frame() -> tuple[Any, int]:
    """The innermost frame outside gluonish, and how many frames it is above the caller's."""
    frame: Any = sys._getframe(1)
    level = 0
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("gluonish."):
        frame, level = frame.f_back, level + 1
    return frame, level


def users_stack_level() -> int:
    """The ``stacklevel`` at which the caller's warning points to the user's own line."""
    return _users_frame()[1]


def users_line() -> str:
    """Where the user's own code has called gluonish."""
    frame = _users_frame()[0]
    return f'in "{frame.f_code.co_filename}", line {frame.f_lineno}'


def missing_extra(feature: str, package: str, extra: str) -> ImportError:
    """The error for an optional dependency that is not installed."""
    return ImportError(
        f"{feature} needs {package}, which is not installed. Run `pip install {package}`, "
        f'or `pip install ".[{extra}]"` in a clone of gluonish.'
    )
