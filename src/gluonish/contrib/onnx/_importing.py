"""From an ONNX graph to a Symbol."""

from __future__ import annotations

import collections
import functools
import json
import os
from collections.abc import MutableMapping, Sequence
from typing import Any, cast

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import UnsupportedError
from gluonish._core.base.files import PathLike
from gluonish._core.ir.graph import Port, topological_order
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._formats import onnx_files, opening
from gluonish._formats.onnx_files import onnx
from gluonish._formats.stored import FormatError
from gluonish.contrib.onnx._classic import Classic
from gluonish.contrib.onnx._folding import MOST_ELEMENTS, Formula, Known, folded, sizes_of
from gluonish.contrib.onnx._patterns import Patterns, Step
from gluonish.contrib.onnx._types import Types
from gluonish.symbol import Symbol, _onnx, var  # noqa: F401  (which enrols the rules)
from gluonish.symbol._nodes import copied, next_serial, node_of, variable
from gluonish.symbol._onnx.rules import DTYPES, PREFIX, RULES
from gluonish.symbol._operators import new_node

NEWEST_OPSET = 29  # whose operators the rules were written for
Inputs = dict[str, list[int]]  # the dynamic axes of each
Value = Port | Known
Scope = MutableMapping[str, Value]


def imported(path: PathLike) -> tuple[Symbol, dict[str, Any], dict[str, Any], Inputs]:
    """The Symbol, its arguments' and its states' arrays, and its inputs."""
    importer = Importer(onnx_files.read(path, RULES))
    with opening.named(os.fsdecode(path)):
        symbol, inputs = importer.symbol()
    if importer.refused:
        raise UnsupportedError(
            f"cannot import {os.fsdecode(path)}: some of it is not supported.",
            got="; ".join(importer.refused),
            fix="export the model without those, or run the file with onnxruntime",
        )
    arguments, states = (
        {x: adopt(importer.arrays[x], CPU, nd.NDArray) for x in names if x in importer.arrays}
        for names in (symbol.list_arguments(), symbol.list_auxiliary_states())
    )
    return symbol, arguments, states, inputs


class Importer:
    """Makes the nodes of a model.

    Attributes:
        arrays: those of the variables that are not inputs.
        refused: each node or value that is not supported, with the reason.
    """

    def __init__(self, model: onnx_files.Model) -> None:
        self._model, self._opset = model, onnx_files.opset_of(model.proto)
        self.arrays: dict[str, np.ndarray] = {}
        self.refused: list[str] = []
        self._names = {x.name for x in model.proto.graph.input} - model.arrays.keys()
        self._names -= {x.name for x in model.proto.graph.initializer}
        self.types = Types()
        self._steps: dict[str, Step] = {}
        self._classic = Classic(self, model.proto.graph)

    def symbol(self) -> tuple[Symbol, Inputs]:
        """The model's graph, and its inputs."""
        graph = self._model.proto.graph
        self._learn_types(graph)
        inputs = {
            x.name: [i for i, size in enumerate(x.type.tensor_type.shape.dim) if size.dim_value < 1]
            for x in graph.input
            if x.name in self._names
        }
        scope: Scope = {x: var(x, dtype=self.types[x][0])._ports[0] for x in inputs}
        scope.update({name: self._stored(name, x) for name, x in self._model.arrays.items()})
        return Symbol._of(self._outputs(graph, scope)), inputs

    def _learn_types(self, graph: Any) -> None:
        for x in (*graph.value_info, *graph.input, *graph.output):
            if why := self.types.declare(x):
                self._refuse(f"the value {x.name[:80]!r}", why)

    def _refuse(self, what: str, why: str) -> None:
        if f"{what}: {why}" not in self.refused[-64:]:
            self.refused.append(f"{what}: {why}")

    def _outputs(self, graph: Any, scope: Scope) -> list[Port]:
        for tensor in graph.initializer:
            scope[tensor.name] = self._stored(tensor.name, self._array(tensor))
        for node in graph.node:
            inputs = [scope[name] if name else None for name in node.input]
            while inputs and inputs[-1] is None:
                inputs.pop()
            results = self._results(node, inputs, scope)
            scope.update(zip(node.output, results, strict=False))
        return [self.port_of(scope[x.name], x.name) for x in graph.output]

    def _array(self, tensor: Any) -> np.ndarray:
        return onnx_files.array_of(tensor, self._model.folder)

    def _stored(self, name: str, x: np.ndarray, is_learnt: bool = True) -> Value:
        """Floats are learnt, but for scalars, which exporters make of the numbers in formulas."""
        if x.dtype.name not in DTYPES.values():
            self._refuse(f"the array {name[:80]!r}", f"dtype {x.dtype}")
            x = np.zeros(0, np.float32)
        self.types[name] = x.dtype.name, x.ndim
        is_learnt = is_learnt and x.dtype.kind not in "biu" and x.ndim > 0 and x.size > 0
        if x.size <= MOST_ELEMENTS and not is_learnt:
            return Known.of(x)
        port = self.parameter(name, x)
        return port if is_learnt else self.node("Held", f"{name}_held", [port], {})[0]

    def parameter(self, name: str, x: np.ndarray) -> Port:
        """A new variable for an array."""
        while name in self._names:  # as in the two branches of an If
            name += "_"
        self._names.add(name)
        self.arrays[name] = np.require(x, requirements=["C", "W"])
        return var(name, shape=x.shape, dtype=x.dtype)._ports[0]  # type: ignore[no-any-return]

    def array_at(self, value: Value | None) -> np.ndarray | None:
        """The array of a parameter."""
        is_variable = isinstance(value, Port) and node_of(value).is_variable
        return self.arrays.get(value.node.name) if is_variable else None  # type: ignore[union-attr]

    def port_of(self, value: Value, name: str) -> Port:
        """A value as an array."""
        if isinstance(value, Port):
            return value
        flat = value._replace(elements=value.elements.ravel())
        attrs = {"elements": flat, "shape": value.elements.shape, "dtype": value.dtype.name}
        return self.node("Constant", name, [], attrs)[0]

    def node(
        self,
        operator: str,
        name: str,
        inputs: Sequence[Value | None],
        attrs: dict[str, Any],
        **others: Any,
    ) -> list[Port]:
        """The outputs of a new node that calls a rule."""
        ports: dict[Port, int] = {}

        def position_of(port: Port) -> int:
            return ports.setdefault(port, len(ports))

        def described(i: int, x: Value | None) -> Any:
            if isinstance(x, Known) and RULES[operator].takes_value(i):
                return {"value": x.as_json(position_of)}
            return None if x is None else position_of(self.port_of(x, f"{name}_input{i}"))

        call = {
            "inputs": [described(i, x) for i, x in enumerate(inputs)],
            "attributes": {
                key: x.as_json(position_of) if isinstance(x, Known) else x
                for key, x in attrs.items()
            },
        }
        return new_node(
            PREFIX + operator, name, list(ports), call=json.dumps(call), **others
        ).outputs

    def _results(self, node: Any, inputs: list[Value | None], scope: Scope) -> Sequence[Value]:
        operator, name = node.op_type, node.name or node.output[0]
        if operator == "Constant" and node.domain in onnx_files.STANDARD:
            return [self._constant(node)]
        attrs = {x.name: self._attribute(x) for x in node.attribute if not x.HasField("g")}
        bodies = [x.g for x in sorted(node.attribute, key=lambda x: x.name) if x.HasField("g")]
        subgraphs, around = self._subgraphs(bodies, scope)
        if operator == "Range":
            attrs["dtype"] = self._dtype_of(node.output[0], inputs)
        if why := self._objection(node, inputs, attrs):
            self._refuse(f"{operator[:80]} node {name[:80]!r}", why)
            return [Port(variable(x)) for x in node.output]
        if not bodies:
            self.types.follow(node, inputs, self._opset)
        if operator == "Identity" and inputs[0] is not None:
            return [inputs[0]]
        if (known := self._folded(node, inputs, attrs)) is not None:
            self.types[node.output[0]] = known.dtype.name, known.elements.ndim
            return [known]
        self._steps[node.output[0]] = Step(operator, list(node.input), attrs)
        if whole := Patterns(self._steps, scope).whole(node.output[0]):
            return self.node(whole.operator, name, [scope[x] for x in whole.inputs], whole.attrs)
        if (classic := self._classic.result(node, inputs, attrs)) is not None:
            return [classic]
        count = max(i for i, x in enumerate(node.output, 1) if x or i == 1)
        others: dict[str, Any] = {"num_outputs": count} if count > 1 else {}
        if bodies:
            inputs += [None] * (len(node.input) - len(inputs)) + around
            attrs["captured"], others["subgraphs"] = len(around), subgraphs
        return self.node(operator, name, inputs, attrs, **others)

    def _dtype_of(self, name: str, inputs: Sequence[Value | None]) -> str | None:
        return self.types[name][0] or next(
            (x.dtype.name for x in inputs if isinstance(x, Known)), None
        )

    def _constant(self, node: Any) -> Value:
        if len(node.attribute) != 1:
            raise FormatError(f"the constant {node.output[0][:80]!r} is not one value")
        value = onnx.helper.get_attribute_value(node.attribute[0])
        if isinstance(value, onnx.TensorProto):
            return self._stored(node.output[0], self._array(value), is_learnt=False)
        dtype = {"value_int": np.int64, "value_float": np.float32}.get(
            node.attribute[0].name.rstrip("s")
        )
        x = np.array(value, dtype) if dtype else np.array(None)
        return self._stored(node.output[0], x, is_learnt=False)

    def _attribute(self, attribute: Any) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):  # the one number of a ConstantOfShape
            x = self._array(value)
            return [*x.ravel()[:1].tolist(), x.dtype.name]
        items = value if isinstance(value, list) else [value]
        items = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in items]
        return items if isinstance(value, list) else items[0]

    def _objection(
        self, node: Any, inputs: Sequence[Value | None], attrs: dict[str, Any]
    ) -> str | None:
        operator = node.op_type
        if node.domain not in onnx_files.STANDARD:
            return f"its domain is {node.domain[:80]!r}"
        if operator not in RULES:
            return "there is no such operator here"
        if (version := onnx.defs.get_schema(operator, self._opset).since_version) > NEWEST_OPSET:
            return f"version {version} of the operator"
        if operator == "Dropout" and len(inputs) > 2:
            mode = inputs[2]
            if not isinstance(mode, Known) or mode.elements.any():
                return "it may draw random numbers in inference"
        if (
            operator == "BatchNormalization"
            and any(node.output[1:])
            and "training_mode" not in attrs
        ):
            return "the outputs for training"
        if operator == "Scan" and self._model.opset < 9:  # which onnx converts wrongly
            return "its form of opset 8, with a batch axis"
        if operator == "Range" and attrs["dtype"] is None:
            return "its dtype is not known"
        return RULES[operator].objection(len(inputs), attrs)

    def _folded(
        self, node: Any, inputs: Sequence[Value | None], attrs: dict[str, Any]
    ) -> Known | None:
        if node.op_type in ("Shape", "Size"):
            x, rank = inputs[0], self.types[node.input[0]][1]
            if isinstance(x, Known):
                sizes = np.array(x.elements.shape, object)
            elif rank is None or x is None:
                return None
            else:
                sizes = sizes_of(x, rank)
            if node.op_type == "Size":
                count = functools.reduce(lambda a, b: Formula("Mul", a, b), sizes, cast("Any", 1))
                return Known(np.array(count, object), np.dtype(np.int64))
            return Known(sizes[attrs.get("start") : attrs.get("end")], np.dtype(np.int64))
        if any(isinstance(x, Port) for x in inputs):
            return None
        return folded(node.op_type, inputs, attrs)  # type: ignore[arg-type]

    def _subgraphs(
        self, bodies: Sequence[Any], scope: Scope
    ) -> tuple[tuple[Symbol, ...], list[Any]]:
        """Graphs with numbered variables, and the arrays around them that they read."""
        around: dict[Port, int] = {}
        made = []
        for body in bodies:
            self._learn_types(body)
            arguments = {x.name: Port(variable(str(i))) for i, x in enumerate(body.input)}
            first = next_serial()
            outputs = self._outputs(body, collections.ChainMap({}, arguments, scope))  # type: ignore[arg-type]
            older = lambda node: node.serial < first or node.is_variable  # noqa: B023, E731
            inner = topological_order(outputs, is_outside=older)
            read = [*outputs, *(port for node in inner for port in node.inputs)]
            outside = [x for x in read if older(x.node) and x not in arguments.values()]
            numbers = {x: len(arguments) + around.setdefault(x, len(around)) for x in outside}
            stand_ins = {port: Port(variable(str(i))) for port, i in numbers.items()}
            made.append(Symbol._of(copied(outputs, stand_ins)))
        return tuple(made), list(around)
