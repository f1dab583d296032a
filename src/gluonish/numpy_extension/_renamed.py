"""Required arguments that 1.9 and 2.0 call by different names."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetTypeError


def either_name(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The argument, under whichever of its two names it was given."""
    if (value is None) == (old_value is None):
        raise MXNetTypeError(f"pass either {name} or, as in 1.9, {old_name}.")
    return old_value if value is None else value


def require(**arguments: Any) -> None:
    """Refuse None for arguments that have a default only because they follow a renamed one."""
    for name, value in arguments.items():
        if value is None:
            raise MXNetTypeError(f"{name} is missing.")
