"""Elementwise functions that NumPy lacks."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import A, invoke
from gluonish._ops import unary

__all__ = ["relu", "sigmoid"]


def relu(data: A, out: Any = None) -> A:
    """Each element, or 0 if it is negative."""
    return invoke(unary.relu, data, out=out)


def sigmoid(data: A, out: Any = None) -> A:
    """``1 / (1 + exp(-x))`` of each element."""
    return invoke(unary.sigmoid, data, out=out)
