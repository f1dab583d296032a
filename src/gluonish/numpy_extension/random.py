"""Samplers that NumPy lacks."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_shape
from gluonish._core.runtime.device import Device
from gluonish._ops import sampling
from gluonish._ops.domains import PROBABILITY
from gluonish.ndarray._sampling import (
    sample_categorical as categorical,
    sample_counts as multinomial,
)
from gluonish.numpy import random
from gluonish.numpy._drawing import draw
from gluonish.numpy._ndarray import ndarray

__all__ = ["bernoulli", "categorical", "multinomial", "normal_n", "seed", "uniform_n"]


def seed(seed: int, device: Device | str = "all", *, ctx: Device | str | None = None) -> None:
    """Seed the random numbers of every device, or of one.

    Args:
        seed: an integer.
        device, ctx: ``"all"``, or one device.

    Examples:
        >>> npx.seed(1)
        >>> first = np.random.uniform()
        >>> npx.seed(1)
        >>> print(first == np.random.uniform())
        True
    """
    random.seed(seed, device, ctx=ctx)


def bernoulli(
    prob: Any = None,
    logit: Any = None,
    size: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Ones with the chance ``prob``, or ``sigmoid(logit)``, and otherwise zeros.

    Args:
        prob, logit: a number or an array; give one of the two.
        size: the result's shape; by default the parameter's.

    Examples:
        >>> print(npx.random.bernoulli(prob=np.array([0, 1])))
        [0. 1.]
    """
    if (prob is None) == (logit is None):
        got = "neither" if prob is None else "both"
        raise MXNetValueError("bernoulli needs one of prob and logit.", got=got)
    if logit is None:
        PROBABILITY.check(prob=prob)
        sampler, parameter = sampling.bernoulli, prob
    else:
        sampler, parameter = sampling.bernoulli_by_logit, logit
    return draw(sampler, parameter, size=size, dtype=dtype, device=device, ctx=ctx, out=out)


def _before_parameters(batch_shape: ShapeLike) -> ShapeLike:
    return None if batch_shape is None else (-2, *as_shape(batch_shape))


def uniform_n(
    low: Any = 0.0,
    high: Any = 1.0,
    batch_shape: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """``np.random.uniform``, with ``batch_shape`` put before the shape of the parameters.

    Args:
        low, high: the ends, which broadcast.
        batch_shape: the first sizes of the result.

    Examples:
        >>> npx.random.uniform_n(np.zeros(3), 1, batch_shape=(5,)).shape
        (5, 3)
    """
    return random.uniform(low, high, _before_parameters(batch_shape), dtype, device, ctx=ctx)


def normal_n(
    loc: Any = 0.0,
    scale: Any = 1.0,
    batch_shape: ShapeLike = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """``np.random.normal``, with ``batch_shape`` put before the shape of the parameters.

    Args:
        loc, scale: the mean and the standard deviation, which broadcast.
        batch_shape: the first sizes of the result.

    Examples:
        >>> npx.random.normal_n(np.zeros(3), 1, batch_shape=(5,)).shape
        (5, 3)
    """
    return random.normal(loc, scale, _before_parameters(batch_shape), dtype, device, ctx=ctx)


_publish(globals())
