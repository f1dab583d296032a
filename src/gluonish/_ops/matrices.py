"""What the linear algebra operators share. Matrices lie in the last two axes of a stack."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.ir.array_type import is_float
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import Op, op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import Rules, as_numpy_float, cast, promote, widened


class LinAlgError(MXNetError, np.linalg.LinAlgError):
    """An array whose shape or values do not suit a linear algebra function."""


def check_matrices(a: jax.Array, *, square: bool = False) -> None:
    """Refuse anything but a matrix or a stack of them."""
    if a.ndim < 2 or (square and a.shape[-2] != a.shape[-1]):
        raise LinAlgError(
            f"this needs {'square ' * square}matrices.",
            expected="shape (..., n, n)" if square else "shape (..., m, n)",
            got=f"shape {a.shape}",
        )


def as_floats(*operands: jax.Array, rules: Rules = "np") -> list[jax.Array]:
    """The operands in one floating-point dtype. Integers count as float64, but not in ``nd``."""
    if rules == "nd" and not all(is_float(x.dtype) for x in operands):
        raise MXNetTypeError(
            "this works on floating-point arrays only.",
            got=" and ".join(str(x.dtype) for x in operands),
            fix="convert with .astype('float32')",
        )
    return promote(*map(as_numpy_float, operands), rules="nd" if rules == "nd" else "np")


def matrix_op(
    name: str, *, square: bool = False, arrays: int = 1, reads_triangle: bool = False, **traits: Any
) -> Callable[[Callable[..., Any]], Op]:
    """Register a function whose first input is matrices, and whose first ``arrays`` are floats.

    LAPACK has no half precision, so those are computed in float32 and the results rounded.
    With ``refuses_nan``, which is 2.0's rule, the operator fails for a NaN among what it reads.
    """

    def register(function: Callable[..., Any]) -> Op:
        @functools.wraps(function)
        def apply(
            *inputs: Any, rules: Rules = "np", refuses_nan: bool = False, **attrs: Any
        ) -> Any:
            check_matrices(inputs[0], square=square)
            floats = as_floats(*inputs[:arrays], rules=rules)
            for x in floats if refuses_nan else ():
                require_no_nan(triangle(x, attrs.get("lower", True)) if reads_triangle else x)
            results = function(*map(widened, floats), *inputs[arrays:], **attrs)
            dtype = floats[0].dtype
            return jax.tree.map(lambda x: cast(x, dtype) if is_float(x.dtype) else x, results)

        return op(name, precision=Precision.FULL, **traits)(apply)

    return register


def triangle(a: jax.Array, lower: bool) -> jax.Array:
    """``a`` with zeros on the other side of the diagonal."""
    return jnp.tril(a) if lower else jnp.triu(a)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def symmetric(a: jax.Array, lower: bool) -> jax.Array:
    """The symmetric matrix that one triangle of ``a`` stands for. Both triangles share its gradient."""
    is_given = triangle(jnp.ones(a.shape[-2:], bool), lower)
    return jnp.where(is_given, a, a.mT)


@symmetric.defjvp
def _symmetric_jvp(lower: bool, primals: Any, tangents: Any) -> Any:
    return symmetric(primals[0], lower), (tangents[0] + tangents[0].mT) / 2


def nan_if_failed(x: jax.Array) -> jax.Array:
    """NaN throughout each matrix that is not finite, to mark a failure where nothing can raise."""
    return x * cast(jnp.where(jnp.isfinite(x).all((-2, -1), keepdims=True), 1, np.nan), x.dtype)


def require_no_nan(a: jax.Array) -> None:
    """Make the operator fail for a matrix with a NaN."""
    require(lambda: a == a, "the input holds NaN.", error=LinAlgError)


def require_finite(a: jax.Array) -> None:
    """Make the operator fail for a matrix with a NaN or an infinity."""
    require(
        lambda: jnp.isfinite(a), "the matrix must be finite, but holds {}.", a, error=LinAlgError
    )


def require_pivots(factor: Callable[[], jax.Array]) -> None:
    """Make the operator fail for a 0 on a triangular factor's diagonal, which is LAPACK's test."""
    require(
        lambda: jnp.diagonal(factor(), 0, -2, -1) != 0,
        "the matrix is singular.",
        error=LinAlgError,
        fix="add a small multiple of the identity, or use np.linalg.pinv or lstsq",
    )
