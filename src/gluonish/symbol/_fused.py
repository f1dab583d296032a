"""The nodes that MXNet's oneDNN back end makes of several, in floats or in integers.

Each holds the nodes that it stands for as a subgraph. Its inputs are that graph's variables, with an
array to add last, and then the ranges of those that are integers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from gluonish._arrays.layer_arguments import dilated_window
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import scope
from gluonish._core.ir.graph import Port
from gluonish._core.ir.registry import Attrs
from gluonish._core.ir.traits import Dtypes
from gluonish._ops.quantized.products import Activation
from gluonish._ops.quantized.ranges import FLOAT32, INT8, INT32, UINT8
from gluonish.ndarray._composites import composite
from gluonish.ndarray._quantization import Quantized, Range, Weight, calibration, integer_layer
from gluonish.ndarray._shapes import Flatten
from gluonish.ndarray.contrib._quantized import RANGED, product_outputs, unless_float
from gluonish.symbol import _operators
from gluonish.symbol._evaluation import evaluate
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode, node_of

CONVOLUTION, DENSE = "_sg_mkldnn_conv", "_sg_mkldnn_fully_connected"
_NEVER_NEGATIVE = {"relu", "sigmoid", "softrelu", "clip", "square", "sqrt", "exp", "abs"}


def activation_of(node: SymbolNode) -> Activation | None:
    """The node as an activation that a product does itself, if it is one."""
    name = node.attrs.get("act_type", node.op.name)
    if name == "clip":
        return name, float(node.attrs["a_min"]), float(node.attrs["a_max"])
    return (name,) if node.op.name == "Activation" or name in ("relu", "gelu") else None


def is_never_negative(node: SymbolNode) -> bool:
    """Whether the node is an activation that gives no negative numbers."""
    name = node.attrs.get("act_type", node.op.name)
    return name in _NEVER_NEGATIVE and node.attrs.get("a_min", 0) >= 0


class Chain(NamedTuple):
    """The nodes of a subgraph: a product, and those of the others that follow it."""

    layer: SymbolNode
    norm: SymbolNode | None
    add: SymbolNode | None
    act: SymbolNode | None

    @classmethod
    def of(cls, attrs: Attrs) -> Chain:
        """That of a fused node with these attributes."""
        graphs = attrs["subgraphs"]
        nodes = [node for graph in graphs for node in graph._nodes() if not node.is_variable]
        rest, found = nodes[1:], nodes[:1]
        for names in ("BatchNorm",), ("elemwise_add", "_npi_add"), ():
            found.append(rest.pop(0) if rest and (not names or rest[0].op.name in names) else None)
        if rest or not nodes or len(graphs) != 1 or len(graphs[0]._ports) != 1:
            raise MXNetError("the subgraph is not a product, a BatchNorm, a sum and an activation.")
        return cls(*found)

    @property
    def variables(self) -> list[Port]:
        """The subgraph's, in the order of the fused node's inputs."""
        nodes = filter(None, self)
        return [port for node in nodes for port in node.inputs if node_of(port).is_variable]

    @property
    def is_unsigned(self) -> bool:
        """Whether its calibrated result is uint8."""
        return self.act is not None and is_never_negative(self.act)

    def result(self, ends: tuple[float, float] | None, is_float: bool, like: Any) -> Any:
        """What ``integer_layer`` is to give."""
        if is_float or ends is None:
            return FLOAT32 if is_float else INT32
        return Range.fixed(UINT8 if self.is_unsigned else INT8, *ends, like)


def _in_floats(subgraphs: Sequence[Any], inputs: Sequence[Any]) -> Any:
    variables = Chain.of({"subgraphs": subgraphs}).variables
    with scope(training=False):  # a BatchNorm is part of the weight
        return evaluate(subgraphs[0]._ports, dict(zip(variables, inputs, strict=True)))[0]


def _in_integers(chain: Chain, x: Quantized, weight: Weight, result: Any, **parts: Any) -> Any:
    activation = None if chain.act is None else activation_of(chain.act)
    if chain.act is None or activation:
        outputs = integer_layer(x, weight, result, **parts, activation=activation)
        return outputs if len(outputs) > 1 else outputs[0]
    (y,) = chain.act.run(integer_layer(x, weight, FLOAT32, **parts))
    if result is INT32:
        high = abs(y).max().reshape(1)
        result = Range(INT32, -high, high)
    return list(Quantized.of(y, result)) if isinstance(result, Range) else y


def _sg_mkldnn_conv(
    *inputs: Any,
    subgraphs: Sequence[Any],
    quantized: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
    with_bn: bool = False,
    with_act: bool = False,
    with_sum: bool = False,
    with_postsum_act: bool = False,
    with_relu: bool = False,
    with_postsum_relu: bool = False,
) -> Any:
    """The ``with_`` attributes repeat what the subgraph says. The weight is in floats."""
    if not quantized:
        return _in_floats(subgraphs, inputs)
    chain = Chain.of({"subgraphs": subgraphs})
    attrs, given, count = chain.layer.attrs, len(chain.layer.inputs), len(chain.variables)
    (data, weight, bias), ends = (*inputs[:given], None)[:3], inputs[count:]
    result = chain.result(calibration(min_calib_range, max_calib_range), enable_float_output, data)
    norm = {"eps": 1e-3, "fix_gamma": True, **(chain.norm.attrs if chain.norm else {})}
    weight = Weight.of_floats(
        weight,
        bias,
        inputs[given : given + 4] if chain.norm else (),
        per_filter=result is not INT32,
        eps=float(norm["eps"]),
        fix_gamma=norm["fix_gamma"],
    )
    sliding = map(attrs.get, ("kernel", "stride", "dilate", "pad", "layout"))
    window = dilated_window(data, *sliding)
    weight.check(attrs.get("num_filter"), window)
    residual = inputs[count - 1] if chain.add else None
    if len(ends) > 2:
        residual = Quantized(residual, *ends[2:])
    parts = {"window": window, "groups": attrs.get("num_group", 1), "residual": residual}
    return _in_integers(chain, Quantized(data, *ends[:2]), weight, result, **parts)


def _sg_mkldnn_fully_connected(
    *inputs: Any,
    subgraphs: Sequence[Any],
    quantized: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
    channel_wise_quantize: bool | None = None,
    with_eltwise: bool = False,
    with_relu: bool = False,
) -> Any:
    """The weight and the bias are in int8, or in floats if each row is to have its own scale."""
    if not quantized:
        return _in_floats(subgraphs, inputs)
    chain = Chain.of({"subgraphs": subgraphs})
    attrs, given = chain.layer.attrs, len(chain.layer.inputs)
    data, (weight, bias), ends = inputs[0], (*inputs[1:given], None)[:2], inputs[given:]
    result = chain.result(calibration(min_calib_range, max_calib_range), enable_float_output, data)
    if channel_wise_quantize:
        weight = Weight.of_floats(weight, bias, per_filter=result is not INT32)
    else:
        bias = None if bias is None else Quantized(bias, *ends[4:])
        weight = Weight.of_integers(Quantized(weight, *ends[2:4]), bias)
    weight.check(attrs.get("num_hidden"))
    x = Quantized(Flatten(data) if attrs.get("flatten", True) else data, *ends[:2])
    return _in_integers(chain, x, weight, result)


def _attention(
    *inputs: Any,
    subgraphs: Sequence[Any],
    heads: int,
    quantized: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
) -> Any:
    """One of the two products of self-attention, which are computed in floats."""
    if not quantized:
        return _in_floats(subgraphs, inputs)
    count = len(inputs) // 3
    given = list(map(Quantized, inputs[:count], inputs[count::2], inputs[count + 1 :: 2]))
    y = _in_floats(subgraphs, [x.real() for x in given])
    ends = calibration(min_calib_range, max_calib_range)
    return product_outputs(y, given[0], given[-1], ends, enable_float_output)


class _Fused(_operators.Operator):
    def output_names(self, attrs: Attrs, count: int = 1) -> list[str]:
        names = ("output", "output_min", "output_max") if self.name == CONVOLUTION else RANGED
        return list(unless_float(attrs, names) if attrs.get("quantized") else names[:1])

    def state_positions(self, attrs: Attrs) -> Sequence[int]:
        chain = Chain.of(attrs)
        return [len(chain.layer.inputs) + i for i in (2, 3)] if chain.norm else ()

    def input_dtypes(self, attrs: Attrs) -> list[str | None]:
        """One for each input, which is None where it may be int8 or uint8."""
        chain = Chain.of(attrs)
        dtypes: list[str | None] = ["float32"] * len(chain.variables)
        if not attrs.get("quantized"):
            return dtypes
        if self.name == CONVOLUTION:
            adds_integers = chain.add and not attrs.get("enable_float_output")
            dtypes[0], dtypes[-1] = None, None if adds_integers else "float32"
        elif self.name == DENSE:
            weights = "float32" if attrs.get("channel_wise_quantize") else "int8"
            dtypes = [None, *[weights] * (len(dtypes) - 1)]
        else:
            dtypes = [None] * len(dtypes)
        return dtypes + ["float32"] * 2 * (len(dtypes) - dtypes.count("float32"))

    def subgraphs_fit(self, count: int, attrs: Attrs) -> bool:
        chain = Chain.of(attrs)
        wanted = {CONVOLUTION: "Convolution", DENSE: "FullyConnected"}.get(self.name)
        name = wanted or self.name.replace("_sg_mkldnn", "_contrib_interleaved_matmul")
        follows = self.name == CONVOLUTION or not (chain.norm or chain.add)
        return chain.layer.op.name == name and follows and count == len(self.input_dtypes(attrs))

    def infer_inputs(self, outer: Inference, node: SymbolNode) -> None:
        """Learn the shapes of the weights and of the ranges."""
        sources = dict(zip(Chain.of(node.attrs).variables, node.inputs, strict=False))
        shapes = {inner: outer.shape(port) for inner, port in sources.items()}
        found = Inference(node.attrs["subgraphs"][0]._nodes(), shapes, {})
        for inner, port in sources.items():
            outer.learn(port, found.shape(inner))
        for port in node.inputs[len(sources) :]:
            outer.learn(port, (1,))


def _register(name: str, function: Any) -> None:
    def dtypes(attrs: Attrs) -> Dtypes:
        first = "float32" if len(operator.output_names(attrs)) == 1 else None
        return Dtypes(inputs=tuple(operator.input_dtypes(attrs)), outputs=(first, *["float32"] * 2))

    operator = _operators.SPECIAL[name] = _Fused.of(name, composite(dtypes=dtypes)(function))


_register(CONVOLUTION, _sg_mkldnn_conv)
_register(DENSE, _sg_mkldnn_fully_connected)
_register("_sg_mkldnn_selfatt_qk", _attention)
_register("_sg_mkldnn_selfatt_valatt", _attention)
