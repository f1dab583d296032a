"""Submodules that programs use without importing them, since importing MXNet had loaded them."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType

_LOADED_BY_MXNET = {
    "email": "headerregistry",
    "http": "client cookiejar cookies",
    "importlib": "metadata resources",
    "multiprocessing": "connection pool queues resource_sharer util",
    "urllib": "error request response",
}


def load_on_demand() -> None:
    """Make each an attribute of its package, which is imported when it is first read."""
    for package in _LOADED_BY_MXNET:
        namespace = vars(importlib.import_module(package))
        namespace.setdefault("__getattr__", functools.partial(_load, package))


def _load(package: str, name: str) -> ModuleType:
    if name not in _LOADED_BY_MXNET[package].split():
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return importlib.import_module(f"{package}.{name}")
