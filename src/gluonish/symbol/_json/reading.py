"""From a saved graph's plain data to nodes."""

from __future__ import annotations

import collections
import inspect
from typing import Any

from gluonish._core.base.dialect import np_semantics
from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.graph import Port
from gluonish._formats import attributes, symbol_json
from gluonish._formats.stored import FormatError
from gluonish._formats.symbol_json import MAX_OUTPUTS, VARIABLE
from gluonish.symbol import _operators, _user_attrs
from gluonish.symbol._base import kind_of
from gluonish.symbol._json import numpy_operators
from gluonish.symbol._json.numpy_operators import NumpyOperator
from gluonish.symbol._nodes import SymbolNode, variable
from gluonish.symbol._operators import Operator

# What 2.0 calls some classic operators.
_CLASSIC_NAMES = {
    "_npx_cond": "_cond",
    "_npx_foreach": "_foreach",
    "_npx_while_loop": "_while_loop",
    "_npx_deformable_convolution": "_contrib_DeformableConvolution",
    "_npx_modulated_deformable_convolution": "_contrib_ModulatedDeformableConvolution",
    "_npx_relu": "relu",
    "_npx_sigmoid": "sigmoid",
    "_sg_onednn_conv": "_sg_mkldnn_conv",
    "_sg_onednn_fully_connected": "_sg_mkldnn_fully_connected",
    "CuDNNBatchNorm": "BatchNorm",
}
_RENAMED_ATTRIBUTES = {"is_ascend_s": "is_ascend"}  # 2.0 writes this, though it cannot read it
_TEXT_ATTRIBUTES = ("key", "msg", "subscripts")
_NUMERIC_TYPES = frozenset(("int", "float", "bool", "None", "Sequence", "ShapeLike", "Axes"))
_WITH_FURTHER_INPUTS = ("UpSampling", "_contrib_quantized_concat")  # beyond their num_args
_MAX_LISTED = 30


def find(name: str) -> Operator | None:
    """The operator that a file means by this name."""
    return numpy_operators.find(name) or _operators.find(_CLASSIC_NAMES.get(name, name))


def unknown_operators(graph: symbol_json.Graph) -> dict[str, int]:
    """The operators that gluonish lacks, and how many nodes use each."""
    counts = collections.Counter(
        saved.op for saved in symbol_json.all_nodes(graph) if saved.op != VARIABLE
    )
    return {name: count for name, count in sorted(counts.items()) if find(name) is None}


def from_data(graph: symbol_json.Graph) -> Any:
    """The Symbol of a graph; a ``FormatError`` if there is none."""
    if unknown := list(unknown_operators(graph)):
        listed = ", ".join(name[:80] for name in unknown[:_MAX_LISTED])
        more = f" and {len(unknown) - _MAX_LISTED} more" if len(unknown) > _MAX_LISTED else ""
        raise FormatError(f"it uses operators that gluonish lacks: {listed}{more}")
    return _symbol(graph)


def _symbol(graph: symbol_json.Graph) -> Any:
    nodes: list[SymbolNode] = []

    def port(place: int, position: int) -> Port:
        if position >= nodes[place].count:
            raise FormatError(
                f"it reads output {position} of the node {nodes[place].name[:80]!r}, "
                f"which has {nodes[place].count}"
            )
        return Port(nodes[place], position)

    for saved in graph.nodes:
        inputs = tuple(port(*source) for source in saved.inputs)
        try:
            nodes.append(
                _variable(saved, graph) if saved.op == VARIABLE else _node(saved, inputs, graph)
            )
        except (FormatError, MXNetError) as error:
            kind = "variable" if saved.op == VARIABLE else f"{saved.op} node"
            reason = " ".join(str(error).split()).rstrip(".")
            raise FormatError(f"in the {kind} {saved.name[:80]!r}, {reason}") from None
    return kind_of(is_np=False)._of([port(*head) for head in graph.heads])


def _variable(saved: symbol_json.Node, graph: symbol_json.Graph) -> SymbolNode:
    user_attrs = dict(saved.attrs)
    _user_attrs.dtype_of(user_attrs)  # a bad one is found while the file's name is at hand
    shape = _user_attrs.shape_of(user_attrs)
    if shape is not None and not graph.is_np_shape and np_semantics().shape:
        user_attrs["__shape__"] = attributes.show([size or -1 for size in shape] or None)
    return variable(saved.name, user_attrs, is_np=graph.is_np_shape)


def _node(
    saved: symbol_json.Node, inputs: tuple[Port, ...], graph: symbol_json.Graph
) -> SymbolNode:
    operator: Any = find(saved.op)
    user_attrs = {key: text for key, text in saved.attrs.items() if _user_attrs.is_user_attr(key)}
    # Arrays are made where the inputs are, whichever device the writer had.
    texts = {k: text for k, text in saved.attrs.items() if k not in user_attrs and k != "ctx"}
    attrs = dict(_argument(operator, key, text) for key, text in texts.items())
    if saved.op == "Concat" and attrs.get("dim", 1) is None:
        operator = find("_npi_concatenate")  # it flattens
    if "subgraphs" in operator.parameters and (saved.subgraphs or "call" not in attrs):
        attrs["subgraphs"] = tuple(map(_symbol, saved.subgraphs))
    elif saved.subgraphs:
        raise FormatError("there are subgraphs, which this operator does not take")
    try:
        count = _count_outputs(operator, attrs)
        _check_inputs(operator, len(inputs), attrs)
        if "subgraphs" in attrs and not operator.subgraphs_fit(len(inputs), attrs):
            raise FormatError("the subgraphs do not fit the inputs and outputs")
    except (KeyError, TypeError, IndexError) as error:
        reason = f"the attribute {error} is missing" if type(error) is KeyError else str(error)
        if saved.op.startswith("_npx_") and saved.subgraphs and not texts:
            reason = "the attributes are missing; MXNet 2.0 leaves them out of loops and branches"
        raise FormatError(reason) from None
    is_np = graph.is_np_shape or isinstance(operator, NumpyOperator)
    return SymbolNode(
        operator, attrs, inputs, name=saved.name, user_attrs=user_attrs, count=count, is_np=is_np
    )


def check(saved: symbol_json.Node) -> None:
    """Raise a ``FormatError`` unless this node, which has no subgraphs, could be read."""
    if find(saved.op) is None:
        raise FormatError("MXNet has no such operator")
    _node(saved, (Port(variable("")),) * len(saved.inputs), symbol_json.Graph([], []))


def count_outputs(saved: symbol_json.Node) -> int:
    """How many outputs the operator of a node shows."""
    operator = find(saved.op)
    attrs = {key: attributes.parse(text) for key, text in saved.attrs.items()}
    return 1 if operator is None else _count_outputs(operator, attrs)


def _argument(operator: Operator, key: str, text: str) -> tuple[str, Any]:
    """An attribute as a keyword of the operator's function, whose annotation says what it is."""
    key = _RENAMED_ATTRIBUTES.get(key, key)
    parameter = operator.parameters.get(key)
    if key in ("out", "name", "device", "subgraphs", *operator.possible_inputs):
        parameter = None
    elif parameter is None and operator.takes_any_keyword:
        return key, text
    if parameter is None or parameter.kind not in (
        parameter.KEYWORD_ONLY,
        parameter.POSITIONAL_OR_KEYWORD,
    ):
        raise FormatError(f"the attribute {key[:80]!r} is unknown")
    value = text if key in _TEXT_ATTRIBUTES else attributes.parse(text)
    types = {name.partition("[")[0] for name in str(parameter.annotation).split(" | ")}
    is_text = isinstance(value, str)
    if types <= {"bool", "None"} and value in (0, 1):
        value = bool(value)
    elif (types <= {"bool", "None"} and value is not None) or (is_text and types <= _NUMERIC_TYPES):
        raise FormatError(f"the attribute {key} cannot be {text[:80]!r}")
    return key, value


def _count_outputs(operator: Operator, attrs: dict[str, Any]) -> int:
    for key in ("num_outputs", "sections", "num_weights", "num_args"):
        if type(attrs.get(key, 0)) is not int or not 0 <= attrs.get(key, 0) <= MAX_OUTPUTS:
            raise FormatError(f"the attribute {key} is not a count up to {MAX_OUTPUTS}")
    return attrs.get("num_outputs") or attrs.get("sections") or len(operator.output_names(attrs))


def _check_inputs(operator: Operator, count: int, attrs: dict[str, Any]) -> None:
    """Raise the ``TypeError`` that a call would, if an input or an attribute is missing."""
    if operator.is_variadic or isinstance(operator, NumpyOperator):
        stated = attrs.get("num_args") if "subgraphs" not in attrs else None
        if stated not in (None, count) and operator.name not in _WITH_FURTHER_INPUTS:
            raise FormatError(f"there are {count} inputs, where num_args is {stated}")
        _signature(operator).bind(*[None] * count, **attrs)
        return
    names = operator.input_names(attrs)
    if len(names) != count:
        raise FormatError(f"there are {count} inputs, in place of {', '.join(names) or 'none'}")
    _signature(operator).bind(**dict.fromkeys(names), **attrs)


def _signature(operator: Operator) -> inspect.Signature:
    return inspect.Signature(list(operator.parameters.values()), __validate_parameters__=False)
