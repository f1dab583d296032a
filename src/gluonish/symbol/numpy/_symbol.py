"""Symbols with the interface of ``np`` arrays."""

from __future__ import annotations

import inspect
from typing import Any

from gluonish._arrays.base import BaseArray
from gluonish._arrays.operators import Operators
from gluonish.numpy import ndarray
from gluonish.symbol.symbol import Symbol, method


class _Symbol(Symbol, is_np=True):
    """A Symbol whose operators, methods and subscripts are those of ``np.ndarray``."""

    __slots__ = ()
    _frontend = "np"

    @property
    def _selects(self) -> bool:
        return len(self._ports) != 1

    @property
    def num_outputs(self) -> int:
        """How many outputs it has."""
        return len(self._ports)

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __eq__(self, other: Any) -> Any:  # type: ignore[override]
        return other is not None and method("__eq__", True)(self, other)

    def __ne__(self, other: Any) -> Any:  # type: ignore[override]
        return other is None or method("__ne__", True)(self, other)


_CONVERSIONS = ("__float__", "__repr__", "__str__", "__format__")


def _computes(name: str, found: Any) -> bool:
    """Whether a member of the arrays' class makes a new array out of arrays."""
    if name.startswith("__"):
        is_excluded = name in _CONVERSIONS or name.startswith(("__array", "__i"))
        return inspect.isfunction(found) and (not is_excluded or name == "__invert__")
    return not name.startswith("_") and (name not in vars(BaseArray) or name == "copy")


for _name, _found in {**vars(Operators), **vars(ndarray)}.items():
    if _computes(_name, _found) and _name not in vars(_Symbol):
        _method = method(_name, True)
        setattr(_Symbol, _name, property(_method) if isinstance(_found, property) else _method)
