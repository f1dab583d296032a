"""A model as an ONNX file.

Operators that ONNX has get a rule of their own (``layers``, ``recurrent``). Any other is translated
through its jaxpr, with one rule for each JAX primitive, so a new operator needs nothing here.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any

import numpy as np

from gluonish._core.base.errors import missing_extra
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.ir.graph import CONSTANT, Node, Port
from gluonish._export.model import Model
from gluonish._export.sizes import is_dynamic

try:
    import onnx
except ImportError:
    raise missing_extra("Export to ONNX", "onnx", "onnx") from None

from gluonish._export.errors import InexpressibleError
from gluonish._export.onnx import (  # noqa: F401 (importing them registers their rules)
    control_flow,
    elementwise,
    indexing,
    jaxprs,
    layers,
    layout,
    recurrent,
    reductions,
    windows,
)
from gluonish._export.onnx.builder import Builder, element_type
from gluonish._export.tensor import Tensor

OPSET = 18
_MAX_INLINE_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes
_PAGE = 4096  # external weights begin on a page, so that a runtime can map them


def save(model: Model, file: PathLike, *, with_shapes: bool = False) -> None:
    """Write ``file``; and ``file.data`` beside it, if the weights are too many for one.

    ``with_shapes`` also stores the types of the values between nodes.
    """
    proto, arrays = translate(model)
    is_large = sum(x.nbytes for x in arrays.values()) + proto.ByteSize() > _MAX_INLINE_BYTES
    outside = {name: x for name, x in arrays.items() if is_large and x.nbytes >= _PAGE}
    for name, data in arrays.items():
        if name not in outside:
            proto.graph.initializer.append(onnx.numpy_helper.from_array(data, name))
    with atomic_write(file) as stream, contextlib.ExitStack() as stack:
        if outside:
            store = stack.enter_context(atomic_write(f"{file}.data"))
            for name, data in outside.items():
                store.write(bytes(-store.tell() % _PAGE))
                _refer(proto, name, data, f"{os.path.basename(file)}.data", store.tell())
                store.write(np.ascontiguousarray(data).data)
        proto = onnx.shape_inference.infer_shapes(proto) if with_shapes else proto
        stream.write(proto.SerializeToString())
        stream.flush()  # a full disk must show before either old file is replaced


def _refer(proto: onnx.ModelProto, name: str, data: np.ndarray, location: str, offset: int) -> None:
    tensor = proto.graph.initializer.add(
        name=name, dims=data.shape, data_type=element_type(data.dtype)
    )
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", data.nbytes)):
        tensor.external_data.add(key=key, value=str(value))


def translate(model: Model) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """The ONNX model without its initializers, and those by name."""
    b, graph = Builder(), model.graph
    inputs = [b.input(name, x.type.shape, x.type.dtype) for name, x in model.inputs.items()]
    count = len(graph.outputs)
    names = [b.name("output" if count == 1 else f"output{i}") for i in range(count)]
    values: dict[Port, Any] = dict(zip(model.inputs.values(), inputs, strict=True))
    values.update({port: b.weight(x.name, x.numpy()) for port, x in model.weights.items()})
    if model.key:  # for the nodes that pass it on; those that draw are refused
        values[model.key] = b.literal([0, 0], np.uint32)

    refused: dict[Node, str] = {}
    for node in graph.nodes:
        b.scope = node.scope
        try:
            results = _outputs(b, node, [values[port] for port in node.inputs])
        except InexpressibleError as error:
            refused[node] = str(error)
            results = [Tensor("refused", x.shape, x.dtype) for x in node.call.outputs]
        values.update(zip(node.outputs, results, strict=True))
    if refused:
        raise model.refusal("ONNX", refused)

    outputs = [
        b.output(name, values[port]) for name, port in zip(names, graph.outputs, strict=True)
    ]
    finished = b.finish(model.name, inputs, outputs)
    proto = onnx.helper.make_model_gen_version(
        finished.proto,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        producer_name="gluonish",
    )
    return proto, {name: x for name, x in b.arrays.items() if name in finished.reads}


def _outputs(b: Builder, node: Node, inputs: list[Any]) -> list[Any]:
    if node.op is CONSTANT:
        value, dtype = node.attrs["value"], node.attrs["type"].dtype
        if value is None:
            return [None]
        return [b.scalar(value) if is_dynamic(value) else b.literal(value, dtype)]
    if node.call.draws:
        raise InexpressibleError("it draws random numbers")
    direct = layers.translate(b, node, inputs)
    return direct or jaxprs.translate(b, node.call.jaxpr, [x for x in inputs if x])
