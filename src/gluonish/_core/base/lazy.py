"""Keeping ``import gluonish`` quick: submodules load on first use."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType

from gluonish._core.base.collector import collector_paused


def submodules_on_demand(
    package: str, **short_names: str
) -> tuple[Callable[[str], ModuleType], Callable[[], list[str]]]:
    """The ``__getattr__`` and ``__dir__`` of a package whose public submodules are attributes.

    ``short_names`` are further attributes: ``"submodule"``, or ``"submodule:member"``.
    """
    module = sys.modules[package]

    def names() -> list[str]:
        found = (info.name for info in pkgutil.iter_modules(module.__path__))
        return sorted({*vars(module), *short_names, *(name for name in found if name[0] != "_")})

    def load(name: str) -> ModuleType:
        if name.startswith("_") or name not in names():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        source, _, member = short_names.get(name, name).partition(":")
        with collector_paused():
            found = importlib.import_module(f"{package}.{source}")
        setattr(module, name, getattr(found, member) if member else found)
        return vars(module)[name]

    return load, names
