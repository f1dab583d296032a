"""Noticing where the user's own code depends on a dynamic dimension, and finding the line to blame."""

from __future__ import annotations

import contextlib
import numbers
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

from gluonish._core.base.jax_internals import InconclusiveDimensionOperation
from gluonish._export.sizes import is_dynamic

_LIBRARIES = ("gluonish", "jax", "jaxlib", "numpy", "contextlib", "functools")
_one_at_a_time = threading.RLock()  # for replacing methods of JAX's class of sizes


@contextlib.contextmanager
def comparisons_checked(dimension: Any) -> Iterator[None]:
    """Make ``==``, ``!=`` and ``if size`` in users' code fail where a dynamic dimension decides.

    JAX answers "unequal", which would export one branch of ``if x.shape[0] == 1`` as the whole truth.
    """

    def equal(size: Any, other: Any) -> bool:
        is_same = usual["__eq__"](size, other)
        if is_same or not (isinstance(other, numbers.Integral) or is_dynamic(other)):
            return is_same
        # An order raises unless all sizes agree on it. Limits alone may also leave just one size.
        if is_users(sys._getframe(2)) and not (size < other or size > other):
            raise InconclusiveDimensionOperation(f"{size} has to be {other}")
        return False

    checked: dict[str, Any] = {
        "__eq__": lambda size, other: equal(size, other),
        "__ne__": lambda size, other: not equal(size, other),
        "__bool__": lambda size: not equal(size, 0),
    }
    with _one_at_a_time:
        usual: dict[str, Any] = {name: vars(dimension).get(name) for name in checked}
        try:
            for name, method in checked.items():
                setattr(dimension, name, method)
            yield
        finally:
            for name, method in usual.items():
                if method is None:
                    delattr(dimension, name)
                else:
                    setattr(dimension, name, method)


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def is_users(frame: FrameType) -> bool:
    """Whether a frame runs the user's own code."""
    return _package(frame) not in _LIBRARIES


def frames_of(error: Exception) -> list[tuple[FrameType, int]]:
    """The frames that an error passed through, each with its line, innermost last."""
    return list(traceback.walk_tb(error.__traceback__))


def comparer(error: Exception) -> FrameType:
    """The code that made a comparison fail."""
    frames = [frame for frame, _ in frames_of(error)]
    return [x for x in frames if _package(x) != "jax" and x.f_globals is not globals()][-1]


def users_line(error: Exception) -> str:
    """The user's last line before an error, to begin a message with; empty if there is none."""
    lines = [f"{x.f_code.co_filename}, line {n}: " for x, n in frames_of(error) if is_users(x)]
    return lines[-1] if lines else ""
