"""The sets in which a distribution's parameters and values lie."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, UnsupportedError
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.tracing.array import Array
from gluonish.gluon.probability._math import diagonal
from gluonish.gluon.probability.utils import constraint_check

__all__ = [
    "Boolean",
    "Cat",
    "Constraint",
    "GreaterThan",
    "GreaterThanEq",
    "HalfOpenInterval",
    "IntegerGreaterThan",
    "IntegerGreaterThanEq",
    "IntegerHalfOpenInterval",
    "IntegerInterval",
    "IntegerLessThan",
    "IntegerLessThanEq",
    "IntegerOpenInterval",
    "Interval",
    "LessThan",
    "LessThanEq",
    "LowerCholesky",
    "LowerTriangular",
    "NonNegative",
    "NonNegativeInteger",
    "OpenInterval",
    "Positive",
    "PositiveDefinite",
    "PositiveInteger",
    "Real",
    "Simplex",
    "Stack",
    "UnitInterval",
]

_ROUNDING = 1e-5  # by which a sum may miss 1, and a matrix its transpose


@versioned
class Constraint:
    """A set of values. A subclass of your own defines ``check``."""

    def check(self, value: Any) -> Any:
        """Return ``value`` if it lies in the set, and otherwise raise ``ValueError``.

        Go on with the result: in a hybridized block, the check is made when that is computed.
        """
        for wanted, holds in self._conditions(value).items():
            passed = constraint_check()(holds, f"Constraint violated: expected {wanted}.")
            if isinstance(passed, Array):
                value = value * passed
        return value

    def _conditions(self, value: Any) -> dict[str, Any]:
        """What ``value`` must be, in words, and whether it is."""
        raise UnsupportedError(f"{type(self).__name__} has no test.", fix="define check(value)")


@tagged("gluonish.gluon.probability:dependent constraint")
class _Dependent(Constraint):
    def check(self, value: Any) -> Any:
        raise MXNetValueError("this constraint depends on parameters.", fix="ask an instance")


class dependent_property(property, _Dependent):  # type: ignore[misc]
    """A property for a constraint that depends on the parameters of a distribution."""


def is_dependent(constraint: Any) -> bool:
    """Whether ``constraint`` is a ``dependent_property``, and so cannot be checked by itself."""
    return isinstance(constraint, _Dependent)


class Real(Constraint):
    """Anything but NaN."""

    def _conditions(self, value: Any) -> dict[str, Any]:
        return {"real numbers": value == value}


class Boolean(Constraint):
    """0 and 1."""

    def _conditions(self, value: Any) -> dict[str, Any]:
        return {"0 or 1": np.logical_or(value == 0, value == 1)}


_RELATIONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class _Bounded(Constraint):
    """Numbers in a given relation to a lower bound, an upper bound or both."""

    _lower_bound: Any
    _upper_bound: Any
    _above = _below = ""  # keys of _RELATIONS
    _is_whole = False

    def _conditions(self, value: Any) -> dict[str, Any]:
        bounds = [(self._above, self._lower_bound)] if self._above else []
        bounds += [(self._below, self._upper_bound)] if self._below else []
        tests = [_RELATIONS[relation](value, bound) for relation, bound in bounds]
        tests += [value % 1 == 0] if self._is_whole else []
        limits = " and ".join(
            f"{relation} {'their bounds' if isinstance(bound, Array) else bound}"
            for relation, bound in bounds
        )
        kind = "whole numbers" if self._is_whole else "numbers"
        return {f"{kind} {limits}": functools.reduce(np.logical_and, tests)}


class _Between(_Bounded):
    def __init__(self, lower_bound: Any, upper_bound: Any) -> None:
        self._lower_bound, self._upper_bound = lower_bound, upper_bound


class _Above(_Bounded):
    def __init__(self, lower_bound: Any) -> None:
        self._lower_bound = lower_bound


class _Below(_Bounded):
    def __init__(self, upper_bound: Any) -> None:
        self._upper_bound = upper_bound


class Interval(_Between):
    """``lower_bound <= x <= upper_bound``."""

    _above, _below = ">=", "<="


class OpenInterval(_Between):
    """``lower_bound < x < upper_bound``."""

    _above, _below = ">", "<"


class HalfOpenInterval(_Between):
    """``lower_bound <= x < upper_bound``."""

    _above, _below = ">=", "<"


class IntegerInterval(_Between):
    """Whole numbers with ``lower_bound <= x <= upper_bound``."""

    _above, _below, _is_whole = ">=", "<=", True


class IntegerOpenInterval(_Between):
    """Whole numbers with ``lower_bound < x < upper_bound``."""

    _above, _below, _is_whole = ">", "<", True


class IntegerHalfOpenInterval(_Between):
    """Whole numbers with ``lower_bound <= x < upper_bound``."""

    _above, _below, _is_whole = ">=", "<", True


class GreaterThan(_Above):
    """``x > lower_bound``."""

    _above = ">"


class GreaterThanEq(_Above):
    """``x >= lower_bound``."""

    _above = ">="


class IntegerGreaterThan(_Above):
    """Whole numbers with ``x > lower_bound``."""

    _above, _is_whole = ">", True


class IntegerGreaterThanEq(_Above):
    """Whole numbers with ``x >= lower_bound``."""

    _above, _is_whole = ">=", True


class LessThan(_Below):
    """``x < upper_bound``."""

    _below = "<"


class LessThanEq(_Below):
    """``x <= upper_bound``."""

    _below = "<="


class IntegerLessThan(_Below):
    """Whole numbers with ``x < upper_bound``."""

    _below, _is_whole = "<", True


class IntegerLessThanEq(_Below):
    """Whole numbers with ``x <= upper_bound``."""

    _below, _is_whole = "<=", True


class UnitInterval(Interval):
    """``0 <= x <= 1``."""

    def __init__(self) -> None:
        super().__init__(0, 1)


class Positive(GreaterThan):
    """``x > 0``."""

    def __init__(self) -> None:
        super().__init__(0)


class NonNegative(GreaterThanEq):
    """``x >= 0``."""

    def __init__(self) -> None:
        super().__init__(0)


class PositiveInteger(IntegerGreaterThan):
    """1, 2, 3 and so on."""

    def __init__(self) -> None:
        super().__init__(0)


class NonNegativeInteger(IntegerGreaterThanEq):
    """0, 1, 2 and so on."""

    def __init__(self) -> None:
        super().__init__(0)


class Simplex(Constraint):
    """Vectors of probabilities along the last axis."""

    def _conditions(self, value: Any) -> dict[str, Any]:
        return {
            "probabilities >= 0": value >= 0,
            "probabilities that sum to 1": np.abs(value.sum(-1) - 1) < _ROUNDING,
        }


class LowerTriangular(Constraint):
    """Matrices with zeros above the diagonal."""

    def _conditions(self, value: Any) -> dict[str, Any]:
        return {"lower triangular matrices": np.tril(value) == value}


class LowerCholesky(LowerTriangular):
    """Lower triangular matrices with a positive diagonal."""

    def _conditions(self, value: Any) -> dict[str, Any]:
        return {**super()._conditions(value), "a positive diagonal": diagonal(value) > 0}


class PositiveDefinite(Constraint):
    """Symmetric matrices with positive eigenvalues."""

    def _conditions(self, value: Any) -> dict[str, Any]:
        matrix = npx.stop_gradient(value)
        size = np.maximum(np.abs(matrix).max((-2, -1), keepdims=True), 1)
        return {
            "symmetric matrices": np.abs(matrix - matrix.swapaxes(-1, -2)) < _ROUNDING * size,
            "positive definite matrices": np.linalg.eigvalsh(matrix) > 0,
        }


class Cat(Constraint):
    """A constraint for each run of positions along an axis.

    Args:
        constraint_seq: the constraints, in order.
        axis: the axis that they share out.
        lengths: how many positions each takes; by default one.
    """

    def __init__(
        self,
        constraint_seq: Sequence[Constraint],
        axis: int = 0,
        lengths: Sequence[int] | None = None,
    ) -> None:
        self._constraint_seq, self._axis = list(constraint_seq), axis
        count = len(self._constraint_seq)
        self._lengths = [1] * count if lengths is None else list(lengths)
        if not all(isinstance(part, Constraint) for part in self._constraint_seq):
            raise MXNetAssertionError("bad part.", expected="constraints", got=constraint_seq)
        if len(self._lengths) != count:
            raise MXNetAssertionError("bad lengths.", expected=f"{count} of them", got=lengths)

    def check(self, value: Any) -> Any:
        *starts, end = itertools.accumulate(self._lengths)
        if value.shape[self._axis] != end:
            raise MXNetValueError(
                "the constraints do not cover the value.",
                expected=f"size {end} on axis {self._axis}",
                got=f"shape {value.shape}",
            )
        parts = zip(self._constraint_seq, np.split(value, starts, self._axis), strict=True)
        return np.concatenate([self._check_part(c.check, x) for c, x in parts], self._axis)

    def _check_part(self, check: Callable[[Any], Any], part: Any) -> Any:
        return check(part)


class Stack(Cat):
    """A constraint for each slice along ``axis``, which sees the slice without that axis."""

    def __init__(self, constraint_seq: Sequence[Constraint], axis: int = 0) -> None:
        super().__init__(constraint_seq, axis)

    def _check_part(self, check: Callable[[Any], Any], part: Any) -> Any:
        return np.expand_dims(check(part.squeeze(self._axis)), self._axis)
