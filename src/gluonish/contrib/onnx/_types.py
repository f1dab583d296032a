"""The dtype and the rank of each value of an ONNX graph. Its sizes are left open."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from gluonish._formats.onnx_files import onnx
from gluonish.contrib.onnx._folding import Known
from gluonish.symbol._onnx.rules import DTYPES

_CODES = {name: code for code, name in DTYPES.items()}


class Types(dict[str, tuple[str | None, int | None]]):
    """Either is None where it is not known."""

    def __missing__(self, name: str) -> tuple[None, None]:
        return None, None

    def declare(self, value: Any) -> str | None:
        """Learn from a ``ValueInfoProto``, and say what keeps the value from being an array."""
        return self._learn(value.name, value.type)

    def _learn(self, name: str, given: Any) -> str | None:
        tensor, (dtype, rank) = given.tensor_type, self[name]
        rank = len(tensor.shape.dim) if tensor.HasField("shape") else rank
        self[name] = DTYPES.get(tensor.elem_type, dtype), rank
        if given.WhichOneof("value") not in (None, "tensor_type"):
            return "it is not a tensor"
        return None if tensor.elem_type in (0, *DTYPES) else f"element type {tensor.elem_type}"

    def follow(self, node: Any, inputs: Sequence[Any], opset: int) -> None:
        """Learn a node's ranks, which onnx loses track of after a shape that is computed."""
        given = {name: x for name, x in zip(node.input, inputs, strict=False) if name}
        if self[node.output[0]][1] is not None or not all(self[name][0] for name in given):
            return
        if node.op_type == "Reshape" and isinstance(inputs[1], Known):
            self[node.output[0]] = self[node.input[0]][0], inputs[1].elements.size
            return
        types, data = {}, {}
        for name, x in given.items():
            dtype, rank = self[name]
            shape: Any = x.elements.shape if isinstance(x, Known) else rank and [None] * rank
            types[name] = onnx.helper.make_tensor_type_proto(
                _CODES[dtype or ""], () if rank == 0 else shape
            )
            if isinstance(x, Known) and x.dtype.kind == "i":
                with contextlib.suppress(TypeError):  # from a formula
                    data[name] = onnx.numpy_helper.from_array(x.elements.astype(x.dtype))
        schema = onnx.defs.get_schema(node.op_type, opset)
        # Without a rank the graph is still right, and is only traced for each shape.
        with contextlib.suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            for name, found in onnx.shape_inference.infer_node_outputs(
                schema, node, types, data
            ).items():
                self._learn(name, found)
