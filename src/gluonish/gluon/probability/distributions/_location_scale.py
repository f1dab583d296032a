"""Distributions on the real line that are a standard one, stretched and moved."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from gluonish import numpy as np
from gluonish._core.ir.array_type import Shape
from gluonish._ops import sampling
from gluonish.gluon.probability._math import (
    EULER,
    LOG_ROOT_TWO_PI,
    defined_if,
    digamma,
    erf,
    erfinv,
    log_beta,
    supported,
)
from gluonish.gluon.probability.constraint import Interval, Positive, Real
from gluonish.gluon.probability.distributions._base import Distribution, ExponentialFamily

__all__ = ["Cauchy", "Gumbel", "Laplace", "Normal", "StudentT", "Uniform"]


class _LocationScale(Distribution):
    """``loc + scale * z``. A subclass describes the standard variable ``z``."""

    loc: Any
    scale: Any
    support = Real()
    arg_constraints: ClassVar = {"loc": Real(), "scale": Positive()}
    _standard_variance: Any
    _standard_entropy: Any

    def __init__(self, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(loc=loc, scale=scale)
        super().__init__(0, validate_args)

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def variance(self) -> Any:
        return self._standard_variance * self.scale**2

    @property
    def stddev(self) -> Any:
        return self._standard_variance**0.5 * self.scale

    def entropy(self) -> Any:
        return self._standard_entropy + np.log(self.scale)

    def _log_prob(self, x: Any) -> Any:
        return self._standard_log_prob((x - self.loc) / self.scale) - np.log(self.scale)

    def _cdf(self, x: Any) -> Any:
        return self._standard_cdf((x - self.loc) / self.scale)

    def _icdf(self, p: Any) -> Any:
        return self.loc + self.scale * self._standard_icdf(p)

    def _standard_log_prob(self, z: Any) -> Any:
        raise self._missing("log_prob")

    def _standard_cdf(self, z: Any) -> Any:
        raise self._missing("cdf")

    def _standard_icdf(self, p: Any) -> Any:
        raise self._missing("icdf")


class Normal(_LocationScale, ExponentialFamily):
    """The Gaussian with mean ``loc`` and standard deviation ``scale``.

    The density is ``exp(-((x - loc) / scale) ** 2 / 2) / (scale * sqrt(2 * pi))``.

    Args:
        loc: the mean.
        scale: the standard deviation, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Normal(0, 1)
        >>> print(d.mean, d.log_prob(np.array([0])))
        0 [-0.9189385]
    """

    has_grad = True
    _standard_variance, _standard_entropy = 1, LOG_ROOT_TWO_PI + 0.5

    def _standard_log_prob(self, z: Any) -> Any:
        return -0.5 * np.square(z) - LOG_ROOT_TWO_PI

    def _standard_cdf(self, z: Any) -> Any:
        return (1 + erf(z / math.sqrt(2))) / 2

    def _standard_icdf(self, p: Any) -> Any:
        return math.sqrt(2) * erfinv(2 * p - 1)

    def _draw(self, shape: Shape) -> Any:
        return np.random.normal(self.loc, self.scale, shape)


class Laplace(_LocationScale):
    """The density falls as ``exp(-abs(x - loc) / scale)``. Samples have no gradient.

    Args:
        loc: its centre.
        scale: its width, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Laplace(0, 1)
        >>> print(d.mean, d.log_prob(np.array([1])))
        0 [-1.6931472]
    """

    _standard_variance, _standard_entropy = 2, 1 + math.log(2)

    def _standard_log_prob(self, z: Any) -> Any:
        return -np.abs(z) - math.log(2)

    def _standard_cdf(self, z: Any) -> Any:
        is_left = z < 0
        tail = np.exp(np.where(is_left, z, -z)) / 2  # unlike abs, this has a slope at 0
        return np.where(is_left, tail, 1 - tail)

    def _standard_icdf(self, p: Any) -> Any:
        is_left = p < 0.5
        z = np.log(2 * np.where(is_left, p, 1 - p))
        return np.where(is_left, z, -z)

    def _draw(self, shape: Shape) -> Any:
        return np.random.laplace(self.loc, self.scale, shape)


class Cauchy(_LocationScale):
    """The density falls as ``1 / (1 + ((x - loc) / scale)**2)``. Its moments are NaN.

    Args:
        loc: its centre.
        scale: its width, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Cauchy(0, 1)
        >>> print(d.log_prob(np.array([0])))
        [-1.1447299]
    """

    has_grad = True
    arg_constraints: ClassVar = {"loc": Real(), "scale": Real()}
    mean = variance = stddev = math.nan
    _standard_entropy = math.log(4 * math.pi)

    def _standard_log_prob(self, z: Any) -> Any:
        return -np.log1p(np.square(z)) - math.log(math.pi)

    def _standard_cdf(self, z: Any) -> Any:
        return np.arctan(z) / math.pi + 0.5

    def _standard_icdf(self, p: Any) -> Any:
        return np.tan(math.pi * (p - 0.5))

    def _draw(self, shape: Shape) -> Any:
        return self._icdf(np.random.uniform(size=shape, device=self._device()))


class Gumbel(_LocationScale):
    """The distribution function is ``exp(-exp((loc - x) / scale))``.

    Args:
        loc: its mode.
        scale: its width, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Gumbel(0, 1)
        >>> print(d.mean, d.log_prob(np.array([0])))
        0.5772156649015329 [-1.]
    """

    has_grad = True
    _standard_variance, _standard_entropy = math.pi**2 / 6, 1 + EULER

    def __init__(self, loc: Any, scale: Any = 1, validate_args: bool | None = None) -> None:
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Any:
        return self.loc + EULER * self.scale

    def _standard_log_prob(self, z: Any) -> Any:
        return -z - np.exp(-z)

    def _standard_cdf(self, z: Any) -> Any:
        return np.exp(-np.exp(-z))

    def _standard_icdf(self, p: Any) -> Any:
        return -np.log(-np.log(p))

    def _draw(self, shape: Shape) -> Any:
        return np.random.gumbel(self.loc, self.scale, shape)


class StudentT(_LocationScale):
    """Student's t with ``df`` degrees of freedom, stretched by ``scale`` and moved to ``loc``.

    Args:
        df: the degrees of freedom, above 0.
        loc: its centre.
        scale: its width, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.StudentT(3)
        >>> print(d.mean, d.log_prob(np.array([0])))
        0.0 [-1.0008888]
    """

    df: Any
    arg_constraints: ClassVar = {"df": Positive(), "loc": Real(), "scale": Real()}

    def __init__(
        self, df: Any, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool | None = None
    ) -> None:
        self._set_parameters(df=df)
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Any:
        return np.where(self.df > 1, self.loc, math.nan)

    @property
    def _standard_variance(self) -> Any:
        df = self.df
        return defined_if(df > 2, lambda: df / (df - 2), np.where(df > 1, math.inf, math.nan))

    @property
    def _standard_entropy(self) -> Any:
        half = self.df / 2
        return (half + 0.5) * (digamma(half + 0.5) - digamma(half)) + self._log_area()

    def _log_area(self) -> Any:
        return np.log(self.df) / 2 + log_beta(self.df / 2, 0.5)

    def _standard_log_prob(self, z: Any) -> Any:
        return -(self.df + 1) / 2 * np.log1p(np.square(z) / self.df) - self._log_area()

    def _draw(self, shape: Shape) -> Any:
        spread = np.sqrt(self._gamma_family(sampling.chisquare, shape, df=self.df) / self.df)
        return self.loc + self.scale * np.random.normal(size=shape, device=spread.device) / spread


class Uniform(Distribution):
    """Equal density from ``low`` to ``high``. Samples have no gradient.

    Args:
        low, high: its ends.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Uniform(0, 4)
        >>> print(d.mean, d.log_prob(np.array([1])))
        2.0 [-1.3862944]
    """

    low: Any
    high: Any
    arg_constraints: ClassVar = {"low": Real(), "high": Real()}

    def __init__(self, low: Any = 0.0, high: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(low=low, high=high)
        super().__init__(0, validate_args)

    @property
    def support(self) -> Any:
        return Interval(self.low, self.high)

    @property
    def mean(self) -> Any:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Any:
        return (self.high - self.low) ** 2 / 12

    def entropy(self) -> Any:
        return np.log(self.high - self.low)

    def _log_prob(self, x: Any) -> Any:
        is_outside = np.logical_or(x < self.low, x > self.high)
        return supported(x, is_outside, lambda x: 0 * x) - self.entropy()  # in the dtype of x

    def _cdf(self, x: Any) -> Any:
        return np.clip((x - self.low) / (self.high - self.low), 0, 1)

    def _icdf(self, p: Any) -> Any:
        return self.low + p * (self.high - self.low)

    def _draw(self, shape: Shape) -> Any:
        return np.random.uniform(self.low, self.high, shape)
