"""Attributes that every symbol made inside a ``with`` block gets."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Self

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish.base import classproperty

__all__ = ["AttrScope", "current"]


@versioned
class AttrScope:
    """``with AttrScope(lr_mult="0.1"):`` gives those attributes to the symbols made inside it."""

    @classproperty
    def current(cls) -> AttrScope:
        """The 1.x form of ``attribute.current()``."""
        return current()

    def __init__(self, **kwargs: str) -> None:
        for key, value in kwargs.items():
            if not isinstance(value, str):
                raise MXNetValueError(
                    "attributes are strings.", got=f"{key}={value!r}", fix=f"pass {str(value)!r}"
                )
        self._attr = kwargs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """This scope's attributes, overridden by ``attr``."""
        return {**self._attr, **(attr or {})}

    def __enter__(self) -> Self:
        self._attr = current().get(self._attr)
        _open.scopes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _open.scopes.pop()


class _Open(threading.local):
    def __init__(self) -> None:
        self.scopes = [AttrScope()]


_open = _Open()


def current() -> AttrScope:
    """The scope in force in this thread."""
    return _open.scopes[-1]
