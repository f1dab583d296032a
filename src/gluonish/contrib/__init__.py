"""What MXNet kept apart as contributed."""

from typing import TYPE_CHECKING

from gluonish._core.base.lazy import submodules_on_demand as _submodules_on_demand

if TYPE_CHECKING:
    from gluonish.contrib import amp as amp
    from gluonish.contrib import io as io
    from gluonish.contrib import onnx as onnx
    from gluonish.contrib import tensorboard as tensorboard
    from gluonish.contrib import text as text
else:
    __getattr__, __dir__ = _submodules_on_demand(__name__)
