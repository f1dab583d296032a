"""The names that MXNet's modules hold only because they import them, such as ``test_utils.np``.

Programs get these by ``from mxnet.test_utils import *``, so they exist once gluonish stands in for
``mxnet``. No ``dir`` shows them, and ``from gluonish.test_utils import *`` does not bring them.
``make names`` writes the table.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import csv
import functools
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from gluonish._core.base.dialect import get_dialect

TABLE = Path(__file__).with_suffix(".csv")
_ANNOTATIONS = ("__future__", "collections.abc", "typing")
_SLOW_TO_IMPORT = "scipy.stats"  # a second, which each `from mxnet.test_utils import *` would take


class _Leak(NamedTuple):
    source: str  # as ``pkgutil.resolve_name`` takes it
    is_exported: bool


@functools.cache
def _table() -> dict[tuple[str, str], dict[str, _Leak]]:
    """The leaks by dialect and module, and then by name."""
    table: dict[tuple[str, str], dict[str, _Leak]] = collections.defaultdict(dict)
    with TABLE.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            for dialect in row["dialects"].split():
                for column in ("exported by", "held by"):
                    for path in row[column].split():
                        leak = _Leak(row["source"], column == "exported by")
                        table[dialect, path][row["name"]] = leak
    return table


def _leaks(path: str) -> dict[str, _Leak]:
    return _table()[get_dialect(), path] or _table()["1.9", path] or _table()["2.0", path]


def _on_first_use(name: str) -> ModuleType:
    stand_in = ModuleType(name)
    vars(stand_in)["__getattr__"] = lambda attribute: getattr(pkgutil.resolve_name(name), attribute)
    return stand_in


def find(path: str, name: str) -> Any:
    """What ``name`` is in the module ``mxnet.path``; an AttributeError if it leaks no such name."""
    if name[0] == "_" or "mxnet" not in sys.modules:
        raise AttributeError(name)
    found = (_table()[dialect, path].get(name) for dialect in (get_dialect(), "1.9", "2.0"))
    if (leak := next(filter(None, found), None)) is None:
        raise AttributeError(name)
    source = leak.source
    if source == _SLOW_TO_IMPORT and source not in sys.modules:
        return _on_first_use(source)
    try:
        return pkgutil.resolve_name(source)
    except ImportError as error:  # OpenCV, say, which MXNet too imports only if it is there
        raise AttributeError(name) from error


def own_exports(module: ModuleType) -> list[str]:
    """What ``module`` exports, less what would replace a program's own ``np`` or Python's ``max``.

    Where MXNet's module exports such a name, the table has it.
    """
    return [
        name
        for name in getattr(module, "__all__", None) or dir(module)
        if name[0] != "_" and name != "TYPE_CHECKING" and not hasattr(builtins, name)
        if not isinstance(value := getattr(module, name), ModuleType)
        if getattr(value, "__module__", None) not in _ANNOTATIONS
    ]


def exports(path: str, module: ModuleType) -> list[str]:
    """What ``from mxnet.path import *`` brings, where ``module`` is at that path."""
    names = own_exports(module)
    for name, leak in _leaks(path).items():
        with contextlib.suppress(AttributeError):
            if leak.is_exported:
                find(path, name)
                names.append(name)
    return names
