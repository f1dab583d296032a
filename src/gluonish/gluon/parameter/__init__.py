"""Parameters: the arrays that a block learns or keeps."""

from typing import Any

from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon.parameter._dict import ParameterDict
from gluonish.gluon.parameter._parameter import (
    Constant,
    DeferredInitializationError,
    Devices as Devices,
    Parameter,
)
from gluonish.ndarray import NDArray

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict"]


def __getattr__(name: str) -> Any:
    """1.x's ``tensor_types``, which loads ``symbol`` and so waits for its first use."""
    if name != "tensor_types":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gluonish.symbol import Symbol

    return Symbol, NDArray


_publish(globals())
