"""Shapes that are not wholly known yet, on which an operator's ``input_shapes`` works."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gluonish._core.ir.traits import Attrs, PartialShape, ShapeRule

Shapes = Mapping[Any, PartialShape]  # by the inputs' names or positions


class Unknown:
    """A size that is not known yet. Sizes that must be equal come to point at one another."""

    __slots__ = ("equals",)

    def __init__(self) -> None:
        self.equals: Any = None


def is_known(shape: PartialShape | None) -> bool:
    """Whether every size of a shape is."""
    return shape is not None and not any(type(size) is Unknown for size in shape)


def computed(formula: Callable[..., Any], *sizes: Any) -> Any:
    """``formula(*sizes)``, which is unknown if one of them is."""
    return formula(*sizes) if is_known(sizes) else Unknown()


def product_of(sizes: PartialShape) -> Any:
    """The product of ``sizes``. That of a lone unknown one is that very size."""
    return sizes[0] if len(sizes) == 1 else computed(lambda *all: math.prod(all), *sizes)


def broadcast_shape(shapes: Sequence[PartialShape]) -> PartialShape:
    """What ``shapes`` broadcast to. An unknown size may turn out to be 1."""

    def common(sizes: Sequence[Any]) -> Any:
        wide = [size for size in dict.fromkeys(sizes) if size != 1] or [1]
        known = (size for size in wide if type(size) is not Unknown)
        return next(known, wide[0] if len(wide) == 1 else Unknown())

    return [*map(common, itertools.zip_longest(*map(reversed, shapes), fillvalue=1))][::-1]


def from_data(rule: Callable[[PartialShape, Attrs], Shapes]) -> ShapeRule:
    """The ``input_shapes`` that applies ``rule(data, attrs)`` once the first input has a shape."""

    def shapes(inputs: Sequence[PartialShape | None], output: Any, attrs: Attrs) -> Shapes:
        return {} if inputs[0] is None else rule(inputs[0], attrs)

    return shapes
