"""``gluonish.onnx`` at its older path."""

from __future__ import annotations

import os
from typing import Any

from gluonish._core.base.errors import missing_extra
from gluonish._core.base.files import PathLike
from gluonish.onnx import export_model

__all__ = ["export_model", "get_model_metadata"]


def get_model_metadata(model_file: PathLike) -> dict[str, list[tuple[str, tuple[int, ...]]]]:
    """The names and shapes of an ONNX file's inputs and outputs. A dynamic dimension shows as 0."""
    try:
        import onnx
    except ImportError:
        raise missing_extra("Reading an ONNX file", "onnx", "onnx") from None

    graph = onnx.load(os.fspath(model_file), "protobuf", load_external_data=False).graph
    weights = {x.name for x in graph.initializer}

    def described(value: Any) -> tuple[str, tuple[int, ...]]:
        return value.name, tuple(size.dim_value for size in value.type.tensor_type.shape.dim)

    return {
        "input_tensor_data": [described(x) for x in graph.input if x.name not in weights],
        "output_tensor_data": [described(x) for x in graph.output],
    }
