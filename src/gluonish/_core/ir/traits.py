"""The terms in which an operator describes itself."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

Attrs = Mapping[str, Any]


class Kind(enum.Enum):
    """The pattern of an operator's computation."""

    OTHER = enum.auto()
    ELEMENTWISE = enum.auto()  # each element of the result needs only those at its own position
    PRODUCT = enum.auto()  # on two matrices, their product, for which either may be transposed
    REDUCTION = enum.auto()  # combines the elements along the axes that ``axis`` names
    OUTPUT_LAYER = enum.auto()  # its second input is a label, which only the gradient reads


class Precision(enum.Enum):
    """What mixed precision casts an operator's floating-point inputs to."""

    WIDEST = enum.auto()  # the widest dtype among them
    HALF = enum.auto()
    FULL = enum.auto()  # float32, since its results span a wide range or it adds up many terms
    UNCHANGED = enum.auto()  # it takes mixed dtypes, or writes into an array of a given one


class ByDialect(NamedTuple):
    """A precision on which MXNet 1.9 and 2.0 differ."""

    legacy: Precision
    modern: Precision


class FullIf(NamedTuple):
    """``Precision.FULL`` if an attribute has one of some values, and else ``WIDEST``."""

    attribute: str
    values: tuple[str, ...]
