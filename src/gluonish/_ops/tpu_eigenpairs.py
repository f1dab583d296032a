"""A general eigensolver in plain JAX: the shifted QR algorithm. Importing it gives ``eig`` to TPUs."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gluonish._core.base.jax_internals import mlir

_BALANCINGS = 12
_SWEEPS_PER_VALUE = 30
_ODD_SHIFT_EVERY = 10  # sweeps; a permutation matrix would otherwise never move


def _balancing(a: Array) -> Array:
    """Powers of two ``d`` for which the rows and columns of ``a * d / d[:, None]`` have like norms."""
    sizes = jnp.where(np.eye(len(a), dtype=bool), 0, abs(a))

    def improve(_: Any, d: Array) -> Array:
        scaled = sizes * d / d[:, None]
        exponents = jnp.round(jnp.log2(scaled.sum(1) / scaled.sum(0)) / 4)
        return jnp.ldexp(d, jnp.where(jnp.isfinite(exponents), exponents, 0).astype(np.int32))

    return lax.fori_loop(0, _BALANCINGS, improve, jnp.ones(len(a), sizes.dtype))  # type: ignore[no-any-return]


def _rotated(pair: Any, i: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """``(t, q)`` after the rotation of axes ``i`` and ``i + 1`` that takes ``(x, y)`` to ``(r, 0)``."""
    (t, q), r = pair, jnp.hypot(abs(x), abs(y))
    c, s = jnp.where(y == 0, 1, x / r), jnp.where(y == 0, 0, y / r)
    g = jnp.array([[c.conj(), s.conj()], [-s, c]])

    def turned(m: Array) -> Array:
        columns = lax.dynamic_slice_in_dim(m, i, 2, 1) @ g.conj().T
        return lax.dynamic_update_slice_in_dim(m, columns, i, 1)

    t = lax.dynamic_update_slice_in_dim(t, g @ lax.dynamic_slice_in_dim(t, i, 2), i, 0)
    return turned(t), turned(q)


def _schur(a: Array) -> tuple[Array, Array]:
    """A triangular ``t`` and a unitary ``q`` with ``a = q t q*``; NaN if that does not converge."""
    n, eps = len(a), jnp.finfo(a.dtype).eps
    steps = jnp.arange(n - 1)

    def clear_column(j: Array, pair: Any) -> Any:
        def clear(k: Array, pair: Any) -> Any:
            i = n - 2 - k
            return _rotated(pair, i, pair[0][i, j], pair[0][i + 1, j])

        return lax.fori_loop(0, n - 2 - j, clear, pair)

    def coupled(t: Array) -> Array:
        beside = abs(t.diagonal()[:-1]) + abs(t.diagonal()[1:])
        return abs(t.diagonal(-1)) > eps * jnp.maximum(beside, eps * abs(t).max())

    def sweep(state: Any) -> Any:
        t, q, count = state
        is_coupled = coupled(t)
        last = jnp.where(is_coupled, steps, 0).max()
        first = jnp.where(~is_coupled & (steps < last), steps + 1, 0).max()
        (w, x), (y, z) = lax.dynamic_slice(t, (last, last), (2, 2))
        root = jnp.sqrt(((w - z) / 2) ** 2 + x * y)
        moves = (w - z) / 2 + jnp.array([root, -root])
        is_odd = count % _ODD_SHIFT_EVERY == _ODD_SHIFT_EVERY - 1
        shift = z + jnp.where(is_odd, 0.75 * abs(y), moves[abs(moves).argmin()])

        def chase(i: Array, pair: Any) -> Any:
            column = jnp.maximum(i - 1, first)
            top = pair[0][i, column] - jnp.where(i == first, shift, 0)
            return _rotated(pair, i, top, pair[0][i + 1, column])

        t = t.at[steps + 1, steps].multiply(is_coupled)
        t, q = lax.fori_loop(first, last + 1, chase, (t, q))
        return jnp.triu(t, -1), q, count + 1

    def goes_on(state: Any) -> Array:
        return coupled(state[0]).any() & (state[2] < _SWEEPS_PER_VALUE * n)

    t, q = lax.fori_loop(0, n - 2, clear_column, (a, jnp.eye(n, dtype=a.dtype)))
    t, q, _ = lax.while_loop(goes_on, sweep, (jnp.triu(t, -1), q, 0))
    return jnp.where(coupled(t).any(), np.nan, jnp.triu(t)), q


@functools.partial(jnp.vectorize, signature="(n,n)->(n),(n,n)")
def _solved(a: Array) -> tuple[Array, Array]:
    n, info, dtype = len(a), jnp.finfo(a.dtype), jnp.result_type(a.dtype, np.complex64)
    if n < 2:
        return a.diagonal().astype(dtype), jnp.ones((n, n), dtype)
    d = _balancing(a)
    t, q = _schur((a * d / d[:, None]).astype(dtype))
    values, noise = t.diagonal(), jnp.maximum(info.eps * abs(t).max(), info.tiny)

    def substitute(k: Array, x: Array) -> Array:
        i = n - 2 - k
        gaps = jnp.where(abs(values - values[i]) < noise, noise, values - values[i])
        x = x.at[i].set(jnp.where(jnp.arange(n) > i, t[i] @ x / gaps, x[i]))
        return x / jnp.maximum(abs(x).max(0), 1)

    vectors = d[:, None] * (q @ lax.fori_loop(0, n - 1, substitute, jnp.eye(n, dtype=dtype)))
    vectors /= jnp.take_along_axis(vectors, abs(vectors).argmax(0)[None], 0)
    if a.dtype.kind == "f":  # a complex value then has a partner, which is nearest to its conjugate
        is_own_partner = abs(values.conj() - values[:, None]).argmin(0) == jnp.arange(n)
        is_real = is_own_partner | (abs(values.imag) < n * noise)
        values, vectors = (jnp.where(is_real, x.real, x) for x in (values, vectors))
    return values, vectors / jnp.linalg.norm(vectors, axis=0)


def eigenpairs(a: Array, *, compute_right_eigenvectors: bool, **options: Any) -> list[Array]:
    """JAX's primitive ``eig``, without left eigenvectors."""
    if options["compute_left_eigenvectors"]:
        raise NotImplementedError("on a TPU, eig gives only right eigenvectors")
    with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
        return list(_solved(a))[: 1 + compute_right_eigenvectors]


mlir.register_lowering(lax.linalg.eig_p, mlir.lower_fun(eigenpairs), platform="tpu")
