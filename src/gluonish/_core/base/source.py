"""Whether two processes run the same gluonish, so that one can use what the other has compiled."""

from __future__ import annotations

import functools
import hashlib
import operator
import os
import sys
import time
from collections.abc import Mapping
from typing import Any

import jax
import jaxlib
import numpy as np

from gluonish._core import IMPORTED_AT
from gluonish._core.base.built_in import is_built_in

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


class Definitions:
    """The functions, classes, operators and constants of some modules, as importing left them."""

    def __init__(self) -> None:
        self._namespaces: list[Mapping[Any, Any]] = []
        self._names: list[Any] = []
        self._values: list[Any] = []
        self._places: dict[int, str] = {}
        self._by_place: dict[str, Any] = {}
        self._was_patched = False

    def record(self, *packages: str) -> None:
        """Note those of the loaded modules whose names begin with any of these."""
        for module in sorted(name for name in sys.modules if name.startswith(packages)):
            self._record(module, vars(sys.modules[module]))

    def _record(self, owner: str, namespace: Mapping[Any, Any]) -> None:
        for name, value in namespace.items():
            if type(name) is not str or not (callable(value) or name.isupper()):
                continue
            self._namespaces.append(namespace)
            self._names.append(name)
            self._values.append(value)
            if id(value) not in self._places:
                self._places[id(value)] = place = f"{owner}.{name}"
                self._by_place[place] = value
                if type(value) is dict:
                    self._record(place, value)
                elif is_built_in(value):
                    self._record(place, getattr(value, "__dict__", {}))

    def place_of(self, definition: Any) -> str | None:
        """A name by which ``at`` finds it in any process, if it is among these."""
        return self._places.get(id(definition))

    def at(self, place: str) -> Any:
        return self._by_place[place]

    def are_patched(self) -> bool:
        """Whether any has been found replaced, now or before: traces outlive a patch."""
        try:
            found = map(operator.getitem, self._namespaces, self._names)
            self._was_patched |= any(map(operator.is_not, found, self._values))
        except KeyError:
            self._was_patched = True
        return self._was_patched


definitions = Definitions()  # of the code that writes programs and kernels


def stamp() -> str | None:
    """A digest of gluonish's files and of the versions under it; None if other code than that runs."""
    return None if definitions.are_patched() else _stamp_of_files()


@functools.cache
def _stamp_of_files() -> str | None:
    """It goes by sizes and times, as Python's own cache of bytecode does."""
    files = []
    try:
        for folder, inner, names in os.walk(_PACKAGE):
            inner[:] = [name for name in inner if name != "__pycache__"]
            for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
                status = os.stat(path)
                files.append((status.st_mtime_ns, status.st_size, path))
    except OSError:
        return None
    now = time.time_ns()
    if not files or any(IMPORTED_AT <= edited <= now for edited, *_ in files):
        return None
    versions = sys.version, jax.__version__, jaxlib.__version__, np.__version__
    return hashlib.sha256(repr((versions, sorted(files))).encode()).hexdigest()
