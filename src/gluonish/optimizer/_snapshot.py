"""Turning live training state into JSON data and arrays, and back, without running saved code.

A saved object is only its class's name and its attributes. These go into an object of that class
that the program has made already; the built-in schedulers alone are ever made from a file.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import logging
import operator
import os
import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gluonish import lr_scheduler
from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime.device import CPU
from gluonish._core.runtime.mesh import is_divided, spans_workers
from gluonish._core.tracing.array import Array, adopt
from gluonish._formats import shards, training_state
from gluonish._formats.pickles import Pickle
from gluonish._formats.stored import FormatError
from gluonish.optimizer import _sharded_file

_SCHEDULERS = {name: getattr(lr_scheduler, name) for name in lr_scheduler.__all__}
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
_ABSENT = object()


def _is_schedule(value: Any) -> bool:
    """Whether this is a callable object, whose attributes may change as it is called."""
    is_code = inspect.isroutine(value) or isinstance(value, type | functools.partial)
    is_other = hasattr(value, "collect_params") or hasattr(value, "__wrapped__")
    return callable(value) and hasattr(value, "__dict__") and not (is_code or is_other)


class Saver:
    """Gathers the arrays of the values that it encodes.

    With ``in_shards``, those that are divided between workers stay so, and all workers must ``write``.
    """

    def __init__(self, in_shards: bool = False) -> None:
        self._in_shards = in_shards
        self._arrays: list[Any] = []
        self._open: set[int] = set()

    def encode(self, value: Any, path: str, *, strict: bool = False) -> Any:
        """``value`` as JSON data. What is not data is left out, or refused if ``strict``."""
        if isinstance(value, np.generic):
            return (
                {"scalar": self._keep(np.asarray(value))}
                if value.dtype.kind in "biuf"
                else str(value)
            )
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Array):
            array: Any = value
            frontend = "np" if isinstance(array, Array._frontends["np"]) else "nd"
            if array.stype == "default":
                data = array._read().compute() if self._in_shards else None
                stays = spans_workers(data) and is_divided(data)
                return {"array": self._keep(data if stays else array._host()), "class": frontend}
            return {"array": self._keep(array.asnumpy()), "class": frontend, "stype": array.stype}
        if isinstance(value, np.ndarray | jax.Array):
            as_dtype(value.dtype)
            return {"numpy": self._keep(np.asarray(value))}

        def item(x: Any, key: Any) -> Any:
            return self.encode(x, f"{path}[{key!r}]", strict=strict)

        if isinstance(value, dict):
            return {"dict": [[item(key, key), item(x, key)] for key, x in value.items()]}
        if isinstance(value, deque):
            return {"deque": [item(x, i) for i, x in enumerate(value)], "maxlen": value.maxlen}
        for name, container in _COLLECTIONS.items():
            if isinstance(value, container):
                saved: dict[str, Any] = {name: [item(x, i) for i, x in enumerate(value)]}
                return {**saved, "fields": value._fields} if hasattr(value, "_fields") else saved
        if strict:
            raise MXNetTypeError(
                f"{path} cannot be saved.",
                expected="numbers, text, arrays, and lists, tuples and dicts of them",
                got=type(value).__name__,
            )
        if _is_schedule(value) and id(value) not in self._open:
            return {"object": type(value).__name__, "attributes": self.attributes(value)}
        if not (callable(value) or isinstance(value, logging.Logger) or id(value) in self._open):
            warnings.warn(
                f"{path} is a {type(value).__name__}, which is not data and so is not saved",
                stacklevel=2,
            )
        return {"omitted": type(value).__name__}

    def _keep(self, array: Any) -> int:
        self._arrays.append(array)
        return len(self._arrays) - 1

    def attributes(self, owner: Any, unsaved: Collection[str] = ()) -> dict[str, Any]:
        """An object's attributes as JSON data."""
        self._open.add(id(owner))
        try:
            return {
                name: self.encode(value, f"{type(owner).__name__}.{name}")
                for name, value in vars(owner).items()
                if name not in unsaved
            }
        finally:
            self._open.discard(id(owner))

    def write(self, target: PathLike | io.BytesIO, kind: str, contents: Any) -> None:
        """Write encoded ``contents`` with their arrays."""
        if any(map(is_divided, self._arrays)):
            _sharded_file.write(target, kind, contents, self._arrays)  # type: ignore[arg-type]
            return
        in_memory = isinstance(target, io.BytesIO)
        with contextlib.nullcontext(target) if in_memory else atomic_write(target) as file:  # type: ignore[arg-type]
            training_state.write(file, kind, contents, self._arrays)  # type: ignore[arg-type]


class Restorer:
    """Decodes what a ``Saver`` encoded, and holds back every change until ``commit``.

    Attributes:
        read: gives the data of an array that is stored in shards; by default all of it.
    """

    def __init__(self, arrays: dict[str, Any]) -> None:
        self._arrays = arrays
        self.read: Callable[[Any], Any] = operator.itemgetter(...)
        self._changes: list[Callable[[], Any]] = []

    def then(self, change: Callable[[], Any]) -> None:
        """Call ``change``, which cannot fail, on ``commit``."""
        self._changes.append(change)

    def set(self, owner: Any, /, **attributes: Any) -> None:
        """Set attributes on ``commit``."""
        self.then(lambda: vars(owner).update(attributes))

    def commit(self) -> None:
        """Make all the changes."""
        for change in self._changes:
            change()

    def attributes(self, owner: Any, saved: dict[str, Any]) -> None:
        """Give ``owner`` its saved attributes on ``commit``."""
        for name, value in saved.items():
            now = vars(owner).get(name, _ABSENT)
            value = self.decode(value, now, f"{type(owner).__name__}.{name}")
            if value is not now:
                self.set(owner, **{name: value})

    def decode(self, saved: Any, now: Any = _ABSENT, path: str = "") -> Any:
        """A saved value. ``now`` is what stands in its place, and supplies any code in it."""
        if not isinstance(saved, dict):
            return saved
        if "array" in saved:
            device = now.device if isinstance(now, Array) else CPU  # type: ignore[attr-defined]
            array = adopt(self._array(saved["array"]), device, Array._frontends[saved["class"]])
            return array.tostype(saved["stype"]) if "stype" in saved else array
        if "numpy" in saved:
            return self._array(saved["numpy"])
        if "scalar" in saved:
            return self._array(saved["scalar"])[()]
        if "dict" in saved:
            known = now if isinstance(now, dict) else {}
            pairs = [(self.decode(key), x) for key, x in saved["dict"]]
            decoded = {k: self.decode(x, known.get(k, _ABSENT), f"{path}[{k!r}]") for k, x in pairs}
            return _like(now, decoded)
        if "deque" in saved:
            return deque(self._items(saved["deque"], now, path), saved["maxlen"])
        for name, container in _COLLECTIONS.items():
            if name in saved:
                items = self._items(saved[name], now, path)
                if "fields" in saved:
                    return _record_type(tuple(saved["fields"]))(*items)
                return container(items)
        return self._code(saved, now, path)

    def _array(self, number: int) -> Any:
        array = self._arrays[str(number)]
        if isinstance(array, shards.Stored):
            return self.read(array)
        return array.astype(as_dtype(array.dtype), copy=False)

    def _items(self, saved: list[Any], now: Any, path: str) -> list[Any]:
        known = dict(enumerate(now)) if isinstance(now, list | tuple | deque) else {}
        return [self.decode(x, known.get(i, _ABSENT), f"{path}[{i}]") for i, x in enumerate(saved)]

    def _code(self, saved: dict[str, Any], now: Any, path: str) -> Any:
        name = saved["object"] if "object" in saved else saved["omitted"]
        if type(now).__name__ != name:
            if "object" not in saved or name not in _SCHEDULERS:
                raise MXNetValueError(
                    f"{path} differs, and code is never loaded from a file.",
                    expected=f"a {name}, as when it was saved",
                    got="none" if now is None or now is _ABSENT else f"a {type(now).__name__}",
                    fix="make the optimizer as before, and then load",
                )
            now = object.__new__(_SCHEDULERS[name])
        if "object" in saved:
            self.attributes(now, saved["attributes"])
        return now


def _like(now: Any, items: dict[Any, Any]) -> dict[Any, Any]:
    """``items`` in the kind of dict that ``now`` is, such as a ``defaultdict``."""
    if type(now) is dict or not isinstance(now, dict):
        return items
    result = now.copy()
    result.clear()
    result.update(items)
    return result


@functools.lru_cache(maxsize=64)
def _record_type(fields: tuple[str, ...]) -> type:
    """A tuple with these named fields. ``namedtuple`` would compile the names as source code."""
    members = {name: property(operator.itemgetter(i)) for i, name in enumerate(fields)}
    members = {name: member for name, member in members.items() if not name.startswith("_")}
    made = {"_fields": fields, "__new__": lambda cls, *items: tuple.__new__(cls, items)}
    return type("State", (tuple,), {**members, **made})


@contextlib.contextmanager
def reading(source: PathLike | io.BytesIO, kind: str) -> Iterator[tuple[Any, Restorer]]:
    """A file's contents and their ``Restorer``. Errors in the ``with`` block name the file."""
    in_memory = isinstance(source, io.BytesIO)
    name = "these states" if in_memory else repr(os.fspath(source))  # type: ignore[arg-type]
    where, part = f"cannot load {name}, so nothing has changed", "its manifest"
    try:
        with source if in_memory else Path(source).expanduser().open("rb") as file:  # type: ignore[arg-type, union-attr]
            contents, arrays = training_state.read(file, kind)
        part = "its pickle" if isinstance(contents, Pickle) else part
        yield contents, Restorer(arrays)
    except MXNetError as error:
        error._where = where
        raise
    except FormatError as error:
        raise MXNetValueError(f"{where}: {error}.") from None
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise MXNetValueError(f"{where}: {part} is damaged ({error!r}).") from error
