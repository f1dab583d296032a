"""Fourier transforms, sketches and point processes."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import hawkes, sketching


def fft(data: A, compute_size: int = 128, out: Any = None, name: str | None = None) -> A:
    """The Fourier transform along the last axis, with real and imaginary parts in turn.

    Args:
        data: real numbers, ``(..., n)``.
        compute_size: a tuning hint, which has no effect.

    Returns:
        ``(..., 2 * n)``.

    Examples:
        >>> print(nd.contrib.fft(nd.array([[1, 2]])).asnumpy())
        [[ 3.  0. -1.  0.]]
    """
    return invoke(sketching.fft, data, out=out)


def ifft(data: A, compute_size: int = 128, out: Any = None, name: str | None = None) -> A:
    """The real part of the inverse of ``fft``, which is not divided by the length.

    Args:
        data: ``(..., 2 * n)``, as ``fft`` gives it.
        compute_size: a tuning hint, which has no effect.

    Returns:
        ``(..., n)``.

    Examples:
        >>> print(nd.contrib.ifft(nd.array([[3, 0, -1, 0]])).asnumpy())
        [[2. 4.]]
    """
    return invoke(sketching.ifft, data, out=out)


def count_sketch(
    data: A,
    h: Any,
    s: Any,
    out_dim: int,
    processing_batch_size: int = 32,
    out: Any = None,
    name: str | None = None,
) -> A:
    """Feature ``i`` times the sign ``s[0, i]``, summed into place ``h[0, i]`` of ``out_dim``.

    Args:
        data: ``(..., features)``.
        h, s: ``(1, features)``: each one's place and sign.
        out_dim: the number of places.
        processing_batch_size: a tuning hint, which has no effect.

    Returns:
        ``(..., out_dim)``.

    Examples:
        >>> data = nd.array([[1, 2, 4]])
        >>> h = nd.array([[0, 1, 0]])
        >>> s = nd.array([[1, 1, -1]])
        >>> print(nd.contrib.count_sketch(data, h, s, out_dim=2).asnumpy())
        [[-3.  2.]]
    """
    return invoke(sketching.count_sketch, data, h, s, out_dim=out_dim, out=out)


def hawkesll(
    lda: Any,
    alpha: Any,
    beta: Any,
    state: Any,
    lags: Any,
    marks: Any,
    valid_length: Any,
    max_time: Any,
    out: Any = None,
    name: str | None = None,
    **stray: Any,
) -> list[Any]:
    """The log-likelihood of each sequence of marked events up to ``max_time``, and the state then.

    Mark ``k`` has the intensity ``lda[:, k] + alpha[k] * beta[k] * state[:, k]``. The state rises by
    1 at each event and decays at the rate ``beta[k]``. ``lags`` are the times between events. Only
    ``lda``, ``alpha`` and ``beta`` get gradients.

    Args:
        lda, state: ``(batch, marks)``: the background intensities, and the first state.
        alpha, beta: ``(marks,)``: the branching ratios, and the rates of decay.
        lags, marks: ``(batch, events)``.
        valid_length, max_time: ``(batch,)``: the number of real events, and the end of the observation.

    Examples:
        >>> rate, none = nd.array([[2]]), nd.zeros(1)
        >>> events = (
        ...     nd.array([[1]]),
        ...     nd.zeros((1, 1), dtype="int32"),
        ...     nd.array([1]),
        ... )  # one, at time 1
        >>> beta, state = nd.ones(1), nd.zeros((1, 1))
        >>> log_p, state = nd.contrib.hawkesll(rate, none, beta, state, *events, nd.array([3]))
        >>> print(log_p.asnumpy())
        [-5.306853]
    """
    ignore(stray)
    inputs = (lda, alpha, beta, state, lags, marks, valid_length, max_time)
    return invoke(hawkes.log_likelihood, *inputs, out=out)
