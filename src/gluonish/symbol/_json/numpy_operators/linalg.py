"""Products, norms and decompositions."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetError
from gluonish.symbol._json.numpy_operators.registry import frontend, plain

frontend("tensorsolve")(plain(np.linalg.tensorsolve, 2, a_axes="axes"))
frontend("pinv_scalar_rcond")(plain(np.linalg.pinv, 1, "rcond", "hermitian"))
frontend("tensordot_int_axes")(plain(np.tensordot, 2, "axes"))


@frontend("einsum")
def _einsum(*operands: Any, subscripts: str, num_args: int | None = None, optimize: int = 0) -> Any:
    return np.einsum(subscripts, *operands, optimize=bool(optimize))


@frontend("tensordot")
def _tensordot(a: Any, b: Any, /, *, a_axes_summed: Any, b_axes_summed: Any) -> Any:
    return np.tensordot(a, b, (a_axes_summed, b_axes_summed))


@frontend("norm")
def _norm(
    x: Any, /, *, ord: float = 2, axis: Any = None, keepdims: bool = False, flag: int = -1
) -> Any:
    """``flag`` stands for the orders that are no finite number."""
    orders = {-2: None, -1: ord, 0: ord, 1: None, 2: "nuc", 3: np.inf, 4: -np.inf}
    if flag not in orders:
        raise MXNetError("bad flag.", expected=list(orders), got=flag)
    return np.linalg.norm(x, orders[flag], axis, keepdims)


@frontend("cholesky")
def _cholesky(a: Any, /, *, lower: bool = True) -> Any:
    return np.linalg.cholesky(a, upper=not lower)


@frontend("pinv")
def _pinv(a: Any, rcond: Any, /, *, hermitian: bool = False) -> Any:
    return np.linalg.pinv(a, rcond=rcond, hermitian=hermitian)


@frontend("matrix_rank", "matrix_rank_none_tol")
def _rank(
    a: Any,
    tol: Any = None,
    /,
    *,
    hermitian: bool = False,
    finfoEps32: float = 0,
    finfoEps64: float = 0,
) -> Any:
    return np.linalg.matrix_rank(a, tol=tol, hermitian=hermitian)  # it knows each dtype's epsilon


@frontend("lstsq")
def _lstsq(
    a: Any,
    b: Any,
    /,
    *,
    rcond: float = -1,
    new_default: bool = False,
    finfoEps32: float = 0,
    finfoEps64: float = 0,
) -> Any:
    return np.linalg.lstsq(a, b, None if new_default else rcond)
