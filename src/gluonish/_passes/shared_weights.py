"""The gradient of a weight that many calls share, such as that of an unrolled recurrent cell.

Each call's share is a product of a few rows, whose result is as large as the weight. Joining the rows
of all the calls makes it one product, and leaves nothing to add up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce

import jax

from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import ACCUMULATE, PULLBACK, RESUMING, add_up
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Kind
from gluonish._ops.nn.dense import embedding
from gluonish._passes.tuned.storing import stored

FEWEST_CALLS = 4
# In one product. More would gain little, and all must stay in memory until it runs.
_MOST_ROWS = 2048
# Multiplications. Between these two, XLA wakes threads for a product, and that costs more than it saves.
_WAKES_NO_THREAD, _WORTH_THREADS = 1 << 17, 1 << 21
# Stored, or XLA would split a sum over the rows into one for each part again.
_JOINED_ROWS = Op("_joined_rows", lambda *parts: stored(jax.lax.concatenate(parts, 0)))


def join_shared_gradients(graph: Graph) -> Graph:
    """In each sum of gradients, replace the terms of like calls by the pullback of one large call."""
    sums = [node for node in graph.nodes if node.op is ACCUMULATE]
    partial = {port for node in sums for port in node.inputs if graph.readers[port] == 1}
    terms_of: dict[Port, list[Port]] = {}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is not ACCUMULATE:
            return None
        pairs = zip(original.inputs, node.inputs, strict=True)
        terms = reduce(list.__iadd__, (terms_of.pop(old, [new]) for old, new in pairs))
        if Port(original) in partial:
            terms_of[Port(original)] = terms
            return None
        fewer = list(_joined(terms))
        return [add_up(node, fewer)] if len(fewer) < len(terms) else None

    return graph.rewrite(replace) if sums else graph


def _joined(terms: Sequence[Port]) -> Iterator[Port]:
    """Terms with the same sum."""
    alike: defaultdict[Hashable, list[Port]] = defaultdict(list)
    for term in terms:
        node = term.node
        if node.op is RESUMING and _input_of(term) > 0 and goes_by_rows(node.attrs["call"]):
            alike[node.attrs["call"], _input_of(term), *node.inputs[2:-1]].append(term)
        else:
            yield term
    for group in alike.values():
        size = _calls_in_a_product(group[0].node.attrs["call"], len(group))
        for start in range(0, len(group), size):
            run = group[start : start + size]
            yield from [_pullback_of_all(run)] if len(run) >= FEWEST_CALLS else run


def _calls_in_a_product(call: Call, calls: int) -> int:
    rows, weight = call.inputs[0].shape[0], call.inputs[1].size
    if calls * rows * weight < _WORTH_THREADS:
        return max(1, _WAKES_NO_THREAD // (rows * weight))
    return max(1, _MOST_ROWS // rows)


def _input_of(gradient: Port) -> int:
    """The position of the input that an output of a pullback belongs to."""
    return gradient.node.attrs["wrt"][gradient.position]


def goes_by_rows(call: Call) -> bool:
    """Whether each row of the result depends on that row of the first input, and on no other."""
    is_product = call.op.kind is Kind.PRODUCT and not call.attrs.get("transpose_a")
    if not is_product and call.op is not embedding:
        return False
    rows, weight = call.inputs[:2]
    has_rows = len(rows.shape) > 0 if call.op is embedding else len(rows.shape) == 2
    return has_rows and len(weight.shape) == 2 and rows.size * weight.size > 0


def _pullback_of_all(terms: Sequence[Port]) -> Port:
    first, call = terms[0].node, terms[0].node.attrs["call"]
    shared = first.inputs[2:-1]  # between the residuals and the rows, and the cotangent
    rows, cotangent = (
        Port(first.derive(_JOINED_ROWS, *(term.node.inputs[i] for term in terms))) for i in (1, -1)
    )
    whole = specialize(call.op, call.attrs, [rows.type, *call.inputs[1:]], call.device)
    attrs = {"call": whole, "wrt": (_input_of(terms[0]),), "seeded": (0,)}
    return Port(first.derive(PULLBACK, rows, *shared, cotangent, **attrs))
