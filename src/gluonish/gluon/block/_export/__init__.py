"""``HybridBlock.export``: handing a traced block to the writer of a format."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish.gluon.block._export.tracing import trace_model

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block


def export(block: Block, path: Any, epoch: int, format: str, target: Any, **options: Any) -> Any:
    """Write ``block`` in one of the formats. ``options`` are those of ``trace_model``."""
    if check_choice("format", format, ("mxnet", "onnx", "stablehlo")) == "mxnet":
        from gluonish.gluon.block._export.pair import export_pair  # which imports ``symbol``

        return export_pair(block, path, epoch, target, **options)
    if epoch != 0 or target is not None:
        raise MXNetValueError(
            'epoch and target are for format="mxnet".', fix="put the epoch in the path"
        )
    if not isinstance(path, str | os.PathLike):
        raise MXNetTypeError("bad path.", expected="a str or a Path", got=type(path).__name__)
    writer = importlib.import_module(f"gluonish._export.{format}")
    file = os.fspath(path)
    file += "" if file.lower().endswith(f".{format}") else f".{format}"
    writer.save(trace_model(block, **options), file)
    return file
