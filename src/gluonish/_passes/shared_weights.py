"""The gradient of a weight that many calls share, such as that of an unrolled recurrent cell.

Each call's share is a product of a few rows, whose result is as large as the weight. Joining the rows
of all the calls makes it one product, and leaves nothing to add up.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce

import jax

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import ACCUMULATE, PULLBACK, RESUMING, add_up
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Kind
from gluonish._kernels.products.matrices import Contraction, Dense
from gluonish._ops.nn.dense import embedding
from gluonish._passes.lookups import embedding_on_cpu
from gluonish._passes.tuned.linear import linear
from gluonish._passes.tuned.storing import stored

_FEWEST_CALLS = 4
# In one product. More would gain little, and all must stay in memory until it runs.
_MOST_ROWS = 2048
# Stored, or XLA would split a sum over the rows into one for each part again.
_JOINED_ROWS = Op("_joined_rows", lambda *parts: stored(jax.lax.concatenate(parts, 0)))


def _rows_times_weight(
    rows: jax.Array, weight: jax.Array, bias: jax.Array | None, *, is_transposed: bool
) -> jax.Array:
    algorithm = Contraction.of_matrices(rows.shape, weight.shape, False, is_transposed)
    return linear(rows, weight, bias, None, algorithm=algorithm, activation=None)


# It takes any number of rows, and no activation, which would hide the gradient of its product.
_SHARED_PRODUCT = Op("_shared_product_on_cpu", _rows_times_weight, kind=Kind.PRODUCT)


def keep_shared_products_apart(graph: Graph) -> Graph:
    """Keep epilogues off the kernels' products whose gradients ``join_shared_gradients`` will join."""
    forms = {
        node: _is_transposed(node) for node in graph.nodes if node.op is linear and node.recorded
    }
    uses = Counter(node.inputs[1] for node, form in forms.items() if form is not None)

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if forms.get(original) is None or uses[original.inputs[1]] < _FEWEST_CALLS:
            return None
        return node.derive(_SHARED_PRODUCT, *node.inputs[:3], is_transposed=forms[original]).outputs

    return graph.rewrite(replace) if max(uses.values(), default=0) >= _FEWEST_CALLS else graph


def _is_transposed(node: Node) -> bool | None:
    """Whether a product of a few rows and a matrix transposes that. None for any other product."""
    rows, weight = (port.type.shape for port in node.inputs[:2])
    if len(rows) != 2 or len(weight) != 2 or rows[0] * _FEWEST_CALLS > _MOST_ROWS:
        return None
    if isinstance(algorithm := node.attrs["algorithm"], Dense):
        return True
    forms = (
        x for x in (False, True) if algorithm == Contraction.of_matrices(rows, weight, False, x)
    )
    return next(forms, None)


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
            shared = (port for port in node.inputs[2:-1] if port.type is not ABSENT)
            alike[node.attrs["call"], _input_of(term), *shared].append(term)
        else:
            yield term
    for group in alike.values():
        size = max(1, _MOST_ROWS // group[0].node.attrs["call"].inputs[0].shape[0])
        for start in range(0, len(group), size):
            run = group[start : start + size]
            yield from [_pullback_of_all(run)] if len(run) >= _FEWEST_CALLS else run


def _input_of(gradient: Port) -> int:
    """The position of the input that an output of a pullback belongs to."""
    return gradient.node.attrs["wrt"][gradient.position]


def goes_by_rows(call: Call) -> bool:
    """Whether each row of the result depends on that row of the first input, and on no other."""
    is_product = call.op.kind is Kind.PRODUCT and not call.attrs.get("transpose_a")
    is_lookup = call.op in (embedding, embedding_on_cpu)
    if not is_product and not is_lookup:
        return False
    rows, weight = call.inputs[:2]
    has_rows = len(rows.shape) > 0 if is_lookup else len(rows.shape) == 2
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
