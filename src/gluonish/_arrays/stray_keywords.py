"""Keywords that an operator does not know. MXNet drops them, and libraries pass some."""

from __future__ import annotations

import warnings
from typing import Any

from gluonish._core.base.errors import MXNetTypeError, users_stack_level
from gluonish._core.ir.graph import Symbolic
from gluonish._core.tracing.array import Array


def ignore(stray: dict[str, Any]) -> None:
    """Warn of each keyword. One that holds an array is a misnamed input, and so an error."""
    if not stray:
        return
    for key, value in stray.items():
        if isinstance(value, Array | Symbolic):
            raise MXNetTypeError(f"this operator has no input {key!r}.", fix="pass it by position")
        if key == "name":  # that of a Symbol, which code for both passes to arrays too
            continue
        message = f"{key}= has no effect, here or in MXNet: the operator has no such attribute"
        warnings.warn(message, stacklevel=users_stack_level())
