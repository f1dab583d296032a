"""Sequences, which hold the steps of a value along their first axis: making and taking apart one."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.ir.array_type import Shape, array_type
from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port
from gluonish._core.ir.periods import FEWEST_STEPS
from gluonish._core.ir.registry import Op
from gluonish._ops import arithmetic, joining


def _split_into_steps(x: Array, *, axis: int, steps: int, shape: Shape) -> Array:
    parts = x.reshape(*x.shape[:axis], steps, x.shape[axis] // steps, *x.shape[axis + 1 :])
    return jnp.moveaxis(parts, axis, 0).reshape(steps, *shape)


def _concatenated_steps(x: Array, *, axis: int) -> Array:
    _, *shape = x.shape
    shape[axis] *= len(x)
    return jnp.moveaxis(x, 0, axis).reshape(shape)


def _some_steps(x: Array, *, steps: range) -> Array:
    return x[steps.start : None if steps.stop < 0 else steps.stop : steps.step]


_UNSTACK = Op(
    "_unstack",
    jnp.unstack,
    infer=lambda inputs, _: (
        [array_type(x.shape[1:], x.dtype, x.device) for x in inputs] * inputs[0].shape[0]
    ),
)
_STACK = Op("_stack", lambda *steps: jnp.stack(steps))
_NUMBERS = Op("_numbers", lambda *, data, dtype: jnp.asarray(np.frombuffer(data, dtype)))
_SOME_STEPS = Op("_some_steps", _some_steps)
_JOINED = Op("_joined_sequences", lambda *parts: jax.lax.concatenate(parts, 0))
_SPLIT = Op("_split_into_steps", _split_into_steps)
_CONCATENATED = Op("_concatenated_steps", _concatenated_steps)
_STACKED = Op("_stacked_steps", lambda x, *, axis: jnp.moveaxis(x, 0, axis))
_SUMMED = Op("_summed_steps", lambda x: x.sum(0))


def is_step(port: Port) -> bool:
    """Whether it is a step of a sequence."""
    return port.node.op is _UNSTACK


def steps_of(origin: Node, sequence: Port) -> list[Port]:
    """A port for each step. ``origin`` lends its recording, as in ``Node.derive``."""
    return origin.derive(_UNSTACK, sequence).outputs


def sequence_of(origin: Node, ports: Sequence[Port]) -> Port:
    """The sequence with these steps, made of whole runs of other sequences as far as can be."""
    if all(port.node.op is CONSTANT for port in ports):
        values = np.array([port.node.attrs["value"] for port in ports], ports[0].type.dtype)
        return Port(origin.derive(_NUMBERS, data=values.tobytes(), dtype=values.dtype))
    parts = []
    for source, run in _runs(ports):
        parts.append(Port(origin.derive(_STACK, *run)) if source is None else _cut(source, run))
    return parts[0] if len(parts) == 1 else Port(origin.derive(_JOINED, *parts))


def _runs(ports: Sequence[Port]) -> Iterator[tuple[Node | None, list[Port]]]:
    """Runs of evenly spaced steps, each with the node that gives them; and None with other ports."""
    for source, group in itertools.groupby(ports, lambda x: x.node if is_step(x) else None):
        run: list[Port] = []
        for port in group:
            if source is not None and run and not _continues(run, port):
                yield source, run
                run = []
            run.append(port)
        yield source, run


def _continues(run: list[Port], port: Port) -> bool:
    stride = port.position - run[-1].position
    return stride != 0 and (len(run) == 1 or stride == run[1].position - run[0].position)


def _cut(source: Node, run: Sequence[Port]) -> Port:
    """A run of steps as a sequence. It is recorded as they are, so no gradient finds a new way."""
    stride = run[1].position - run[0].position if len(run) > 1 else 1
    steps = range(run[0].position, run[-1].position + stride, stride)
    is_whole = steps == range(len(source.call.outputs)) and source.recorded
    sequence = source.inputs[0]
    return sequence if is_whole else Port(source.derive(_SOME_STEPS, sequence, steps=steps))


class Rewiring:
    """The ports that stand for a graph's own while its loops are rolled."""

    def __init__(self) -> None:
        self._moved: dict[Port, Port] = {}

    def moved(self, ports: Iterable[Port]) -> list[Port]:
        return [self._moved.get(port, port) for port in ports]

    def move(self, old: Iterable[Port], new: Iterable[Port]) -> None:
        self._moved.update(zip(old, new, strict=True))

    def keep(self, node: Node) -> None:
        """Take over a node that is in no loop."""
        inputs = tuple(self.moved(node.inputs))
        copy = node if inputs == node.inputs else dataclasses.replace(node, inputs=inputs)
        if (outputs := on_sequences(copy)) != node.outputs:
            self.move(node.outputs, outputs)


def on_sequences(node: Node) -> list[Port]:
    """A node's outputs, by way of a sequence if it splits an array into steps or joins some."""
    attrs, inputs, outputs = node.attrs, node.inputs, node.outputs
    if node.op is joining.split and type(attrs["cuts"]) is int and _are_many_alike(outputs):
        axis = attrs.get("axis", 0) % len(inputs[0].type.shape)
        whole = node.derive(
            _SPLIT, *inputs, axis=axis, steps=len(outputs), shape=outputs[0].type.shape
        )
        return steps_of(node, Port(whole))
    if len(inputs) < FEWEST_STEPS or not any(map(is_step, inputs)):
        return outputs
    if node.op is joining.concatenate and attrs["dim"] is not None:
        axis = attrs["dim"] % len(outputs[0].type.shape)
        parts: list[Port] = []
        for source, run in _runs(inputs):
            if source is not None:
                run = node.derive(_CONCATENATED, _cut(source, run), axis=axis).outputs
            parts += run
        return node.derive(node.op, *parts, **attrs).outputs
    if _are_many_alike(inputs) and inputs[0].type.dtype == outputs[0].type.dtype:
        if node.op is joining.stack:
            axis = attrs.get("axis", 0)
            return node.derive(_STACKED, sequence_of(node, inputs), axis=axis).outputs
        if node.op is arithmetic.add_n and outputs[0].type.dtype in (np.float32, np.float64):
            return node.derive(_SUMMED, sequence_of(node, inputs)).outputs
    return outputs


def _are_many_alike(ports: Sequence[Port]) -> bool:
    return len(ports) >= FEWEST_STEPS and len({port.type for port in ports}) == 1


def without_unread_steps(graph: Graph) -> Graph:
    """Take only those steps out of each sequence that something reads."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is not _UNSTACK:
            return None
        outputs = node.outputs
        read = [outputs[port.position] for port in original.outputs if port in graph.readers]
        for port, step in zip(read, steps_of(node, sequence_of(node, read)), strict=True):
            outputs[port.position] = step
        return outputs

    return graph.rewrite(replace)
