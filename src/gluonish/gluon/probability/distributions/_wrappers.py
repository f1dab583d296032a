"""Distributions that are made from another one."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from gluonish import numpy as np
from gluonish._core.ir.array_type import Shape, ShapeLike, as_sizes
from gluonish.gluon.probability._math import operand, sum_right_most
from gluonish.gluon.probability.distributions._base import Distribution
from gluonish.gluon.probability.transformation import ComposeTransform, Transformation

__all__ = ["Independent", "TransformedDistribution"]


class TransformedDistribution(Distribution):
    """The distribution of a transformed sample of another.

    Args:
        base_dist: that other. Its batch must cover the shapes of the transformations' parameters.
        transforms: a transformation, or a list that is applied from first to last.
        validate_args: whether a value's preimage must lie in the support of ``base_dist``.

    Examples:
        >>> d = probability.TransformedDistribution(
        ...     probability.Normal(0, 1), probability.ExpTransform()
        ... )
        >>> print(d.cdf(np.array([1])))
        [0.5]
    """

    arg_constraints: ClassVar = {}
    _base_dist: Any
    _transforms: Any

    def __init__(
        self,
        base_dist: Distribution,
        transforms: Transformation | Sequence[Transformation],
        validate_args: bool | None = None,
    ) -> None:
        self._base_dist = base_dist
        self._transforms = [transforms] if isinstance(transforms, Transformation) else [*transforms]
        super().__init__(max(base_dist.event_dim or 0, self._composed().event_dim), validate_args)

    def sample(self, size: ShapeLike = None) -> Any:
        return self._composed()(self._base_dist.sample(size))

    def sample_n(self, size: ShapeLike = None) -> Any:
        return self._composed()(self._base_dist.sample_n(size))

    def _composed(self) -> Transformation:
        return ComposeTransform(self._transforms)

    def _batch(self) -> Shape:
        return super()._batch() if self._event_axes else self._base_dist._batch()

    def _checked(self, value: Any) -> Any:
        has_support = type(self).support is not Distribution.support
        return super()._checked(value) if has_support else operand(value)

    def _checked_preimage(self, x: Any) -> Any:
        is_unchecked = self._validate_args and type(self).support is Distribution.support
        return self._base_dist._validate_samples(x) if is_unchecked else x

    def _log_prob(self, x: Any) -> Any:
        total = 0
        for transform in reversed(self._transforms):
            x, y = transform.inv(x), x
            stretch = transform.log_det_jacobian(x, y)
            total = total - sum_right_most(stretch, self.event_dim - transform.event_dim)
        base = self._base_dist
        log_density = base.log_prob(self._checked_preimage(x))
        return total + sum_right_most(log_density, self.event_dim - (base.event_dim or 0))

    def _cdf(self, x: Any) -> Any:
        return self._oriented(self._base_dist.cdf(self._checked_preimage(self._composed().inv(x))))

    def _icdf(self, p: Any) -> Any:
        return self._composed()(self._base_dist.icdf(self._oriented(p)))

    def _oriented(self, p: Any) -> Any:
        """A transformation that decreases swaps the two tails."""
        return np.where(self._composed().sign > 0, p, 1 - p)


class Independent(Distribution):
    """Another distribution, with the last axes of its batch taken together as one event.

    Args:
        base_distribution: that other, whose shapes ``sample`` keeps.
        reinterpreted_batch_ndims: how many axes ``log_prob`` and ``entropy`` sum over.
        validate_args: whether values must lie in the support.

    Examples:
        >>> d = probability.Independent(probability.Normal(np.zeros((4, 3)), 1), 1)
        >>> d.log_prob(d.sample()).shape
        (4,)
    """

    arg_constraints: ClassVar = {}

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        event_dim = reinterpreted_batch_ndims + (base_distribution.event_dim or 0)
        super().__init__(event_dim, validate_args)

    @property
    def has_enumerate_support(self) -> bool:
        """Whether the base can, and no axes are taken together."""
        return not self.reinterpreted_batch_ndims and self.base_dist.has_enumerate_support

    @property
    def support(self) -> Any:
        return self.base_dist.support

    @property
    def mean(self) -> Any:
        return self.base_dist.mean

    @property
    def variance(self) -> Any:
        return self.base_dist.variance

    def sample(self, size: ShapeLike = None) -> Any:
        return self.base_dist.sample(size)

    def sample_n(self, size: ShapeLike = None) -> Any:
        return self.base_dist.sample_n(size)

    def broadcast_to(self, batch_shape: ShapeLike) -> Self:
        event = self.base_dist._batch()[len(self._batch()) :]
        result = copy.copy(self)
        result.base_dist = self.base_dist.broadcast_to((*as_sizes(batch_shape), *event))
        return result

    def enumerate_support(self) -> Any:
        if self.reinterpreted_batch_ndims:
            raise self._missing("enumerate_support over several axes")
        return self.base_dist.enumerate_support()

    def entropy(self) -> Any:
        return sum_right_most(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def _batch(self) -> Shape:
        whole = self.base_dist._batch()
        return whole[: len(whole) - self.reinterpreted_batch_ndims]

    def _log_prob(self, x: Any) -> Any:
        return sum_right_most(self.base_dist.log_prob(x), self.reinterpreted_batch_ndims)
