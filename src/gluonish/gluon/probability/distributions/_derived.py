"""Distributions of positive numbers that are transformations of simpler ones."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from gluonish import numpy as np
from gluonish.gluon.probability._math import EULER, defined_if, gammaln, supported, xlogy
from gluonish.gluon.probability.constraint import GreaterThan, Positive
from gluonish.gluon.probability.distributions._base import Distribution
from gluonish.gluon.probability.distributions._gamma import Exponential
from gluonish.gluon.probability.distributions._location_scale import Cauchy, Normal
from gluonish.gluon.probability.distributions._wrappers import TransformedDistribution
from gluonish.gluon.probability.transformation import (
    AbsTransform,
    AffineTransform,
    ExpTransform,
    PowerTransform,
)

__all__ = ["HalfCauchy", "HalfNormal", "Pareto", "Weibull"]


class Derived(TransformedDistribution):
    """Its base and its transformations follow from its parameters, so it can be broadcast."""

    def _batch_of_exponentials(self) -> Exponential:
        """A base with a standard exponential for each member of the batch."""
        ones = np.ones(self._batch(), np.float32, device=self._device()) if self._device() else 1.0
        return Exponential(ones, validate_args=False)


class _Folded(Derived):
    """The magnitude of a variable that is symmetric about 0."""

    scale: Any
    has_grad = True
    support = Positive()
    arg_constraints: ClassVar = {"scale": Positive()}
    _transforms = (AbsTransform(),)
    _symmetric: Any

    def __init__(self, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(scale=scale)
        Distribution.__init__(self, 0, validate_args)

    @property
    def _base_dist(self) -> Any:
        return self._symmetric(0, self.scale, validate_args=False)

    def entropy(self) -> Any:
        return self._base_dist.entropy() - math.log(2)

    def _log_prob(self, x: Any) -> Any:
        return supported(x, x < 0, lambda x: self._base_dist.log_prob(x) + math.log(2))

    def _cdf(self, x: Any) -> Any:
        return 2 * self._base_dist.cdf(np.maximum(x, 0)) - 1

    def _icdf(self, p: Any) -> Any:
        return self._base_dist.icdf((1 + p) / 2)


class HalfNormal(_Folded):
    """The magnitude of a ``Normal(0, scale)``.

    Args:
        scale: its width, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.HalfNormal(1)
        >>> print(d.mean, d.log_prob(np.array([0])))
        0.7978845608028654 [-0.22579134]
    """

    loc = 0
    _symmetric = Normal

    @property
    def mean(self) -> Any:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Any:
        return self.scale**2 * (1 - 2 / math.pi)


class HalfCauchy(_Folded):
    """The magnitude of a ``Cauchy(0, scale)``. Its moments are infinite.

    Args:
        scale: its width, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.HalfCauchy(1)
        >>> print(d.log_prob(np.array([0])))
        [-0.45158267]
    """

    _symmetric = Cauchy

    @property
    def mean(self) -> Any:
        return self.scale * math.inf

    variance = mean


class Weibull(Derived):
    """The distribution function is ``1 - exp(-(x / scale)**concentration)``.

    Args:
        concentration: its shape, above 0.
        scale: its width, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Weibull(1, 2)
        >>> print(d.mean, d.log_prob(np.array([1])))
        2.0 [-1.1931472]
    """

    concentration: Any
    scale: Any
    has_grad = True
    support = Positive()
    arg_constraints: ClassVar = {"scale": Positive(), "concentration": Positive()}
    _base_dist = property(Derived._batch_of_exponentials)

    def __init__(
        self, concentration: Any, scale: Any = 1.0, validate_args: bool | None = None
    ) -> None:
        self._set_parameters(concentration=concentration, scale=scale)
        Distribution.__init__(self, 0, validate_args)

    @property
    def _transforms(self) -> Any:
        return PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)

    @property
    def mean(self) -> Any:
        return self.scale * np.exp(gammaln(1 + 1 / self.concentration))

    @property
    def variance(self) -> Any:
        return self.scale**2 * np.exp(gammaln(1 + 2 / self.concentration)) - self.mean**2

    def entropy(self) -> Any:
        return EULER * (1 - 1 / self.concentration) + np.log(self.scale / self.concentration) + 1

    def _log_prob(self, x: Any) -> Any:
        k, z = self.concentration, x / self.scale
        return supported(z, z < 0, lambda z: np.log(k / self.scale) + xlogy(k - 1, z) - z**k)

    def _cdf(self, x: Any) -> Any:
        return super()._cdf(np.maximum(x, 0))


class Pareto(Derived):
    """From ``scale`` up, the distribution function is ``1 - (scale / x)**alpha``.

    Args:
        alpha: the power of its tail, above 0.
        scale: the least value, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Pareto(2, 1)
        >>> print(d.mean, d.log_prob(np.array([2])))
        2.0 [-1.3862944]
    """

    alpha: Any
    scale: Any
    has_grad = True
    arg_constraints: ClassVar = {"scale": Positive(), "alpha": Positive()}
    _base_dist = property(Derived._batch_of_exponentials)

    def __init__(self, alpha: Any, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(alpha=alpha, scale=scale)
        Distribution.__init__(self, 0, validate_args)

    @property
    def _transforms(self) -> Any:
        return AffineTransform(0, 1 / self.alpha), ExpTransform(), AffineTransform(0, self.scale)

    @property
    def support(self) -> Any:
        return GreaterThan(self.scale)

    @property
    def mean(self) -> Any:
        a = self.alpha
        return self.scale * defined_if(a > 1, lambda: a / (a - 1), math.inf)

    @property
    def variance(self) -> Any:
        a = self.alpha
        return self.scale**2 * defined_if(a > 2, lambda: a / ((a - 1) ** 2 * (a - 2)), math.inf)

    def entropy(self) -> Any:
        return np.log(self.scale / self.alpha) + 1 / self.alpha + 1

    def _log_prob(self, x: Any) -> Any:
        a, least = self.alpha, self.scale
        return supported(x / least, x < least, lambda z: np.log(a / least) - (a + 1) * np.log(z))

    def _cdf(self, x: Any) -> Any:
        return super()._cdf(np.maximum(x, self.scale))
