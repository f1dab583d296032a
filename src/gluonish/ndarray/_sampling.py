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
    """Samples spread evenly over ``[low, high)``."""
    return draw(_drawing.UNIFORM, (low, high), shape, dtype, out, device, ctx)


def sample_uniform(
    low: NDArray,
    high: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_uniform`` for each element of the parameters."""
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
    """Samples from a Gaussian with mean ``loc`` and standard deviation ``scale``."""
    return draw(_drawing.NORMAL, (loc, scale), shape, dtype, out, device, ctx)


def sample_normal(
    mu: NDArray,
    sigma: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_normal`` for each element of the parameters."""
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
    """Gamma samples with shape ``alpha`` and scale ``beta``, so with mean ``alpha * beta``."""
    return draw(_drawing.GAMMA, (alpha, beta), shape, dtype, out, device, ctx)


def sample_gamma(
    alpha: NDArray,
    beta: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_gamma`` for each element of the parameters."""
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
    """Exponential samples with rate ``lam``, so with mean ``1 / lam``."""
    return draw(_drawing.EXPONENTIAL, (lam,), shape, dtype, out, device, ctx)


def sample_exponential(
    lam: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_exponential`` for each element of the parameter."""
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
    """Poisson counts with mean ``lam``."""
    return draw(_drawing.POISSON, (lam,), shape, dtype, out, device, ctx)


def sample_poisson(
    lam: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_poisson`` for each element of the parameter."""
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
    """The failures before the ``k``-th success, in trials that succeed with chance ``p``."""
    return draw(_drawing.NEGATIVE_BINOMIAL, (k, p), shape, dtype, out, device, ctx)


def sample_negative_binomial(
    k: NDArray,
    p: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_negative_binomial`` for each element of the parameters."""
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
    """Counts with mean ``mu`` and variance ``mu + alpha * mu**2``."""
    return draw(_drawing.GENERALIZED_NEGATIVE_BINOMIAL, (mu, alpha), shape, dtype, out, device, ctx)


def sample_generalized_negative_binomial(
    mu: NDArray,
    alpha: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_generalized_negative_binomial`` for each element of the parameters."""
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
    """The successes in ``n`` trials that each succeed with chance ``p``."""
    return draw(_drawing.BINOMIAL, (n, p), shape, dtype, out, device, ctx)


def sample_binomial(
    n: NDArray,
    p: NDArray,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``shape`` samples of ``random_binomial`` for each element of the parameters."""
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
    """Integers from ``low`` up to, but not including, ``high``; int32 by default."""
    return random.randint(low, high, shape, dtype, ctx, out, device=device)


def sample_categorical(
    data: NDArray,
    shape: ShapeLike = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Class indices for each row of probabilities; see ``nd.random.categorical``."""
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
    """
    return _drawing.counts(n, p, shape, dtype, out, device, ctx)


def sample_multinomial(*args: Any, **kwargs: Any) -> Any:
    """Class indices in the 1.9 dialect, and counts of trials in 2.0.

    1.9: ``sample_multinomial(data, shape, get_prob, dtype, out)`` is ``sample_categorical``.

    2.0: ``sample_multinomial(n, p, shape, ctx, dtype, out)``; see ``nd.random.multinomial``.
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
