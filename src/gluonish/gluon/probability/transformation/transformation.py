"""Functions that know their inverse and the determinant of their Jacobian."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import UnsupportedError
from gluonish._core.base.pickling import tagged, versioned
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.probability._math import sigmoid, softplus, sum_right_most
from gluonish.gluon.probability.utils import _clip_prob, prob2logit

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ComposeTransform",
    "ExpTransform",
    "PowerTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "TransformBlock",
    "Transformation",
]


@versioned
class Transformation:
    """A function ``y = t(x)`` of a random variable.

    A subclass defines ``_forward_compute(x)``, ``_inverse_compute(y)`` and ``log_det_jacobian(x, y)``,
    and for distribution functions also ``sign``.

    Attributes:
        bijective: whether it is one-to-one.
        event_dim: how many of the last axes it mixes; 0 if it is elementwise.

    Examples:
        >>> class Shift(probability.Transformation):
        ...     def _forward_compute(self, x):
        ...         return x + 1
        ...
        ...     def _inverse_compute(self, y):
        ...         return y - 1
        ...
        ...     def log_det_jacobian(self, x, y):
        ...         return np.zeros_like(x)
        >>> print(Shift().inv(np.array([3])))
        [2.]
    """

    bijective: Any = False
    event_dim: Any = 0
    _inv: Any = None

    @property
    def sign(self) -> Any:
        """1 where it increases, and -1 where it decreases."""
        raise self._missing("sign")

    @property
    def inv(self) -> Transformation:
        """The inverse transformation."""
        if self._inv is None:
            self._inv = _InverseTransformation(self)
        return self._inv

    def __call__(self, x: Any) -> Any:
        """The image of ``x``."""
        return self._forward_compute(x)

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        """``log |det dy/dx|`` for each event, given ``x`` and its image ``y``."""
        raise self._missing("log_det_jacobian")

    def _inv_call(self, y: Any) -> Any:
        return self._inverse_compute(y)

    def _forward_compute(self, x: Any) -> Any:
        raise self._missing("_forward_compute")

    def _inverse_compute(self, y: Any) -> Any:
        raise self._missing("_inverse_compute")

    def _missing(self, name: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} does not define {name}.")


@tagged("gluonish.gluon.probability:inverse transformation")
class _InverseTransformation(Transformation):
    def __init__(self, forward_transformation: Transformation) -> None:
        self._inv = forward_transformation
        self.bijective, self.event_dim = self._inv.bijective, self._inv.event_dim

    @property
    def sign(self) -> Any:
        return self._inv.sign

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return -self._inv.log_det_jacobian(y, x)

    def _forward_compute(self, x: Any) -> Any:
        return self._inv._inv_call(x)

    def _inverse_compute(self, y: Any) -> Any:
        return self._inv(y)


class TransformBlock(Transformation, HybridBlock):  # type: ignore[misc]
    """A transformation that holds parameters and blocks, as a normalizing flow's layer does.

    Examples:
        >>> class Shift(probability.TransformBlock):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.offset = gluon.Parameter("offset", shape=(1,), init="ones")
        ...
        ...     def _forward_compute(self, x):
        ...         return x + self.offset.data()
        >>> flow = Shift()
        >>> flow.initialize()
        >>> print(flow(np.array([3])))
        [4.]
    """


class ComposeTransform(Transformation):
    """The transformations ``parts``, applied from first to last.

    Args:
        parts: a list of transformations.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> t = probability.ComposeTransform(
        ...     [probability.ExpTransform(), probability.PowerTransform(2)]
        ... )
        >>> y = t(np.array([1]))
        >>> print(y, t.inv(y))
        [7.389057] [1.0000001]
    """

    def __init__(self, parts: Sequence[Transformation]) -> None:
        self._parts = list(parts)
        self.bijective = all(part.bijective for part in self._parts)
        self.event_dim = max((part.event_dim for part in self._parts), default=0)

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self._parts)

    @property
    def inv(self) -> Transformation:
        if self._inv is None:
            self._inv = ComposeTransform([part.inv for part in reversed(self._parts)])
            self._inv._inv = self
        return self._inv

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        if not self._parts:
            return np.zeros_like(x)
        total = 0
        for place, part in enumerate(self._parts, 1):
            image = y if place == len(self._parts) else part(x)
            term = part.log_det_jacobian(x, image)
            total, x = total + sum_right_most(term, self.event_dim - part.event_dim), image
        return total

    def _forward_compute(self, x: Any) -> Any:
        for part in self._parts:
            x = part(x)
        return x

    def _inverse_compute(self, y: Any) -> Any:
        return self.inv(y)


class ExpTransform(Transformation):
    """``y = exp(x)``.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> t = probability.ExpTransform()
        >>> y = t(np.array([1]))
        >>> print(y, t.inv(y))
        [2.718282] [1.0000001]
    """

    bijective, sign = True, 1

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return x

    def _forward_compute(self, x: Any) -> Any:
        return np.exp(x)

    def _inverse_compute(self, y: Any) -> Any:
        return np.log(y)


class AffineTransform(Transformation):
    """``y = loc + scale * x``, whose last ``event_dim`` axes count as one event.

    Args:
        loc, scale: numbers, or arrays that broadcast.
        event_dim: how many axes ``log_det_jacobian`` sums over.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> t = probability.AffineTransform(1, 2)
        >>> y = t(np.array([3]))
        >>> print(y, t.inv(y))
        [7.] [3.]
    """

    bijective = True

    def __init__(self, loc: Any, scale: Any, event_dim: int = 0) -> None:
        self._loc, self._scale, self.event_dim = loc, scale, event_dim

    @property
    def sign(self) -> Any:
        return np.sign(self._scale)

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return sum_right_most(np.zeros_like(x) + np.log(np.abs(self._scale)), self.event_dim)

    def _forward_compute(self, x: Any) -> Any:
        return self._loc + self._scale * x

    def _inverse_compute(self, y: Any) -> Any:
        return (y - self._loc) / self._scale


class PowerTransform(Transformation):
    """``y = x ** exponent``, for a positive ``x``.

    Args:
        exponent: a number or an array.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> t = probability.PowerTransform(2)
        >>> y = t(np.array([3]))
        >>> print(y, t.inv(y))
        [9.] [3.]
    """

    bijective = True

    def __init__(self, exponent: Any) -> None:
        self._exponent = exponent

    @property
    def sign(self) -> Any:
        return np.sign(self._exponent)

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return np.log(np.abs(self._exponent * y / x))

    def _forward_compute(self, x: Any) -> Any:
        return np.power(x, self._exponent)

    def _inverse_compute(self, y: Any) -> Any:
        return np.power(y, 1 / self._exponent)


class SigmoidTransform(Transformation):
    """``y = sigmoid(x)``, kept off 0 and 1 so that its inverse is finite.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> t = probability.SigmoidTransform()
        >>> y = t(np.array([0]))
        >>> print(y, t.inv(y))
        [0.5] [0.]
    """

    bijective, sign = True, 1

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return -softplus(-x) - softplus(x)

    def _forward_compute(self, x: Any) -> Any:
        return _clip_prob(sigmoid(x))

    def _inverse_compute(self, y: Any) -> Any:
        return prob2logit(y)


class SoftmaxTransform(Transformation):
    """``y = softmax(x)`` along the last axis. It is not one-to-one; ``log`` is an inverse.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> t = probability.SoftmaxTransform()
        >>> y = t(np.array([0, 0]))
        >>> print(y, t.inv(y))
        [0.5 0.5] [-0.6931472 -0.6931472]
    """

    event_dim = 1

    def _forward_compute(self, x: Any) -> Any:
        return npx.softmax(x)

    def _inverse_compute(self, y: Any) -> Any:
        return np.log(y)


class AbsTransform(Transformation):
    """``y = abs(x)``. It is not one-to-one; the identity is an inverse.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> t = probability.AbsTransform()
        >>> y = t(np.array([-2]))
        >>> print(y, t.inv(y))
        [2.] [2.]
    """

    def _forward_compute(self, x: Any) -> Any:
        return np.abs(x)

    def _inverse_compute(self, y: Any) -> Any:
        return y
