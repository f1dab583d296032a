"""Rules for the matrix decompositions, through the same LAPACK routines that XLA calls."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.engine.host.blas import threads_for
from gluonish._core.engine.host.interpreter import rule

_WORK_PER_MATRIX = 20_000


def _work(equation: JaxprEqn) -> float:
    *stack, rows, columns = equation.invars[0].aval.shape
    sides = max(var.aval.shape[-1] for var in equation.invars)
    return math.prod(stack) * (_WORK_PER_MATRIX + rows * columns * sides)


def _is_plain(equation: JaxprEqn) -> bool:
    options = ("subset_by_index", "algorithm", "pivoting")
    return not any(map(equation.params.get, options)) and all(
        var.aval.dtype in (np.float32, np.float64) and 0 not in var.aval.shape
        for var in equation.invars
    )


def _for_each_matrix(primitive: str) -> Callable[[Callable[..., Any]], None]:
    """Register ``function(lapack, *matrices, **parameters)``; ``lapack`` finds routines by name."""

    def register(function: Callable[..., Any]) -> None:
        @rule(primitive, work=_work, applies=_is_plain, gains_from_xla=False)
        def apply(*operands: np.ndarray, **parameters: Any) -> Any:
            from scipy.linalg import get_lapack_funcs  # SciPy is slow to import

            lapack = functools.partial(get_lapack_funcs, dtype=operands[0].dtype)
            stack, sides = operands[0].shape[:-2], operands[0].shape[-2:]
            with threads_for(min(sides) * math.prod(operands[-1].shape[-2:])):
                results = [
                    function(lapack, *(x[i] for x in operands), **parameters)
                    for i in itertools.product(*map(range, stack))
                ]
            if not stack:
                return results[0]
            if isinstance(results[0], np.ndarray):
                return np.reshape(results, stack + results[0].shape)
            return [np.reshape(x, stack + x[0].shape) for x in zip(*results, strict=True)]

    return register


def _unless_failed(status: int, *results: np.ndarray) -> list[np.ndarray]:
    return [x * np.nan if status else x for x in results]


@_for_each_matrix("cholesky")
def _cholesky(lapack: Any, a: np.ndarray) -> Any:
    factor, status = lapack("potrf")(a, lower=True)
    return _unless_failed(status, factor)[0]


@_for_each_matrix("lu")
def _lu(lapack: Any, a: np.ndarray) -> Any:
    factors, pivots, _ = lapack("getrf")(a)
    order = list(range(len(a)))
    for row, other in enumerate(pivots.tolist()):
        order[row], order[other] = order[other], order[row]
    return factors, pivots, np.array(order)


@_for_each_matrix("triangular_solve")
def _triangular_solve(
    lapack: Any,
    a: np.ndarray,
    b: np.ndarray,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    unit_diagonal: bool,
    **_: Any,
) -> Any:
    from scipy.linalg import get_blas_funcs

    solve = get_blas_funcs("trsm", dtype=a.dtype)
    return solve(1, a, b, side=not left_side, lower=lower, trans_a=transpose_a, diag=unit_diagonal)


@_for_each_matrix("eigh")
def _eigh(lapack: Any, a: np.ndarray, *, lower: bool, **_: Any) -> Any:
    values, vectors, status = lapack("syevd")(a, lower=lower)
    return _unless_failed(status, vectors, values)


@_for_each_matrix("svd")
def _svd(lapack: Any, a: np.ndarray, *, full_matrices: bool, compute_uv: bool, **_: Any) -> Any:
    # LAPACK may print a complaint, or never return, if an element is not finite.
    is_finite = np.isfinite(a).all()
    u, s, vt, status = lapack("gesdd")(
        a if is_finite else np.zeros_like(a), compute_uv=compute_uv, full_matrices=full_matrices
    )
    return _unless_failed(status or not is_finite, *((s, u, vt) if compute_uv else (s,)))


@_for_each_matrix("qr")
def _qr(lapack: Any, a: np.ndarray, *, full_matrices: bool, **_: Any) -> Any:
    from scipy.linalg import qr

    return qr(a, mode="full" if full_matrices else "economic", check_finite=False)
