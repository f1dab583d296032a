"""Functions that pick elements by position."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import A, invoke
from gluonish._ops import gathering

__all__ = ["pick"]


def pick(data: A, index: Any, axis: int = -1, mode: str = "clip", keepdims: bool = False) -> A:
    """One element along ``axis`` for each position of the other axes, chosen by ``index``."""
    return invoke(gathering.pick, data, index, axis=axis, mode=mode, keepdims=keepdims)
