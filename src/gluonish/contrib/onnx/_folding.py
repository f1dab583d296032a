"""Working out at import what follows from shapes alone, as formulas in the arrays' sizes.

Exporters compute a ``Reshape``'s shape with ``Shape``, ``Gather``, ``Concat`` and arithmetic. Folded, each
node depends on its inputs' shapes and not on their values, so one trace serves all sizes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.ir.graph import Port
from gluonish.symbol._onnx.rules import DTYPES, FORMULAS

MOST_ELEMENTS = 64
_MOST_TERMS = 200


class Formula:
    """One of ``FORMULAS`` of numbers and other formulas, or else the ``"size"`` of a port's axis."""

    def __init__(self, name: str, *operands: Any) -> None:
        self.name, self.operands = name, operands
        self.terms: int = 1 + sum(x.terms for x in operands if type(x) is Formula)


class Known(NamedTuple):
    """A small array of ``dtype``, whose ``elements`` are Python's numbers or formulas."""

    elements: np.ndarray
    dtype: np.dtype

    @classmethod
    def of(cls, x: np.ndarray) -> Known:
        return cls(np.array(x.tolist(), object).reshape(x.shape), x.dtype)

    def as_json(self, position_of: Callable[[Port], int]) -> Any:
        """Nested lists, in which a port is its position among a node's inputs."""

        def written(x: Any) -> Any:
            if type(x) is not Formula:
                return list(map(written, x)) if type(x) is list else x
            if x.name == "size":
                return {"size": [position_of(x.operands[0]), x.operands[1]]}
            return {x.name: list(map(written, x.operands))}

        return written(self.elements.tolist())


def sizes_of(port: Port, rank: int) -> np.ndarray:
    """The shape of an array, as elements."""
    return np.array([Formula("size", port, axis) for axis in range(rank)], object)


def _applied(name: str, *operands: Any) -> Any:
    if name == "Where" and type(operands[0]) is not Formula:
        return FORMULAS[name](*operands)
    if name == "Equal" and getattr(operands[0], "name", "") == "size" and operands[1] == -1:
        return False
    has_formula = Formula in map(type, operands)
    return Formula(name, *operands) if has_formula else FORMULAS[name](*operands)


def _whole(x: np.ndarray | None) -> Any:
    """Elements as integers. A formula raises a TypeError."""
    return None if x is None else x.astype(np.int64)


def _sliced(x: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
    starts, ends, axes, steps = map(_whole, [*bounds, None, None][:4])
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        step = 1 if steps is None else steps[i]
        x = x.take(np.arange(x.shape[axis])[max(starts[i], -x.shape[axis]) : ends[i] : step], axis)
    return x


def _reshaped(x: np.ndarray, shape: np.ndarray, allowzero: int = 0) -> np.ndarray:
    return x.reshape([n if n or allowzero else x.shape[i] for i, n in enumerate(_whole(shape))])


def _filled(shape: np.ndarray, value: Sequence[Any] = (0.0, "float32")) -> np.ndarray:
    if (sizes := _whole(shape)).astype(float).prod() > MOST_ELEMENTS:
        raise ValueError
    return np.full(sizes, value[0], object)


def _axes(given: np.ndarray | None) -> Any:
    return None if given is None else tuple(_whole(given).ravel())


_MOVING: dict[str, Callable[..., Any]] = {
    "Gather": lambda x, indices, axis=0: x.take(_whole(indices), axis),
    "Slice": _sliced,
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Squeeze": lambda x, axes=None: x.squeeze(_axes(axes)),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, _axes(axes)),
    "Reshape": _reshaped,
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "ConstantOfShape": _filled,
}


def folded(operator: str, inputs: Sequence[Known | None], attrs: dict[str, Any]) -> Known | None:
    """The result of a node whose inputs are all known, if it can be worked out."""
    arrays: list[Any] = [x and x.elements for x in inputs]
    given = [x.dtype for x in inputs if x]
    dtype = np.dtype(attrs["value"][1] if "value" in attrs else given[0] if given else "float32")
    are_sizes = all(x in (np.int64, bool) for x in given)
    try:
        if operator in _MOVING:
            found = _MOVING[operator](*arrays, **attrs)
            dtype = np.dtype("float32") if operator == "ConstantOfShape" and not attrs else dtype
        elif operator == "Cast" and given[0].kind == "i" and DTYPES[attrs["to"]] == "int64":
            found, dtype = arrays[0], np.dtype(np.int64)
        elif operator in FORMULAS and are_sizes and not any(attrs.values()):
            if operator in ("Min", "Max") and len(arrays) != 2:
                return None
            found = np.frompyfunc(functools.partial(_applied, operator), len(arrays), 1)(*arrays)
            dtype = np.dtype(bool) if operator in ("Equal", "Less", "Greater") else given[-1]
        else:
            return None
    except (ArithmeticError, IndexError, TypeError, ValueError):  # running it will do, or will tell
        return None
    found = np.asarray(found, object)
    is_plain = all(_is_plain(x) for x in found.flat)
    return Known(found, dtype) if found.size <= MOST_ELEMENTS and is_plain else None


def _is_plain(x: Any) -> bool:
    return (
        x.terms <= _MOST_TERMS
        if type(x) is Formula
        else type(x) is not int or -(2**63) <= x < 2**64
    )
