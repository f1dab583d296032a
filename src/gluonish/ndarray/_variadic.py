"""The check for operators that take any number of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError


def check_variadic(arrays: Sequence[Any], name: str, count: int | None) -> None:
    """Refuse no arrays, a list of them, or another number than the argument ``name`` states."""
    if not arrays:
        raise MXNetValueError("there are no arrays.", expected="at least one")
    if any(isinstance(x, list | tuple) for x in arrays):
        raise MXNetTypeError("got a list in place of an array.", fix="unpack it: f(*arrays)")
    if count is not None and count != len(arrays):
        raise MXNetValueError(
            f"{name} is not the number of arrays.", expected=len(arrays), got=count
        )
