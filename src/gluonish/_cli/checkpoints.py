"""Finding the two files of a checkpoint, ``NAME-symbol.json`` and ``NAME-0000.params``, from either."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from gluonish._formats import opening, symbol_json
from gluonish._formats.stored import DTYPES

GRAPH = re.compile(r"(.*)-symbol\.json", re.IGNORECASE)
_ARRAYS = re.compile(r"(.*)-([0-9]+)\.params", re.IGNORECASE)
_PARAMETER = re.compile(r"(weight|bias|gamma|beta|alpha|mean|var|const|param|parameters)\d*$")


class Checkpoint(NamedTuple):
    """Either file may be absent."""

    graph: Path | None
    arrays: Path | None


def find(given: Path) -> Checkpoint:
    """The checkpoint that a file is part of, or that has this prefix; by default its last epoch."""
    given = given.expanduser()
    if not given.exists() or given.is_dir():
        found = _with_prefix(given.parent, given.name)
        if any(found):
            return found
    with opening.reading(given) as file:
        is_graph = opening.format_of(file) == opening.JSON
    name = (GRAPH if is_graph else _ARRAYS).fullmatch(given.name)
    found = _with_prefix(given.parent, name[1]) if name else Checkpoint(None, None)
    return found._replace(graph=given) if is_graph else found._replace(arrays=given)


def _with_prefix(folder: Path, prefix: str) -> Checkpoint:
    graph, epochs = None, {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if (name := GRAPH.fullmatch(path.name)) and name[1] == prefix:
            graph = path
        elif (name := _ARRAYS.fullmatch(path.name)) and name[1] == prefix:
            epochs[int(name[2])] = path
    return Checkpoint(graph, epochs[max(epochs)] if epochs else None)


def read_graph(path: Path) -> symbol_json.Graph:
    with opening.reading(path) as file:
        return symbol_json.read(file)


def by_name(contents: Any) -> dict[str, Any]:
    """A file's arrays as a dict. Those without names get the ones that NumPy would give them."""
    if isinstance(contents, dict):
        return contents
    arrays = contents if isinstance(contents, list) else [contents]
    return {f"arr_{i}": array for i, array in enumerate(arrays)}


def inputs_of(graph: symbol_json.Graph, saved: Collection[str] | None) -> list[symbol_json.Node]:
    """The variables that have no saved array; or, with no file of arrays, no parameter's name."""
    variables = [node for node in graph.nodes if node.op == symbol_json.VARIABLE]
    if saved is None:
        return [node for node in variables if not _PARAMETER.search(node.name)]
    names = {re.sub("^(arg|aux):", "", name) for name in saved}
    return [node for node in variables if node.name not in names]


def dtype_of(variable: symbol_json.Node) -> str:
    """The name of the dtype that the graph gives a variable, if it does."""
    names = {str(flag): dtype.name for flag, dtype in enumerate(DTYPES)}
    return names.get(variable.attrs.get("__dtype__", ""), "")
