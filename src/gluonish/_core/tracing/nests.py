"""Nested lists, tuples and dicts: taking their leaves out, and putting others back."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator
from typing import Any

from gluonish._core.tracing.array import Array

# None for an array, else (class, keys, children) for a container or (class, value) for the rest.
Structure = Any
_CONTAINERS = (list, tuple, dict)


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
    return _sequence(container, items)


def _sequence(container: Any, items: list[Any]) -> Any:
    return container(*items) if hasattr(container, "_fields") else container(items)


def leaves(nest: Any) -> list[Any]:
    """Whatever in ``nest`` is not a list, tuple or dict, in order."""
    if not isinstance(nest, _CONTAINERS):
        return [nest]
    items = nest.values() if isinstance(nest, dict) else nest
    return [leaf for item in items for leaf in leaves(item)]


def arrays_in(nest: Any) -> list[Any]:
    """The arrays in ``nest``, in order."""
    flatten(nest, arrays := [])  # type: ignore[var-annotated]
    return arrays


def map_leaves(change: Callable[[Any], Any], nest: Any) -> Any:
    """``nest`` with ``change`` applied to its leaves, in containers of the same classes."""
    if not isinstance(nest, _CONTAINERS):
        return change(nest)
    items = nest.values() if isinstance(nest, dict) else nest
    changed = [map_leaves(change, item) for item in items]
    if type(nest) not in _CONTAINERS and all(map(operator.is_, items, changed)):
        return nest  # a subclass may be one that cannot be copied or written to
    if isinstance(nest, tuple):
        return _sequence(type(nest), changed)
    result = copy.copy(nest)
    for key, item in zip(
        nest if isinstance(nest, dict) else range(len(nest)), changed, strict=True
    ):
        result[key] = item
    return result


def map_arrays(change: Callable[[Any], Any], nest: Any) -> Any:
    """``map_leaves``, for the arrays alone."""
    return map_leaves(lambda x: change(x) if isinstance(x, Array) else x, nest)


def map_lists(change: Callable[[Any], Any], nest: Any) -> Any:
    """``map_leaves`` as MXNet's own nests have it: tuples become lists, and a dict is a leaf."""
    if isinstance(nest, list | tuple):
        return [map_lists(change, item) for item in nest]
    return change(nest)
