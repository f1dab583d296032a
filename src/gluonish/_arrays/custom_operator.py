"""The operators that users have registered, and what their ``CustomOpProp`` says about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import Shape, as_dtype, as_shape

REGISTERED: dict[str, type[Any]] = {}


class Description:
    """A ``CustomOpProp``, with its answers checked."""

    def __init__(self, op_type: str, prop: Any) -> None:
        self.op_type, self.prop = op_type, prop
        self.arguments: list[str] = list(prop.list_arguments())
        self.outputs: list[str] = list(prop.list_outputs())
        self.auxiliary_states: list[str] = list(prop.list_auxiliary_states())

    def infer_shape(self, shapes: Sequence[Shape | None]) -> list[list[Shape | None]]:
        """The shapes of arguments, outputs and states, from the arguments'. None is unknown."""
        given = [list(shape or ()) for shape in shapes]
        # MXNet writes an unknown shape as an empty one, so that is a scalar's only if all are known.
        unknown = () if None not in shapes else None
        return [
            [as_shape(shape) or unknown for shape in group]
            for group in self._groups("infer_shape", given)
        ]

    def infer_type(self, dtypes: Sequence[np.dtype | None]) -> list[list[np.dtype | None]]:
        """The dtypes of arguments, outputs and states, from the arguments'. None is unknown."""
        given = [None if dtype is None else np.dtype(dtype).type for dtype in dtypes]
        return [
            [None if dtype is None else as_dtype(dtype) for dtype in group]
            for group in self._groups("infer_type", given)
        ]

    def _groups(self, method: str, given: list[Any]) -> list[Sequence[Any]]:
        groups = list(getattr(self.prop, method)(given) or ())
        groups += [()] * (len(groups) == 2)
        wanted = [len(self.arguments), len(self.outputs), len(self.auxiliary_states)]
        if [len(group) if hasattr(group, "__len__") else None for group in groups] != wanted:
            raise MXNetError(
                f"{type(self.prop).__name__}.{method} gave a bad answer.",
                expected="lists for {} argument(s), {} output(s) and {} state(s)".format(*wanted),
                got=groups,
            )
        return groups


def describe(op_type: str, kwargs: Mapping[str, Any]) -> Description:
    """The operator registered as ``op_type``, which gets the keyword arguments as text."""
    if op_type not in REGISTERED:
        raise MXNetError(
            "no custom operator has this op_type.",
            expected=f"one of {sorted(REGISTERED)}" if REGISTERED else None,
            got=repr(op_type),
            fix="import the module that calls operator.register for it",
        )
    return Description(op_type, REGISTERED[op_type](**{k: str(v) for k, v in kwargs.items()}))
