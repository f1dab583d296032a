"""MXNet's loops and branches, whose bodies are graphs of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gluonish._core.ir.graph import topological_order
from gluonish._export.errors import InexpressibleError
from gluonish._export.mxnet.builder import INT32, Builder, known
from gluonish._export.mxnet.nodes import Entry, MXNetNode
from gluonish._export.tensor import Tensor
from gluonish._formats import symbol_json
from gluonish._formats.symbol_json import VARIABLE

Tensors = Sequence[Tensor]


class _Body(NamedTuple):
    """A subgraph. Each of its inputs is the number of an argument, or an entry from outside."""

    graph: symbol_json.Graph
    inputs: list[int | Entry]
    results: Tensors


def _body(b: Builder, function: Callable[..., Tensors], types: Sequence[Any], keeps: bool) -> _Body:
    """``function`` of arguments with these shapes and dtypes. It ``keeps`` even the unused ones."""
    outer_rulers = dict(b.rulers)
    b.depth += 1
    try:
        variables = [b.node(VARIABLE, []) for _ in types]
        arguments = [b.result(Entry(v), *x) for v, x in zip(variables, types, strict=True)]
        results = function(*arguments)
        heads = [b.entry(x) for x in results]
        used = set(_in_body(b, heads))
        for variable, argument in zip(variables, arguments, strict=True):
            if keeps and variable not in used:
                heads[0] = _tied(
                    b, b.result(heads[0], results[0].shape, results[0].dtype), argument
                )
        # An output may be neither an input nor another output.
        heads = [Entry(b.node("_copy", [head])) for head in heads]
        sources: dict[MXNetNode, int | Entry] = {node: i for i, node in enumerate(variables)}
        placeholders: dict[Entry, Entry] = {}
        for node in _in_body(b, heads):
            if node.refusal:
                raise InexpressibleError(node.refusal)
            for entry in node.inputs:
                if entry.node.depth < b.depth and entry not in placeholders:
                    placeholders[entry] = Entry(b.node(VARIABLE, []))
                    sources[placeholders[entry].node] = entry
            node.inputs = [placeholders.get(entry, entry) for entry in node.inputs]
        nodes = _in_body(b, heads)
    finally:
        b.depth -= 1
        b.rulers = outer_rulers
    inputs = [sources[node] for node in nodes if node.op == VARIABLE]
    return _Body(b.names.graph(nodes, heads), inputs, results)


def _in_body(b: Builder, heads: Sequence[Entry]) -> list[MXNetNode]:
    """The nodes of the innermost body that ``heads`` need, in order."""
    return topological_order(heads, is_outside=lambda node: node.depth < b.depth)


def _tied(b: Builder, result: Tensor, unused: Tensor) -> Entry:
    """``result`` plus a zero made from ``unused``, since MXNet knows an argument only by its use."""
    first = b.slice(b.flatten(unused), 0, 0, 1)
    return b.entry(b.binary("add", result, b.reshape(b.unary("zeros_like", first), ())))


def _types(tensors: Tensors) -> list[Any]:
    return [(x.shape, x.dtype) for x in tensors]


def _outputs(
    b: Builder, node: MXNetNode, bodies: Sequence[_Body], types: Sequence[Any]
) -> list[Tensor]:
    node.subgraphs = [body.graph for body in bodies]
    node.attrs.update(num_args=str(len(bodies) + len(node.inputs)), num_outputs=str(len(types)))
    return [b.result(Entry(node, i), *given) for i, given in enumerate(types)]


def _stacked(b: Builder, outputs: Tensors, rows: Tensors) -> list[Tensor]:
    """A loop's outputs, without the axis that a 0-d row has had to have."""
    pairs = zip(outputs, rows, strict=False)
    return [b.reshape(x, (x.shape[0], *row.shape)) for x, row in pairs] + [*outputs[len(rows) :]]


def foreach(
    b: Builder, function: Callable[[Tensors, Tensors], Tensors], sequences: Tensors, states: Tensors
) -> list[Tensor]:
    """The stacked outputs and last states of ``function(rows, states)``, which gives both in a row."""
    count, length = len(sequences), sequences[0].shape[0]
    types = [*((x.shape[1:], x.dtype) for x in sequences), *_types(states)]
    body = _body(b, lambda *xs: function(xs[:count], xs[count:]), types, keeps=True)
    sequences = [x if x.ndim > 1 else b.reshape(x, (length, 1)) for x in sequences]
    outer = [x for x in body.inputs if isinstance(x, Entry)]
    places = {source: place for place, source in enumerate(body.inputs)}
    rows = body.results[: len(body.results) - len(states)]
    node = b.node(
        "_foreach",
        [*map(b.entry, (*sequences, *states)), *outer],
        num_out_data=len(rows),
        in_data_locs=[places[i] for i in range(count)],
        in_state_locs=[places[i] for i in range(count, len(types))],
        remain_locs=[places[x] for x in outer],
    )
    stacks = [((length, *(x.shape or (1,))), x.dtype) for x in rows]
    return _stacked(b, _outputs(b, node, [body], [*stacks, *_types(states)]), rows)


def _shared(
    bodies: Sequence[_Body], arguments: Sequence[Entry]
) -> tuple[list[Entry], list[list[int]]]:
    """The inputs of an operator, and for each of its bodies where that finds its own."""
    places: dict[int | Entry, int] = {i: i for i in range(len(arguments))}
    found = [[places.setdefault(x, len(places)) for x in body.inputs] for body in bodies]
    return [x if isinstance(x, Entry) else arguments[x] for x in places], found


def while_loop(
    b: Builder,
    test: Callable[[Tensors], Tensor],
    function: Callable[[Tensors], Tensors],
    states: Tensors,
    limit: int,
) -> list[Tensor]:
    """Likewise for ``function(states)`` while ``test(states)``. Zeros pad the outputs to ``limit``."""
    states = [*states, known(0, INT32)]  # MXNet leaves the padding unset, so the steps are counted
    types = _types(states)
    check = _body(b, lambda *xs: [b.reshape(test(xs[:-1]), ())], types, keeps=False)
    body = _body(b, lambda *xs: [*function(xs[:-1]), b.binary("add", xs[-1], 1)], types, keeps=True)
    inputs, (check_places, body_places) = _shared([check, body], [*map(b.entry, states)])
    rows = body.results[: -len(states)]
    node = b.node(
        "_while_loop",
        inputs,
        num_out_data=len(rows),
        max_iterations=limit,
        cond_input_locs=check_places,
        func_input_locs=body_places,
        func_var_locs=[body.inputs.index(i) for i in range(len(states))],
    )
    stacks = [((limit, *(x.shape or (1,))), x.dtype) for x in rows]
    *results, count = _stacked(b, _outputs(b, node, [check, body], [*stacks, *types]), rows)
    for i, x in enumerate(results[: len(rows)]):
        is_set = b.binary("lt", b.iota(x.shape, 0, INT32), count)
        results[i] = b.where(is_set, x, known(0, x.dtype))
    return results


def cond(
    b: Builder, holds: Tensor, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]
) -> list[Tensor]:
    """The results of one function or the other."""
    functions = (lambda: [b.reshape(holds, ())], then, otherwise)
    bodies = [_body(b, function, [], keeps=False) for function in functions]
    inputs, places = _shared(bodies, [])
    names = ("cond_input_locs", "then_input_locs", "else_input_locs")
    node = b.node("_cond", inputs, **dict(zip(names, places, strict=True)))
    return _outputs(b, node, bodies, _types(bodies[1].results))
