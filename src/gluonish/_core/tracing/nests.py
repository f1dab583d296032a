"""Taking the arrays out of nested lists, tuples and dicts, and putting others back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gluonish._core.tracing.array import Array

# None for an array, else (class, keys, children) for a container or (class, value) for the rest.
Structure = Any


def flatten(nest: Any, arrays: list[Any]) -> Structure:
    """Append the arrays in ``nest`` to ``arrays``, and return all else about it."""
    if isinstance(nest, Array):
        arrays.append(nest)
        return None
    if isinstance(nest, list | tuple):
        return type(nest), None, tuple([flatten(item, arrays) for item in nest])
    if isinstance(nest, dict):
        return type(nest), tuple(nest), tuple([flatten(item, arrays) for item in nest.values()])
    return type(nest), nest


def unflatten(structure: Structure, arrays: Iterator[Any]) -> Any:
    """The nest with this structure and these arrays."""
    if structure is None:
        return next(arrays)
    if len(structure) == 2:
        return structure[1]
    container, keys, children = structure
    items = [unflatten(child, arrays) for child in children]
    if keys is not None:
        return container(zip(keys, items, strict=True))
    return container(*items) if hasattr(container, "_fields") else container(items)
