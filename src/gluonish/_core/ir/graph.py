"""The one graph: nodes that apply operators to the outputs of other nodes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple

import jax

from gluonish._core.ir import checks
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.reuse import reader
from gluonish._core.ir.rounding import rounded, with_rounded_gradient
from gluonish._core.runtime.device import CPU, Device


@dataclasses.dataclass(eq=False, slots=True, repr=False)
class Node:
    """One application of an operator.

    Attributes:
        call: the operator specialized to its input types; None while shapes are unknown.
        recorded: whether gradients flow through this node.
        scope: the path of the block whose code made it.
        birth: what sorts nodes into the order in which the user's code made them.
    """

    op: Op
    attrs: Attrs
    inputs: tuple[Port, ...]
    call: Call = None  # type: ignore[assignment]
    recorded: bool = False
    scope: str = ""
    birth: tuple[int, ...] = dataclasses.field(default_factory=zip(itertools.count()).__next__)

    @classmethod
    def of(
        cls, call: Call, inputs: Sequence[Port], recorded: bool = False, scope: str = ""
    ) -> Node:
        """A node for a call that has already been specialized to ``inputs``."""
        return cls(call.op, call.attrs, tuple(inputs), call, recorded, scope)

    @property
    def outputs(self) -> list[Port]:
        return [Port(self, index) for index in range(len(self.call.outputs))]

    def with_call(self, call: Call, inputs: Sequence[Port]) -> Node:
        """A node in this one's place, for a call of other sizes."""
        return dataclasses.replace(self, attrs=call.attrs, inputs=tuple(inputs), call=call)

    def derive(self, op: Op, /, *inputs: Port, **attrs: Any) -> Node:
        """A new node that does part of this one's job, so shares its recording and scope."""
        arrays = inputs[:-1] if op.draws(attrs) else inputs
        types = [port.type for port in arrays]
        call = specialize(op, attrs, types, self.call.device, generalizes=False)
        return Node.of(call, inputs, self.recorded, self.scope)

    def __repr__(self) -> str:
        return f"<node {self.op.name}>"


class Port(NamedTuple):
    """One output of a node."""

    node: Node
    position: int = 0

    @property
    def type(self) -> ArrayType:
        return self.node.call.outputs[self.position]


class Symbolic:
    """The base of Symbols, by which layers below theirs can tell one."""

    __slots__ = ()

    # Where a Symbol is before it is bound. A parameter's data there is its variable.
    _NO_DEVICE: Any = type(
        "NoDevice", (), {"__repr__": lambda self: "a Symbol's lack of a device"}
    )()


def _unbound(*, type: ArrayType) -> None:
    raise AssertionError("a graph's inputs are bound before it runs")


INPUT = Op("null", _unbound, infer=lambda inputs, attrs: [attrs["type"]])
CONSTANT = Op(
    "_constant",
    lambda *, value, type: () if value is None else jax.numpy.asarray(value),
    infer=lambda inputs, attrs: [attrs["type"]],
)


def placeholder(given: ArrayType) -> Port:
    """A new input of a graph."""
    return Port(Node.of(specialize(INPUT, {"type": given}, (), given.device or CPU), ()))


def constant(value: Any, given: ArrayType, device: Device) -> Port:
    """A Python number, or None, that is fixed in a graph."""
    return Port(Node.of(Call(CONSTANT, {"value": value, "type": given}, (), device), ()))


def topological_order(
    outputs: Iterable[tuple[Any, int]],
    inputs: Iterable[tuple[Any, int]] = (),
    is_outside: Callable[[Any], bool] | None = None,
) -> list[Any]:
    """The nodes that ``outputs`` need, depth first, each after those that it reads.

    It takes any ports that are pairs of a node and a position. The walk stops short of ``inputs``,
    and of each node that ``is_outside``. The order is MXNet's, so it is also that of saved graphs.
    """
    ordered, seen = [], {node for node, _ in inputs}
    # An explicit stack, since graphs run deeper than Python's recursion limit.
    stack: list[tuple[Any, Any]] = [(None, iter(outputs))]
    while stack:
        node, unvisited = stack[-1]
        for source, _ in unvisited:
            if source not in seen:
                seen.add(source)
                if is_outside is None or not is_outside(source):
                    stack.append((source, iter(source.inputs)))
                    break
        else:
            stack.pop()
            if node is not None:
                ordered.append(node)
    return ordered


@dataclasses.dataclass(eq=False)
class Graph:
    """A function from ``inputs`` to ``outputs``. Nodes that no output needs are not part of it."""

    inputs: Sequence[Port]
    outputs: Sequence[Port]

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """The nodes that compute something, each after those that it reads."""
        return topological_order(self.outputs, self.inputs)

    @functools.cached_property
    def readers(self) -> Counter[Port]:
        """How often each port is read, by a node or as an output."""
        return Counter([*self.outputs, *(port for node in self.nodes for port in node.inputs)])

    def rewrite(self, replace: Callable[[Node, Node], Sequence[Port] | None]) -> Graph:
        """A copy in which ``replace(original, rewired)`` chooses each node's outputs.

        ``rewired`` is the node reading the replacements of its inputs; returning None keeps it.
        Replacements have the types of the outputs that they stand for.
        """
        moved: dict[Port, Port] = {}
        for node in self.nodes:
            inputs = tuple(moved.get(port, port) for port in node.inputs)
            rewired = node if inputs == node.inputs else dataclasses.replace(node, inputs=inputs)
            outputs = replace(node, rewired)
            if outputs is not None or rewired is not node:
                moved.update(zip(node.outputs, outputs or rewired.outputs, strict=True))
        return Graph(self.inputs, [moved.get(port, port) for port in self.outputs])

    def evaluate(self, inputs: Sequence[Any], stored: Container[Port] = ()) -> list[Any]:
        """Apply the graph to JAX arrays or tracers, as a function that JAX can transform.

        The outputs in ``stored`` go straight to memory, so need no rounding.
        """
        values = dict(zip(self.inputs, inputs, strict=True))
        reader_of = functools.cache(lambda port: reader(values[port]))

        def read(node: Node, port: Port) -> Any:
            if not node.recorded:
                return _stop_gradient(values[port])
            if not port.type.is_float or self.readers[port] == 1:
                return values[port]
            # The readers' gradients will be added up, and each term must be rounded first.
            x = reader_of(port)() if self.readers[port] > 2 else values[port]
            return with_rounded_gradient(x)

        for node in self.nodes:
            if node.op is CONSTANT:
                values[Port(node)] = node.attrs["value"]
                continue
            arguments = [read(node, port) for port in node.inputs]
            label = node.call.label
            with jax.named_scope(node.scope or label), checks.placed(label, node.call.line):
                results = node.op.apply(arguments, node.attrs)
            if not isinstance(results, tuple | list):
                results = [results]
            for port, result in zip(node.outputs, results, strict=True):
                if port.position in node.call.unrounded and port not in stored:
                    result = rounded(result)
                if port.position >= node.call.results:
                    result = _stop_gradient(result)
                # A weak type would make the next operator take this array for a Python number.
                values[port] = result.astype(result.dtype) if result.weak_type else result
        return [values[port] for port in self.outputs]


def _stop_gradient(x: Any) -> Any:
    return jax.lax.stop_gradient(x) if isinstance(x, jax.Array) else x
