"""Distributions of counts: of events in time, and of trials that succeed or fail."""

from __future__ import annotations

from typing import Any, ClassVar

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.ir.array_type import Shape
from gluonish._ops import sampling
from gluonish._ops.domains import COUNT, NON_NEGATIVE, PROBABILITY
from gluonish.gluon.probability._math import (
    finite,
    gammaln,
    log1p,
    operand,
    sigmoid,
    softplus,
    supported,
    xlog1py,
    xlogy,
)
from gluonish.gluon.probability.constraint import (
    Boolean,
    GreaterThanEq,
    Interval,
    NonNegativeInteger,
    Positive,
    Real,
)
from gluonish.gluon.probability.distributions._base import (
    Distribution,
    ExponentialFamily,
    the_one_of,
)
from gluonish.gluon.probability.utils import cached_property, prob2logit
from gluonish.numpy._drawing import draw
from gluonish.numpy._ufunc import are_numbers

__all__ = ["Bernoulli", "Binomial", "Geometric", "NegativeBinomial", "Poisson"]

_LEAST_CHANCE = 1e-12  # MXNet adds it to a Bernoulli's probabilities, so that a loss stays finite


def log_choose(n: Any, k: Any) -> Any:
    """The logarithm of the binomial coefficient."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


class Poisson(ExponentialFamily):
    """The count of independent events, of which ``rate`` are expected.

    The chance of ``k`` is ``rate**k * exp(-rate) / k!``.

    Args:
        rate: the mean, above 0.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Poisson(2)
        >>> print(d.mean, d.log_prob(np.array([0])))
        2 [-2.]
    """

    rate: Any
    support = NonNegativeInteger()
    arg_constraints: ClassVar = {"rate": Positive()}

    def __init__(self, rate: Any = 1.0, validate_args: bool | None = None) -> None:
        self._set_parameters(rate=rate)
        super().__init__(0, validate_args)

    @property
    def mean(self) -> Any:
        return self.rate

    variance = mean

    def _log_prob(self, x: Any) -> Any:
        return supported(x, x < 0, lambda x: xlogy(x, self.rate) - self.rate - gammaln(x + 1))

    def _draw(self, shape: Shape) -> Any:
        NON_NEGATIVE.check(rate=self.rate)
        return draw(sampling.poisson, self.rate, size=shape, device=None, ctx=None)


class Trials(Distribution):
    """Trials that succeed with the chance ``prob``, or ``sigmoid(logit)``.

    It computes with the form that it was given, since the other loses the extremes.
    """

    support: Any = NonNegativeInteger()
    arg_constraints: ClassVar = {"prob": Interval(0, 1), "logit": Real()}

    def __init__(
        self, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        self._set_parameters(**the_one_of(prob=prob, logit=logit))
        Distribution.__init__(self, 0, validate_args)

    @cached_property
    def prob(self) -> Any:
        """The chance of success."""
        return sigmoid(self.logit)

    @cached_property
    def logit(self) -> Any:
        """The log-odds of success."""
        return prob2logit(self.prob)

    @property
    def _has_logit(self) -> bool:
        return "logit" in self._event_axes

    def _chances(self) -> tuple[Any, Any]:
        """Those of success and of failure."""
        if self._has_logit:
            return sigmoid(self.logit), sigmoid(-self.logit)
        PROBABILITY.check(prob=self.prob)
        return self.prob, 1 - self.prob

    def _log_chance(self, successes: Any, failures: Any) -> Any:
        """The logarithm of the chance of one sequence with so many of each."""
        if not self._has_logit:
            return xlogy(successes, self.prob) + xlog1py(failures, -self.prob)
        logit = finite(self.logit)
        return -(successes * softplus(-logit) + failures * softplus(logit))


class Bernoulli(Trials, ExponentialFamily):
    """1 with the chance ``prob``, or ``sigmoid(logit)``, and otherwise 0. Give one of the two.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Bernoulli(prob=0.25)
        >>> print(d.mean, d.log_prob(np.array([1])))
        0.25 [-1.3862944]
    """

    support = Boolean()

    @property
    def mean(self) -> Any:
        return self._chances()[0]

    @property
    def variance(self) -> Any:
        success, failure = self._chances()
        return success * failure

    def entropy(self) -> Any:
        return -self._log_chance(*self._chances())

    def _log_prob(self, x: Any) -> Any:
        if self._has_logit:  # with one softplus, since this is the loss of whole pictures
            against = -finite(self.logit)
            return (1 - x) * against - softplus(against)
        success, failure = (chance + _LEAST_CHANCE for chance in self._chances())
        return xlogy(x, success) + xlogy(1 - x, failure)

    def _draw(self, shape: Shape) -> Any:
        return npx.random.bernoulli(self.mean, size=shape)


class Geometric(Trials):
    """The failures before the first success, whose chance is ``prob`` or ``sigmoid(logit)``.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Geometric(prob=0.25)
        >>> print(d.mean, d.log_prob(np.array([0])))
        3.0 [-1.3862944]
    """

    @property
    def mean(self) -> Any:
        success, failure = self._chances()
        return failure / success

    @property
    def variance(self) -> Any:
        return self.mean / self._chances()[0]

    def entropy(self) -> Any:
        return -self._log_chance(1, self.mean)

    def _log_prob(self, x: Any) -> Any:
        return supported(x, x < 0, lambda x: self._log_chance(1, x))

    def _draw(self, shape: Shape) -> Any:
        rate = softplus(self.logit) if self._has_logit else -log1p(-self._chances()[0])
        wait = np.random.exponential(size=shape, device=self._device()) / rate
        return np.floor(npx.stop_gradient(wait))


class Binomial(Trials):
    """The successes in ``n`` trials, each with the chance ``prob`` or ``sigmoid(logit)``.

    Args:
        n: the number of trials.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.Binomial(4, prob=0.5)
        >>> print(d.mean, d.log_prob(np.array([2])))
        2.0 [-0.98082924]
    """

    def __init__(
        self, n: Any = 1, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        COUNT.check(n=n)
        self.n = operand(n)
        if not are_numbers(n):  # a number stays one when the batch is broadcast
            self._set_parameters(n=self.n)
        super().__init__(prob, logit, validate_args)

    @property
    def mean(self) -> Any:
        return self.n * self._chances()[0]

    @property
    def variance(self) -> Any:
        return self.mean * self._chances()[1]

    def _log_prob(self, x: Any) -> Any:
        n = self.n
        is_outside = np.logical_or(x < 0, x > n)
        return supported(x, is_outside, lambda x: log_choose(n, x) + self._log_chance(x, n - x), 0)

    def _draw(self, shape: Shape) -> Any:
        success = self._chances()[0]
        return draw(sampling.binomial, self.n, success, size=shape, device=None, ctx=None)


class NegativeBinomial(Trials):
    """The failures before ``n`` successes, each with the chance ``prob`` or ``sigmoid(logit)``.

    That is the density of MXNet's, whose samples and moments swap success and failure.

    Args:
        n: the number of successes.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.NegativeBinomial(2, prob=0.5)
        >>> print(d.mean, d.log_prob(np.array([0])))
        2.0 [-1.3862944]
    """

    n: Any
    arg_constraints: ClassVar = {"n": GreaterThanEq(0), **Trials.arg_constraints}

    def __init__(
        self, n: Any, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        self._set_parameters(n=n)
        super().__init__(prob, logit, validate_args)

    @property
    def mean(self) -> Any:
        success, failure = self._chances()
        return self.n * failure / success

    @property
    def variance(self) -> Any:
        return self.mean / self._chances()[0]

    def _log_prob(self, x: Any) -> Any:
        n = self.n
        return supported(x, x < 0, lambda x: log_choose(x + n - 1, x) + self._log_chance(n, x))

    def _draw(self, shape: Shape) -> Any:
        NON_NEGATIVE.check(n=self.n)
        success = self._chances()[0]
        return draw(sampling.negative_binomial, self.n, success, size=shape, device=None, ctx=None)
