"""How symbols and Gluon 1.x blocks get the names that nobody gave them."""

from __future__ import annotations

import collections
import threading
from typing import Self

from gluonish._core.base.pickling import versioned

__all__ = ["NameManager", "Prefix", "current"]


@versioned
class NameManager:
    """Numbers unnamed things by their kind: ``relu0``, ``relu1``. ``with`` puts it in force."""

    def __init__(self) -> None:
        self._counter: collections.Counter[str] = collections.Counter()

    def get(self, name: str | None, hint: str) -> str:
        """``name`` if there is one, and otherwise ``hint`` with its next number."""
        if name:
            return name
        self._counter[hint] += 1
        return f"{hint}{self._counter[hint] - 1}"

    def __enter__(self) -> Self:
        _open.managers.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _open.managers.pop()


class Prefix(NameManager):
    """A ``NameManager`` that puts ``prefix`` in front of every name, given or generated."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


class _Open(threading.local):
    def __init__(self) -> None:
        self.managers = [NameManager()]


_open = _Open()


def current() -> NameManager:
    """The manager in force in this thread."""
    return _open.managers[-1]


class _InForce:
    """1.x's ``NameManager.current``."""

    def __get__(self, instance: object, owner: type) -> NameManager:
        return current()


NameManager.current = _InForce()  # type: ignore[attr-defined]
