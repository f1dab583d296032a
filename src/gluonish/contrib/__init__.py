"""What MXNet kept apart as contributed."""

from typing import TYPE_CHECKING

from gluonish._core.base.lazy import submodules_on_demand as _submodules_on_demand

if TYPE_CHECKING:
    from gluonish.contrib import (
        amp as amp,
        io as io,
        onnx as onnx,
        quantization as quantization,
        tensorboard as tensorboard,
        text as text,
    )
else:
    __getattr__, __dir__ = _submodules_on_demand(__name__)
