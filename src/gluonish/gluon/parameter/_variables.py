"""A parameter as a variable among Symbols."""

from __future__ import annotations

from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import Shape
from gluonish.symbol._nodes import node_of
from gluonish.util import is_np_array


def variable(parameter: Any) -> Any:
    """A parameter's variable. In a trace it carries the parameter's array, or waits for its shape."""
    capture = thread.state.capture
    if capture is None:
        if parameter._var is None:
            parameter._var = declared(parameter)
        return parameter._var
    result = declared(parameter)
    node = node_of(result._ports[0])

    def settle(shape: Shape) -> Any:
        parameter.shape = shape
        return parameter.data(capture.device)

    node.is_traced = True
    if parameter._deferred_init and not parameter._shape_is_known():
        node.settle = settle
    else:
        node.arrays = [parameter.data(capture.device)]
    return result


def declared(parameter: Any) -> Any:
    """A new variable with a parameter's name and attributes."""
    result = sym.var(
        parameter._flat_name or parameter.name,
        shape=parameter.shape,
        dtype=parameter.dtype,
        lr_mult=parameter.lr_mult,
        wd_mult=parameter.wd_mult,
        init=_description(parameter.init),
        stype=parameter._stype,
    )
    return result.as_np_ndarray() if is_np_array() else result


def _description(init: Any) -> str | None:
    """An initializer as text, unless it holds arrays or more than text can."""
    if any(hasattr(x, "shape") for x in getattr(init, "_kwargs", {}).values()):
        return None
    try:
        return init.dumps() if hasattr(init, "dumps") else init
    except TypeError:
        return None
