"""Splitting a loop at each product that is on no cycle, which then takes all steps' rows at once.

So a cell's product of its input comes before its recurrence, and a decoder's of its output after.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import jax

from gluonish._core.ir.array_type import ABSENT, array_type, is_half
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.derivatives import ZEROS
from gluonish._core.ir.graph import CONSTANT, INPUT, Graph, Node, Port, placeholder
from gluonish._core.ir.jaxprs import primitives_of
from gluonish._core.ir.lowering import IDENTITY, rewrite
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Kind
from gluonish._passes.rolling.body import Body
from gluonish._passes.rolling.scan import MOVING, SCAN, TAPPED, SharedProduct, Step
from gluonish._passes.shared_weights import goes_by_rows

_LARGEST = 1 << 25  # bytes of a sequence that is made only to go faster
_MANY_ROWS = 512  # in a step, whose product then gains nothing by more

_RESHAPED = Op("_reshaped", lambda x, *, shape: x.reshape(shape))
_MAPPED = Op("_mapped", lambda *inputs, each, axes: jax.vmap(each.stage, axes)(*inputs))


def roll(body: Body, platform: str) -> None:
    """Give the outer graph nodes that compute the body's exits."""
    left = [*(port.node for port in body.initial), *body.nodes]
    pasts = _pasts(body, left)
    bits = {node: 1 << i for i, node in enumerate(left)}
    free = [x for x in left if _shares_weight(body, x) and not pasts[x] & bits[x]]
    waiting = [x for x in free if _fits(body, x)]
    while left:
        pending = sum(map(bits.__getitem__, waiting))
        products = [node for node in waiting if not pasts[node] & pending]
        needed = [x for x in left if not products or any(pasts[y] & bits[x] for y in products)]
        done = {*needed, *products}
        left, waiting = ([x for x in nodes if x not in done] for nodes in (left, waiting))
        if all(_is_cheap(body, node) for node in needed):
            for node in needed:
                _store(body, node, _mapped(body, node))
        else:
            read = (port for node in (*products, *left) for port in _operands(body, node))
            _scan(body, needed, [port for port in read if port.node in needed], platform)
        for node in products:
            rows, *weights = node.inputs
            outer = map(body.invariants.__getitem__, weights)
            _store(body, node, [_product_of_all(node, body.sequences[rows], *outer)])


def _operands(body: Body, node: Node) -> Sequence[Port]:
    return [body.following[Port(node)]] if node.op is INPUT else node.inputs


def _pasts(body: Body, nodes: Sequence[Node]) -> dict[Node, int]:
    """For each node, a bit for each that it depends on, in this step or in earlier ones."""
    bits = {node: 1 << i for i, node in enumerate(nodes)}
    pasts = dict.fromkeys(nodes, 0)
    sources = {x: [port.node for port in _operands(body, x) if port.node in bits] for x in nodes}
    # A cycle keeps the checks in one scan, and so in their order.
    checked = [node for node in nodes if node.call.is_checked]
    for earlier, later in itertools.pairwise(checked + checked[:1] * (len(checked) > 1)):
        sources[later].append(earlier)
    before = None
    while before != pasts:
        before = dict(pasts)
        for node in nodes:
            for source in sources[node]:
                pasts[node] |= pasts[source] | bits[source]
    return pasts


def _shares_weight(body: Body, node: Node) -> bool:
    """Whether it is a product of a few rows, or a look-up, whose weight is that of every step."""
    if not goes_by_rows(node.call) or node.inputs[0].type.shape[0] >= _MANY_ROWS:
        return False
    return all(port in body.invariants for port in node.inputs[1:])


def _fits(body: Body, node: Node) -> bool:
    return (
        body.steps * max(port.type.bytes for port in (*node.inputs[:1], *node.outputs)) < _LARGEST
    )


def _is_cheap(body: Body, node: Node) -> bool:
    """Whether to apply it to whole sequences. A sum over those in half precision would stall."""
    if node.op is INPUT or any(x in body.invariants and is_half(x.type) for x in node.inputs):
        return False
    return _is_simple(node.call) and body.steps * Port(node).type.bytes < _LARGEST


@memoized
def _is_simple(call: Call) -> bool:
    if call.is_checked or call.writes or call.holds_graph:
        return False
    return call.op.kind is Kind.ELEMENTWISE or MOVING.issuperset(primitives_of(call.jaxpr.jaxpr))


def _store(body: Body, node: Node, sequences: Sequence[Port]) -> None:
    for port, sequence in zip(node.outputs, sequences, strict=True):
        body.sequences[port] = sequence
        if port in body.exits:
            body.deliver(port)


def _mapped(body: Body, node: Node) -> list[Port]:
    inputs = [body.invariants.get(port) or body.sequences[port] for port in node.inputs]
    axes = tuple(None if port in body.invariants else 0 for port in node.inputs)
    return node.derive(_MAPPED, *inputs, each=node.call, axes=axes).outputs


def _product_of_all(node: Node, sequence: Port, *weights: Port) -> Port:
    """The sequence of a product's results, from that of its rows."""
    steps, rows, *rest = sequence.type.shape
    joined = node.derive(_RESHAPED, sequence, shape=(steps * rows, *rest))
    product = node.derive(node.op, Port(joined), *weights, **node.attrs)
    if node.call.line:
        product.call = product.call.at(node.call.line)
    return Port(node.derive(_RESHAPED, Port(product), shape=(steps, *Port(node).type.shape)))


def _scan(body: Body, nodes: Sequence[Node], read_later: Sequence[Port], platform: str) -> None:
    """Run these nodes in one scan."""
    members = set(nodes)
    carried = [Port(node) for node in nodes if node.op is INPUT]
    following = [body.following[port] for port in carried]
    initial = [body.initial[port] for port in carried]
    exits = [port for port in body.exits if port.node in members]
    finals = [x for x in exits if body.exits[x] == [body.steps - 1] and x not in read_later]
    for port in finals:
        if port not in following:
            carried.append(placeholder(port.type))
            following.append(port)
            initial.append(Port(body.origin.derive(ZEROS, like=port.type)))
    stacked = [port for port in dict.fromkeys((*exits, *read_later)) if port not in finals]

    read = dict.fromkeys(port for node in nodes for port in _operands(body, node))
    outside = [x for x in read if x.node not in members and x.node.op is not CONSTANT]
    invariants = [port for port in outside if port in body.invariants]
    sliced = [port for port in outside if port not in body.invariants]
    shared = [x for x in nodes if x.recorded and _shares_weight(body, x) and _fits(body, x)]
    outputs = [*following, *stacked, *(node.inputs[0] for node in shared)]
    graph = _with_taps([*invariants, *carried, *sliced], nodes, outputs, shared)
    products = tuple(_shared(body, node, invariants, platform) for node in shared)
    outer = list(map(body.invariants.__getitem__, invariants))
    graph, outer = _prepacked_once(rewrite(graph, platform), outer)
    step = Step(graph, len(outer), len(carried), body.steps, products)

    inputs = [*outer, *initial, *map(body.sequences.__getitem__, sliced)]
    types = [port.type for port in inputs]
    call = Call(SCAN, {"step": step}, types, body.origin.call.device, generalizes=False)
    is_recorded = any(x.recorded for x in nodes) or (body.origin.recorded and bool(carried))
    results = Node.of(call, inputs, is_recorded, body.origin.scope).outputs
    body.sequences.update(zip(stacked, results[len(carried) :], strict=True))
    for port in exits:
        body.deliver(port, results[following.index(port)] if port in finals else None)


def _with_taps(
    inputs: list[Port], nodes: Sequence[Node], outputs: list[Port], shared: list[Node]
) -> Graph:
    """A copy of some nodes as a graph, with a tap after each shared product, as ``Step`` asks."""
    copies = {port: placeholder(port.type) for port in inputs}
    taps = {node: placeholder(Port(node).type) for node in shared}
    for node in nodes:
        if node.op is INPUT:
            continue
        operands = [copies.get(port, port) for port in node.inputs]
        if node in taps:
            operands[1:] = [x if x.type is ABSENT else _frozen(node, x) for x in operands[1:]]
        copy = Node.of(node.call, operands, node.recorded, node.scope)
        if node in taps:
            copy = copy.derive(TAPPED, Port(copy), taps[node])
        copies.update(zip(node.outputs, copy.outputs, strict=True))
    return Graph([*map(copies.__getitem__, inputs), *taps.values()], [copies[x] for x in outputs])


def _prepacked_once(graph: Graph, invariants: list[Port]) -> tuple[Graph, list[Port]]:
    """A step that takes its prepacked weights as further invariants, and all of those."""
    outer = dict(zip(graph.inputs, invariants, strict=False))
    for node in graph.nodes:
        if node.op.prepacks and all(x in outer or x.node.op is CONSTANT for x in node.inputs):
            copy = Node.of(node.call, [outer.get(x, x) for x in node.inputs], scope=node.scope)
            outer.update(zip(node.outputs, copy.outputs, strict=True))
    return Graph([*outer, *graph.inputs[len(invariants) :]], graph.outputs), list(outer.values())


def _frozen(origin: Node, port: Port) -> Port:
    node = origin.derive(IDENTITY, port)
    node.recorded = False
    return Port(node)


def _shared(body: Body, node: Node, invariants: list[Port], platform: str) -> SharedProduct:
    rows, *others = node.inputs
    weights = {x: placeholder(x.type) for x in others if x.type is not ABSENT}
    sequence = placeholder(
        array_type((body.steps, *rows.type.shape), rows.type.dtype, rows.type.device)
    )
    result = _product_of_all(node, sequence, *(weights.get(port, port) for port in others))
    graph = rewrite(Graph([sequence, *weights.values()], [result]), platform)
    return SharedProduct(graph, tuple(map(invariants.index, weights)))
