"""``Block.save`` and ``load``: a JSON file of the blocks and their graphs, beside the parameters.

Each block's entry lies within its parent's, under its class and its place in a walk from the root.
"""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterator
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetKeyError, MXNetValueError, UnsupportedError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._formats import json_text, opening
from gluonish.gluon.block import _graph
from gluonish.gluon.block._block import Block
from gluonish.gluon.block._hybrid_block import HybridBlock
from gluonish.gluon.block._symbol_block import SymbolBlock
from gluonish.gluon.parameter import Parameter

Entry = dict[str, Any]


def _paths(prefix: PathLike) -> tuple[str, str]:
    return f"{os.fspath(prefix)}-model.json", f"{os.fspath(prefix)}-model.params"


def _key(block: Block, places: Iterator[int]) -> str:
    return f"{type(block).__name__.lower()}{next(places)}"


def save(block: Block, prefix: PathLike) -> None:
    """Write both files."""
    structure, parameters = _paths(prefix)
    text = json.dumps(_described(block, itertools.count()))
    block.save_parameters(parameters)
    with atomic_write(structure) as file:
        file.write(text.encode())


def _described(block: Block, places: Iterator[int]) -> dict[str, Entry]:
    key, entry = _key(block, places), dict[str, Any]()
    if is_legacy():
        entry["orig_name"] = block._name
        entry["children"] = {child._name: name for name, child in block._children.items()}
    else:
        entry["params"] = {name: x._uuid for name, x in block._reg_params.items()}
    if isinstance(block, HybridBlock):
        graph = _graph_fields(block)
        entry |= {"active": block._active, "hybridized": bool(graph), **graph}
    for child in block._children.values():
        entry |= _described(child, places)
    return {key: entry}


def _graph_fields(block: HybridBlock) -> Entry:
    """The block's graph, if it has one that needs nothing but the file of parameters."""
    try:
        graph = (
            None
            if block._is_symbol_block or block._traces.runs_python
            else block._as_symbol_block()
        )
    except UnsupportedError:
        graph = None
    if graph is None or block._in_format is None:
        return {}
    parameters = graph._parameters()
    if not set(parameters.values()) <= set(block._collect_params_with_prefix().values()):
        return {}
    symbol = json.loads(graph._symbol.tojson(remove_amp_cast=False))
    for node in symbol["nodes"]:
        if not is_legacy() and node["op"] == "null" and node["name"] in parameters:
            parameter = parameters[node["name"]]
            node["name"] = _variable_name(parameter._uuid, parameter)
    return {
        "in_format": block._in_format,
        "out_format": block._out_format,
        "inputs": [sym.var(name).tojson() for name in graph._input_names],
        "symbol": json.dumps(symbol),
    }


def _variable_name(uuid: str, parameter: Parameter) -> str:
    """What 2.0 calls a parameter in a graph."""
    return f"{uuid.replace('-', '_')}_{parameter.name}"


def load(block: Block, prefix: PathLike) -> None:
    """Read both files. The network changes only once they have proved to fit."""
    structure, parameters = _paths(prefix)
    with opening.reading(structure) as file:
        saved = json_text.parse(file.read())
    entries = list(_matched(block, saved, itertools.count(), structure))
    try:
        names = _saved_names(entries)
        graphs = [_saved_graph(part, entry, names) for part, entry in entries]
    except (AttributeError, KeyError, TypeError) as error:
        raise MXNetValueError(f"{structure} is damaged.", got=repr(error)) from None
    block.load_parameters(parameters)
    if is_legacy():
        _rename(entries, names)
    for (part, entry), graph in zip(entries, graphs, strict=True):
        if isinstance(part, HybridBlock):
            part._active = part._active or bool(entry.get("hybridized") or entry.get("active"))
            if graph is not None:
                part._clear_cached_op()
                part._traces.saved_graph = graph
                part._in_format, part._out_format = entry["in_format"], entry["out_format"]


def _matched(
    block: Block, outer: Any, places: Iterator[int], file: str
) -> Iterator[tuple[Block, Entry]]:
    key = _key(block, places)
    entry = outer.get(key) if isinstance(outer, dict) else None
    if not isinstance(entry, dict):
        raise MXNetKeyError(
            f"{file} holds another model.",
            expected=f"an entry {key!r}",
            fix="build the network with the classes, and in the order, of the one that was saved",
        )
    yield block, entry
    for child in block._children.values():
        yield from _matched(child, entry, places, file)


def _saved_names(entries: list[tuple[Block, Entry]]) -> dict[Parameter, str]:
    """What the file's graphs call each parameter."""
    names = {}
    for block, entry in entries:
        for attribute, uuid in entry.get("params", {}).items():
            if (parameter := block._reg_params.get(attribute)) is not None:
                names[parameter] = _variable_name(uuid, parameter)
        if "orig_name" in entry:
            for parameter in (*block._named_params.values(), *block._reg_params.values()):
                if parameter._flat_name.startswith(block._prefix):
                    rest = parameter._flat_name.removeprefix(block._name)
                    names[parameter] = entry["orig_name"] + rest
    return names


def _saved_graph(block: Block, entry: Entry, names: dict[Parameter, str]) -> SymbolBlock | None:
    # In 1.9 a graph stands for ``hybrid_forward``, and not for a ``forward`` around that.
    is_replaceable = isinstance(block, HybridBlock) and block._traces._is_traced(block)
    if not entry.get("hybridized") or not is_replaceable or block._is_symbol_block:
        return None
    symbol = sym.load_json(entry["symbol"])
    inputs = [str(sym.load_json(text).name) for text in entry["inputs"]]
    own = (*block.collect_params().values(), *block._collect_params_with_prefix().values())
    parameters = {names.get(x, x._flat_name): x for x in own}
    if unknown := set(symbol.list_inputs()).difference(inputs, parameters):
        raise MXNetKeyError(
            f"the saved graph of {type(block).__name__} has parameters that the network lacks.",
            got=", ".join(sorted(unknown)),
        )
    return _graph.graph_block(symbol, inputs, parameters, entry["out_format"])


def _rename(entries: list[tuple[Block, Entry]], names: dict[Parameter, str]) -> None:
    """Give blocks and parameters the 1.x names that they were saved with."""
    named = [(block, entry["orig_name"]) for block, entry in entries if "orig_name" in entry]
    for parameter in names if named else ():
        parameter.name, parameter._var = names[parameter], None
    for block, name in named:
        own, prefix = block._named_params, name + block._prefix.removeprefix(block._name)
        renamed = {names.get(x, key): x for key, x in own.items()}
        own._params.clear()
        own._params.update(renamed)
        own._prefix = prefix if own._prefix == block._prefix else own._prefix
        block._name, block._prefix = name, prefix
