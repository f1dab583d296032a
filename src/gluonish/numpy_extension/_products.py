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
    """The products of matching matrices in two stacks.

    Args:
        a, b: ``(..., n, k)`` and ``(..., k, m)``.
        transpose_a, transpose_b: take the transpose of each matrix of the first, or of the second.
        forward_stype: the result is dense in any case.
        lhs, rhs: their names in 1.9.

    Returns:
        ``(..., n, m)``.

    Examples:
        >>> npx.batch_dot(np.ones((8, 2, 3)), np.ones((8, 3, 5))).shape
        (8, 2, 5)
    """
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
