"""What the elementwise functions share: NumPy's keywords, and plain results for plain numbers."""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish._core.base.errors import MXNetTypeError, UnsupportedError
from gluonish._core.engine.queue import engine
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops import arithmetic, unary
from gluonish.numpy._ndarray import rules

NUMBERS = (int, float, onp.number, onp.bool_)
_FIXED_OPTIONS = {"casting": "same_kind", "order": "K", "subok": True}


def of_one(op: Op, of_number: Any, x: Any, out: Any, options: dict[str, Any]) -> Any:
    """``op`` of an array; of a number, what the NumPy function ``of_number`` makes of it."""
    if options:
        return _with_options(op, (x,), out, options)
    if not isinstance(x, Array) and out is None and isinstance(x, NUMBERS):
        return of_number(x)
    return invoke(op, x, out=out, **rules())


def of_two(op: Op, of_numbers: Any, a: Any, b: Any, out: Any, options: dict[str, Any]) -> Any:
    """``op`` of two operands, unless both are numbers."""
    if options:
        return _with_options(op, (a, b), out, options)
    if not isinstance(a, Array) and out is None and are_numbers(a, b):
        return of_numbers(a, b)
    return invoke(op, a, b, out=out, **rules())


def are_numbers(*operands: Any) -> bool:
    """Whether there is no array among the operands, so that the result is a number too."""
    return all(isinstance(x, NUMBERS) for x in operands)


def _with_options(op: Op, operands: tuple[Any, ...], out: Any, options: dict[str, Any]) -> Any:
    """``op`` under the keywords of a NumPy ufunc."""
    dtype, where = options.pop("dtype", None), options.pop("where", True)
    for name, value in options.items():
        if name not in _FIXED_OPTIONS:
            known = ", ".join(["out", "dtype", "where", *_FIXED_OPTIONS])
            raise MXNetTypeError("unknown keyword.", expected=f"one of {known}", got=name)
        if value != _FIXED_OPTIONS[name]:
            raise UnsupportedError(
                f"{name}= cannot be changed.", expected=repr(_FIXED_OPTIONS[name]), got=repr(value)
            )
    if where is not True and out is None:
        raise UnsupportedError("where= would leave elements unset.", fix="give out= too")
    with engine.writing:
        if dtype is not None:
            operands = tuple(invoke(unary.cast, x, dtype=as_dtype(dtype)) for x in operands)
        result = invoke(op, *operands, **rules())
        if where is not True:
            result = invoke(arithmetic.where, where, result, out)
        return deliver(result, out)
