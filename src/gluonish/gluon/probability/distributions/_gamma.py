"""The gamma distribution, its special cases, and ratios of gamma variables."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from gluonish import numpy as np
from gluonish._core.ir.array_type import Shape
from gluonish._ops import sampling
from gluonish.gluon.probability._math import (
    defined_if,
    digamma,
    gammaln,
    log_beta,
    supported,
    xlog1py,
    xlogy,
)
from gluonish.gluon.probability.constraint import Positive, Real, UnitInterval
from gluonish.gluon.probability.distributions._base import Distribution, ExponentialFamily
from gluonish.gluon.probability.utils import cached_property

__all__ = ["Beta", "Chi2", "Exponential", "FisherSnedecor", "Gamma"]


class Exponential(ExponentialFamily):
    """Waiting times with mean ``scale``.

    The density is ``exp(-x / scale) / scale``.

    Args:
        scale: the mean, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Exponential(2)
        >>> print(d.mean, d.log_prob(np.array([0])))
        2 [-0.6931472]
    """

    scale: Any
    has_grad = True
    support = Positive()
    arg_constraints: ClassVar = {"scale": Positive()}

    def __init__(self, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(scale=scale)
        super().__init__(0, validate_args)

    @cached_property
    def rate(self) -> Any:
        """``1 / scale``."""
        return 1 / self.scale

    @property
    def mean(self) -> Any:
        return self.scale

    stddev = mean

    @property
    def variance(self) -> Any:
        return self.scale**2

    def entropy(self) -> Any:
        return 1 + np.log(self.scale)

    def _log_prob(self, x: Any) -> Any:
        return supported(x, x < 0, lambda x: -x / self.scale - np.log(self.scale))

    def _cdf(self, x: Any) -> Any:
        return -np.expm1(-np.maximum(x, 0) / self.scale)

    def _icdf(self, p: Any) -> Any:
        return -self.scale * np.log1p(-p)

    def _draw(self, shape: Shape) -> Any:
        return np.random.exponential(self.scale, shape)


class Gamma(ExponentialFamily):
    """The density goes as ``x**(shape - 1) * exp(-x / scale)``.

    Args:
        shape, scale: both above 0. The mean is their product.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Gamma(2, 3)
        >>> print(d.mean, d.log_prob(np.array([3])))
        6 [-2.0986123]
    """

    shape: Any
    scale: Any
    support = Real()  # as MXNet declares it
    arg_constraints: ClassVar = {"shape": Positive(), "scale": Positive()}

    def __init__(self, shape: Any, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(shape=shape, scale=scale)
        super().__init__(0, validate_args)

    @property
    def mean(self) -> Any:
        return self.shape * self.scale

    @property
    def variance(self) -> Any:
        return self.shape * self.scale**2

    def entropy(self) -> Any:
        k = self.shape
        return k + np.log(self.scale) + gammaln(k) + (1 - k) * digamma(k)

    def _log_prob(self, x: Any) -> Any:
        k, z = self.shape, x / self.scale
        standard = supported(z, z < 0, lambda z: xlogy(k - 1, z) - z)
        return standard - gammaln(k) - np.log(self.scale)

    def _draw(self, shape: Shape) -> Any:
        return self._gamma_family(sampling.gamma, shape, shape=self.shape, scale=1) * self.scale


class Chi2(Gamma):
    """The sum of the squares of ``df`` standard Gaussians.

    Args:
        df: the degrees of freedom, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Chi2(3)
        >>> print(d.mean, d.log_prob(np.array([1])))
        3.0 [-1.4189385]
    """

    df: Any
    scale = 2
    arg_constraints: ClassVar = {"df": Positive()}

    def __init__(self, df: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(df=df)
        Distribution.__init__(self, 0, validate_args)

    @cached_property
    def shape(self) -> Any:
        """Half of ``df``."""
        return self.df / 2


class Beta(ExponentialFamily):
    """From 0 to 1, the density goes as ``x**(alpha - 1) * (1 - x)**(beta - 1)``.

    Args:
        alpha, beta: its two shapes, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Beta(2, 6)
        >>> print(d.mean, d.log_prob(np.array([0.5])))
        0.25 [-0.4212134]
    """

    alpha: Any
    beta: Any
    support = UnitInterval()
    arg_constraints: ClassVar = {"alpha": Positive(), "beta": Positive()}

    def __init__(self, alpha: Any, beta: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(alpha=alpha, beta=beta)
        super().__init__(0, validate_args)

    @property
    def mean(self) -> Any:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Any:
        total = self.alpha + self.beta
        return self.alpha * self.beta / (total**2 * (total + 1))

    def entropy(self) -> Any:
        a, b = self.alpha, self.beta
        both = digamma(a + b)
        return log_beta(a, b) - (a - 1) * (digamma(a) - both) - (b - 1) * (digamma(b) - both)

    def _log_prob(self, x: Any) -> Any:
        a, b = self.alpha, self.beta
        is_outside = np.logical_or(x < 0, x > 1)
        unscaled = supported(x, is_outside, lambda x: xlogy(a - 1, x) + xlog1py(b - 1, -x), 0.5)
        return unscaled - log_beta(a, b)

    def _draw(self, shape: Shape) -> Any:
        return self._gamma_family(sampling.beta, shape, alpha=self.alpha, beta=self.beta)


class FisherSnedecor(Distribution):
    """Fisher's F: the ratio of two mean squares, with ``df1`` and ``df2`` degrees of freedom.

    Args:
        df1, df2: those of the numerator and of the denominator.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.FisherSnedecor(2, 4)
        >>> print(d.mean, d.log_prob(np.array([1])))
        2.0 [-1.2163953]
    """

    df1: Any
    df2: Any
    support = Positive()
    arg_constraints: ClassVar = {"df1": Positive(), "df2": Positive()}

    def __init__(self, df1: Any, df2: Any, validate_args: bool | None = None) -> None:
        self._set_parameters(df1=df1, df2=df2)
        super().__init__(0, validate_args)

    @property
    def mean(self) -> Any:
        return defined_if(self.df2 > 2, lambda: self.df2 / (self.df2 - 2), math.nan)

    @property
    def variance(self) -> Any:
        m, n = self.df1, self.df2
        return defined_if(n > 4, lambda: 2 * self.mean**2 * (m + n - 2) / (m * (n - 4)), math.nan)

    def _log_prob(self, x: Any) -> Any:
        a, b = self.df1 / 2, self.df2 / 2
        z, constant = x * a / b, np.log(a / b) - log_beta(a, b)
        return supported(z, z < 0, lambda z: xlogy(a - 1, z) - (a + b) * np.log1p(z)) + constant

    def _draw(self, shape: Shape) -> Any:
        above, below = (
            self._gamma_family(sampling.chisquare, shape, df=df) / df for df in (self.df1, self.df2)
        )
        return above / below
