"""A Symbol's layers as a table or as a picture: ``mx.viz``."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, missing_extra
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_sizes
from gluonish._core.ir.graph import Port
from gluonish.symbol import Symbol
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode, node_of

__all__ = ["plot_network", "print_summary"]

_LEARNT = ("weight", "bias", "gamma", "beta", "alpha", "parameters")
_STATISTICS = ("moving_mean", "moving_var", "running_mean", "running_var")
_COLORS = {
    "null": "#8dd3c7",
    **dict.fromkeys(["Convolution", "Deconvolution", "FullyConnected", "RNN"], "#fb8072"),
    **dict.fromkeys(["Activation", "LeakyReLU"], "#ffffb3"),
    **dict.fromkeys(["BatchNorm", "LayerNorm"], "#bebada"),
    **dict.fromkeys(["Concat", "Flatten", "Reshape"], "#fdb462"),
    "Pooling": "#80b1d3",
}


def _is_parameter(node: SymbolNode, endings: tuple[str, ...] = _LEARNT + _STATISTICS) -> bool:
    return node.is_variable and node.name.endswith(endings)


def _inferred(symbol: Symbol, shapes: Any, dtypes: Any = None) -> Inference | None:
    if not isinstance(symbol, Symbol):
        fix = "call a block on sym.var('data') to get its Symbol"
        raise MXNetTypeError("expected a Symbol.", got=type(symbol).__name__, fix=fix)
    if shapes is None and dtypes is None:
        return None
    inference = symbol._infer(symbol._by_port((), shapes or {}), symbol._by_port((), dtypes or {}))
    if shapes is not None and (unknown := inference.unresolved(symbol.get_inputs()._ports)):
        raise MXNetValueError("these shapes do not follow from the given ones.", got=unknown)
    return inference


def _by(sizes: ShapeLike) -> str:
    return "x".join(map(str, as_sizes(sizes)))


def _sample_shape(inference: Inference, port: Port) -> str:
    return _by((inference.shape(port) or ())[1:])


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, ShapeLike] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer with what it reads and, given the inputs' ``shape``, its size.

    ``positions`` are where the four columns end, in characters or as shares of ``line_length``.
    """
    inference, nodes = _inferred(symbol, shape), symbol._nodes()
    ends = [int(line_length * end) if positions[-1] <= 1 else int(end) for end in positions]

    def row(*cells: object) -> str:
        line = ""
        for cell, end in zip(cells, ends, strict=True):
            line = f"{line}{cell}"[:end].ljust(end)
        return line

    layers = [node for node in nodes if not node.is_variable or node is nodes[0]]
    shown, total = set(layers), 0
    counted: set[Port] = set()
    print(
        "_" * line_length,
        row("Layer (type)", "Output Shape", "Param #", "Previous Layer"),
        sep="\n",
    )
    print("=" * line_length)
    for node in layers:
        weights = {port for port in node.inputs if _is_parameter(node_of(port), _LEARNT)} - counted
        counted |= weights
        count = sum(math.prod(inference.shape(port) or ()) for port in weights) if inference else 0
        total += count
        first, *others = [node_of(port).name for port in node.inputs if port.node in shown] or [""]
        size = _sample_shape(inference, Port(node)) if inference else ""
        print(row(f"{node.name}({node.op.name})", size, count, first))
        for name in others:
            print(row("", "", "", name))
        print(("=" if node is layers[-1] else "_") * line_length)
    print(f"Total params: {total}", "_" * line_length, sep="\n")


def _label(node: SymbolNode) -> list[str]:
    name, attrs = node.op.name, node.attrs
    window = f"{_by(attrs.get('kernel') or ())}/{_by(attrs.get('stride') or 1)}"
    details = {
        "Convolution": f"{window}, {attrs.get('num_filter')}",
        "Pooling": f"{attrs.get('pool_type', 'max')}, {window}",
        "FullyConnected": attrs.get("num_hidden"),
        "Activation": attrs.get("act_type"),
        "LeakyReLU": attrs.get("act_type", "leaky"),
    }
    return [name, str(details[name])] if name in details else [attrs.get("op_type", node.name)]


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, ShapeLike] | None = None,
    dtype: Mapping[str, DTypeLike] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """A ``graphviz.Digraph`` of the layers, which a notebook shows and ``render()`` writes.

    Args:
        shape, dtype: those of the inputs, by name, to label each edge with its own.
        node_attrs: Graphviz attributes for every node.
        hide_weights: leave out the variables that are named like parameters.
    """
    try:
        import graphviz
    except ImportError:
        raise missing_extra("plot_network", "graphviz", "plot") from None
    inference = _inferred(symbol, shape, dtype)
    nodes = [node for node in symbol._nodes() if not (hide_weights and _is_parameter(node))]
    identifiers = {node: f"n{number}" for number, node in enumerate(nodes)}  # names may repeat
    picture = graphviz.Digraph(name=title, format=save_format)
    for node, identifier in identifiers.items():
        look = {"shape": "oval" if node.is_variable else "box", "style": "filled"}
        look["fillcolor"] = _COLORS.get(node.op.name, "#fccde5")
        label = graphviz.nohtml("\\n".join(map(graphviz.escape, _label(node))))
        picture.node(identifier, label, **{**look, **(node_attrs or {})})
        for port in (port for port in node.inputs if port.node in identifiers):
            labels = []
            if inference is not None:
                labels += [_sample_shape(inference, port)] if shape is not None else []
                labels += [f"({inference.dtype(port).name})"] if dtype is not None else []
            source = identifiers[node_of(port)]
            picture.edge(identifier, source, "".join(labels) or None, dir="back", arrowtail="open")
    return picture
