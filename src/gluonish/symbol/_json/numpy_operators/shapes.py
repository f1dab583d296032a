"""Operators that reshape, join, split, repeat and pad."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetError
from gluonish.symbol._json.numpy_operators.registry import FRONTENDS, Frontend, frontend, plain

FRONTENDS["_np_reshape"] = plain(npx.reshape, 1, "newshape", "order")
FRONTENDS["_npx_reshape"] = plain(npx.reshape, 1, "newshape", "reverse", "order")


def _joining(function: Frontend) -> Frontend:
    def call(*arrays: Any, num_args: int | None = None, dim: int | None = None) -> Any:
        return function(arrays)  # MXNet has dim in these, and no use for it

    return call


def _of_each(function: Frontend) -> Frontend:
    return lambda *arrays, num_args: function(*arrays)


def _splitting(function: Frontend) -> Frontend:
    def call(
        data: Any, /, *, indices: Any, sections: int = 0, axis: int = 1, squeeze_axis: bool = False
    ) -> Any:
        if squeeze_axis:
            raise MXNetError(f"{function.__name__} cannot squeeze its parts.")
        return function(data, sections or indices[1:])  # the function knows its axis

    return call


for _name in ("column_stack", "dstack", "hstack", "vstack"):
    frontend(_name)(_joining(getattr(np, _name)))
for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    frontend(_name)(_of_each(getattr(np, _name)))
for _name in ("dsplit", "hsplit"):
    frontend(_name)(_splitting(getattr(np, _name)))


@frontend("concatenate")
def _concatenate(*arrays: Any, num_args: int | None = None, axis: Any = 0, dim: Any = ...) -> Any:
    return np.concatenate(arrays, axis=axis if dim is ... else dim)


@frontend("stack")
def _stack(*arrays: Any, num_args: int | None = None, axis: int = 0) -> Any:
    return np.stack(arrays, axis=axis)


@frontend("repeats", "repeat")
def _repeats(data: Any, /, *, repeats: Any, axis: int | None = None) -> Any:
    is_one = isinstance(repeats, tuple) and len(repeats) == 1
    return np.repeat(data, repeats[0] if is_one else repeats, axis)


@frontend("pad")
def _pad(
    data: Any,
    /,
    *,
    pad_width: Any,
    mode: str = "constant",
    constant_value: float = 0,  # 1.9's name for the next
    constant_values: float = 0,
    reflect_type: str = "even",
) -> Any:
    options: dict[str, Any] = {}
    if mode == "constant":
        options["constant_values"] = constant_value or constant_values
    elif mode in ("reflect", "symmetric"):
        options["reflect_type"] = reflect_type
    return np.pad(data, pad_width, mode, **options)
