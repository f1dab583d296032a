"""Derivatives as operators, and the pass that turns a request for gradients into them."""

from __future__ import annotations

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gluonish._core.ir import checks
from gluonish._core.ir.array_type import ABSENT, ArrayType, is_half
from gluonish._core.ir.call import Call, memoized, specialize
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.templates import Template

Positions = tuple[int, ...]


@memoized
def differentiable_outputs(call: Call) -> Positions:
    """The positions of the outputs that gradients flow back from."""
    return tuple(i for i in range(call.results) if call.outputs[i].is_float)


def _vjp(call: Call, wrt: Positions, inputs: Sequence[Any]) -> tuple[Any, Any]:
    """All of a call's outputs with the status of its checks, and its pullback to those at ``wrt``."""

    def forward(*varied: Any) -> tuple[list[Any], Any]:
        arguments = list(inputs)
        for position, value in zip(wrt, varied, strict=True):
            arguments[position] = value
        outputs, status = checks.nested(call.stage, *arguments)
        return [outputs[i] for i in differentiable_outputs(call)], (outputs, status)

    _, pull, ran = jax.vjp(forward, *[inputs[i] for i in wrt], has_aux=True)
    return ran, pull


def _with_zeros(call: Call, seeded: Positions, cotangents: Sequence[Any]) -> list[Any]:
    given = dict(zip(seeded, cotangents, strict=True))
    return [
        given[i] if i in given else jnp.zeros(call.outputs[i].shape, call.outputs[i].dtype)
        for i in differentiable_outputs(call)
    ]


def _types_at_wrt(inputs: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType]:
    return [attrs["call"].inputs[i] for i in attrs["wrt"]]


def _pullback(*operands: Any, call: Call, wrt: Positions, seeded: Positions) -> tuple[Any, ...]:
    """Gradients from a call's inputs and cotangents. It can itself be differentiated."""
    inputs, cotangents = operands[: len(call.inputs)], operands[len(call.inputs) :]
    return _vjp(call, wrt, inputs)[1](_with_zeros(call, seeded, cotangents))


class _PullbackTree(NamedTuple):
    """How to rebuild a pullback: its structure, and for each array the input that it is, if any."""

    structure: Any
    origins: list[int | None]


def _saving(*inputs: Any, call: Call, wrt: Positions, tree: _PullbackSlot) -> tuple[Any, ...]:
    """A call's outputs, then the residuals that spare its pullback a second forward pass."""
    (outputs, status), pull = _vjp(call, wrt, inputs)
    checks.merge(status)
    residuals, structure = jax.tree.flatten(pull)
    # Residuals that are inputs, such as weights, would otherwise be copied out of the program.
    positions = {id(given): i for i, given in enumerate(inputs)}
    tree.value = _PullbackTree(structure, [positions.get(id(x)) for x in residuals])
    return *outputs, tuple(jnp.asarray(x) for x in residuals if id(x) not in positions)


def _resuming(saved: Any, *operands: Any, saving: Call, seeded: Positions, **_: Any) -> Any:
    """Gradients from the residuals of ``saving``, its inputs and the cotangents."""
    call = saving.attrs["call"]
    inputs, cotangents = operands[: len(call.inputs)], operands[len(call.inputs) :]
    structure, origins = saving.attrs["tree"].value
    rest = iter(saved)
    pull = jax.tree.unflatten(structure, [next(rest) if i is None else inputs[i] for i in origins])
    return pull(_with_zeros(call, seeded, cotangents))


@dataclasses.dataclass(eq=False, repr=False)
class _PullbackSlot:
    """Where tracing a saving call leaves its ``_PullbackTree`` for the resuming one."""

    value: _PullbackTree = dataclasses.field(init=False, compare=False)


def _requested(*operands: Any, **counts: int) -> None:
    raise AssertionError("requests for gradients are expanded before a graph runs")


def _types_of_sources(inputs: Sequence[ArrayType], attrs: Attrs) -> Sequence[ArrayType]:
    return Request.split(inputs, attrs).sources


def _accumulate(*terms: jax.Array) -> jax.Array:
    if len(terms) < 3 or not is_half(terms[0]):
        return functools.reduce(jnp.add, terms)
    return _accumulate(*(x.astype("float32") for x in terms)).astype(terms[0].dtype)


ACCUMULATE = Op("_accumulate", _accumulate)
SEED = Op("_seed", lambda *, like: jnp.ones(like.shape, like.dtype))
ZEROS = Op("_no_gradient", lambda *, like: jnp.zeros(like.shape, like.dtype))
PULLBACK = Op("_pullback", _pullback, infer=_types_at_wrt)
SAVING = Op("_saving", _saving)
RESUMING = Op("_resuming", _resuming, infer=_types_at_wrt)
GRADIENTS = Op("_gradients", _requested, infer=_types_of_sources)


def saving(call: Call, wrt: Positions) -> Call:
    """A call like ``call`` that also gives residuals, as one last output."""
    key = SAVING, wrt, call.line
    if key not in call.facts:
        attrs = {"call": call, "wrt": wrt, "tree": _PullbackSlot()}
        call.facts[key] = Call(SAVING, attrs, call.inputs, call.device)
        call.facts[key].facts[Template] = None  # its residuals are those of one trace
    return call.facts[key]


def resuming(saved: Call, seeded: Positions) -> Call:
    """The pullback of a saving call: from its residuals, its inputs and the ``seeded`` cotangents."""
    attrs = {"call": saved.attrs["call"], "wrt": saved.attrs["wrt"], "saving": saved}
    inputs = [saved.outputs[-1], *saved.inputs, *(saved.outputs[i] for i in seeded)]
    return specialize(RESUMING, {**attrs, "seeded": seeded}, inputs, saved.device)


class Request(NamedTuple):
    """The inputs of a ``GRADIENTS`` node, which has one output for each source.

    ``seeds``, ones where absent, flow back from ``heads`` through recorded nodes, and no further
    than ``stops``.
    """

    heads: Sequence[Any]
    seeds: Sequence[Any]
    sources: Sequence[Any]
    stops: Sequence[Any]

    @classmethod
    def split(cls, inputs: Sequence[Any], attrs: Attrs) -> Request:
        heads, end = attrs["heads"], 2 * attrs["heads"] + attrs["sources"]
        return cls(inputs[:heads], inputs[heads : 2 * heads], inputs[2 * heads : end], inputs[end:])


def differentiate(graph: Graph) -> Graph:
    """Replace each request for gradients by pullbacks, so that every forward node runs once."""
    paths = {node: _path(graph, node) for node in graph.nodes if node.op is GRADIENTS}
    if not paths:
        return graph
    wanted: defaultdict[Node, set[int]] = defaultdict(set)
    for path in paths.values():
        for node, wrt in path.items():
            wanted[node].update(wrt)
    savers: dict[Node, Node] = {}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original in paths:
            return _sweep(original, node, paths[original], savers)
        if original not in wanted:
            return None
        if node.op is not SAVING:
            call = saving(node.call, tuple(sorted(wanted[original])))
            node = Node.of(call, node.inputs, scope=node.scope)
        savers[original] = node
        return node.outputs[: len(original.call.outputs)]

    return graph.rewrite(replace)


def _path(graph: Graph, request_node: Node) -> dict[Node, Positions]:
    """The nodes between a request's sources and heads, last first, with the inputs on the way."""
    request = Request.split(request_node.inputs, request_node.attrs)
    stops = set(request.stops)
    active = {port for port in request.sources if port.type.is_float}
    forward: dict[Node, Positions] = {}
    for node in graph.nodes:
        if node.recorded and (wrt := tuple(i for i, x in enumerate(node.inputs) if x in active)):
            call = node.attrs["call"] if node.op is SAVING else node.call
            outputs = {Port(node, i) for i in differentiable_outputs(call)} - stops
            if outputs:
                active |= outputs
                forward[node] = wrt
    reached = {port.node for port in request.heads if port in active and port not in stops}
    path = {}
    for node, wrt in reversed(forward.items()):
        if node in reached:
            path[node] = wrt
            reached.update(node.inputs[i].node for i in wrt if node.inputs[i] not in stops)
    return path


def _sweep(
    original: Node, rewired: Node, path: dict[Node, Positions], savers: dict[Node, Node]
) -> list[Port]:
    """The nodes that compute one request's gradients."""
    request = Request.split(original.inputs, original.attrs)
    stops = set(request.stops)
    terms: defaultdict[Port, list[Port]] = defaultdict(list)
    seeds = Request.split(rewired.inputs, rewired.attrs).seeds
    for head, seed in zip(request.heads, seeds, strict=True):
        ones = seed.type is ABSENT
        terms[head].append(Port(rewired.derive(SEED, like=head.type)) if ones else seed)
    total: Callable[[Port], Port] = functools.cache(lambda port: _sum(rewired, port, terms[port]))

    for node, wrt in path.items():
        saver = savers[node]
        seeded = tuple(
            port.position for port in node.outputs if port in terms and port not in stops
        )
        operands = [saver.outputs[-1], *saver.inputs, *(total(Port(node, i)) for i in seeded)]
        pullback = Node.of(resuming(saver.call, seeded), operands, scope=node.scope)
        for position, gradient in zip(saver.attrs["wrt"], pullback.outputs, strict=True):
            if position in wrt:
                terms[node.inputs[position]].append(gradient)
    return [total(source) for source in request.sources]


def _sum(request: Node, port: Port, terms: list[Port]) -> Port:
    return add_up(request, terms) if terms else Port(request.derive(ZEROS, like=port.type))


def add_up(origin: Node, terms: list[Port]) -> Port:
    """The sum of gradients, in pairs, so that each can be freed as soon as it has been added."""
    if len(terms) > 2 and is_half(terms[0].type):  # whose running total would stall
        return Port(origin.derive(ACCUMULATE, *terms))
    return functools.reduce(lambda a, b: Port(origin.derive(ACCUMULATE, a, b)), terms)
