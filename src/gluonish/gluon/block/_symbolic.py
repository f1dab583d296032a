"""Blocks among Symbols: those that users built, and those of a trace."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.built_in import is_built_in
from gluonish._core.base.state import thread
from gluonish._core.tracing import nests
from gluonish.symbol import _calls, _tracing
from gluonish.util import is_np_array


def on_symbols(block: Any, args: Any, kwargs: Any) -> Any:
    """``hybrid_forward`` on Symbols, with a variable for each parameter."""
    first = next(iter(_calls.symbols_in((args, kwargs))), None)
    variables = {name: parameter.var() for name, parameter in block._reg_params.items()}
    if first is not None:  # so that its operators are those of the input's class
        variables = {name: first._of(x._ports) for name, x in variables.items()}
    with block._own_scope():
        return block.hybrid_forward(sym, *args, **kwargs, **variables)


def in_trace(block: Any, args: Any, kwargs: Any) -> Any:
    """``hybrid_forward`` on traced arrays, which it sees as Symbols."""
    run = functools.partial(on_symbols, block)
    return _converting(run, (args, kwargs), _calls.as_symbols, _calls.as_arrays)


def on_arrays(function: Any, symbols: Any) -> Any:
    """A function of a nest of arrays, on a trace's Symbols."""
    return _calls.as_symbols(function(_calls.as_arrays(symbols)))


def _converting(run: Any, arguments: Any, there: Any, back: Any) -> Any:
    """``run`` on converted arguments. What it stores in their lists and dicts reaches the caller's."""
    converted = there(arguments)
    containers = list(_containers(arguments, converted))
    result = run(*converted)
    for given, copy, before in containers:
        if list(map(id, _contents(copy))) != list(map(id, before)):
            given.clear()
            (given.update if isinstance(given, dict) else given.extend)(back(copy))
    return back(result)


def _containers(given: Any, copy: Any) -> Iterator[tuple[Any, Any, list[Any]]]:
    """Each list and dict that was copied, with its copy and what that holds now."""
    if copy is not given and isinstance(given, list | tuple | dict):
        if not isinstance(given, tuple):
            yield given, copy, _contents(copy)
        for pair in zip(_contents(given), _contents(copy), strict=True):
            yield from _containers(*pair)


def _contents(container: Any) -> list[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def call(block: Any, args: Any, kwargs: Any) -> Any:
    """Call any block on Symbols: on their traced arrays if they have any."""
    capture, symbols = thread.state.capture, _calls.symbols_in((args, kwargs))
    if capture is None:
        return _symbolically(block, args, kwargs)
    # Where nodes are kept, a user's own ``forward`` still gets the arrays that it was written for.
    is_users = not is_built_in(type(block).forward)
    if _calls.can_run(symbols) or (is_users and _tracing.mode.keeps_nodes):
        run = functools.partial(block._run_traced, capture)
        return _converting(run, (args, kwargs), _calls.as_arrays, _calls.as_symbols)
    outer, capture.scope = capture.scope, capture.paths.get(id(block), capture.scope)
    try:
        return _symbolically(block, args, kwargs)
    finally:
        capture.scope = outer


def infer_types(block: Any, args: Any) -> None:
    """Set the parameters' dtypes from those of the inputs, by way of the block's Symbol."""
    arrays: list[Any] = []
    structure = nests.flatten(args, arrays)
    variables = [sym.var(f"data{i}", shape=x.shape, dtype=x.dtype) for i, x in enumerate(arrays)]
    variables = [v.as_np_ndarray() if is_np_array() else v for v in variables]
    result = call(block, nests.unflatten(structure, iter(variables)), {})
    symbol = sym.Group(_calls.symbols_in(result))
    symbol.infer_shape_partial()  # here the operators refuse dtypes that clash
    arguments, _, states = symbol.infer_type()
    names = [*symbol.list_arguments(), *symbol.list_auxiliary_states()]
    found = dict(zip(names, [*(arguments or ()), *(states or ())], strict=False))
    for name, parameter in block.collect_params().items():
        if parameter.dtype is None and name in found:
            parameter.dtype = found[name]


def _symbolically(block: Any, args: Any, kwargs: Any) -> Any:
    for cls in type(block).__mro__:
        if "hybrid_forward" in vars(cls) and is_built_in(cls):
            return on_symbols(block, args, kwargs)
        if "forward" in vars(cls):
            break
    return block.forward(*args, **kwargs)
