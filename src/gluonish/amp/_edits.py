"""Programs edit the lists in ``amp.lists`` before ``amp.init``, which then follows the edits."""

from __future__ import annotations

from typing import Any, Literal, TypeVar

T = TypeVar("T")
Role = Literal["half", "full", "conditional"]

# By dtype and role, each list that has been handed out, with what it held then.
_lists: dict[tuple[str, Role], tuple[list[Any], list[Any]]] = {}


def watched(dtype: str, role: Role, items: list[T]) -> list[T]:
    """``items``, whose edits ``edits`` will tell."""
    _lists[dtype, role] = items, list(items)
    return items


def edits(dtype: str, role: Role) -> tuple[list[Any], list[Any]]:
    """What has been added to a list, and what removed."""
    now, first = _lists.get((dtype, role), ((), ()))
    return [x for x in now if x not in first], [x for x in first if x not in now]
