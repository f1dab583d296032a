"""The second step: with calibrated ranges, layers hand their results to one another as integers."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.graph import Port
from gluonish._ops.quantized.ranges import UINT8
from gluonish.contrib.quantization._fusing import SUFFIX, Choices
from gluonish.contrib.quantization._graphs import readers_of
from gluonish.ndarray._quantization import chosen_dtype
from gluonish.symbol._fused import CONVOLUTION, DENSE, Chain
from gluonish.symbol._nodes import SymbolNode, in_order, name_of, node_of, rewritten
from gluonish.symbol._operators import new_node

_QUANTIZE = "_contrib_quantize_v2"
# What loses nothing on integers. An average has finer steps than its terms, and so gets its own range.
_ON_INTEGERS = {
    "Pooling": "_contrib_quantized_pooling",
    "Flatten": "_contrib_quantized_flatten",
    "Concat": "_contrib_quantized_concat",
}


def calibrated(
    ports: Sequence[Port], ranges: Mapping[str, Sequence[float]], choices: Choices
) -> list[Port]:
    """A graph from ``fused`` with these ranges, which are by the names of the float graph's arrays."""
    return rewritten(ports, _Ranger(ports, ranges, choices).replace)


def _is_open(node: SymbolNode | None) -> bool:
    """Whether it is a layer on integers that still gives floats."""
    is_layer = node is not None and node.op.name in (CONVOLUTION, DENSE)
    return bool(is_layer and node and node.attrs.get("enable_float_output"))


class _Ranger:
    def __init__(
        self, ports: Sequence[Port], ranges: Mapping[str, Sequence[float]], choices: Choices
    ) -> None:
        self._ranges, self._choices, self._readers = ranges, choices, readers_of(ports)
        self._integers: dict[Port, list[Port]] = {}  # for a float array, those and their range
        self._wanted: set[Port] = set()  # the arrays that some reader would take as integers
        for node in reversed(in_order(ports)):
            if node.op.name == _QUANTIZE or (self._passes(node) and Port(node) in self._wanted):
                self._wanted.update(node.inputs)
            elif _is_open(node) and Chain.of(node.attrs).add:
                self._wanted.add(node.inputs[-3])

    def _passes(self, node: SymbolNode) -> bool:
        if node.op.name not in _ON_INTEGERS or self._choices.excludes(node.op.name, node.name):
            return False
        return node.attrs.get("pool_type", "max") == "max" and node.attrs.get("dim", 1) == 1

    def _range(self, name: str) -> dict[str, float]:
        if name not in self._ranges:
            fix = "pass data through the network, with the collector watching all of its arrays"
            raise MXNetValueError(f"the calibration has no range for {name}.", fix=fix)
        low, high = map(float, self._ranges[name])
        return {"min_calib_range": low, "max_calib_range": high}

    def _as_integers(self, source: Port, port: Port, name: str, dtype: str) -> list[Port]:
        if source not in self._integers:
            ends = self._range(name)
            if dtype == self._choices.dtype == "uint8" and ends["min_calib_range"] < 0:
                fix = 'pass quantized_dtype="auto", or exclude the layer that reads it'
                raise MXNetValueError(f"{name} has negative numbers, which uint8 lacks.", fix=fix)
            made = new_node(_QUANTIZE, name + SUFFIX, [port], out_type=dtype, **ends)
            self._integers[source] = made.outputs
        return self._integers[source]

    def replace(self, original: SymbolNode, node: SymbolNode) -> Sequence[Port] | None:
        if node.op.name == _QUANTIZE and "min_calib_range" not in node.attrs:
            name, dtype = node.name.removesuffix(SUFFIX), node.attrs["out_type"]
            return self._as_integers(original.inputs[0], node.inputs[0], name, dtype)
        if _is_open(node):
            made = self._layer(original, node)
        elif self._passes(node) and Port(original) in self._wanted:
            made = self._passed_on(original)
        else:
            made = None
        if made is None:
            return None
        self._integers[Port(original)] = made.outputs
        return new_node("_contrib_dequantize", f"{made.name}_dequantize", made.outputs).outputs

    def _layer(self, original: SymbolNode, node: SymbolNode) -> SymbolNode | None:
        """The layer with integers for its result. MXNet's convolutions can give nothing else."""
        readers = self._readers[Port(original)]
        if node.op.name == DENSE and not all(x and x.op.name == _QUANTIZE for x in readers):
            return None
        inputs: Any = node.inputs
        attrs = {key: x for key, x in node.attrs.items() if key != "enable_float_output"}
        attrs |= self._range(_float_name(Port(node)))
        if Chain.of(node.attrs).add:
            # Where a term and its sum differ in dtype, the sum keeps only what both can hold.
            name, is_unsigned = _float_name(original.inputs[-3]), _is_unsigned(node)
            term = self._as_integers(original.inputs[-3], inputs[-3], name, "auto")
            if is_unsigned and not _is_unsigned(node_of(term[0])):
                attrs["max_calib_range"] *= 2
            elif not is_unsigned and _is_unsigned(node_of(term[0])):
                term = new_node(
                    _QUANTIZE, f"{name}_signed", [inputs[-3]], **self._range(name)
                ).outputs
            inputs = *inputs[:-3], term[0], *inputs[-2:], *term[1:]
        return dataclasses.replace(node, inputs=inputs, attrs=attrs, count=3)

    def _passed_on(self, node: SymbolNode) -> SymbolNode | None:
        if not all(port in self._integers for port in node.inputs):
            return None
        given = [self._integers[port] for port in node.inputs]
        inputs = [*(x[0] for x in given), *(end for x in given for end in x[1:])]
        attrs = {key: x for key, x in node.attrs.items() if key != "output_size"}  # which 1.9 lacks
        if node.op.name == "Concat":
            attrs["num_args"] = len(given)
        return new_node(_ON_INTEGERS[node.op.name], f"quantized_{node.name}", inputs, **attrs)


def _is_unsigned(node: SymbolNode) -> bool:
    """Whether a calibrated node gives uint8."""
    if node.op.name == _QUANTIZE:
        ends = node.attrs["min_calib_range"], node.attrs["max_calib_range"]
        return bool(chosen_dtype(node.attrs.get("out_type", "int8"), ends) == UINT8)
    if node.op.name in _ON_INTEGERS.values():
        return all(_is_unsigned(node_of(x)) for x in node.inputs[: len(node.inputs) // 3])
    return Chain.of(node.attrs).is_unsigned


def _float_name(port: Port) -> str:
    """What the float graph calls an array."""
    node = node_of(port)
    return name_of(node.attrs["subgraphs"][0]._ports[0] if _is_open(node) else port)
