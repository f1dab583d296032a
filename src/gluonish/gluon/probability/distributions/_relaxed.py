"""Continuous stand-ins for discrete choices, whose samples have gradients (Gumbel-softmax)."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import Shape
from gluonish.gluon.probability._math import gammaln, operand, softplus
from gluonish.gluon.probability.constraint import OpenInterval, Real, Simplex
from gluonish.gluon.probability.distributions._categorical import Classes
from gluonish.gluon.probability.distributions._counts import Trials
from gluonish.gluon.probability.distributions._wrappers import TransformedDistribution
from gluonish.gluon.probability.transformation import ExpTransform, SigmoidTransform

__all__ = ["RelaxedBernoulli", "RelaxedOneHotCategorical"]


class _HeatedTrials(Trials):
    T: Any
    has_grad = True

    def __init__(
        self, T: Any, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        self._set_parameters(T=T)
        super().__init__(prob, logit, validate_args)


@tagged("gluonish.gluon.probability:logit of a relaxed Bernoulli")
class _LogitRelaxedBernoulli(_HeatedTrials):
    support = Real()

    def _log_prob(self, x: Any) -> Any:
        gap = self.logit - self.T * x
        return np.log(self.T) - softplus(gap) - softplus(-gap)

    def _draw(self, shape: Shape) -> Any:
        return (self.logit + np.random.logistic(size=shape, device=self._device())) / self.T


class RelaxedBernoulli(_HeatedTrials, TransformedDistribution):
    """``sigmoid((logit + noise) / T)`` with logistic noise: a ``Bernoulli`` as ``T`` goes to 0.

    Args:
        T: the temperature.
        prob: the chance of a sample above one half.
        logit: in place of ``prob``, its log-odds.

    Shape:
        Parameters broadcast to the shape of a batch, which is that of a sample and of its ``log_prob``.

    Examples:
        >>> d = probability.RelaxedBernoulli(0.5, prob=np.array([0.5]))
        >>> print(d.log_prob(np.array([0.5])))
        [-0.6931472]
    """

    support = OpenInterval(0, 1)
    _transforms = (SigmoidTransform(),)

    @property
    def _base_dist(self) -> Any:
        given = {name: getattr(self, name) for name in self._event_axes}
        return _LogitRelaxedBernoulli(**given, validate_args=False)


class _HeatedClasses(Classes):
    has_grad = True

    def __init__(
        self,
        T: Any,
        num_events: int,
        prob: Any = None,
        logit: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        self.T = operand(T)
        super().__init__(num_events, prob, logit, validate_args)


@tagged("gluonish.gluon.probability:log of a relaxed one-hot")
class _LogRelaxedOneHotCategorical(_HeatedClasses):
    support = Real()

    def _log_prob(self, x: Any) -> Any:
        k = self.num_events
        terms = npx.log_softmax(self.logit - self.T * x) + np.log(self.T) * (k - 1) / k
        return terms.sum(-1) + gammaln(k)

    def _draw(self, shape: Shape) -> Any:
        size = (*shape, self.logit.shape[-1])
        return npx.log_softmax(np.random.gumbel(self.logit / self.T, 1 / self.T, size))


class RelaxedOneHotCategorical(_HeatedClasses, TransformedDistribution):
    """``softmax((logit + noise) / T)`` with Gumbel noise: a ``OneHotCategorical`` as ``T`` goes to 0.

    Args:
        T: the temperature; an array broadcasts against ``prob`` or ``logit``.
        num_events: the number of classes.
        prob: the chance of each to be a sample's largest, along the last axis.
        logit: in place of ``prob``, scores whose softmax it is.

    Shape:
        The parameters' last axis is the event's, and the others broadcast to the shape of a batch.
        ``log_prob`` has that shape.

    Examples:
        >>> d = probability.RelaxedOneHotCategorical(0.5, 2, prob=np.array([0.5, 0.5]))
        >>> print(d.log_prob(np.array([0.5, 0.5])))
        -0.6931472
    """

    support = Simplex()
    _transforms = (ExpTransform(),)

    @property
    def _base_dist(self) -> Any:
        given = {name: getattr(self, name) for name in self._event_axes}
        return _LogRelaxedOneHotCategorical(self.T, self.num_events, **given, validate_args=False)
