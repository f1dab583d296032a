"""Polynomials, as vectors of coefficients from the highest power down.

MXNet hands all but ``polyval`` to NumPy, so their dtypes are NumPy's.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops import solving
from gluonish._ops.common import (
    as_numpy_float,
    cast,
    check_vector,
    nonzero_or_one,
    promote,
    widened,
)
from gluonish._ops.decompositions import complex_eigenvalues, precise_eigvals
from gluonish._ops.half import in_float32
from gluonish._ops.matrices import require_finite

_LONGEST_UNROLLED = 32


def _coefficients(*polynomials: jax.Array) -> list[jax.Array]:
    """The polynomials as vectors of one dtype; a number is one of degree 0."""
    dtype = np.result_type(*(p.dtype for p in polynomials))
    vectors = [cast(jnp.atleast_1d(p), dtype) for p in polynomials]
    for p in vectors:
        check_vector("a polynomial", p)
    return vectors


def _fold(step: Any, start: jax.Array, items: jax.Array) -> tuple[jax.Array, Any]:
    """A scan, written out if it is short so that it can run without being compiled."""
    if not isinstance(items.shape[0], int) or not 0 < len(items) <= _LONGEST_UNROLLED:
        return jax.lax.scan(step, start, items)
    outputs = []
    for item in items:
        start, output = step(start, item)
        outputs.append(output)
    return start, None if outputs[0] is None else jnp.stack(outputs)


@op("_npi_polyval", precision=Precision.FULL)
@in_float32
def polyval(p: jax.Array, x: jax.Array) -> jax.Array:
    check_vector("p", p)
    p, x = promote(p, x)
    return _fold(lambda total, c: (total * x + c, None), jnp.zeros_like(x), p)[0]


@op("_npi_poly", fixed_shapes=True)
@in_float32
def poly(roots: jax.Array) -> jax.Array:
    roots = as_numpy_float(jnp.atleast_1d(roots))
    dtype = roots.dtype
    if roots.ndim == 2 and 0 < roots.shape[0] == roots.shape[1]:
        require_finite(roots)
        roots = complex_eigenvalues(widened(roots))
    elif roots.ndim != 1:
        raise MXNetValueError(
            "bad roots.", expected="a vector, or a square matrix", got=f"shape {roots.shape}"
        )
    one = (jnp.arange(len(roots) + 1, dtype=np.int32) == 0).astype(roots.dtype)
    product = _fold(lambda p, root: (p - root * jnp.roll(p, 1), None), one, roots)[0]
    return cast(product.real if len(roots) else product[0], dtype)


def _lengthened(p: jax.Array, length: int) -> jax.Array:
    return jnp.pad(p, (length - len(p), 0))


@op("_npi_polyadd", fixed_shapes=True)
def polyadd(a: jax.Array, b: jax.Array, *, subtract: bool = False) -> jax.Array:
    a, b = _coefficients(a, b)
    length = max(len(a), len(b))
    a, b = _lengthened(a, length), _lengthened(b, length)
    return a - b if subtract else a + b


@op("_npi_polymul", fixed_shapes=True)
@in_float32
def polymul(a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = sorted((p if len(p) else jnp.zeros(1, p.dtype) for p in _coefficients(a, b)), key=len)
    # Horner's rule with polynomials for digits: it is exact for integers, unlike a convolution.
    b = _lengthened(b, len(a) + len(b) - 1)
    return _fold(lambda total, c: (jnp.roll(total, -1) + c * b, None), jnp.zeros_like(b), a)[0]


@op("_npi_polydiv", fixed_shapes=True)
@in_float32
def polydiv(u: jax.Array, v: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The quotient, and the remainder with any leading zeros that it happens to have."""
    u, v = _coefficients(as_numpy_float(u), as_numpy_float(v))
    if not (len(u) and len(v)):
        raise MXNetValueError("a polynomial has no coefficients.")
    if len(u) < len(v):
        return jnp.zeros(1, u.dtype), u

    def step(left: jax.Array, c: jax.Array) -> tuple[jax.Array, jax.Array]:
        window = jnp.append(left, c)
        digit = window[0] / v[0]
        return (window - digit * v)[1:], digit

    remainder, quotient = _fold(step, u[: len(v) - 1], u[len(v) - 1 :])
    return quotient, _lengthened(remainder, max(1, len(remainder)))


@op("_npi_polyint", fixed_shapes=True)
def polyint(p: jax.Array, k: jax.Array, *, m: int) -> jax.Array:
    (p,), k = _coefficients(p), jnp.atleast_1d(k)
    if m < 0:
        raise MXNetValueError("bad order of integration.", expected="0 or more", got=m)
    if k.ndim > 1 or (len(k) != 1 and len(k) < m):
        raise MXNetValueError("bad k.", expected=f"one constant, or {m}", got=f"shape {k.shape}")
    for i in range(m):
        p = cast(p, np.float64)
        p = jnp.append(p / jnp.arange(len(p), 0, -1, p.dtype), cast(k[i % len(k)], p.dtype))
    return p


@op("_npi_roots", fixed_shapes=True)
@in_float32
def roots(p: jax.Array, *, zeros: int = 0) -> jax.Array:
    """The roots of a polynomial that starts with no zero and ends with ``zeros`` of them."""
    (p,) = _coefficients(as_numpy_float(p))
    degree = len(p) - zeros - 1
    if degree < 1:
        return cast(jnp.zeros(zeros, np.int32), np.float64)
    top = -p[1 : degree + 1] / p[0]
    companion = jnp.concatenate([top[None], jnp.eye(degree - 1, degree, dtype=top.dtype)])
    return jnp.pad(precise_eigvals(companion), (0, zeros))


@op("_npi_vander")
def vander(x: jax.Array, *, columns: int | None = None, increasing: bool = False) -> jax.Array:
    check_vector("x", x)
    x = cast(x, np.result_type(widened(x).dtype, np.int64))
    columns = len(x) if columns is None else columns
    if columns < 0:
        raise MXNetValueError("bad number of columns.", expected="0 or more", got=columns)
    is_first = jnp.arange(columns, dtype=np.int32) == 0
    powers = jnp.cumprod(jnp.where(is_first, 1, x[:, None]), 1)
    return powers if increasing else powers[:, ::-1]


@op("_npi_polyfit", fixed_shapes=True)
def polyfit(
    x: jax.Array, y: jax.Array, rcond: jax.Array, w: jax.Array | None, *, deg: int, cov: Any = False
) -> tuple[jax.Array, ...]:
    """What ``lstsq`` gives for the fit, then the coefficients' covariance if it is asked for."""
    if deg < 0:
        raise MXNetValueError("bad degree.", expected="0 or more", got=deg)
    w = jnp.ones(x.shape, np.float32) if w is None else w
    if x.ndim != 1 or not x.size or y.ndim > 2 or not x.shape == y.shape[:1] == w.shape:
        raise MXNetTypeError(
            "the points do not fit together.",
            expected="x and w of shape (m,), and y of shape (m,) or (m, k)",
            got=f"x {x.shape}, y {y.shape} and w {w.shape}",
        )
    x, y, w = (cast(given, np.float64) for given in (x, y, w))
    design = vander(x, columns=deg + 1) * w[:, None]
    # Columns of equal length keep the high powers from swamping the low ones.
    scale = jnp.sqrt(nonzero_or_one(jnp.square(design).sum(0)))
    design /= scale
    scaled, residuals, rank, s = solving.lstsq(design, (y.T * w).T, rcond)
    results = (scaled.T / scale).T, residuals, rank, s
    if not cov:
        return results
    covariance = solving.inverse(design.T @ design) / jnp.outer(scale, scale)
    if cov != "unscaled" and len(x) <= deg + 1:
        raise MXNetValueError(
            "too few points to estimate the noise.", expected=f"more than {deg + 1}", got=len(x)
        )
    noise = jnp.ones_like(residuals[0]) if cov == "unscaled" else residuals / (len(x) - deg - 1)
    covariances = covariance[..., None] * noise
    return *results, covariances[..., 0] if y.ndim == 1 else covariances
