"""The first step: each layer, with what follows it, becomes one node that multiplies integers.

It gets its input from a ``quantize_v2`` that is named after the float array, and gives floats.
"""

from __future__ import annotations

import collections
import dataclasses
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetTypeError, check_choice
from gluonish._core.ir.graph import Port
from gluonish.contrib.quantization._graphs import readers_of
from gluonish.symbol import Symbol, _operators, var
from gluonish.symbol._fused import CONVOLUTION, DENSE, Chain, activation_of, is_never_negative
from gluonish.symbol._nodes import SymbolNode, in_order, name_of, node_of, rewritten, variable
from gluonish.symbol._operators import new_node

SUFFIX = "_quantize"
_FUSED = {"Convolution": CONVOLUTION, "FullyConnected": DENSE}
_SUMS = {"elemwise_add", "_plus", "broadcast_add", "_npi_add"}
_KEEP_SIGNS = {"Pooling", "Flatten", "Reshape", "Concat", "transpose"}
_SHALLOW = 32  # numbers that a filter reads, below which converting them takes longer than it saves


@dataclasses.dataclass
class Choices:
    """The arguments of ``quantize_model`` that say what is quantized, and how."""

    dtype: str
    mode: str
    granularity: str
    names: Any
    operators: Any
    patterns: Any = None

    def __post_init__(self) -> None:
        check_choice("quantized_dtype", self.dtype, ("auto", "int8", "uint8"))
        check_choice("quantize_mode", self.mode, ("full", "smart"))
        check_choice("quantize_granularity", self.granularity, ("tensor-wise", "channel-wise"))
        for field in ("names", "operators", "patterns"):
            given = getattr(self, field) or []
            if not isinstance(given, list | tuple) or not all(isinstance(x, str) for x in given):
                expected = "a list of strings"
                raise MXNetTypeError(f"bad {field} to exclude.", expected=expected, got=repr(given))
            setattr(self, field, list(given))
        self.used: set[str] = set()

    def excludes(self, operator: str, *names: str) -> bool:
        """Whether a node of this operator is to stay in floats. A block's path excludes its layers."""
        found = [x for x in self.names if any(y == x or y.startswith(f"{x}.") for y in names)]
        found += [x for x in self.patterns if any(re.search(x, name) for name in names)]
        self.used.update(found)
        return bool(found) or operator in self.operators


def fused(
    ports: Sequence[Port],
    weights: Mapping[str, Any],
    choices: Choices,
    shape_of: Callable[[Port], Any],
) -> tuple[list[Port], dict[str, Any], list[Port]]:
    """The graph, its new weights, and the float graph's arrays whose ranges it can use."""
    fuser = _Fuser(ports, weights, choices, shape_of)
    outputs = rewritten(ports, fuser.replace)
    for node in in_order(ports):
        choices.excludes(node.op.name, node.name)
    if unused := [x for x in (*choices.names, *choices.patterns) if x not in choices.used]:
        warnings.warn(f"no layer to exclude is called {', '.join(unused)}", stacklevel=4)
    return outputs, fuser.new_weights, list(fuser.observed)


class _Fuser:
    def __init__(
        self,
        ports: Sequence[Port],
        weights: Mapping[str, Any],
        choices: Choices,
        shape_of: Callable[[Port], Any],
    ) -> None:
        self._weights, self._choices, self._shape_of = weights, choices, shape_of
        self._readers = readers_of(ports)
        self._twins: dict[SymbolNode, SymbolNode] = {}
        self._quantized: dict[Port, list[Port]] = {}
        self._taken: set[SymbolNode] = set()
        self._counts: collections.Counter[str] = collections.Counter()
        self.new_weights: dict[str, Any] = {}
        self.observed: dict[Port, None] = {}
        self._chains: dict[SymbolNode, tuple[str, Chain]] = {}  # by their last nodes
        for node in in_order(ports):
            if node.op.name in _FUSED:
                self._add_chain(node)

    def _add_chain(self, layer: SymbolNode) -> None:
        is_convolution = layer.op.name == "Convolution"
        tests = self._is_norm, self._is_sum, lambda node, _: activation_of(node) is not None
        parts: list[Any] = [layer]
        for test in tests:
            last = next(filter(None, reversed(parts)))
            node, *others = self._readers[Port(last)]
            may_follow = not others and (is_convolution or test is tests[-1])
            parts.append(node if node and may_follow and test(node, layer) else None)
        chain, nodes = Chain(*parts), list(filter(None, parts))
        self._taken.update(nodes)
        labels = ("bn_", "add_", "act_") if is_convolution else ("", "", "eltwise_")
        operator = _FUSED[layer.op.name]
        name = "".join(label for label, node in zip(labels, parts[1:], strict=True) if node)
        name = f"{operator[1:]}_{name}{self._counts[operator]}"  # as MXNet names it
        self._counts[operator] += 1
        names = name, *(node.name for node in nodes), node_of(layer.inputs[1]).name
        is_excluded = any(self._choices.excludes(x, *names) for x in (operator, layer.op.name))
        if self._suits(layer) and not is_excluded:
            self._chains[nodes[-1]] = f"quantized_{name}", chain

    def _suits(self, layer: SymbolNode) -> bool:
        given: list[Any] = [
            node_of(x).is_variable and self._weights.get(name_of(x)) for x in layer.inputs[1:]
        ]
        if not all(getattr(x, "dtype", None) == np.float32 and x.size for x in given):
            return False
        is_shallow = math.prod(given[0].shape[1:]) < _SHALLOW
        return self._choices.mode == "full" or not is_shallow or layer.attrs.get("num_group", 1) > 1

    def _is_norm(self, node: SymbolNode, layer: SymbolNode) -> bool:
        is_first = not (layer.attrs.get("layout") or "NCHW").endswith("C")
        is_plain = node.op.name == "BatchNorm" and node.count == 1 and is_first
        return is_plain and node.attrs.get("axis", 1) == 1

    def _is_sum(self, node: SymbolNode, layer: SymbolNode) -> bool:
        if (
            node.op.name not in _SUMS
            or node in self._taken
            or "elemwise_add" in self._choices.operators
        ):
            return False
        first, second = map(self._shape_of, node.inputs)
        return node.op.name == "elemwise_add" or (first is not None and first == second)

    def replace(self, original: SymbolNode, node: SymbolNode) -> Sequence[Port] | None:
        self._twins[original] = node
        if original not in self._chains:
            return None
        name, chain = self._chains[original]
        subgraph, places = _subgraph(chain)
        sources = [owner.inputs[i] for owner, i in places]
        data, *rest = (self._twins[owner].inputs[i] for owner, i in places)
        if sources[0] not in self._quantized:
            self._quantized[sources[0]] = self._quantize(sources[0], data)
        data, *ends = self._quantized[sources[0]]
        self.observed.update(
            dict.fromkeys([sources[0], *sources[-1:] * bool(chain.add), Port(original)])
        )
        attrs = {"quantized": True, "enable_float_output": True}
        if chain.layer.op.name == "Convolution":
            attrs |= {"with_bn": bool(chain.norm), "with_sum": bool(chain.add)}
            attrs["with_postsum_act" if chain.add else "with_act"] = bool(chain.act)
        else:
            attrs["with_eltwise"] = bool(chain.act)
            if self._choices.granularity == "channel-wise":
                attrs["channel_wise_quantize"] = True
            else:
                stored = list(map(self._stored, rest))
                rest, ends = [x[0] for x in stored], [*ends, *(y for x in stored for y in x[1:])]
        operator = _FUSED[chain.layer.op.name]
        return new_node(
            operator, name, [data, *rest, *ends], subgraphs=(subgraph,), **attrs
        ).outputs

    def _quantize(self, source: Port, port: Port) -> list[Port]:
        dtype = self._choices.dtype
        dtype = "uint8" if dtype == "auto" and _has_no_negatives(source) else dtype
        return new_node(
            "_contrib_quantize_v2", name_of(source) + SUFFIX, [port], out_type=dtype
        ).outputs

    def _stored(self, weight: Port) -> list[Port]:
        """The variables of a weight in int8 and of its range."""
        if weight not in self._quantized:
            names = [name_of(weight) + SUFFIX + end for end in ("", "_min", "_max")]
            arrays = nd.contrib.quantize_v2(self._weights[name_of(weight)].as_nd_ndarray())
            self.new_weights.update(zip(names, arrays, strict=True))
            self._quantized[weight] = [
                var(name, shape=x.shape, dtype=x.dtype)._ports[0]
                for name, x in zip(names, arrays, strict=True)
            ]
        return self._quantized[weight]


def _subgraph(chain: Chain) -> tuple[Symbol, list[tuple[SymbolNode, int]]]:
    """A copy of the chain on variables of its own, and which input of which node each stands for."""
    places, before, last = [], None, None
    for node in filter(None, chain):
        outside = [i for i, port in enumerate(node.inputs) if port.node is not before]
        places += [(node, i) for i in outside]
        inputs = [Port(variable(f"{name_of(node.inputs[i])}{i}")) for i in outside]
        inputs = [Port(last), *inputs] if last else inputs
        last = dataclasses.replace(node, inputs=tuple(inputs), user_attrs={}, is_np=False)
        if node is chain.add:
            last.op = _operators.find("elemwise_add")  # type: ignore[assignment]
        elif node.op.name == "relu":
            last = new_node("Activation", node.name, inputs, act_type="relu")
        before = node
    return Symbol._of([Port(last)]), places  # type: ignore[arg-type]


def _has_no_negatives(port: Port) -> bool:
    waiting, seen = [node_of(port)], set[SymbolNode]()
    while waiting:
        node = waiting.pop()
        if node.op.name in _KEEP_SIGNS:
            waiting += {*map(node_of, node.inputs)} - seen
            seen.update(waiting)
        elif not is_never_negative(node):
            return False
    return True
