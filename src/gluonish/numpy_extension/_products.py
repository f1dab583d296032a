"""Batched matrix products."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import invoke
from gluonish._core.errors import MXNetTypeError
from gluonish._ops import products
from gluonish.numpy._ndarray import ndarray

__all__ = ["batch_dot"]


def batch_dot(
    a: Any = None,
    b: Any = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = "default",
    out: ndarray | None = None,
    name: str | None = None,
    *,
    lhs: Any = None,
    rhs: Any = None,
) -> ndarray:
    """The products of matching matrices in two stacks. 1.9 calls the operands lhs and rhs."""
    if (a is None) == (lhs is None) or (b is None) == (rhs is None):
        raise MXNetTypeError("batch_dot takes two operands.", expected="a and b, or lhs and rhs")
    return invoke(
        products.batch_dot,
        lhs if a is None else a,
        rhs if b is None else b,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        forward_stype=forward_stype,
        rules="np",
        out=out,
    )
