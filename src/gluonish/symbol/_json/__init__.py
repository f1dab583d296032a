"""Symbols to and from MXNet's JSON."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.dialect import get_dialect, np_semantics
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._formats import opening, symbol_json
from gluonish.symbol._base import SymbolBase
from gluonish.symbol._json.reading import from_data, unknown_operators
from gluonish.symbol._json.writing import output_counts, to_data

__all__ = ["dumps", "from_data", "load", "loads", "save", "text_of", "to_data", "unknown_operators"]


def load(path: PathLike) -> Any:
    """The Symbol in a file."""
    with opening.reading(path) as file:
        return from_data(symbol_json.read(file))


def loads(text: str | bytes) -> Any:
    """The Symbol in some JSON."""
    if not isinstance(text, str | bytes):
        raise MXNetTypeError(
            "bad JSON.", expected="a str", got=type(text).__name__, fix="for a file, use sym.load"
        )
    with opening.named("this graph"):
        return from_data(symbol_json.loads(text))


def text_of(graph: symbol_json.Graph) -> str:
    """A graph's JSON."""
    return symbol_json.dumps(graph, output_counts(graph))


def dumps(symbol: SymbolBase, remove_amp_cast: bool = True) -> str:
    """A Symbol's JSON, for the dialect's MXNet."""
    np_shape = np_semantics().shape or any(node.is_np for node in symbol._nodes())
    return text_of(to_data(symbol, get_dialect(), np_shape, remove_amp_cast))


def save(symbol: SymbolBase, path: PathLike, remove_amp_cast: bool = True) -> None:
    """Write a Symbol's JSON to a file."""
    text = dumps(symbol, remove_amp_cast)
    with atomic_write(path) as file:
        file.write(text.encode())
