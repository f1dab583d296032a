"""Random samples as ``np`` arrays.

A distribution's parameters may be numbers or arrays that broadcast to ``size``, which by default
is their own shape. As in MXNet, gradients reach the parameters of all the continuous distributions
but ``uniform``, ``laplace`` and ``power`` and, in the 1.9 dialect, ``gamma``, ``beta`` and
``chisquare``.
"""

from __future__ import annotations

import math
import numbers
import warnings
from typing import Any

import numpy as onp

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, Shape, ShapeLike, as_dtype, as_shape
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import Array, adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import choosing, sampling
from gluonish._ops.domains import COUNT, NON_NEGATIVE, POSITIVE, PROBABILITY
from gluonish.numpy._drawing import draw, integers, placement
from gluonish.numpy._ndarray import ndarray

__all__ = [
    "beta",
    "chisquare",
    "choice",
    "exponential",
    "f",
    "gamma",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "multinomial",
    "multivariate_normal",
    "normal",
    "pareto",
    "power",
    "rand",
    "randint",
    "randn",
    "rayleigh",
    "seed",
    "shuffle",
    "uniform",
    "weibull",
]

_MOST_TRIALS = 2**20  # comparisons that `multinomial` may spend on making its trials one by one


def seed(seed_state: int, device: Device | str = "all", *, ctx: Device | str | None = None) -> None:
    """Seed the random numbers of every device, or of one."""
    device = device if ctx is None else ctx
    rng.seed(seed_state, None if device == "all" else resolve(device))


def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples spread evenly over ``[low, high)``."""
    return draw(
        sampling.uniform, low, high, size=size, dtype=dtype, device=device, ctx=ctx, out=out
    )


def normal(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples from a Gaussian with mean ``loc`` and standard deviation ``scale``."""
    NON_NEGATIVE.check(scale=scale)
    return draw(
        sampling.normal, loc, scale, size=size, dtype=dtype, device=device, ctx=ctx, out=out
    )


def rand(
    *size: int,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """Samples spread evenly over ``[0, 1)``, with the sizes as separate arguments."""
    return uniform(0.0, 1.0, size, dtype, device, out, ctx=ctx)


def randn(
    *size: int,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """Samples from the standard Gaussian, with the sizes as separate arguments."""
    return normal(0.0, 1.0, size, dtype, device, out, ctx=ctx)


def lognormal(
    mean: Any = 0.0,
    sigma: Any = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples whose logarithm is Gaussian, with this mean and standard deviation."""
    NON_NEGATIVE.check(sigma=sigma)
    return draw(
        sampling.lognormal, mean, sigma, size=size, dtype=dtype, device=device, ctx=ctx, out=out
    )


def logistic(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: ShapeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples whose distribution function is ``sigmoid((x - loc) / scale)``."""
    NON_NEGATIVE.check(scale=scale)
    return draw(sampling.logistic, loc, scale, size=size, device=device, ctx=ctx, out=out)


def gumbel(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: ShapeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples whose distribution function is ``exp(-exp((loc - x) / scale))``."""
    NON_NEGATIVE.check(scale=scale)
    return draw(sampling.gumbel, loc, scale, size=size, device=device, ctx=ctx, out=out)


def laplace(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples whose density falls as ``exp(-abs(x - loc) / scale)``."""
    NON_NEGATIVE.check(scale=scale)
    return draw(
        sampling.laplace, loc, scale, size=size, dtype=dtype, device=device, ctx=ctx, out=out
    )


def exponential(
    scale: Any = 1.0,
    size: ShapeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Exponential samples with mean ``scale``."""
    NON_NEGATIVE.check(scale=scale)
    return draw(sampling.exponential, scale, size=size, device=device, ctx=ctx, out=out)


def rayleigh(
    scale: Any = 1.0,
    size: ShapeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """The lengths of plane vectors whose components are Gaussian with deviation ``scale``."""
    NON_NEGATIVE.check(scale=scale)
    return draw(sampling.rayleigh, scale, size=size, device=device, ctx=ctx, out=out)


def weibull(
    a: Any,
    size: ShapeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples whose distribution function is ``1 - exp(-x**a)``."""
    POSITIVE.check(a=a)
    return draw(sampling.weibull, a, size=size, device=device, ctx=ctx, out=out)


def pareto(
    a: Any,
    size: ShapeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Lomax samples: their distribution function is ``1 - (1 + x)**-a``, from 0 up."""
    POSITIVE.check(a=a)
    return draw(sampling.pareto, a, size=size, device=device, ctx=ctx, out=out)


def power(
    a: Any,
    size: ShapeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples between 0 and 1 whose distribution function is ``x**a``."""
    POSITIVE.check(a=a)
    return draw(sampling.power, a, size=size, device=device, ctx=ctx, out=out)


def gamma(
    shape: Any,
    scale: Any = 1.0,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Gamma samples, with mean ``shape * scale``."""
    POSITIVE.check(shape=shape, scale=scale)
    return draw(
        sampling.gamma, shape, scale, size=size, dtype=dtype, device=device, ctx=ctx, out=out
    )


def beta(
    a: Any,
    b: Any,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Beta samples, with mean ``a / (a + b)``."""
    POSITIVE.check(a=a, b=b)
    return draw(sampling.beta, a, b, size=size, dtype=dtype, device=device, ctx=ctx)


def chisquare(
    df: Any,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Chi-squared samples with ``df`` degrees of freedom."""
    POSITIVE.check(df=df)
    return draw(sampling.chisquare, df, size=size, dtype=dtype, device=device, ctx=ctx)


def f(
    dfnum: Any,
    dfden: Any,
    size: ShapeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Samples from Fisher's F distribution with these degrees of freedom."""
    POSITIVE.check(dfnum=dfnum, dfden=dfden)
    return draw(sampling.fisher, dfnum, dfden, size=size, device=device, ctx=ctx)


def _shape(size: ShapeLike, out: ndarray | None = None) -> Shape:
    return getattr(out, "shape", ()) if size is None else as_shape(size)


def multivariate_normal(
    mean: Any,
    cov: Any,
    size: ShapeLike = None,
    check_valid: str | None = None,
    tol: float | None = None,
) -> ndarray:
    """Gaussian vectors: ``size`` of them for each mean and covariance matrix.

    ``cov`` must be positive definite, or reading the samples raises; only its lower triangle is used.
    ``check_valid`` may be ``"warn"`` or ``"raise"`` to check it at the call, with ``tol`` for its
    symmetry; that reads ``cov``.
    """
    check_choice("check_valid", check_valid, (None, "ignore", "warn", "raise"))
    samples = invoke(
        sampling.multivariate_normal,
        mean,
        cov,
        size=_shape(size),
        refuses_nan=not is_legacy(),
        kind=ndarray,
    )
    if check_valid in ("warn", "raise"):
        matrix, tol = onp.asarray(cov, onp.float64), 1e-6 if tol is None else tol
        is_symmetric = onp.allclose(matrix, matrix.swapaxes(-1, -2), tol, tol)
        if not (is_symmetric and (onp.linalg.eigvalsh(matrix) > 0).all()):
            problem = "the covariance is not symmetric and positive definite."
            if check_valid == "raise":
                raise MXNetValueError(problem)
            warnings.warn(problem, RuntimeWarning, stacklevel=2)
    return samples


def randint(
    low: int,
    high: int | None = None,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Integers from ``low`` up to, but not including, ``high``; or from 0 up to ``low``."""
    low, high = (0, low) if high is None else (low, high)
    dtype, device = as_dtype(dtype, getattr(out, "dtype", onp.int64)), placement(device, ctx, out)
    return integers(low, high, _shape(size, out), dtype, kind=ndarray, device=device, out=out)


def choice(
    a: Any,
    size: ShapeLike = None,
    replace: bool = True,
    p: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Draws from the first axis of ``a``, or from ``range(a)``, in the order that they are made.

    Each item's chance is its share of ``p``, which need not sum to 1.
    """
    size = () if size is None else as_shape(size)
    if isinstance(p, list | tuple | onp.ndarray):
        NON_NEGATIVE.check(p=p)
        needed = math.prod(size) if not replace else min(1, math.prod(size))
        if onp.count_nonzero(p) < needed:
            raise MXNetValueError(
                "too few items have any chance.",
                expected=f"{needed} above 0 in p",
                got=onp.count_nonzero(p),
            )
    items, count = (None, int(a)) if isinstance(a, numbers.Integral) else (a, None)
    return invoke(
        choosing.choice,
        items,
        p,
        a=count,
        size=size,
        replace=bool(replace),
        device=placement(device, ctx, out),
        kind=ndarray,
        out=out,
    )


def multinomial(
    n: int,
    pvals: Any,
    size: ShapeLike = None,
    *,
    device: Device | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """How many of ``n`` trials fall in each class; the last has the chance that the others leave."""
    COUNT.check(n=n)
    size, device = _shape(size), placement(device, ctx)
    if is_known := not isinstance(pvals, Array):
        pvals = onp.array(pvals, onp.float64)
        PROBABILITY.check(pvals=pvals)
        if pvals.ndim == 1 and pvals.sum() > 1 + choosing.SUM_TOLERANCE:
            raise MXNetValueError("pvals sum to more than 1.", got=pvals.sum())
        pvals = adopt(pvals, device, ndarray)
    if pvals.ndim != 1:
        raise MXNetValueError("pvals must be a vector.", got=f"shape {pvals.shape}")
    at_most = None
    if isinstance(n, numbers.Real) and isinstance(cells := math.prod(size) * pvals.size, int):
        bound = 1 << max(0, int(n) - 1).bit_length()  # rounded up, so that n may vary
        at_most = bound if bound * cells <= _MOST_TRIALS else None
    return invoke(
        choosing.multinomial,
        n,
        pvals,
        shape=size,
        dtype=as_dtype(onp.int64),
        at_most=at_most,
        checks_sum=not is_known,
        device=device,
        kind=ndarray,
    )


def shuffle(x: ndarray) -> None:
    """Put the items along the first axis of ``x`` in a random order, in place."""
    if not isinstance(x, Array):
        raise MXNetTypeError(
            "shuffle changes an array in place.",
            got=type(x).__name__,
            fix="use Python's random.shuffle for a list, and NumPy's for its own arrays",
        )
    invoke(choosing.shuffle, x, out=x)
