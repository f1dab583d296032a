"""The classic ``NDArray`` class."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.base import BaseArray

_RULES: dict[str, Any] = {"rules": "nd"}


def rules() -> dict[str, Any]:
    """The attributes that give an operator the classic dtype rules."""
    return _RULES


class NDArray(BaseArray, face="nd"):
    """An array with MXNet's classic interface. Make one with ``nd.array`` and its kin."""

    __slots__ = ()

    _rules = staticmethod(rules)

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"\n{self._host()}\n<NDArray {'x'.join(map(str, self.shape))} @{self.device}>"
