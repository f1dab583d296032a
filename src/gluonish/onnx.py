"""Converting MXNet's checkpoints to ONNX. A block exports itself: see ``HybridBlock.export``."""

from __future__ import annotations

import importlib
import logging
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd, symbol
from gluonish._arrays import saving
from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.ir.array_type import as_dtype, as_shape
from gluonish._core.ir.graph import Port
from gluonish._core.ir.registry import OPERATORS
from gluonish._core.ir.traits import Kind
from gluonish.gluon.block._export.tracing import trace_model
from gluonish.gluon.block._symbol_block import SymbolBlock
from gluonish.gluon.parameter._saved import unprefixed
from gluonish.operator import get_all_registered_operators
from gluonish.symbol._inference import Inference

__all__ = ["export_model", "get_operator_support"]

# Operators that draw, update, call Python, factor a matrix, read bits or have no fixed shapes.
_NOT_IN_ONNX = re.compile(
    r"random|sample|shuffle|^(normal|uniform)$|update|Custom|_sparse_|dgl_|edge_id|getnnz|storage"
    r"|linalg_(det|gelqf|inverse|potr|slogdet|syevd|trsm)|erfinv|fft|boolean_mask|dynamic_reshape"
    r"|_npi_(cond|eig|lstsq|matrix_|pinv|polyfit|qr|roots|solve|svd|tensor(inv|solve))"
    r"|_npi_(i0|percentile|copysign|signbit|frexp|spacing)"
)


def export_model(
    sym: Any,
    params: Any,
    in_shapes: Sequence[Any] | None = None,
    in_types: Any = np.float32,
    onnx_file_path: PathLike = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Sequence[Any] | None = None,
    run_shape_inference: bool = False,
    input_type: Any = None,
    input_shape: Sequence[Any] | None = None,
) -> PathLike:
    """Write a graph and its parameters as an ONNX file, and return its path.

    The inputs are the variables that ``params`` lacks, in the order of ``list_inputs()``, less the
    labels of loss layers such as ``SoftmaxOutput``.

    Args:
        sym: a Symbol, or the path of its JSON.
        params: a parameter file, a dict of arrays, or the list ``[arg_params, aux_params]``.
        in_shapes, in_types: an example shape for each input; a dtype for each, or one for all.
        verbose: log the inputs and the file's name.
        dynamic, dynamic_input_shapes: make dynamic the sizes that are None in these shapes.
        run_shape_inference: also store the types of the values between nodes.
        input_type, input_shape: the older names of ``in_types`` and ``in_shapes``.
    """
    target = importlib.import_module("gluonish._export.onnx")
    block = _Predictor(symbol.load(sym) if isinstance(sym, str | os.PathLike) else sym, params)
    names = block.data_names
    shapes = _one_for_each("in_shapes", in_shapes if input_shape is None else input_shape, names)
    dtypes = in_types if input_type is None else input_type
    dtypes = dtypes if isinstance(dtypes, list | tuple) else [dtypes] * len(names)
    examples = [
        np.broadcast_to(np.zeros((), as_dtype(dtype)), as_shape(shape))
        for shape, dtype in zip(shapes, _one_for_each("in_types", dtypes, names), strict=True)
    ]
    if bool(dynamic) != (dynamic_input_shapes is not None):
        raise MXNetValueError(
            "dynamic=True and dynamic_input_shapes go together.", fix="give both or neither"
        )
    patterns = _one_for_each("dynamic_input_shapes", dynamic_input_shapes or shapes, names)
    axes = dict(zip(names, map(_dynamic_axes, patterns, examples), strict=True))
    model = trace_model(block, examples, names, axes)
    target.save(model, onnx_file_path, with_shapes=run_shape_inference)
    if verbose:
        inputs = {name: port.type for name, port in model.inputs.items()}
        logging.getLogger(__name__).info("Wrote %s, which takes %s", onnx_file_path, inputs)
    return onnx_file_path


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """The names of the operators that can be exported, though some not with every dtype or attribute.

    Args:
        opset_version: None or 18, which is the one that is written.
    """
    check_choice("opset_version", opset_version, (None, 18))
    names = [name for name in get_all_registered_operators() if not _NOT_IN_ONNX.search(name)]
    return [x for x in names if not (x.startswith("_npi_") and OPERATORS[x].draws({}))]


def _one_for_each(what: str, given: Any, names: list[str]) -> Sequence[Any]:
    if not isinstance(given, list | tuple) or len(given) != len(names):
        raise MXNetValueError(
            f"bad {what}.",
            expected=f"a list with one for each variable that has no parameter: {names}",
            got=repr(given),
        )
    return given


def _dynamic_axes(pattern: Any, example: np.ndarray) -> list[int]:
    sizes = pattern if isinstance(pattern, list | tuple) else [pattern]
    if len(sizes) != example.ndim or any(
        size not in (None, known) for size, known in zip(sizes, example.shape, strict=True)
    ):
        raise MXNetValueError(
            "bad dynamic_input_shapes.",
            expected=f"{example.shape}, with None for some sizes",
            got=pattern,
        )
    return [axis for axis, size in enumerate(sizes) if size is None]


class _Predictor(SymbolBlock):
    """A checkpoint as a block that makes up the labels, which its predictions do not depend on."""

    def __init__(self, graph: Any, params: Any) -> None:
        if not isinstance(graph, symbol.Symbol):
            raise MXNetTypeError(
                "bad sym.", expected="a Symbol or a path", got=type(graph).__name__
            )
        arrays = _by_variable(params)
        missing = [name for name in dict.fromkeys(graph.list_inputs()) if name not in arrays]
        labels = _labels(graph)
        self.label_names = [name for name in missing if name in labels]
        self.data_names = [name for name in missing if name not in labels]
        if not self.data_names:
            raise MXNetValueError("the graph has no input, since every variable is in params.")
        super().__init__(graph, [symbol.var(x) for x in (*self.data_names, *self.label_names)])
        self._params.load_dict(arrays, ignore_extra=True, cast_dtype=True, dtype_source="saved")

    def forward(self, *args: Any) -> Any:
        labels = self._blank_labels(args) if self.label_names else []
        return super().forward(*args, *labels)

    def _blank_labels(self, args: Sequence[Any]) -> list[Any]:
        nodes = self._symbol._nodes()
        ports = {node.name: Port(node) for node in nodes if node.is_variable}
        known = {**self._parameters(), **dict(zip(self.data_names, args, strict=True))}
        inference = Inference(
            nodes,
            {ports[name]: x.shape for name, x in known.items()},
            {ports[name]: np.dtype(x.dtype) for name, x in known.items()},
        )
        if unknown := inference.unresolved([ports[name] for name in self.label_names]):
            raise MXNetError("the inputs do not tell the shape of a label.", got=unknown[0])
        return [
            nd.zeros(inference.shape(port), args[0].device, inference.dtype(port))
            for port in map(ports.__getitem__, self.label_names)
        ]


def _labels(graph: Any) -> set[str]:
    """The variables that nothing reads but loss layers, as their second input."""
    labels, others = set[Any](), set(graph._ports)
    for node in graph._nodes():
        for position, port in enumerate(node.inputs):
            (labels if position == 1 and node.op.kind is Kind.OUTPUT_LAYER else others).add(port)
    return {port.node.name for port in labels - others if port.node.is_variable}


def _by_variable(params: Any) -> dict[str, Any]:
    if isinstance(params, str | os.PathLike):
        params = saving.load(params, nd.NDArray) or {}
    parts = params if isinstance(params, list | tuple) else [params]
    if not all(isinstance(part, Mapping) for part in parts):
        raise MXNetTypeError(
            "bad params.", expected="arrays by name, or a file of them", got=type(params).__name__
        )
    return {unprefixed(name): x for part in parts for name, x in part.items()}
