"""The samplers under their flat names: ``random_*`` takes numbers, and ``sample_*`` arrays."""

from __future__ import annotations

from typing import Any

from gluonish._core.ir.array_type import DTypeLike, ShapeLike
from gluonish._core.runtime.device import Device
from gluonish._ops.partial_shapes import from_data
from gluonish.ndarray import _drawing, random
from gluonish.ndarray._composites import composite
from gluonish.ndarray._drawing import draw
from gluonish.ndarray.ndarray import NDArray


def random_uniform(
    low: float = 0,
    high: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """Samples spread evenly over ``[low, high)``.

    Args:
        low, high: the ends.

    Examples:
        >>> x = nd.random_uniform(0, 4, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 2
    """
    return draw(_drawing.UNIFORM, (low, high), shape, dtype, out, device, ctx)


def sample_uniform(
    low: NDArray,
    high: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_uniform`` for each element of the parameters.

    Args:
        low, high: arrays of the ends.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> nd.sample_uniform(nd.array([0, 0]), nd.array([4, 4]), shape=5).shape
        (2, 5)
    """
    return draw(_drawing.UNIFORM, (low, high), shape, dtype, out)


def random_normal(
    loc: float = 0,
    scale: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """Samples from a Gaussian with mean ``loc`` and standard deviation ``scale``.

    Args:
        loc, scale: the mean and the standard deviation.

    Examples:
        >>> x = nd.random_normal(3, 2, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 3
    """
    return draw(_drawing.NORMAL, (loc, scale), shape, dtype, out, device, ctx)


def sample_normal(
    mu: NDArray,
    sigma: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_normal`` for each element of the parameters.

    Args:
        mu, sigma: arrays of the mean and the standard deviation.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> nd.sample_normal(nd.array([3, 3]), nd.array([2, 2]), shape=5).shape
        (2, 5)
    """
    return draw(_drawing.NORMAL, (mu, sigma), shape, dtype, out)


def random_gamma(
    alpha: float = 1,
    beta: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """Gamma samples with shape ``alpha`` and scale ``beta``, so with mean ``alpha * beta``.

    Args:
        alpha, beta: the shape and the scale.

    Examples:
        >>> x = nd.random_gamma(2, 3, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 6
    """
    return draw(_drawing.GAMMA, (alpha, beta), shape, dtype, out, device, ctx)


def sample_gamma(
    alpha: NDArray,
    beta: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_gamma`` for each element of the parameters.

    Args:
        alpha, beta: arrays of the shape and the scale.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> nd.sample_gamma(nd.array([2, 2]), nd.array([3, 3]), shape=5).shape
        (2, 5)
    """
    return draw(_drawing.GAMMA, (alpha, beta), shape, dtype, out)


def random_exponential(
    lam: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """Exponential samples with rate ``lam``, so with mean ``1 / lam``.

    Args:
        lam: the rate.

    Examples:
        >>> x = nd.random_exponential(0.5, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 2
    """
    return draw(_drawing.EXPONENTIAL, (lam,), shape, dtype, out, device, ctx)


def sample_exponential(
    lam: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_exponential`` for each element of the parameter.

    Args:
        lam: arrays of the rate.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> nd.sample_exponential(nd.array([0.5, 0.5]), shape=5).shape
        (2, 5)
    """
    return draw(_drawing.EXPONENTIAL, (lam,), shape, dtype, out)


def random_poisson(
    lam: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """Poisson counts with mean ``lam``.

    Args:
        lam: the mean.

    Examples:
        >>> x = nd.random_poisson(4, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 4
    """
    return draw(_drawing.POISSON, (lam,), shape, dtype, out, device, ctx)


def sample_poisson(
    lam: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_poisson`` for each element of the parameter.

    Args:
        lam: arrays of the mean.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> nd.sample_poisson(nd.array([4, 4]), shape=5).shape
        (2, 5)
    """
    return draw(_drawing.POISSON, (lam,), shape, dtype, out)


def random_negative_binomial(
    k: float = 1,
    p: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """The failures before the ``k``-th success, in trials that succeed with chance ``p``.

    Args:
        k, p: the number of successes, and the chance of each.

    Examples:
        >>> x = nd.random_negative_binomial(3, 0.5, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 3
    """
    return draw(_drawing.NEGATIVE_BINOMIAL, (k, p), shape, dtype, out, device, ctx)


def sample_negative_binomial(
    k: NDArray,
    p: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_negative_binomial`` for each element of the parameters.

    Args:
        k, p: arrays of the number of successes, and the chance of each.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> nd.sample_negative_binomial(nd.array([3, 3]), nd.array([0.5, 0.5]), shape=5).shape
        (2, 5)
    """
    return draw(_drawing.NEGATIVE_BINOMIAL, (k, p), shape, dtype, out)


def random_generalized_negative_binomial(
    mu: float = 1,
    alpha: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """Counts with mean ``mu`` and variance ``mu + alpha * mu**2``.

    Args:
        mu, alpha: the mean and the dispersion.

    Examples:
        >>> x = nd.random_generalized_negative_binomial(4, 0.5, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 4
    """
    return draw(_drawing.GENERALIZED_NEGATIVE_BINOMIAL, (mu, alpha), shape, dtype, out, device, ctx)


def sample_generalized_negative_binomial(
    mu: NDArray,
    alpha: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_generalized_negative_binomial`` for each element of the parameters.

    Args:
        mu, alpha: arrays of the mean and the dispersion.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> mu, alpha = nd.array([4, 4]), nd.array([0.5, 0.5])
        >>> nd.sample_generalized_negative_binomial(mu, alpha, shape=5).shape
        (2, 5)
    """
    return draw(_drawing.GENERALIZED_NEGATIVE_BINOMIAL, (mu, alpha), shape, dtype, out)


def random_binomial(
    n: float = 1,
    p: float = 1,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """The successes in ``n`` trials that each succeed with chance ``p``.

    Args:
        n, p: the number of trials, and the chance of each.

    Examples:
        >>> x = nd.random_binomial(10, 0.3, shape=100_000)
        >>> print(x.shape, round(x.mean().asscalar()))
        (100000,) 3
    """
    return draw(_drawing.BINOMIAL, (n, p), shape, dtype, out, device, ctx)


def sample_binomial(
    n: NDArray,
    p: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_binomial`` for each element of the parameters.

    Args:
        n, p: arrays of the number of trials, and the chance of each.
        shape: that of each element's samples.

    Returns:
        The parameters' shape, and then ``shape``.

    Examples:
        >>> nd.sample_binomial(nd.array([10, 10]), nd.array([0.3, 0.3]), shape=5).shape
        (2, 5)
    """
    return draw(_drawing.BINOMIAL, (n, p), shape, dtype, out)


def random_randint(
    low: int,
    high: int,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """Integers from ``low`` up to, but not including, ``high``; int32 by default.

    Args:
        low, high: the least, and one more than the greatest.

    Examples:
        >>> x = nd.random_randint(2, 5, shape=1000)
        >>> print(x.min().asscalar(), x.max().asscalar())
        2 4
    """
    return random.randint(low, high, shape, dtype, ctx, out, device=device)


def sample_categorical(
    data: NDArray,
    shape: ShapeLike = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Class indices for each row of probabilities; see ``nd.random.categorical``.

    Args:
        data: probabilities, ``(..., classes)``.
        shape: that of each row's samples.
        get_prob: also give their log-probabilities.

    Returns:
        ``(..., *shape)``.

    Examples:
        >>> print(npx.random.categorical(np.array([[0, 1, 0], [0, 0, 1]]), shape=3))
        [[1 1 1]
         [2 2 2]]
    """
    return random.categorical(data, shape, get_prob, out, dtype)


def sample_counts(
    n: NDArray,
    p: NDArray,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """How many of ``n`` trials fall in each class, ``shape`` times for each row of ``p``.

    The last class has the chance that the others leave.

    Args:
        n: the number of trials for each row.
        p: the chances, ``(..., classes)``.
        shape: that of each row's samples.

    Returns:
        ``(..., *shape, classes)``.

    Examples:
        >>> print(npx.random.multinomial(np.array([5]), np.array([[0, 1, 0]])))
        [[0. 5. 0.]]
    """
    return _drawing.counts(n, p, shape, dtype, out, device, ctx)


def sample_multinomial(*args: Any, **kwargs: Any) -> Any:
    """Class indices in the 1.9 dialect, and counts of trials in 2.0.

    1.9: ``sample_multinomial(data, shape, get_prob, dtype, out)`` is ``sample_categorical``.

    2.0: ``sample_multinomial(n, p, shape, ctx, dtype, out)``; see ``nd.random.multinomial``.

    Args:
        *args, **kwargs: those of the dialect's form.

    Examples:
        >>> print(nd.sample_multinomial(nd.array([5]), nd.array([[0, 1, 0]])).asnumpy())
        [[0. 5. 0.]]
    """
    sampler = sample_categorical if _drawing.means_indices(args, kwargs) else sample_counts
    return sampler(*args, **kwargs)


uniform = random_uniform
normal = random_normal
shuffle = random.shuffle

# Not as decorators, whose results mypy cannot follow into ``_internal``, round a cycle of imports.
composite("_random_uniform", aliases=("uniform",))(random_uniform)
composite("_random_normal", aliases=("normal",))(random_normal)
_with_two_alike = composite(input_shapes=from_data(lambda first, attrs: {1: first}))
_with_two_alike(sample_uniform)
_with_two_alike(sample_normal)
_with_two_alike(sample_gamma)
_with_two_alike(sample_negative_binomial)
_with_two_alike(sample_generalized_negative_binomial)
