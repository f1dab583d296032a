"""Pickles that outlive this layout of the code: they name only public paths, and carry a version.

A public class or function is named by its public module (``publish``), and a private one by a tag.
Each object is made through ``rebuild``, which is given the version.
"""

from __future__ import annotations

import copyreg
import importlib
import pickle
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, TypeVar

VERSION = 1  # goes up when an older release would misread what is pickled

T = TypeVar("T", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_tags: dict[Any, str] = {}
_tagged: dict[str, Any] = {}


def publish(namespace: Mapping[str, Any]) -> None:
    """Make a public module, given its ``globals()``, the home of what it takes from private ones."""
    for name in namespace.get("__all__", namespace):
        value: Any = namespace.get(name)
        if name[0] != "_" and _is_private(value):
            value.__module__ = namespace["__name__"]
            if namespace.get(value.__qualname__) is not value:
                value.__qualname__ = name


def _is_private(value: Any) -> bool:
    is_named = isinstance(value, type | FunctionType)
    return is_named and value.__module__.startswith("gluonish.") and "._" in value.__module__


def versioned(kind: C) -> C:
    """A class decorator: its instances, and those of its subclasses, are pickled with a version.

    It replaces ``__reduce_ex__``, so a class that pickles in its own way defines ``__reduce__``.
    """
    kind.__reduce_ex__ = _reduce  # type: ignore[assignment]
    return kind


def tagged(tag: str) -> Callable[[T], T]:
    """A decorator that gives a private class or function the name that pickles know it by, for ever.

    ``tag`` is "module:words", where importing that public module defines it.
    """

    def register(maker: T) -> T:
        _tags[maker], _tagged[tag] = tag, maker
        return versioned(maker) if isinstance(maker, type) else maker  # type: ignore[return-value]

    return register


def _reduce(self: Any, protocol: Any) -> Any:
    reduced = object.__reduce_ex__(self, max(protocol, 2))  # which heeds a class's ``__reduce__``
    if isinstance(reduced, str):
        return reduced
    maker, arguments, *state = reduced
    if is_blank := maker is copyreg.__newobj__:  # type: ignore[attr-defined]
        maker, arguments = arguments[0], arguments[1:]
    return rebuild, (VERSION, _tags.get(maker, maker), arguments, is_blank), *state


def rebuild(version: int, maker: Any, arguments: tuple[Any, ...], is_blank: bool) -> Any:
    """Make an object for ``pickle``, which then gives it its state. Programs do not call this.

    Args:
        version: that of gluonish's pickles when this one was written. A later one is refused.
        maker: the object's class or a function, or the tag of a private one.
        arguments: what ``maker`` is given.
        is_blank: whether the class's ``__init__`` is skipped.

    Returns:
        The object.
    """
    if version <= VERSION and isinstance(maker, str) and maker not in _tagged:
        importlib.import_module(maker.partition(":")[0])
    if version > VERSION or (isinstance(maker, str) and maker not in _tagged):
        raise pickle.UnpicklingError(
            f"a later gluonish wrote this pickle ({maker!r} in version {version}; this one reads "
            f"version {VERSION}). Upgrade with: pip install -U gluonish"
        )
    maker = _tagged[maker] if isinstance(maker, str) else maker
    return maker.__new__(maker, *arguments) if is_blank else maker(*arguments)


rebuild.__module__ = "gluonish.base"
