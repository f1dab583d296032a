"""What a distribution of your own can be built from. Each takes numbers as well as arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import Shape, ShapeLike, as_shape
from gluonish._core.tracing.array import Array
from gluonish.gluon.probability import _math
from gluonish.gluon.probability._math import sum_right_most as sum_right_most

__all__ = [
    "cached_property",
    "constraint_check",
    "digamma",
    "erf",
    "erfinv",
    "gammaln",
    "logit2prob",
    "prob2logit",
    "sample_n_shape_converter",
]


class cached_property(functools.cached_property[Any]):
    """A property that is computed once, or at each use by a trace that its object outlives.

    Args:
        func: the method that computes it.

    Examples:
        >>> class Scaled:
        ...     @probability.cached_property
        ...     def ones(self):
        ...         return np.ones(2)
        >>> scaled = Scaled()
        >>> scaled.ones is scaled.ones
        True
    """

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None or thread.state.capture is None or getattr(instance, "_traced", False):
            return super().__get__(instance, owner)
        return self.func(instance)  # which has no value once the trace has ended


def _require(condition: Any, err_msg: str) -> Any:
    if isinstance(condition, Array):
        return npx.constraint_check(condition, err_msg)
    if not condition:
        raise MXNetValueError(err_msg)
    return 1.0


def constraint_check() -> Callable[[Any, str], Any]:
    """A function of a condition and a message, which gives 1 or raises ``ValueError(message)``."""
    return _require


def digamma() -> Callable[[Any], Any]:
    """The digamma function."""
    return _math.digamma


def gammaln() -> Callable[[Any], Any]:
    """The logarithm of the gamma function."""
    return _math.gammaln


def erf() -> Callable[[Any], Any]:
    """The error function."""
    return _math.erf


def erfinv() -> Callable[[Any], Any]:
    """The inverse of the error function."""
    return _math.erfinv


def sample_n_shape_converter(size: ShapeLike) -> Shape | None:
    """The ``size`` that makes a sampler of ``np.random`` put these axes before its parameters'."""
    return None if size is None or size == () else (-2, *as_shape(size))


def _clip_prob(prob: Any) -> Any:
    margin = float(max(np.finfo(np.float32).eps, _math.limits(prob).eps))
    return np.clip(prob, margin, 1 - margin)


def prob2logit(prob: Any, binary: bool = True) -> Any:
    """Log-odds or, unless ``binary``, log-probabilities. ``prob`` is kept off 0 and 1."""
    prob = _clip_prob(_math.operand(prob))
    return np.log(prob) - np.log1p(-prob) if binary else np.log(prob)


def logit2prob(logit: Any, binary: bool = True) -> Any:
    """The sigmoid of ``logit`` or, unless ``binary``, its softmax along the last axis."""
    return _math.sigmoid(logit) if binary else npx.softmax(logit)
