"""The terms in which an operator describes itself."""

from __future__ import annotations

import enum
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Attrs = Mapping[str, Any]
PartialShape = Sequence[Any]  # of which any size may be unknown
# From the shapes of the inputs and of the first output, each None if not even its rank is known, to
# those of some inputs: by position, or by the names that the ``nd`` function gives them.
ShapeRule = Callable[
    [Sequence[PartialShape | None], PartialShape | None, Attrs], Mapping[Any, PartialShape]
]
ALL_INPUTS = range(sys.maxsize)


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


class Dtypes(NamedTuple):
    """How an operator departs from having one dtype for all its inputs and outputs.

    Attributes:
        own: the default of its ``dtype`` attribute, which sets the outputs apart from the inputs.
        like_inputs: the outputs that have the inputs' dtype all the same.
        typed_input: an input that has that ``dtype``, or float32, unless it was given another.
        unrelated: the inputs that can have any dtype.
        follows_indices: whether the other arrays take the dtype of its ``indices`` too.
        wide_statistics: whether all but the data and the first output are at least float32.
        inputs, outputs: in place of all that, the dtype of each, or None where it may have any.
    """

    own: str | None = None
    like_inputs: tuple[int, ...] = ()
    typed_input: int | None = None
    unrelated: tuple[int, ...] = ()
    follows_indices: bool = False
    wide_statistics: bool = False
    inputs: tuple[str | None, ...] = ()
    outputs: tuple[str | None, ...] = ()


def numbered_outputs(count: int) -> list[str]:
    """The names of outputs that MXNet numbers, even if there is only one."""
    return [f"output{i}" for i in range(count)]


def counted_outputs(attrs: Attrs) -> list[str]:
    """The ``outputs`` of an operator that has as many as its ``num_outputs`` says."""
    return numbered_outputs(attrs["num_outputs"])
