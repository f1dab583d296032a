"""The nodes of an ONNX graph that are MXNet's own layers, which quantizing and fine-tuning know."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.ir.graph import Port
from gluonish._formats.onnx_files import graphs_in
from gluonish.symbol._nodes import node_of
from gluonish.symbol._operators import new_node

_ACTIVATIONS = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh"}
_POOLS = {
    "MaxPool": "max",
    "AveragePool": "avg",
    "GlobalMaxPool": "max",
    "GlobalAveragePool": "avg",
}
Layer = tuple[str, Sequence[Any], dict[str, Any]]


def _window(attrs: dict[str, Any], rank: int) -> dict[str, Any] | None:
    """MXNet's attributes, if the padding is the same at both ends."""
    pads = tuple(attrs.get("pads") or [0] * 2 * rank)
    if (
        attrs.get("auto_pad", "NOTSET") != "NOTSET"
        or pads[:rank] != pads[rank:]
        or not 0 < rank < 4
    ):
        return None
    return {"stride": tuple(attrs.get("strides") or [1] * rank), "pad": pads[:rank]}


class Classic:
    """Finds those layers for an ``Importer``. They are in float32."""

    def __init__(self, importer: Any, graph: Any) -> None:
        self._importer = importer
        parts = list(graphs_in(graph))
        self._readers = collections.Counter(x for g in parts for node in g.node for x in node.input)
        self._readers.update(x.name for g in parts for x in g.output)
        for node in (node for g in parts for node in g.node if node.op_type == "Identity"):
            self._readers.update([*node.input, *node.output])  # it is one value under two names

    def result(self, node: Any, inputs: Sequence[Any], attrs: dict[str, Any]) -> Port | None:
        """The output of such a layer, if the node is one."""
        dtype, rank = self._importer.types[node.input[0]] if node.input else (None, None)
        if (
            dtype != "float32"
            or any(node.output[1:])
            or not all(isinstance(x, Port) for x in inputs[:1])
        ):
            return None
        method = getattr(self, f"_{node.op_type}", self._other)
        if (found := method(node, inputs, attrs, rank or 0)) is None:
            return None
        operator, given, own = found
        ports = [
            self._importer.port_of(x, f"{node.output[0]}_input{i}") for i, x in enumerate(given)
        ]
        return Port(new_node(operator, node.name or node.output[0], ports, **own))

    def _other(self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int) -> Layer | None:
        if node.op_type in _ACTIVATIONS and rank:
            return "Activation", inputs, {"act_type": _ACTIVATIONS[node.op_type]}
        if node.op_type not in _POOLS:
            return None
        own: dict[str, Any] = {"pool_type": _POOLS[node.op_type]}
        if node.op_type.startswith("Global"):
            whole = {"kernel": (1,) * (rank - 2), "global_pool": True}
            return ("Pooling", inputs, own | whole) if 2 < rank < 6 else None
        window = _window(attrs, len(attrs["kernel_shape"]))
        if window is None or attrs.get("ceil_mode") or set(attrs.get("dilations", ())) - {1}:
            return None
        if own["pool_type"] == "avg":
            own["count_include_pad"] = bool(attrs.get("count_include_pad"))
        return "Pooling", inputs, own | window | {"kernel": tuple(attrs["kernel_shape"])}

    def _Flatten(self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int) -> Layer | None:
        return ("Flatten", inputs, {}) if attrs.get("axis", 1) == 1 and rank > 1 else None

    def _Concat(self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int) -> Layer | None:
        return (
            ("Concat", inputs, {"dim": 1, "num_args": len(inputs)}) if attrs["axis"] == 1 else None
        )

    def _Conv(self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int) -> Layer | None:
        weight = self._importer.array_at(inputs[1])
        if weight is None or (window := _window(attrs, weight.ndim - 2)) is None:
            return None
        own = {"kernel": weight.shape[2:], "num_filter": len(weight), "no_bias": len(inputs) < 3}
        own["dilate"] = tuple(attrs.get("dilations") or [1] * (weight.ndim - 2))
        return "Convolution", inputs, own | window | {"num_group": attrs.get("group", 1)}

    def _BatchNormalization(
        self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int
    ) -> Layer | None:
        """Its statistics move in training, so each must be its own array."""
        arrays = [self._importer.array_at(x) for x in inputs[3:]]
        if attrs.get("training_mode") or any(x is None for x in arrays):
            return None
        own = [
            x if self._readers[name] == 1 else self._copy(x, array)
            for x, name, array in zip(inputs[3:], node.input[3:], arrays, strict=True)
        ]
        numbers = {"eps": attrs.get("epsilon", 1e-5), "momentum": attrs.get("momentum", 0.9)}
        return "BatchNorm", [*inputs[:3], *own], numbers | {"fix_gamma": False}

    def _copy(self, port: Port, array: np.ndarray) -> Port:
        return self._importer.parameter(node_of(port).name, array.copy())  # type: ignore[no-any-return]

    def _rows_for(self, name: str, port: Any) -> Port | None:
        """The transpose of a matrix that nothing else reads, in its place."""
        array = self._importer.array_at(port)
        if array is None or array.ndim != 2 or self._readers[name] > 1:
            return None
        made = self._importer.parameter(f"{name}.T", array.T)
        del self._importer.arrays[node_of(port).name]
        return made  # type: ignore[no-any-return]

    def _dense(self, x: Port, weight: Port, *bias: Any) -> Layer:
        units = len(self._importer.array_at(weight))
        attrs = {"num_hidden": units, "no_bias": not bias, "flatten": False}
        return "FullyConnected", [x, weight, *bias], attrs

    def _MatMul(self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int) -> Layer | None:
        weight = self._rows_for(node.input[1], inputs[1]) if rank > 1 else None
        return weight and self._dense(inputs[0], weight)

    def _Gemm(self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int) -> Layer | None:
        weight, *bias = map(self._importer.array_at, inputs[1:])
        if (attrs.get("alpha", 1), attrs.get("beta", 1), attrs.get("transA", 0)) != (1, 1, 0):
            return None
        if weight is None or weight.ndim != 2 or not rank:
            return None
        units = weight.shape[0 if attrs.get("transB") else 1]
        if any(x is None or x.shape != (units,) for x in bias):
            return None
        rows = inputs[1] if attrs.get("transB") else self._rows_for(node.input[1], inputs[1])
        return rows and self._dense(inputs[0], rows, *inputs[2:])

    def _Add(self, node: Any, inputs: Sequence[Any], attrs: Any, rank: int) -> Layer | None:
        for name, x, other in zip(node.input, inputs, inputs[::-1], strict=True):
            layer, bias = getattr(x, "node", None), self._importer.array_at(other)
            is_bare = layer and layer.op.name == "FullyConnected" and layer.attrs["no_bias"]
            fits = (
                layer and is_bare and getattr(bias, "shape", None) == (layer.attrs["num_hidden"],)
            )
            if layer and fits and self._readers[name] == 1:
                return self._dense(*layer.inputs, other)
        is_alike = rank > 1 and self._importer.types[node.input[1]][1] == rank
        return ("broadcast_add", inputs, {}) if is_alike else None
