"""Choices among classes: as an index, as a one-hot vector, and as counts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.array_type import Shape
from gluonish._ops.common import broadcast_shape
from gluonish._ops.domains import COUNT
from gluonish.gluon.probability._math import finite, gammaln
from gluonish.gluon.probability.constraint import IntegerInterval, Real, Simplex
from gluonish.gluon.probability.distributions._base import Distribution, the_one_of
from gluonish.gluon.probability.utils import cached_property, prob2logit
from gluonish.numpy._ufunc import are_numbers

__all__ = ["Categorical", "Multinomial", "OneHotCategorical"]


class Classes(Distribution):
    """Classes with the chances ``prob``, or ``softmax(logit)``, along the last axis."""

    arg_constraints: ClassVar = {"prob": Simplex(), "logit": Real()}
    _sample_axes = 1

    def __init__(
        self,
        num_events: int,
        prob: Any = None,
        logit: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        if not num_events > 0:
            raise MXNetValueError("bad num_events.", expected="1 or more", got=num_events)
        self.num_events = int(num_events) if are_numbers(num_events) else num_events
        self._set_parameters(1, **the_one_of(prob=prob, logit=logit))
        Distribution.__init__(self, self._sample_axes, validate_args)

    @cached_property
    def prob(self) -> Any:
        """The chance of each class."""
        return self._chances()

    @cached_property
    def logit(self) -> Any:
        """The logarithms of the chances, but for a constant."""
        return self._log_chances()

    def _chances(self) -> Any:
        return npx.softmax(self.logit) if "logit" in self._event_axes else self.prob

    def _log_chances(self) -> Any:
        if "logit" in self._event_axes:
            return npx.log_softmax(self.logit)
        return prob2logit(self.prob, binary=False)

    def _log_chance(self, counts: Any) -> Any:
        """The logarithm of the chance of one sequence with so many of each class."""
        return (counts * finite(self._log_chances())).sum(-1)

    def _for_each_row(self, sampler: Callable[[Any, Any], Any], shape: Shape) -> Any:
        """Samples of this shape, from a ``sampler(chances, n)`` that adds ``n`` after the rows."""
        chances = npx.stop_gradient(self._chances())
        split = len(shape) - (chances.ndim - 1)
        leading, rows = shape[:split], shape[split:]
        samples = sampler(np.broadcast_to(chances, (*rows, chances.shape[-1])), math.prod(leading))
        event = samples.shape[len(rows) + 1 :]
        return np.moveaxis(samples, len(rows), 0).reshape((*shape, *event))


class _OneChoice(Classes):
    def entropy(self) -> Any:
        return -self._log_chance(self._chances())

    def _indices(self, shape: Shape) -> Any:
        return self._for_each_row(lambda p, n: npx.random.categorical(p, n, dtype=np.int64), shape)

    def _every_index(self) -> Any:
        batch, given = self._batch(), getattr(self, *self._event_axes)
        dtype = np.promote_types(given.dtype, np.float32)
        indices = np.arange(self.num_events, dtype=dtype, device=given.device)
        return np.broadcast_to(indices.reshape(-1, *[1] * len(batch)), (self.num_events, *batch))


class Categorical(_OneChoice):
    """The index of one of ``num_events`` classes, as int64.

    Args:
        num_events: the number of classes.
        prob: their chances, along the last axis.
        logit: in place of ``prob``, scores whose softmax it is.
        validate_args: as for ``Distribution``. Without it, an index out of range counts as the nearest.

    Shape:
        ``prob`` is ``(*batch, num_events)``. A sample and its ``log_prob`` have the shape of the batch.

    Examples:
        >>> d = probability.Categorical(3, prob=np.array([0.2, 0.3, 0.5]))
        >>> print(d.log_prob(np.array(2)))
        -0.6931472
    """

    has_enumerate_support = True
    _sample_axes = 0

    @property
    def support(self) -> Any:
        return IntegerInterval(0, self.num_events - 1)

    def enumerate_support(self) -> Any:
        return self._every_index()

    def _log_prob(self, x: Any) -> Any:
        table = self._log_chances()
        index = np.array(x, device=table.device) if are_numbers(x) else x
        *rows, classes = table.shape
        shape = broadcast_shape(index.shape, tuple(rows))
        if shape == tuple(rows):
            return npx.pick(table, np.broadcast_to(index, shape))
        # Rows are read many times, and broadcasting them would cost a row for each value.
        starts = np.arange(math.prod(rows), dtype=np.int64, device=table.device) * classes
        places = starts.reshape(rows) + np.clip(index, 0, classes - 1).astype(np.int64)
        return np.take(table.reshape(-1), places, mode="clip")

    def _draw(self, shape: Shape) -> Any:
        return self._indices(shape)


class OneHotCategorical(_OneChoice):
    """A ``Categorical``, with the same arguments, whose values are one-hot vectors.

    Shape:
        The parameters' last axis is the event's, and the others broadcast to the shape of a batch.
        ``log_prob`` has that shape.

    Examples:
        >>> d = probability.OneHotCategorical(2, prob=np.array([0.25, 0.75]))
        >>> print(d.log_prob(np.array([1, 0])))
        -1.3862944
    """

    support = Simplex()

    @property
    def mean(self) -> Any:
        return self._chances()

    @property
    def variance(self) -> Any:
        return self.mean * (1 - self.mean)

    def enumerate_support(self) -> Any:
        return npx.one_hot(self._every_index(), self.num_events)

    def _log_prob(self, x: Any) -> Any:
        return self._log_chance(x)

    def _draw(self, shape: Shape) -> Any:
        return npx.one_hot(self._indices(shape), self.num_events)


class Multinomial(Classes):
    """How often each class comes up in ``total_count`` draws from a ``Categorical``.

    ``log_prob`` takes the number of draws from each value, so those may differ.

    Args:
        total_count: the number of draws in a sample.

    Shape:
        The parameters' last axis is the event's, and the others broadcast to the shape of a batch.
        ``log_prob`` has that shape.

    Examples:
        >>> d = probability.Multinomial(2, prob=np.array([0.5, 0.5]), total_count=4)
        >>> print(d.mean, d.log_prob(np.array([2, 2])))
        [2. 2.] -0.98082924
    """

    def __init__(
        self,
        num_events: int,
        prob: Any = None,
        logit: Any = None,
        total_count: Any = 1,
        validate_args: bool | None = None,
    ) -> None:
        if not are_numbers(total_count):
            got = type(total_count).__name__
            raise MXNetValueError("bad total_count.", expected="one number", got=got)
        COUNT.check(total_count=total_count)
        self.total_count = total_count
        super().__init__(num_events, prob, logit, validate_args)

    @property
    def support(self) -> Any:
        return IntegerInterval(0, self.total_count)

    @property
    def mean(self) -> Any:
        return self.total_count * self._chances()

    @property
    def variance(self) -> Any:
        return self.mean * (1 - self._chances())

    def _log_prob(self, x: Any) -> Any:
        return gammaln(x.sum(-1) + 1) - gammaln(x + 1).sum(-1) + self._log_chance(x)

    def _draw(self, shape: Shape) -> Any:
        def counts(weights: Any, n: Any) -> Any:
            chances = weights / weights.sum(-1, keepdims=True)
            return npx.random.multinomial(self.total_count, chances, n)

        return self._for_each_row(counts, shape)
