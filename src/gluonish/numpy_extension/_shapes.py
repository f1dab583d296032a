"""Reshaping that NumPy lacks."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import A, invoke
from gluonish._ops import shapes

__all__ = ["batch_flatten"]


def batch_flatten(data: A, out: Any = None) -> A:
    """A matrix with one row for each position of the first axis."""
    return invoke(shapes.batch_flatten, data, out=out)
