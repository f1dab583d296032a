"""Reading Symbols that were saved as MXNet's JSON."""

from __future__ import annotations

from gluonish._core.base.files import PathLike
from gluonish.symbol import _json
from gluonish.symbol.symbol import Symbol

__all__ = ["fromjson", "load", "load_json"]


def load(fname: PathLike) -> Symbol:
    """The Symbol in a file, as any MXNet from 0.8 to 2.0 wrote it."""
    return _json.load(fname)


def fromjson(json_str: str) -> Symbol:
    """The Symbol whose ``tojson()`` this is."""
    return _json.loads(json_str)


load_json = fromjson
