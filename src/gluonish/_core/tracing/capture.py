"""Tracing Python code once into a graph, and replaying that graph as one operator."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from gluonish._core.base import stats
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import scope, thread
from gluonish._core.engine import execution
from gluonish._core.engine.prepacking import Prepacking, split_prepacking
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import INTEGER, ArrayType
from gluonish._core.ir.call import Call, key_type, specialize
from gluonish._core.ir.graph import INPUT, Graph, Node, Port, constant, placeholder
from gluonish._core.ir.lowering import BLOCK, Captured
from gluonish._core.ir.registry import Op
from gluonish._core.ir.schedule import Schedule
from gluonish._core.ir.sizes import Guards, guards_of
from gluonish._core.runtime.device import Device, current_device, physical
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, in_place_error, wrap
from gluonish._core.tracing.dispatch import apply, apply_to

# Arrays, each with whether it is written, by the id of the array whose memory they lie in.
_ByRoot = dict[int, list[tuple[Array, bool]]]
_LATER_KEY = Op(
    "_later_key", lambda key, by: key + np.array([0, 1], np.uint32) * by.astype("uint32")
)


@tagged("gluonish:untraceable error")
class UntraceableError(MXNetError):
    """The traced code is right, but does something that a graph of dense arrays cannot hold."""


def refuse_tracing() -> None:
    """Stop any trace that meets a sparse array. Its block then runs as plain Python."""
    if thread.state.capture is not None:
        raise UntraceableError(
            "sparse arrays and sparse gradients cannot be traced.", fix="use dense ones here"
        )


class Capture:
    """The graph that is being traced.

    Traced code sees placeholders for the arrays that exist outside it, parameters among them. Those
    that it reads become further inputs of the graph, and those that it writes further outputs.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self.scope = ""  # the path of the block that is running
        self.paths: dict[int, str] = {}  # the path of each block that may run, by its id
        self.outer: list[Array] = []
        self.placeholders: list[Array] = []
        self.ports: list[Port] = []
        self.key = placeholder(key_type(device))
        self.draws = 0
        self.wants_only_types = False  # whether the graph will be dropped, as by shape inference
        self.sizes: Guards | None = None  # those of a trace for any size
        self._positions: dict[int, int] = {}
        self._constants: dict[Port, Any] = {}

    def add_input(self, kind: type[Array], given: ArrayType) -> Array:
        """A placeholder for the graph's next input."""
        self.ports.append(placeholder(given))
        self.placeholders.append(wrap(kind, Value(given, None, self, self.ports[-1])))
        return self.placeholders[-1]

    def localize(self, x: Any) -> Any:
        """The placeholder for an array from outside the trace; anything else is itself."""
        if not isinstance(x, Array) or x._is_sparse:
            return x
        value = x._value or x._view.value
        if value.producer is self:
            return x
        if id(x) not in self._positions:
            self._positions[id(x)] = len(self.placeholders)
            self.outer.append(x)
            self.add_input(type(x), value.type)
        return self.placeholders[self._positions[id(x)]]

    def constant(self, value: Value) -> Value:
        """Data that the traced code made: it can be read, and each replay starts from it anew."""
        port = self.localize(wrap(Array, value))._value.slot
        self._constants[port] = value.data
        return Value(value.type, value.data, self, port)

    def add(self, call: Call, inputs: Sequence[Value]) -> list[Value]:
        """Append a node, and return its outputs."""
        if call.physical is not physical(self.device):
            raise MXNetError(
                "a hybridized block runs on one device.",
                expected=self.device,
                got=f"{call.label} on {call.device}",
                fix="pass device=x.device when making arrays, or hybridize the children instead",
            )
        ports = [self._port(value) for value in inputs]
        node = Node.of(call, ports, thread.state.recording, self.scope)
        return [Value(port.type, None, self, port) for port in node.outputs]

    def _port(self, value: Value) -> Port:
        if value.producer is self:
            return value.slot
        if value.type.device is None:
            return constant(value.data, value.type, self.device)
        return self.constant(value).slot

    def next_key(self, call: Call) -> Value:
        """The key that an untraced run would have drawn at this point."""
        later = specialize(_LATER_KEY, {}, [self.key.type, INTEGER], call.device)
        inputs = self.key, constant(self.draws, INTEGER, self.device)
        self.draws += call.draws
        port = Port(Node.of(later, inputs, scope=self.scope))
        return Value(port.type, None, self, port)

    def produce(self, value: Value) -> None:
        """Compute a value that follows from constants alone, such as a mask; refuse any other."""
        graph = Graph(list(self._constants), [value.slot])
        if all(node.op is not INPUT for node in graph.nodes):
            if self.sizes is not None:  # which its value might depend on
                self.sizes.escape()
            data = list(self._constants.values())
            (value.data,) = Schedule(graph).run(data, lambda node, xs: execution.run(node.call, xs))
            value.shared = True
            return
        if thread.state.capture is self:
            raise unreadable_error()
        raise MXNetError(
            "this array was made while a hybridized block was traced, so it never had a value.",
            fix="return it from forward instead of storing it, or call hybridize(False)",
        )


def unreadable_error() -> MXNetError:
    """The error for reading an array in traced code."""
    return MXNetError(
        "an array's value was read while a hybridized block was traced, or a function for vmap or a "
        "derivative, when only shapes are known.",
        fix="use np.where or npx.cond in place of if, item(), float() or asnumpy(); or call "
        "hybridize(False) on this block, and hybridize its children",
    )


def _root(x: Array) -> Array:
    return x if x._view is None else x._view.root


def _any_overlap(
    seen: _ByRoot, inputs: Iterable[tuple[int, Array]], writes: tuple[int, ...]
) -> bool:
    """Add inputs to ``seen``, and say whether any two overlap of which one is written."""
    for position, x in inputs:
        others, is_written = seen.setdefault(id(_root(x)), []), position in writes
        if any((is_written or written) and _overlap(x, other) for other, written in others):
            return True
        others.append((x, is_written))
    return False


def _overlap(a: Array, b: Array) -> bool:
    """Whether two runs of one root's elements have any in common."""
    first, second = (0 if x._view is None else x._view.offset for x in (a, b))
    return bool(first < second + b._type.size and second < first + a._type.size)


class Trace:
    """What ``function(*arrays)`` does for one signature, ready to be replayed without it.

    Args:
        function: takes arrays, and returns any nest of arrays and plain values.
        signature: the class and type of each of its arguments.
        owner: what the traces of one block have in common.
        op: the operator that replays it.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        signature: Sequence[tuple[type[Array], ArrayType]],
        owner: Hashable = None,
        op: Op = BLOCK,
    ) -> None:
        device = signature[0][1].device if signature else current_device()
        capture = Capture(device)
        capture.sizes = guards_of([given.shape for _, given in signature])
        arguments = [capture.add_input(kind, given) for kind, given in signature]
        returned: list[Array] = []
        with scope(capture=capture):
            self._structure = nests.flatten(function(*arguments), returned)
            outputs = [capture.localize(x)._read().slot for x in returned]
        stats.count["traces"] += 1

        finals = [x._value.slot for x in capture.placeholders]
        writes = tuple(i for i, port in enumerate(capture.ports) if finals[i] != port)
        inputs = [*capture.ports, capture.key] if capture.draws else capture.ports
        graph = Graph(inputs, [*outputs, *(finals[i] for i in writes)])
        self.captured = Captured(graph, capture.draws, writes, owner)
        self.closure = capture.outer  # the arrays that follow the arguments as the graph's inputs
        self._kinds = [type(x) for x in returned]
        self.writes = writes
        self._written_arguments = [i for i in writes if i < len(arguments)]
        self._outside: _ByRoot = {}
        if writes and _any_overlap(self._outside, enumerate(self.closure, len(arguments)), writes):
            raise UntraceableError(
                "the traced code writes to an array, and also uses another view of its memory.",
                fix="take the view inside the code, from the array that it belongs to",
            )
        attrs = {"captured": self.captured, "platform": physical(device).platform}
        self._call = Call(op, attrs, [port.type for port in capture.ports], device)
        self._prepacks = any(node.op.prepacks for node in graph.nodes)

    def with_graph(self, captured: Captured, resolved: Callable[[Any], Any]) -> Trace:
        """This trace for other shapes. ``resolved`` puts numbers for the symbols in a nest."""
        other, call = copy.copy(self), self._call
        vars(other).pop("_prepacked", None)
        other.captured, other._structure = captured, resolved(self._structure)
        other._call = Call(
            call.op, {**call.attrs, "captured": captured}, resolved(call.operands), call.device
        )
        return other

    @functools.cached_property
    def _prepacked(self) -> tuple[Call, Prepacking, list[int]]:
        """The call without the nodes that only rearrange weights, so that no tier repeats their work.

        The list has the positions of its inputs, among the original ones and those nodes' results.
        """
        call, captured = self._call, self.captured
        count, graph = len(call.operands), captured.graph
        rest, steps = split_prepacking(Graph(graph.inputs[:count], graph.outputs))
        read = [i for i, x in enumerate(rest.inputs) if call.writes or x in rest.readers]
        ports = [rest.inputs[i] for i in read]
        shorter = Graph([*ports, *graph.inputs[count:]], graph.outputs)
        attrs = {"captured": Captured(shorter, captured.draws, captured.writes, captured.owner)}
        made = Call(call.op, {**call.attrs, **attrs}, [x.type for x in ports], call.device)
        return made, Prepacking(steps, count), read

    def would_miss_writes(self, arguments: Sequence[Array]) -> bool:
        """Whether an argument shares memory with another input, and one of the two is written.

        The graph's inputs are separate values, so a replay would hide that write from the other.
        """
        if (capture := thread.state.capture) is not None:
            inputs = map(capture.localize, (*arguments, *self.closure))
            return _any_overlap({}, enumerate(inputs), self.writes)
        outside = self._outside
        if not self._written_arguments:  # as with BatchNorm in every step of training
            for x in arguments:
                if id(x if x._view is None else x._view.root) in outside:
                    break
            else:
                return False
        near = {id(root): [*outside.get(id(root), ())] for root in map(_root, arguments)}
        return _any_overlap(near, enumerate(arguments), self.writes)

    def __call__(self, *arguments: Array) -> Any:
        """Replay on arguments of the traced signature."""
        state, call = thread.state, self._call
        inputs = (*arguments, *self.closure)
        if state.capture is not None:
            inputs = tuple(map(state.capture.localize, inputs))
        values = [x._value or x._read() for x in inputs]
        for position in self._written_arguments:
            if state.recording and values[position].is_tracked and position not in call.states:
                raise in_place_error()
        if self._prepacks and state.capture is None and not state.recording:
            call, prepacking, read = self._prepacked
            values = list(map([*values, *prepacking.results(values)].__getitem__, read))
        outputs = (
            apply_to(state, call, inputs, values) if call.writes else apply(state, call, values)
        )
        if self._structure is None:
            return wrap(self._kinds[0], outputs[0])
        return self.rebuild(outputs)

    def rebuild(self, outputs: Sequence[Value]) -> Any:
        """What the function returned, with these values in its arrays."""
        return nests.unflatten(self._structure, map(wrap, self._kinds, outputs))
