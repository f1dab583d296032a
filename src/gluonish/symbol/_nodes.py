"""The nodes behind a Symbol: those of the one graph, with names and as yet without types."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, cast

from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.graph import INPUT, Node, Port, topological_order
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import numbered_outputs
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array

next_serial = itertools.count().__next__


@dataclasses.dataclass(eq=False, slots=True, repr=False)
class SymbolNode(Node):
    """A variable, or a call of an array function that waits for its arrays.

    Its ``op`` is ``INPUT``, an ``Operator`` or a ``Function``.

    Attributes:
        user_attrs: the attributes that are not arguments, such as ``__lr_mult__``, as strings.
        count: how many outputs it has.
        is_np: whether it computes on ``np`` arrays.
        is_traced: whether a hybridized ``hybrid_forward`` made it.
        arrays: its outputs in that trace, once their shapes are known.
        settle: for a traced parameter that waits for its shape, gives its array from that.
        serial: grows with the time at which it was made.
    """

    name: str = ""
    user_attrs: dict[str, str] = dataclasses.field(default_factory=dict)
    count: int = 1
    is_np: bool = False
    is_traced: bool = False
    arrays: list[Any] | None = None
    settle: Callable[[Shape], Any] | None = None
    serial: int = dataclasses.field(default_factory=next_serial)

    @property
    def outputs(self) -> list[Port]:
        return [Port(self, index) for index in range(self.count)]

    @property
    def is_variable(self) -> bool:
        return self.op is INPUT

    def run(self, arrays: Sequence[Any], **overrides: Any) -> list[Any]:
        """Its outputs for these inputs. An error names the node."""
        kind = Array._frontends["np" if self.is_np else "nd"]
        arrays = [x if type(x) is kind or x._is_sparse else x._as_frontend(kind) for x in arrays]
        try:
            results = self.op.run(arrays, {**self.attrs, **overrides})  # type: ignore[attr-defined]
        except MXNetError as error:
            error.args = (f"node {self.name}: {error.args[0]}",)
            raise
        results = list(results) if isinstance(results, list | tuple) else [results]
        if type(self.op) is Function and len(nests.arrays_in(results)) != self.count:
            raise UnsupportedError(
                f"node {self.name}: the outputs of {self.op.name} cannot be told without shapes.",
                fix="call it in a hybridized block",
            )
        return results

    def __repr__(self) -> str:
        return f"<node {self.name}>"


def node_of(port: Port) -> SymbolNode:
    """The node that ``port`` is an output of."""
    return cast("SymbolNode", port.node)


def name_of(port: Port) -> str:
    """The name of an array, as ``list_outputs`` and monitors have it."""
    node = node_of(port)
    if node.is_variable:
        return node.name
    return f"{node.name}_{node.op.output_names(node.attrs, node.count)[port.position]}"  # type: ignore[attr-defined]


def variable(name: str, user_attrs: dict[str, str] | None = None, **fields: Any) -> SymbolNode:
    """A new input of a graph."""
    return SymbolNode(INPUT, {}, (), name=name, user_attrs=user_attrs or {}, **fields)


def in_order(ports: Sequence[Port]) -> list[SymbolNode]:
    """Every node that ``ports`` need, variables too, each after those that it reads."""
    return topological_order(ports)


def copied(ports: Sequence[Port], replacements: dict[Port, Port], **fields: Any) -> list[Port]:
    """``ports`` in a copy of their graph that reads ``replacements`` in place of their keys."""
    moved = dict(replacements)
    for node in topological_order(ports, replacements):
        inputs = tuple(moved.get(port, port) for port in node.inputs)
        twin = dataclasses.replace(node, inputs=inputs, user_attrs=dict(node.user_attrs), **fields)
        moved.update(zip(node.outputs, twin.outputs, strict=True))
    return [moved.get(port, port) for port in ports]


def rewritten(
    ports: Sequence[Port], replace: Callable[[SymbolNode, SymbolNode], Sequence[Port] | None]
) -> list[Port]:
    """``ports`` in a graph with the same variables, as ``Graph.rewrite`` makes it."""
    moved: dict[Port, Port] = {}
    for node in in_order(ports):
        if not node.is_variable:
            inputs = tuple(moved.get(port, port) for port in node.inputs)
            twin = dataclasses.replace(node, inputs=inputs, user_attrs=dict(node.user_attrs))
            moved.update(zip(node.outputs, replace(node, twin) or twin.outputs, strict=False))
    return [moved.get(port, port) for port in ports]


@dataclasses.dataclass(frozen=True)
class Slot:
    """Stands for a node's input among the arguments of a ``Function``."""

    position: int


class Function(Op):
    """An array function that is not one of MXNet's classic operators, such as ``np.sum``.

    The attributes of its nodes are ``args`` and ``kwargs``, with a ``Slot`` for each input.
    """

    def run(self, arrays: Sequence[Any], attrs: dict[str, Any]) -> Any:
        call = nests.map_leaves(lambda x: arrays[x.position] if type(x) is Slot else x, attrs)
        return self.fn(*call["args"], **call["kwargs"])

    def output_names(self, attrs: dict[str, Any], count: int) -> list[str]:
        return ["output"] if count == 1 else numbered_outputs(count)

    def state_positions(self, attrs: dict[str, Any]) -> Sequence[int]:
        return ()
