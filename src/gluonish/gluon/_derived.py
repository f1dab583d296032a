"""A computed attribute that an instance may still set for itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Derived:
    """Like a read-only property, except that an assignment hides it."""

    def __init__(self, compute: Callable[[Any], Any], doc: str | None = None) -> None:
        self._compute, self.__doc__ = compute, doc

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else self._compute(instance)
