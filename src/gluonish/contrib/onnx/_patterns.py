"""Finding the operators that exporters spell out, which are faster and more exact as one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gluonish.contrib.onnx._folding import Known


class Step(NamedTuple):
    """A node that has been imported. ``inputs`` are the names of its values."""

    operator: str
    inputs: list[str]
    attrs: dict[str, Any]


# A pattern is an operator with its operands, a scalar, or a letter that stands for any one value.
_SHIFTED = "Sub", "x", ("ReduceMax", "x")
_CENTRED = "Sub", "x", ("ReduceMean", "x")
_SPREAD = "Sqrt", ("Add", ("ReduceMean", ("Pow", _CENTRED, 2)), "e")
_TWICE_THE_SHARE = "Add", ("Erf", ("Div", "x", 2**0.5)), 1
_PATTERNS = [
    ("LogSoftmax", ("Sub", _SHIFTED, ("Log", ("ReduceSum", ("Exp", _SHIFTED))))),
    ("LayerNormalization", ("Add", ("Mul", ("Div", _CENTRED, _SPREAD), "g"), "b")),
    ("Gelu", ("Mul", ("Mul", "x", _TWICE_THE_SHARE), 0.5)),
    ("Gelu", ("Mul", ("Mul", "x", 0.5), _TWICE_THE_SHARE)),
]
Bound = dict[str, Any]


class Patterns:
    """Recognizes them among the ``steps`` that have made the values of ``scope``."""

    def __init__(self, steps: Mapping[str, Step], scope: Mapping[str, Any]) -> None:
        self._steps, self._scope = steps, scope

    def whole(self, name: str) -> Step | None:
        """The one node that gives this value, if it is the last of a pattern."""
        for operator, pattern in _PATTERNS:
            for bound in self._matches(pattern, name, {}):
                attrs = {"axis": bound["axis"]} if "axis" in bound else {}
                if operator == "LayerNormalization":
                    attrs["epsilon"] = self._scalar(bound["e"])
                    if attrs["axis"] != -1 or attrs["epsilon"] is None:
                        continue
                return Step(operator, [bound[x] for x in "xgb" if x in bound], attrs)
        return None

    def _scalar(self, name: str) -> Any:
        x = self._scope.get(name)
        is_number = isinstance(x, Known) and x.dtype.kind == "f" and not x.elements.ndim
        return x.elements.item() if is_number else None  # type: ignore[union-attr]

    def _matches(self, pattern: Any, name: str, bound: Bound) -> Iterator[Bound]:
        if isinstance(pattern, str):
            if bound.get(pattern, name) == name:
                yield bound | {pattern: name}
        elif not isinstance(pattern, tuple):
            if math.isclose(self._scalar(name) or 0, pattern, rel_tol=1e-6):
                yield bound
        elif (step := self._steps.get(name)) and step.operator == pattern[0]:
            if step.operator.startswith("Reduce"):
                axis = self._only_axis(step)
                if axis is not None and bound.get("axis", axis) == axis:
                    yield from self._matches(pattern[1], step.inputs[0], bound | {"axis": axis})
                return
            commutes = step.operator in ("Add", "Mul")
            for names in itertools.permutations(step.inputs) if commutes else [step.inputs]:
                for first in self._matches(pattern[1], names[0], bound):
                    yield from self._matches(pattern[2], names[1], first) if names[1:] else [first]

    def _only_axis(self, step: Step) -> int | None:
        given = self._scope.get(step.inputs[-1])
        axes = given.elements.tolist() if step.inputs[1:] and isinstance(given, Known) else None
        match step.attrs.get("axes", axes), step.attrs.get("keepdims", 1):
            case [int(axis)], 1:
                return axis
        return None
