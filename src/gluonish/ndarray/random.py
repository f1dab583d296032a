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
    """Samples spread evenly over ``[low, high)``.

    Args:
        low, high: the ends. They may be arrays of one shape, and each element then gets ``shape``
            samples.

    Examples:
        >>> x = nd.random.uniform(0, 4, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 2
    """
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
    """Samples from a Gaussian with mean ``loc`` and standard deviation ``scale``.

    Args:
        loc, scale: the mean and the standard deviation. They may be arrays of one shape, and each
            element then gets ``shape`` samples.

    Examples:
        >>> x = nd.random.normal(3, 2, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 3
    """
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
    """Gamma samples with shape ``alpha`` and scale ``beta``, so with mean ``alpha * beta``.

    Args:
        alpha, beta: the shape and the scale. They may be arrays of one shape, and each element then
            gets ``shape`` samples.

    Examples:
        >>> x = nd.random.gamma(2, 3, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 6
    """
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
    """Exponential samples with mean ``scale``.

    Args:
        scale: the mean. It may be an array, and each element then gets ``shape`` samples.

    Examples:
        >>> x = nd.random.exponential(2, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 2
    """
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
    """Poisson counts with mean ``lam``.

    Args:
        lam: the mean. It may be an array, and each element then gets ``shape`` samples.

    Examples:
        >>> x = nd.random.poisson(4, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 4
    """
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
    """The failures before the ``k``-th success, in trials that succeed with chance ``p``.

    Args:
        k, p: the number of successes, and the chance of each. They may be arrays of one shape, and each
            element then gets ``shape`` samples.

    Examples:
        >>> x = nd.random.negative_binomial(3, 0.5, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 3
    """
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
    """Counts with mean ``mu`` and variance ``mu + alpha * mu**2``.

    Args:
        mu, alpha: the mean and the dispersion. They may be arrays of one shape, and each element then
            gets ``shape`` samples.

    Examples:
        >>> x = nd.random.generalized_negative_binomial(4, 0.5, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 4
    """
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
    """The successes in ``n`` trials that each succeed with chance ``p``.

    Args:
        n, p: the number of trials, and the chance of each. They may be arrays of one shape, and each
            element then gets ``shape`` samples.

    Examples:
        >>> x = nd.random.binomial(10, 0.3, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 3
    """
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
    """Gaussian samples, with the sizes as separate arguments.

    Args:
        *shape: the sizes.
        loc, scale: the mean and the standard deviation.

    Examples:
        >>> nd.random.randn(2, 3).shape
        (2, 3)
    """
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
    """Integers from ``low`` up to, but not including, ``high``; int32 by default.

    Args:
        low, high: the least, and one more than the greatest.

    Examples:
        >>> x = nd.random.randint(2, 5, shape=1000)
        >>> print(x.min().asscalar(), x.max().asscalar())
        2 4
    """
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

    Args:
        data: probabilities, ``(..., classes)``.
        shape: that of each row's samples.
        get_prob: also give their log-probabilities.

    Returns:
        ``(..., *shape)``.

    Examples:
        >>> print(nd.random.categorical(nd.array([[0, 1, 0], [0, 0, 1]]), shape=3).asnumpy())
        [[1 1 1]
         [2 2 2]]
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

    Args:
        *args, **kwargs: those of the dialect's form.

    Examples:
        >>> print(nd.random.multinomial(nd.array([5]), nd.array([[0, 1, 0]])).asnumpy())
        [[0. 5. 0.]]
    """
    return (categorical if _drawing.means_indices(args, kwargs) else _counts)(*args, **kwargs)


def shuffle(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """A copy with the items along the first axis in a random order.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.shuffle(nd.arange(4)).sort().asnumpy())
        [0. 1. 2. 3.]
    """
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
    """``nd.random_uniform`` in the shape, dtype and device of ``data``.

    Args:
        low, high: the ends.

    Examples:
        >>> nd.random.uniform_like(nd.zeros((2, 3)), low=0, high=4).shape
        (2, 3)
    """
    return draw_like(_drawing.UNIFORM, (low, high), data, out)


@composite(same_shape=(0,))
def normal_like(
    data: NDArray,
    loc: float = 0,
    scale: float = 1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``nd.random_normal`` in the shape, dtype and device of ``data``.

    Args:
        loc, scale: the mean and the standard deviation.

    Examples:
        >>> nd.random.normal_like(nd.zeros((2, 3)), loc=3, scale=2).shape
        (2, 3)
    """
    return draw_like(_drawing.NORMAL, (loc, scale), data, out)


@composite(same_shape=(0,))
def gamma_like(
    data: NDArray,
    alpha: float = 1,
    beta: float = 1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``nd.random_gamma`` in the shape, dtype and device of ``data``.

    Args:
        alpha, beta: the shape and the scale.

    Examples:
        >>> nd.random.gamma_like(nd.zeros((2, 3)), alpha=2, beta=3).shape
        (2, 3)
    """
    return draw_like(_drawing.GAMMA, (alpha, beta), data, out)


@composite(same_shape=(0,))
def exponential_like(
    data: NDArray, lam: float = 1, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``nd.random_exponential`` in the shape, dtype and device of ``data``.

    Args:
        lam: the rate.

    Examples:
        >>> nd.random.exponential_like(nd.zeros((2, 3)), lam=0.5).shape
        (2, 3)
    """
    return draw_like(_drawing.EXPONENTIAL, (lam,), data, out)


@composite(same_shape=(0,))
def poisson_like(
    data: NDArray, lam: float = 1, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``nd.random_poisson`` in the shape, dtype and device of ``data``.

    Args:
        lam: the mean.

    Examples:
        >>> nd.random.poisson_like(nd.zeros((2, 3)), lam=4).shape
        (2, 3)
    """
    return draw_like(_drawing.POISSON, (lam,), data, out)


@composite(same_shape=(0,))
def negative_binomial_like(
    data: NDArray, k: float = 1, p: float = 1, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``nd.random_negative_binomial`` in the shape, dtype and device of ``data``.

    Args:
        k, p: the number of successes, and the chance of each.

    Examples:
        >>> nd.random.negative_binomial_like(nd.zeros((2, 3)), k=3, p=0.5).shape
        (2, 3)
    """
    return draw_like(_drawing.NEGATIVE_BINOMIAL, (k, p), data, out)


@composite(same_shape=(0,))
def generalized_negative_binomial_like(
    data: NDArray,
    mu: float = 1,
    alpha: float = 1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``nd.random_generalized_negative_binomial`` in the shape, dtype and device of ``data``.

    Args:
        mu, alpha: the mean and the dispersion.

    Examples:
        >>> nd.random.generalized_negative_binomial_like(nd.zeros((2, 3)), mu=4, alpha=0.5).shape
        (2, 3)
    """
    return draw_like(_drawing.GENERALIZED_NEGATIVE_BINOMIAL, (mu, alpha), data, out)
