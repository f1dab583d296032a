"""Walking a typed graph, and giving each node to its rule."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.engine import execution
from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port
from gluonish._core.ir.lowering import inline
from gluonish._export.errors import InexpressibleError
from gluonish._export.mxnet import (  # noqa: F401
    arithmetic,
    layers,
    primitives,
    samplers,
    shapes,
    subgraphs,
)
from gluonish._export.mxnet.builder import INT32, INT64, Builder, known
from gluonish._export.mxnet.nodes import Entry
from gluonish._export.mxnet.rules import RULES, Types, rule
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._ops.control_flow import COND, CUSTOM_FUNCTION, FOREACH, WHILE_LOOP
from gluonish._ops.domains import CHECK_ATTRIBUTES

Values = dict[Port, Any]  # tensors, Python numbers, dynamic dimensions and None
_THROUGH_FLOATS = ("abs", "square", "_mod", "broadcast_mod", "max", "min", "argmax", "argmin")
_signature = functools.cache(inspect.signature)


class Written(NamedTuple):
    """A call on Symbols, such as ``F.Convolution(name="fwd")``, that made some ports of the graph.

    ``op`` is empty unless the target has that operator, with these attributes. ``user_attrs`` are the
    attributes that are no arguments, such as ``__lr_mult__``.
    """

    op: str
    name: str
    attrs: dict[str, str]
    user_attrs: dict[str, str]
    inputs: Sequence[Port]
    outputs: Sequence[Port]


class Translation:
    """What the ports of a graph are in MXNet, given ``values`` for some.

    A port that was ``written`` becomes that very call, or at least takes its name.
    """

    def __init__(self, b: Builder, values: Values, written: Iterable[Written] = ()) -> None:
        self.b, self.values = b, values
        self._written: dict[Port, Written] = {}
        for given in written:
            call = given._replace(op="") if _rounds_integers(given) else given
            if set(call.inputs).isdisjoint(call.outputs):
                for port in call.outputs:
                    self._written.setdefault(port, call)
        # The data of what follows from constants alone; None until somebody needs it.
        self._fixed: dict[Port, np.ndarray | None] = {
            port: x.literal for port, x in values.items() if _is_literal(x)
        }

    def tensors(self, ports: Iterable[Port]) -> list[Tensor]:
        """Translate as much as these ports need."""
        ports = list(ports)
        pending = ports[::-1]
        while pending:
            call = self._written.get(port := pending[-1])
            source = call if call is not None and call.op else port.node
            if port in self.values:
                pending.pop()
            elif missing := [x for x in _operands(source) if x not in self.values]:
                pending += reversed(missing)
            else:
                results = self._node(source) if isinstance(source, Node) else self._call(source)
                for output, value in zip(source.outputs, results, strict=True):
                    self.values.setdefault(output, value)
                if call is not None:
                    _name(self.values[port], call)
        return [self.b.tensor(self.values[port], port.type.dtype) for port in ports]

    def _call(self, call: Written) -> Sequence[Tensor]:
        b, inputs = self.b, [self.values[port] for port in call.inputs]
        b.origin, types = call.outputs[0].node, [port.type for port in call.outputs]
        try:
            node = b.node(call.op, [*map(b.entry, inputs)])
            node.attrs, node.name = {**call.attrs, **call.user_attrs}, call.name
            return [b.result(Entry(node, i), x.shape, x.dtype) for i, x in enumerate(types)]
        except InexpressibleError as error:
            return b.refuse(str(error), inputs, types)

    def _node(self, node: Node) -> Sequence[Any]:
        if node.op is CONSTANT:
            return [node.attrs["value"]]
        b, inputs = self.b, [self.values[port] for port in _operands(node)]
        outer, b.origin, refusals = b.origin, node, b.refusals
        try:
            results = _by_rule(b, node, inputs) or _by_primitives(b, node, inputs)
        except InexpressibleError as error:
            results = b.refuse(str(error), inputs, node.call.outputs)
        b.origin = outer
        if all(map(self._is_fixed, node.inputs)) and not _has_dynamic_dim(node):
            self._fixed.update(dict.fromkeys(node.outputs))
            if b.refusals > refusals:  # no operator is needed, then
                return [known(self._data(port)) for port in node.outputs]
        return results

    def _is_fixed(self, port: Port) -> bool:
        if port.node.op is CONSTANT:
            return not is_dynamic(port.node.attrs["value"])
        return port in self._fixed

    def _data(self, wanted: Port) -> Any:
        def read(port: Port) -> Any:
            return port.node.attrs["value"] if port.node.op is CONSTANT else self._fixed[port]

        pending = [wanted]
        while pending:
            node = pending[-1].node
            if missing := [x for x in node.inputs if self._fixed.get(x, 0) is None]:
                pending += missing
            elif self._fixed[pending.pop()] is None:
                results = execution.run(node.call, [read(port) for port in node.inputs])
                self._fixed.update(zip(node.outputs, map(np.asarray, results), strict=True))
        return self._fixed[wanted]


def _rounds_integers(call: Written) -> bool:
    """Whether MXNet would take this call's integers through floats that cannot hold them."""
    dtypes = {port.type.dtype for port in call.inputs}
    if INT64 in dtypes and call.op.endswith("_scalar"):
        return True
    return call.op in _THROUGH_FLOATS and not dtypes.isdisjoint((INT32, INT64))


def _operands(source: Node | Written) -> Sequence[Port]:
    """Its inputs but for any random key, since MXNet keeps its own."""
    return source.inputs[:-1] if isinstance(source, Node) and source.call.draws else source.inputs


def _name(x: Any, call: Written) -> None:
    if isinstance(x, Tensor) and (entry := x.compact.source) and not entry.node.name:
        entry.node.name = call.name
        entry.node.attrs.update(call.user_attrs)


def _is_literal(x: Any) -> bool:
    return isinstance(x, Tensor) and x.literal is not None


def _has_dynamic_dim(node: Node) -> bool:
    return any(is_dynamic(size) for given in node.call.outputs for size in given.shape)


def _by_rule(b: Builder, node: Node, inputs: Sequence[Any]) -> list[Tensor] | None:
    if (found := RULES.get(node.op)) is None:
        return None
    arguments = (b, node.call.outputs, *inputs)
    attrs = {name: x for name, x in node.attrs.items() if name not in CHECK_ATTRIBUTES}
    try:
        _signature(found).bind(*arguments, **attrs)
    except TypeError:  # an attribute that the rule does not know must not be dropped
        return None
    results = found(*arguments, **attrs)
    return [results] if isinstance(results, Tensor) else results  # type: ignore[no-any-return]


def _by_primitives(b: Builder, node: Node, inputs: Sequence[Any]) -> list[Tensor]:
    if node.call.draws:
        raise InexpressibleError("it has no operator that draws such samples")
    pairs = zip(inputs, node.call.inputs, strict=True)
    operands = [b.tensor(x, given.dtype) for x, given in pairs if x is not None]
    return primitives.expand(b, node.call.jaxpr, operands)


def _run(b: Builder, part: Any, arguments: Sequence[Any], closure: Sequence[Any]) -> list[Tensor]:
    """The results of a ``Subgraph``."""
    graph: Graph = inline(part.captured.graph)
    if part.written:
        raise InexpressibleError("its body changes an array from outside")
    given = [*arguments, *(closure[slot] for slot in part.slots)]
    values = dict(zip(graph.inputs, given, strict=False))  # a random key may follow
    results = len(graph.outputs) - len(part.captured.writes)
    return Translation(b, values).tensors(graph.outputs[:results])


@rule(FOREACH)
def _foreach(
    b: Builder,
    out: Types,
    *inputs: Any,
    arguments: int,
    sequences: int,
    element_shape: Any,
    **attrs: Any,
) -> Any:
    def body(rows: Sequence[Tensor], states: Sequence[Tensor]) -> list[Tensor]:
        rows = [b.reshape(row, row.shape or element_shape) for row in rows]
        return _run(b, attrs["subgraphs"][0], [*rows, *states], inputs[arguments:])

    return subgraphs.foreach(b, body, inputs[:sequences], inputs[sequences:arguments])


@rule(WHILE_LOOP)
def _while_loop(
    b: Builder, out: Types, *inputs: Any, arguments: int, steps: int, **attrs: Any
) -> Any:
    test, body = (
        functools.partial(_run, b, x, closure=inputs[arguments:]) for x in attrs["subgraphs"]
    )
    return subgraphs.while_loop(b, lambda xs: test(xs)[0], body, inputs[:arguments], steps)


@rule(COND)
def _cond(b: Builder, out: Types, holds: Tensor, *closure: Any, **attrs: Any) -> Any:
    then, otherwise = (functools.partial(_run, b, x, [], closure) for x in attrs["subgraphs"])
    return subgraphs.cond(b, holds, then, otherwise)


@rule(CUSTOM_FUNCTION)
def _custom_function(b: Builder, out: Types, *inputs: Any, **attrs: Any) -> Any:
    raise InexpressibleError("an autograd.Function's gradient cannot be saved")
