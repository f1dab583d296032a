"""Matrix and tensor products."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import invoke
from gluonish._ops import products
from gluonish.numpy._ndarray import ndarray

__all__ = ["dot", "matmul"]


def dot(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The product over the last axis of ``a`` and the second to last of ``b``."""
    return invoke(products.dot, a, b, out=out)


def matmul(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The matrix product, broadcast over all but the last two axes."""
    return invoke(products.matmul, a, b, out=out)
