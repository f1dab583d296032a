"""Reading ONNX files, and ``gluonish.onnx`` at its older path."""

from __future__ import annotations

import importlib
from typing import Any

from gluonish import symbol
from gluonish._core.base.files import PathLike
from gluonish._core.runtime.device import Device, either
from gluonish.gluon import SymbolBlock
from gluonish.onnx import export_model

__all__ = ["export_model", "get_model_metadata", "import_model", "import_to_gluon"]


def _imported(model_file: PathLike) -> Any:
    return importlib.import_module("gluonish.contrib.onnx._importing").imported(model_file)


def import_model(model_file: PathLike) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """An ONNX file as a Symbol with its arrays, as ``load_checkpoint`` gives them.

    The variables have the file's names. Inputs may have any sizes that the operators take.

    Args:
        model_file: the file. External data must lie in its folder.

    Returns:
        The Symbol, its learnt arrays, and its other arrays.

    Raises:
        UnsupportedError: with each node that cannot be run.
    """
    return _imported(model_file)[:3]  # type: ignore[no-any-return]


def import_to_gluon(
    model_file: PathLike, ctx: Device | None = None, *, device: Device | None = None
) -> SymbolBlock:
    """An ONNX file as a block, which can be called, trained and exported.

    Args:
        model_file: as for ``import_model``.
        ctx, device: where its parameters go; by default the current device.

    Returns:
        A block that takes the file's inputs in their order, and gives its output or a list of them.
    """
    graph, arguments, states, inputs = _imported(model_file)
    block = SymbolBlock(graph, list(map(symbol.var, inputs)))
    if any(inputs.values()):
        block._dynamic_axes = list(inputs.values())
    for name, parameter in block._parameters().items():
        array = arguments[name] if name in arguments else states[name]
        parameter._load_init(array, either(device, ctx), cast_dtype=True, dtype_source="saved")
    return block


def get_model_metadata(model_file: PathLike) -> dict[str, list[tuple[str, tuple[int, ...]]]]:
    """The inputs and outputs of an ONNX file.

    Args:
        model_file: the file.

    Returns:
        Under ``"input_tensor_data"`` and ``"output_tensor_data"``, the name and the shape of each. A
        dynamic dimension shows as 0.
    """
    graph = importlib.import_module("gluonish._formats.onnx_files").parse(model_file).graph
    weights = {x.name for x in graph.initializer}

    def described(value: Any) -> tuple[str, tuple[int, ...]]:
        return value.name, tuple(size.dim_value for size in value.type.tensor_type.shape.dim)

    return {
        "input_tensor_data": [described(x) for x in graph.input if x.name not in weights],
        "output_tensor_data": [described(x) for x in graph.output],
    }
