"""Random samples as classic arrays.

With numbers for parameters, a sampler gives an array of ``shape``. With arrays, it gives ``shape``
samples for each of their elements. No gradient reaches the parameters.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_dtype, as_shape
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import choosing
from gluonish.ndarray import _drawing
from gluonish.ndarray._composites import composite
from gluonish.ndarray._drawing import draw, draw_like, lone_shape
from gluonish.ndarray.ndarray import NDArray
from gluonish.numpy._drawing import integers, placement

__all__ = [
    "binomial",
    "categorical",
    "exponential",
    "exponential_like",
    "gamma",
    "gamma_like",
    "generalized_negative_binomial",
    "generalized_negative_binomial_like",
    "multinomial",
    "negative_binomial",
    "negative_binomial_like",
    "normal",
    "normal_like",
    "poisson",
    "poisson_like",
    "randint",
    "randn",
    "shuffle",
    "uniform",
    "uniform_like",
]


def uniform(
    low: Any = 0,
    high: Any = 1,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Samples spread evenly over ``[low, high)``."""
    return draw(_drawing.UNIFORM, (low, high), shape, dtype, out, device, ctx)


def normal(
    loc: Any = 0,
    scale: Any = 1,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Samples from a Gaussian with mean ``loc`` and standard deviation ``scale``."""
    return draw(_drawing.NORMAL, (loc, scale), shape, dtype, out, device, ctx)


def gamma(
    alpha: Any = 1,
    beta: Any = 1,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Gamma samples with shape ``alpha`` and scale ``beta``, so with mean ``alpha * beta``."""
    return draw(_drawing.GAMMA, (alpha, beta), shape, dtype, out, device, ctx)


def exponential(
    scale: Any = 1,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Exponential samples with mean ``scale``."""
    return draw(_drawing.EXPONENTIAL_BY_SCALE, (scale,), shape, dtype, out, device, ctx)


def poisson(
    lam: Any = 1,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Poisson counts with mean ``lam``."""
    return draw(_drawing.POISSON, (lam,), shape, dtype, out, device, ctx)


def negative_binomial(
    k: Any = 1,
    p: Any = 1,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """The failures before the ``k``-th success, in trials that succeed with chance ``p``."""
    return draw(_drawing.NEGATIVE_BINOMIAL, (k, p), shape, dtype, out, device, ctx)


def generalized_negative_binomial(
    mu: Any = 1,
    alpha: Any = 1,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Counts with mean ``mu`` and variance ``mu + alpha * mu**2``."""
    return draw(_drawing.GENERALIZED_NEGATIVE_BINOMIAL, (mu, alpha), shape, dtype, out, device, ctx)


def binomial(
    n: Any = 1,
    p: Any = 0.5,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """The successes in ``n`` trials that each succeed with chance ``p``."""
    return draw(_drawing.BINOMIAL, (n, p), shape, dtype, out, device, ctx)


def randn(
    *shape: int,
    loc: Any = 0,
    scale: Any = 1,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Gaussian samples, with the sizes as separate arguments."""
    return normal(loc, scale, shape, dtype, ctx, out, device=device)


def randint(
    low: int,
    high: int,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    """Integers from ``low`` up to, but not including, ``high``; int32 by default."""
    dtype, device = as_dtype(dtype, getattr(out, "dtype", np.int32)), placement(device, ctx, out)
    return integers(low, high, lone_shape(shape, out), dtype, kind=NDArray, device=device, out=out)


def categorical(
    data: NDArray,
    shape: ShapeLike = None,
    get_prob: bool = False,
    out: Any = None,
    dtype: DTypeLike = "int32",
    *,
    name: str | None = None,
) -> Any:
    """``shape`` class indices for each row of probabilities along the last axis of ``data``.

    With ``get_prob``, a list of the indices and their log-probabilities, which have a gradient.
    """
    shape, dtype = () if shape is None else as_shape(shape), as_dtype(dtype, np.int32)
    return invoke(
        choosing.categorical, data, shape=shape, get_prob=bool(get_prob), dtype=dtype, out=out
    )


def _counts(
    n: NDArray,
    p: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = "float32",
    ctx: Device | None = None,
    out: NDArray | None = None,
    *,
    name: str | None = None,
    device: Device | None = None,
) -> NDArray:
    return _drawing.counts(n, p, shape, dtype, out, device, ctx)


def multinomial(*args: Any, **kwargs: Any) -> Any:
    """Class indices in the 1.9 dialect, and counts of trials in 2.0.

    1.9: ``multinomial(data, shape, get_prob, out, dtype)`` is ``categorical``.

    2.0: ``multinomial(n, p, shape, dtype, ctx, out)`` tells how many of ``n`` trials fall in each
    class, ``shape`` times for each row of ``p``. The last class has the chance that the rest leave.
    """
    return (categorical if _drawing.means_indices(args, kwargs) else _counts)(*args, **kwargs)


def shuffle(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """A copy with the items along the first axis in a random order."""
    ignore(stray)
    return invoke(choosing.shuffle, data, out=out)


@composite(same_shape=(0,))
def uniform_like(
    data: NDArray,
    low: float = 0,
    high: float = 1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``nd.random_uniform`` in the shape, dtype and device of ``data``."""
    return draw_like(_drawing.UNIFORM, (low, high), data, out)


@composite(same_shape=(0,))
def normal_like(
    data: NDArray,
    loc: float = 0,
    scale: float = 1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``nd.random_normal`` in the shape, dtype and device of ``data``."""
    return draw_like(_drawing.NORMAL, (loc, scale), data, out)


@composite(same_shape=(0,))
def gamma_like(
    data: NDArray,
    alpha: float = 1,
    beta: float = 1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``nd.random_gamma`` in the shape, dtype and device of ``data``."""
    return draw_like(_drawing.GAMMA, (alpha, beta), data, out)


@composite(same_shape=(0,))
def exponential_like(
    data: NDArray, lam: float = 1, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``nd.random_exponential`` in the shape, dtype and device of ``data``."""
    return draw_like(_drawing.EXPONENTIAL, (lam,), data, out)


@composite(same_shape=(0,))
def poisson_like(
    data: NDArray, lam: float = 1, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``nd.random_poisson`` in the shape, dtype and device of ``data``."""
    return draw_like(_drawing.POISSON, (lam,), data, out)


@composite(same_shape=(0,))
def negative_binomial_like(
    data: NDArray, k: float = 1, p: float = 1, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``nd.random_negative_binomial`` in the shape, dtype and device of ``data``."""
    return draw_like(_drawing.NEGATIVE_BINOMIAL, (k, p), data, out)


@composite(same_shape=(0,))
def generalized_negative_binomial_like(
    data: NDArray,
    mu: float = 1,
    alpha: float = 1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``nd.random_generalized_negative_binomial`` in the shape, dtype and device of ``data``."""
    return draw_like(_drawing.GENERALIZED_NEGATIVE_BINOMIAL, (mu, alpha), data, out)
