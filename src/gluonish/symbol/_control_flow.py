"""Loops and branches on Symbols: users' functions become the subgraphs of one node."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gluonish import name as names, ndarray as nd
from gluonish._core.ir.graph import Port
from gluonish._core.tracing import nests
from gluonish.symbol import _calls, _operators
from gluonish.symbol._nodes import (
    SymbolNode,
    copied,
    in_order,
    next_serial,
    node_of,
    variable,
)
from gluonish.symbol._subgraphs import Feeds, inverse, variables_of
from gluonish.symbol.symbol import Symbol


class _Builder:
    """Cuts the nodes that users' functions make out of the graph, and joins them in one node."""

    def __init__(self, name: str) -> None:
        self.inputs: list[Port] = []
        self._name, self._first = name, next_serial()
        self._positions: dict[Port, int] = {}
        self._subgraphs: list[Symbol] = []
        self.placeholders: list[Port] = []

    def placeholders_for(self, nest: Any) -> Any:
        """``nest`` with a variable for each Symbol, which is the next input of the node."""

        def placeholder(symbol: Any) -> Symbol:
            source = _calls.single_port(symbol, _calls.are_traced([]), self._name)
            self.placeholders.append(self._variable_for(source))
            self._positions[self.placeholders[-1]] = len(self.inputs)
            self.inputs.append(source)
            return symbol._of(self.placeholders[-1:])

        return nests.map_leaves(placeholder, nest)

    def _variable_for(self, source: Port) -> Port:
        node = node_of(source)
        name = f"{self._name}_input{len(self._positions)}"
        return Port(variable(name, is_np=node.is_np, is_traced=node.is_traced))

    def add(self, results: Any, keeping: Sequence[Port] = ()) -> Feeds:
        """Add the subgraph that gives ``results``, with all of ``keeping`` among its variables."""
        outputs = [port for symbol in _calls.symbols_in(results) for port in symbol._ports]
        read = _ports_behind(outputs) if keeping else set()
        for unused in (port for port in keeping if port not in read):
            outputs[-1] = _tied(outputs[-1], unused)
        outside = {}
        for source in dict.fromkeys(self._outside(outputs)):
            outside[source] = self._variable_for(source)
            self._positions[outside[source]] = self._position_of(source)
        kept = {port: port for port in self.placeholders}
        self._subgraphs.append(Symbol._of(copied(outputs, {**outside, **kept})))
        return [self._positions[port] for port in variables_of(self._subgraphs[-1])]

    def _position_of(self, source: Port) -> int:
        """Where the node has an input that is not looped over."""
        if source not in self.inputs[len(self.placeholders) :]:
            self.inputs.append(source)
        return self.inputs.index(source, len(self.placeholders))

    def _outside(self, outputs: Sequence[Port]) -> Iterator[Port]:
        """What the new nodes behind ``outputs`` read of the old, in the order of ``list_inputs``."""
        unvisited, seen = list(reversed(outputs)), set()
        while unvisited:
            port = unvisited.pop()
            node = node_of(port)
            if node.serial < self._first or (node.is_variable and port not in self.placeholders):
                yield port
            elif node not in seen:
                seen.add(node)
                unvisited += reversed(node.inputs)

    def finish(self, operator: str, results: Any, **attrs: Any) -> Any:
        """``results`` with the outputs of the new node in place of its Symbols."""
        count = _count(results)
        attrs.update(num_outputs=count, num_args=len(self.inputs) + len(self._subgraphs))
        node = SymbolNode(
            _operators.SPECIAL[operator],
            {**attrs, "subgraphs": tuple(self._subgraphs)},
            tuple(self.inputs),
            name=names.current().get(None, operator),
            count=count,
            is_np=any(node_of(port).is_np for port in self.inputs),
            is_traced=any(node_of(port).is_traced for port in self.inputs),
        )
        outputs = iter(node.outputs)

        def replaced(x: Any) -> Any:
            return x._of([next(outputs) for _ in x._ports]) if isinstance(x, Symbol) else x

        return nests.map_leaves(replaced, results)


def _ports_behind(outputs: Sequence[Port]) -> set[Port]:
    return {port for node in in_order(outputs) for port in node.outputs}


def _tied(result: Port, unused: Port) -> Port:
    """``result``, by way of ``unused``: a subgraph's variables are only those that it reads."""
    one = Symbol._of([unused]).reshape(-1).slice_axis(0, 0, 1)
    return Symbol._of([result]).expand_dims(0).reshape_like(one, 0, 1, 0, 1).squeeze(0)._ports[0]


def _on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's function of Symbols as one of traced arrays."""
    return lambda *arrays: _calls.as_arrays(function(*_calls.as_symbols(arrays)))


def _count(nest: Any) -> int:
    return sum(len(symbol._ports) for symbol in _calls.symbols_in(nest))


def foreach(
    body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach"
) -> tuple[Any, Any]:
    """See ``nd.contrib.foreach``."""
    if _calls.can_run(_calls.symbols_in((data, init_states))):
        arrays = _calls.as_arrays((data, init_states))
        return _calls.as_symbols(nd.contrib.foreach(_on_arrays(body), *arrays))
    builder = _Builder(name)
    outputs, states = body(builder.placeholders_for(data), builder.placeholders_for(init_states))
    outputs = [] if outputs is None else outputs
    places = inverse(builder.add((outputs, states), keeping=builder.placeholders))
    sequences, looped = _count(data), len(builder.placeholders)
    return builder.finish(
        "_foreach",
        (outputs, states),
        in_data_locs=tuple(places[:sequences]),
        in_state_locs=tuple(places[sequences:looped]),
        remain_locs=tuple(places[looped:]),
        num_out_data=_count(outputs),
    )


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """See ``nd.contrib.while_loop``."""
    if _calls.can_run(_calls.symbols_in(loop_vars)):
        functions, arrays = (_on_arrays(cond), _on_arrays(func)), _calls.as_arrays(loop_vars)
        return _calls.as_symbols(nd.contrib.while_loop(*functions, arrays, max_iterations))
    builder = _Builder(name)
    placeholders = builder.placeholders_for(loop_vars)
    arguments = placeholders if isinstance(placeholders, list | tuple) else [placeholders]
    tested = builder.add(cond(*arguments))
    outputs, states = func(*arguments)
    outputs = [] if outputs is None else outputs
    feeds = builder.add((outputs, states), keeping=builder.placeholders)
    return builder.finish(
        "_while_loop",
        (outputs, states),
        cond_input_locs=tuple(tested),
        func_input_locs=tuple(feeds),
        func_var_locs=tuple(map(feeds.index, range(len(builder.placeholders)))),
        max_iterations=max_iterations,
        num_out_data=_count(outputs),
    )


def cond(
    pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond"
) -> Any:
    """See ``nd.contrib.cond``."""
    if _calls.can_run(_calls.symbols_in(pred)):
        branches = _on_arrays(then_func), _on_arrays(else_func)
        return _calls.as_symbols(nd.contrib.cond(_calls.as_arrays(pred), *branches))
    builder = _Builder(name)
    tested, results = builder.add(pred), then_func()
    feeds = {"then_input_locs": builder.add(results), "else_input_locs": builder.add(else_func())}
    locations = {key: tuple(found) for key, found in {**feeds, "cond_input_locs": tested}.items()}
    return builder.finish("_cond", results, **locations)
