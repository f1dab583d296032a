"""Transformations from all real numbers onto a constraint, for optimizing without one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gluonish._core.base.errors import MXNetTypeError, UnsupportedError
from gluonish._core.base.pickling import versioned
from gluonish.gluon.probability import constraint as sets
from gluonish.gluon.probability.transformation.transformation import (
    AffineTransform,
    ComposeTransform,
    ExpTransform,
    SigmoidTransform,
    Transformation,
)
from gluonish.numpy._ufunc import are_numbers

__all__ = ["biject_to", "domain_map", "transform_to"]


@versioned
class domain_map:
    """A registry that, called with a constraint, gives a transformation onto it.

    Examples:
        >>> onto = probability.biject_to(probability.constraint.Interval(2, 4))
        >>> print(isinstance(probability.biject_to, probability.domain_map), onto(np.zeros(1)))
        True [3.]
    """

    def __init__(self) -> None:
        self._storage: dict[type, Callable[[Any], Transformation]] = {}

    def register(self, constraint: Any, factory: Callable[[Any], Any] | None = None) -> Any:
        """Say how to reach a class of constraints, and its subclasses.

        Args:
            constraint: the class, or an instance of it.
            factory: a function from such a constraint to the transformation.

        Returns:
            ``factory`` or, without one, a decorator for it.
        """
        if factory is None:
            return functools.partial(self.register, constraint)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, sets.Constraint):
            expected = "a Constraint, or a class of them"
            raise MXNetTypeError("bad constraint.", expected=expected, got=repr(constraint))
        self._storage[kind] = factory
        return factory

    def __call__(self, constraint: sets.Constraint) -> Transformation:
        """The transformation onto ``constraint``."""
        for kind in type(constraint).__mro__:
            if kind in self._storage:
                return self._storage[kind](constraint)
        raise UnsupportedError(
            f"no transformation leads to {type(constraint).__name__}.",
            expected=f"an instance of {', '.join(kind.__name__ for kind in self._storage)}",
            fix="register one",
        )


def _moved(onto_standard: Transformation, loc: Any, scale: Any) -> Transformation:
    if are_numbers(loc, scale) and (loc, scale) == (0, 1):
        return onto_standard
    return ComposeTransform([onto_standard, AffineTransform(loc, scale)])


def _onto_above(constraint: Any) -> Transformation:
    return _moved(ExpTransform(), constraint._lower_bound, 1)


def _onto_below(constraint: Any) -> Transformation:
    return _moved(ExpTransform(), constraint._upper_bound, -1)


def _onto_between(constraint: Any) -> Transformation:
    low, high = constraint._lower_bound, constraint._upper_bound
    return _moved(SigmoidTransform(), low, high - low)


biject_to = domain_map()  # whose transformations are one-to-one
transform_to = domain_map()  # whose transformations need not be

for _registry in (biject_to, transform_to):
    _registry._storage = {
        **dict.fromkeys([sets.GreaterThan, sets.GreaterThanEq], _onto_above),
        **dict.fromkeys([sets.LessThan, sets.LessThanEq], _onto_below),
        **dict.fromkeys([sets.Interval, sets.OpenInterval, sets.HalfOpenInterval], _onto_between),
    }
