"""Batched matrix products."""

from __future__ import annotations

from typing import Any

from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import products
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy_extension._renamed import either_name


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
    return invoke(
        products.batch_dot,
        either_name("a", a, "lhs", lhs),
        either_name("b", b, "rhs", rhs),
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        forward_stype=forward_stype,
        rules="np",
        out=out,
    )
