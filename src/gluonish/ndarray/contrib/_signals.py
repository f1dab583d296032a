"""Fourier transforms, sketches and point processes."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import hawkes, sketching


def fft(data: A, compute_size: int = 128, out: Any = None, name: str | None = None) -> A:
    """The Fourier transform along the last axis, with real and imaginary parts in turn.

    ``compute_size`` is a tuning hint, and has no effect.
    """
    return invoke(sketching.fft, data, out=out)


def ifft(data: A, compute_size: int = 128, out: Any = None, name: str | None = None) -> A:
    """The real part of the inverse of ``fft``, which is not divided by the length."""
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

    ``processing_batch_size`` is a tuning hint, and has no effect.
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
    """
    ignore(stray)
    inputs = (lda, alpha, beta, state, lags, marks, valid_length, max_time)
    return invoke(hawkes.log_likelihood, *inputs, out=out)
