"""Gradients that reach or pass through integer arrays, which MXNet has and JAX has not.

An operator on integers has the slopes of the same operator on floats, and an integer array's
gradient is truncated to its dtype. Positions, comparisons and rounding have no slope, so most tapes
with integers on them need nothing from here.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.engine.tape import TapeNode
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import ArrayType, is_float
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._core.runtime import backend

T = TypeVar("T")
_REAL = np.dtype("float64")  # what integers are differentiated as


def _is_integer(given: ArrayType) -> bool:
    return given.device is not None and not given.is_float


def _arrays(call: Call) -> list[int]:
    """The positions of the inputs that can have a gradient.

    Integers beside floats have none, whether they are positions or factors, as in MXNet.
    """
    given = call.inputs[: len(call.inputs) - bool(call.draws)]
    arrays = [i for i, x in enumerate(given) if x.device is not None]
    floats = [i for i in arrays if given[i].is_float]
    return floats if floats and all(x.is_float for x in call.outputs[: call.results]) else arrays


def _pull_call(call: Call, inputs: Sequence[Any], cotangents: dict[int, Any]) -> dict[int, Any]:
    """The gradients of a call's inputs by position, from those of its outputs."""
    if call.captured is not None:
        return _pull_graph(call.captured.graph, inputs, cotangents)
    if _entries_of_subgraphs(call):
        raise UnsupportedError(
            f"{call.label}: a gradient cannot pass through integers inside a loop or a branch.",
            fix="detach() the array before converting it, or keep it in floats",
        )
    attrs = dict(call.attrs)
    operands: list[Any] = [x if x is None else jnp.asarray(x) for x in inputs]
    if not any(x.is_float for x in call.outputs):
        attrs.update({name: _REAL for name, x in attrs.items() if isinstance(x, np.dtype)})
        # A Python float beside integers is truncated.
        operands = [jnp.trunc(x) if x is not None and x.weak_type else x for x in operands]

    def as_floats(varied: dict[int, Any]) -> dict[int, Any]:
        results = call.op.apply([varied.get(i, x) for i, x in enumerate(operands)], attrs)
        results = results if isinstance(results, tuple | list) else [results]
        return {i: results[i].astype(_REAL) for i in cotangents}

    start = {i: operands[i] for i in _arrays(call)}
    real = {i: x if is_float(x.dtype) else x.astype(_REAL) for i, x in start.items()}
    (found,) = jax.vjp(as_floats, real)[1]({i: x.astype(_REAL) for i, x in cotangents.items()})
    return {i: found[i].astype(x.dtype) for i, x in start.items()}


def _pull_graph(graph: Graph, inputs: Sequence[Any], cotangents: dict[int, Any]) -> dict[int, Any]:
    ports = [*graph.inputs, *(port for node in graph.nodes for port in node.outputs)]
    values = dict(zip(ports, Graph(graph.inputs, ports).evaluate(inputs), strict=True))
    terms: defaultdict[Port, list[Any]] = defaultdict(list)
    for position, cotangent in cotangents.items():
        terms[graph.outputs[position]].append(cotangent)

    def totals(ports: Sequence[Port]) -> dict[int, Any]:
        return {i: functools.reduce(jnp.add, terms[x]) for i, x in enumerate(ports) if x in terms}

    for node in reversed(graph.nodes):
        seeds = totals(node.outputs[: node.call.results]) if _passes_gradients(node) else {}
        if wanted := {i for output in seeds for i in sources(node.call)[output]}:
            found = _pull_call(node.call, [values[port] for port in node.inputs], seeds)
            for i in wanted & found.keys():
                terms[node.inputs[i]].append(found[i])
    return totals(graph.inputs)


def _pullback(
    *operands: Any, call: Call, wrt: Sequence[int], seeded: Sequence[int]
) -> tuple[Any, ...]:
    inputs, cotangents = operands[: len(call.inputs)], operands[len(call.inputs) :]
    found = _pull_call(call, inputs, dict(zip(seeded, cotangents, strict=True)))
    return tuple(found[i] if i in found else jnp.zeros_like(inputs[i]) for i in wrt)


INTEGER_PULLBACK = Op("_integer_pullback", _pullback)


def _passes_gradients(node: Node) -> bool:
    return node.recorded and node.op is not CONSTANT


def _upstream(starts: Iterable[T], parents: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """The starts, and all that a gradient reaches from them."""
    stack = list(starts)
    seen = set(stack)
    while stack:
        yield (current := stack.pop())
        stack += (new := set(parents(current)) - seen)
        seen |= new


def _inputs_reached(graph: Graph, starts: Iterable[Port]) -> set[int]:
    def parents(port: Port) -> list[Port]:
        node = port.node
        flows = _passes_gradients(node) and port.position < node.call.results
        return [node.inputs[i] for i in sources(node.call)[port.position]] if flows else []

    reached = set(_upstream(starts, parents))
    return {i for i, port in enumerate(graph.inputs) if port in reached}


@memoized
def sources(call: Call) -> list[set[int]]:
    """For each result, the positions of the inputs that its gradient flows to."""
    if call.captured is not None:
        graph = call.captured.graph
        return [_inputs_reached(graph, [port]) for port in graph.outputs[: call.results]]
    if "outputs" in call.attrs and call.holds_graph:  # a user's derivative may do anything
        return [{i for i, x in enumerate(call.inputs) if x.is_float} | entries(call)] * call.results
    if call.holds_graph:
        return [_sources_in_subgraphs(call, i) for i in range(call.results)]
    facts = call.template[0].call.facts if call.template else call.facts  # sizes make no difference
    if _traced_sources not in facts:
        facts[_traced_sources] = _traced_sources(call)
    return facts[_traced_sources]


def _traced_sources(call: Call) -> list[set[int]]:
    results = call.outputs[: call.results]
    trace = jax.make_jaxpr(lambda xs, seeds: _pull_call(call, xs, dict(enumerate(seeds))))
    try:
        with jax.enable_x64(True), backend.tracing():
            jaxpr = trace(
                *([x.abstract() for x in types] for types in (call.inputs, results))
            ).jaxpr
    except (MXNetError, TypeError, ValueError, NotImplementedError):
        # It refuses floats, as bitwise operators do. If it has floats, its own pullback reports.
        return [{i for i in _arrays(call) if call.inputs[i].is_float}] * len(results)
    seeds = {id(x): {i} for i, x in enumerate(jaxpr.invars[len(jaxpr.invars) - len(results) :])}
    for equation in jaxpr.eqns:
        read = {i for x in equation.invars for i in seeds.get(id(x), ())}
        seeds.update((id(x), read) for x in equation.outvars)
    gradients = list(zip(_arrays(call), jaxpr.outvars, strict=True))
    return [{i for i, x in gradients if k in seeds.get(id(x), ())} for k in range(len(results))]


def _sources_in_subgraphs(call: Call, result: int) -> set[int]:
    """``sources`` of a loop or a branch. A loop's last results are the states of its next step."""
    found, parts = set(), call.attrs["subgraphs"]
    for part in parts[-1:] if "steps" in call.attrs else parts:
        graph, offset = part.captured.graph, call.results - part.arity
        states = range(call.attrs.get("sequences", 0), part.arity)
        reached: set[int] = {result - offset}.intersection(states)  # if it takes no step
        for _ in range(len(states) + 1):
            results = [result, *(offset + i for i in states if i in reached)]
            reached |= _inputs_reached(graph, [graph.outputs[i] for i in results])
        found |= {x for i, x in enumerate(part.sources(call.attrs["arguments"])) if i in reached}
    return found


def _entries_of(graph: Graph) -> set[int]:
    nodes = filter(_passes_gradients, graph.nodes)
    return _inputs_reached(graph, (node.inputs[i] for node in nodes for i in entries(node.call)))


def _entries_of_subgraphs(call: Call) -> set[int]:
    """``entries`` of a loop or a branch, which takes its arguments and then a closure."""
    found = set()
    for part in call.attrs.get("subgraphs", ()):
        graph, positions = part.captured.graph, part.sources(call.attrs["arguments"])
        for i in _entries_of(graph):
            found.add(positions[i])
            if graph.inputs[i].type.is_float:  # it may be a state, which any float can feed
                found.update(k for k, x in enumerate(call.inputs) if x.is_float)
    return found


@memoized
def entries(call: Call) -> set[int]:
    """The positions of the inputs whose gradients are integers, or have passed through some."""
    inner = (instruction for graph in call.graphs for instruction in graph.code[0])
    if call.holds_graph and not any(recorded and entries(x) for x, recorded, *_ in inner):
        return set()  # as usual, and without making the nodes of a block for each size
    if call.captured is not None:
        return _entries_of(call.captured.graph)
    if "subgraphs" in call.attrs:
        return _entries_of_subgraphs(call)
    integers = {i for i in _arrays(call) if _is_integer(call.inputs[i])}
    return integers & set().union(*sources(call)) if integers else integers


def concern(call: Call, seeded: Iterable[int]) -> bool:
    """Whether the pullback from these outputs must be ``INTEGER_PULLBACK``."""
    if entries(call) or any(_is_integer(call.outputs[i]) for i in seeded):
        return True
    return any(_is_integer(call.inputs[i]) for output in seeded for i in sources(call)[output])


def are_needed(heads: Iterable[Value], nodes: Iterable[TapeNode]) -> bool:
    """Whether a gradient reaches a variable by way of integers, among these nodes or at a head."""
    starts = [head for head in heads if _is_integer(head.type)]
    for node in nodes:
        if type(node.rule) is Call:
            starts += [node.inputs[i] for i in entries(node.rule)]
        else:
            starts += [x for x in node.inputs if _is_integer(x.type)]

    def parents(value: Value) -> Sequence[Value]:
        node = value.node
        if node is None or node.inputs is None:
            return ()
        if type(node.rule) is not Call:
            return node.inputs
        return [node.inputs[i] for i in sources(node.rule)[value.position]]

    return any(value.variable is not None for value in _upstream(starts, parents))
