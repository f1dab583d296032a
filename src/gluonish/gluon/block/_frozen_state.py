"""The Python state that a block's first trace saw, put back for each later one.

MXNet runs a hybridized block's Python once, so the block is one function. Here it runs again for
each signature, and would be another function for each if it saw what had changed in between.
"""

from __future__ import annotations

import argparse
import contextlib
import dis
import functools
import operator
import random
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block

Undo = Callable[[], object] | None

_ABSENT: Any = object()
_MAX_COPIED_BYTES = 1 << 20  # a larger NumPy array is data, and too dear to keep twice
_NOT_USERS = sys.stdlib_module_names | {"gluonish", "mxnet"}
_WITH_GENERATORS = ("random", "numpy", "numpy.random")
_ENTRY_POINTS = ("forward", "hybrid_forward", "__call__", "__getitem__")
_BOOKKEEPING = frozenset(
    """
    _active _children _forward_hooks _forward_pre_hooks _in_format _name _name_counts _out_format
    _params _prefix _recomputes _reg_params _sharding _traces
    """.split()  # noqa: SIM905
)


class FrozenState:
    """The present values of all that a block's code can read, other than our arrays' contents.

    That is its attributes and those of the blocks below it, and what its code names: variables of
    closures and modules, attributes of the user's classes and objects, and random generators.
    ``arguments`` holds further values to start from.
    """

    def __init__(self, block: Block, arguments: Any = None) -> None:
        self._lock, self._arguments = threading.RLock(), arguments
        self._find(block)

    def _find(self, block: Block) -> None:
        search = _Search(block, self._arguments)
        self._places, self._attributes = search.places, search.attributes

    @contextlib.contextmanager
    def restored(self, block: Block) -> Iterator[None]:
        """Within this, whatever has changed since has its old value again."""
        with self._lock, contextlib.ExitStack() as undos:
            changed = [undos.callback(undo) for place in self._places if (undo := place.rewind())]
            before = [(part, _members(part), _waiting(part)) for _, part in block._walk()]
            try:
                yield
            except Exception as error:
                if changed:
                    error.add_note(
                        "A hybridized block sees its attributes as they were at its first call. "
                        "To use new values, call hybridize() again."
                    )
                raise
            # What a block sets up only once, beside a new child or a settled shape, must stay.
            if any(_members(part) != members for part, members, _ in before):
                self._find(block)
            for part, _, waiting in before:
                if _waiting(part) != waiting and id(part) in self._attributes:
                    self._attributes[id(part)].save()
            # A container that the code adds to is its log or its cache.
            self._places = [place for place in self._places if not place.has_grown()]


def _members(block: Block) -> set[int]:
    return set(map(id, (*block._children.values(), *block._reg_params.values())))


def _waiting(block: Block) -> int:
    return sum(parameter._data is None for parameter in block._reg_params.values())


class _Entries:
    """The values in a dict, or under some names of an object, each of which is put back alone."""

    def __init__(
        self,
        read: Callable[[], Mapping[Any, Any]],
        put: Callable[[Any, Any], object],
        remove: Callable[[Any], object] | None,
        is_container: bool = False,
    ) -> None:
        self.read, self._put, self._remove, self._is_container = read, put, remove, is_container

    def save(self) -> None:
        self._saved = dict(self.read())

    def has_grown(self) -> bool:
        return self._is_container and len(self.read()) > len(self._saved)

    def rewind(self) -> Undo:
        now, saved = self.read(), self._saved
        keys = {**now, **saved} if self._remove else saved
        present = {k: x for k in keys if (x := now.get(k, _ABSENT)) is not saved.get(k, _ABSENT)}
        self._write({key: saved.get(key, _ABSENT) for key in present})
        return functools.partial(self._write, present) if present else None

    def _write(self, values: Mapping[Any, Any]) -> None:
        for key, value in values.items():
            if value is not _ABSENT:
                self._put(key, value)
            elif self._remove and key in self.read():
                self._remove(key)


class _Contents:
    """The contents of a list, a set, a NumPy array or a generator, which are put back whole."""

    def __init__(
        self,
        read: Callable[[], Any],
        write: Callable[[Any], object],
        same: Callable[[Any, Any], bool] = operator.eq,
        is_container: bool = False,
    ) -> None:
        self._read, self._write, self._same, self._is_container = read, write, same, is_container

    def save(self) -> None:
        self._saved = self._read()

    def has_grown(self) -> bool:
        return self._is_container and len(self._read()) > len(self._saved)

    def rewind(self) -> Undo:
        present = self._read()
        if self._same(present, self._saved):
            return None
        self._write(self._saved)
        return functools.partial(self._write, present)


class _Search:
    """Follows the names in a block's code to the places that hold what it may read."""

    def __init__(self, root: Block, arguments: Any) -> None:
        self.places: list[_Entries | _Contents] = []
        self.attributes: dict[int, _Entries] = {}  # the place of each block's, by its id
        self._root = root
        self._attribute_names = set(_ENTRY_POINTS)
        self._global_names: dict[int, set[str]] = {}  # by the id of their module's dict
        # Each namespace, the names that are wanted from it, and those that were taken so far.
        self._namespaces: list[tuple[Mapping[str, Any], set[str], set[str]]] = []
        classes = {cls for _, part in root._walk() for cls in type(part).__mro__}
        self._packages = {_package(cls.__module__) for cls in classes} - _NOT_USERS
        seen: dict[int, Any] = {}
        pending: list[Any] = [root, arguments]
        while pending:
            value = pending.pop()
            if not isinstance(value, str | int | float | None) and id(value) not in seen:
                seen[id(value)] = value
                pending += self._visit(value)
            if not pending:  # the code that was found may name more
                for namespace, wanted, taken in self._namespaces:
                    new = (namespace.keys() & wanted) - taken
                    taken |= new
                    pending += (namespace[name] for name in new)
        for place in self.places:
            place.save()

    def _is_users(self, name: Any) -> bool:
        """Whether a module is the program's own, or of a library that has blocks in the network."""
        package = _package(name)
        if package in self._packages or package == "__main__":
            return True
        if package in _NOT_USERS or package not in sys.modules:
            return False
        fields = vars(sys.modules[package])
        location = fields.get("__file__") or next(iter(fields.get("__path__", ())), None)
        return location is not None and "-packages" not in location

    def _keep(self, namespace: Any, wanted: set[str], put: Any, remove: Any = None) -> None:
        """Keep and follow the values of those names in a namespace that the code uses."""

        def read() -> dict[str, Any]:
            return {name: namespace[name] for name in list(namespace) if name in wanted}

        self._namespaces.append((namespace, wanted, set()))
        self.places.append(_Entries(read, put, remove))

    def _visit(self, x: Any) -> list[Any]:
        """Record the places in ``x``, and give the values that it leads to."""
        names, kind = self._attribute_names, type(x)
        if hasattr(kind, "_run_forward"):
            return self._visit_block(x)
        if kind is types.FunctionType:
            return self._visit_function(x)
        if kind is types.CellType:
            return self._visit_fields(x, ["cell_contents"])
        if issubclass(kind, types.ModuleType):
            if self._is_users(vars(x).get("__name__")):
                self._keep(vars(x), names, vars(x).__setitem__)
            elif vars(x).get("__name__") in _WITH_GENERATORS:
                self._namespaces.append((vars(x), names, set()))
            return []
        if issubclass(kind, type):
            if self._is_users(x.__module__):
                self._keep(vars(x), names, *(functools.partial(f, x) for f in (setattr, delattr)))
            return list(x.__bases__)
        found = [*self._visit_contents(x), *_parts_of_callable(x)]
        if kind in (types.SimpleNamespace, argparse.Namespace) or self._is_users(kind.__module__):
            if kind.__dictoffset__:
                self._keep(vars(x), names, vars(x).__setitem__, vars(x).pop)
            slots = [k for k, v in vars(kind).items() if type(v) is types.MemberDescriptorType]
            found += [kind, *self._visit_fields(x, slots)]
        return found

    def _visit_block(self, block: Block) -> list[Any]:
        # The root holds its state, and a cycle would keep its arrays until a garbage collection.
        owner: Any = weakref.ref(block) if block is self._root else lambda: block
        place = self.attributes[id(block)] = _attributes_of(owner)
        self.places.append(place)
        return [type(block), *block._children.values(), *place.read().values()]

    def _visit_function(self, function: types.FunctionType) -> list[Any]:
        namespace = function.__globals__
        if not self._is_users(namespace.get("__name__")):
            return [vars(function).get("__wrapped__")]
        if id(namespace) not in self._global_names:
            self._global_names[id(namespace)] = set()
            self._keep(namespace, self._global_names[id(namespace)], namespace.__setitem__)
        codes = [function.__code__]
        for code in codes:
            self._attribute_names.update(code.co_names)
            self._global_names[id(namespace)].update(_globals_read_by(code))
            codes += (x for x in code.co_consts if isinstance(x, types.CodeType))
        return [function.__closure__, function.__defaults__, function.__kwdefaults__]

    def _visit_fields(self, owner: Any, names: list[str]) -> list[Any]:
        def read() -> dict[str, Any]:
            values = {}
            for name in names:
                with contextlib.suppress(AttributeError, ValueError):  # an empty slot or cell
                    values[name] = getattr(owner, name)
            return values

        if names:
            self.places.append(_Entries(read, functools.partial(setattr, owner), None))
        return list(read().values())

    def _visit_contents(self, x: Any) -> list[Any]:
        if isinstance(x, dict):
            place = _Entries(lambda: dict(dict.items(x)), x.__setitem__, x.pop, is_container=True)
            self.places.append(place)
            return list(place.read().values())
        if isinstance(x, list):
            write = functools.partial(x.__setitem__, slice(None))
            self.places.append(_Contents(x.copy, write, _same_items, is_container=True))
        elif isinstance(x, set):
            write = functools.partial(_refill, x)
            self.places.append(_Contents(x.copy, write, is_container=True))
        elif type(x) is np.ndarray and x.flags.writeable and x.nbytes <= _MAX_COPIED_BYTES:
            self.places.append(_Contents(x.copy, functools.partial(np.copyto, x), _same_bytes))
        elif isinstance(x, random.Random) and not isinstance(x, random.SystemRandom):
            self.places.append(_Contents(x.getstate, x.setstate))
        elif isinstance(x, np.random.RandomState):
            self.places.append(_Contents(lambda: x.get_state(False), x.set_state, _same_state))
        elif isinstance(x, np.random.Generator):
            write = functools.partial(setattr, x.bit_generator, "state")
            self.places.append(_Contents(lambda: x.bit_generator.state, write, _same_state))
        return list(x) if isinstance(x, list | tuple) else []


def _attributes_of(block: Callable[[], Block]) -> _Entries:
    def read() -> dict[str, Any]:
        skipped = _BOOKKEEPING.union(block()._children, block()._reg_params)
        return {name: x for name, x in list(vars(block()).items()) if name not in skipped}

    return _Entries(read, lambda k, x: vars(block()).update({k: x}), lambda k: vars(block()).pop(k))


@functools.lru_cache(maxsize=1024)
def _globals_read_by(code: types.CodeType) -> frozenset[str]:
    return frozenset(x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL")


def _refill(target: set[Any], items: set[Any]) -> None:
    target.clear()
    target.update(items)


def _parts_of_callable(x: Any) -> list[Any]:
    if isinstance(x, types.MethodType):
        return [x.__func__, x.__self__]
    if isinstance(x, types.BuiltinMethodType):
        return [x.__self__]
    if isinstance(x, staticmethod | classmethod):
        return [x.__func__]
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    return [x.fget] if isinstance(x, property) else []


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


def _same_items(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _same_bytes(a: np.ndarray, b: np.ndarray) -> bool:
    return a.tobytes() == b.tobytes()


def _same_state(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same_state(a[key], b[key]) for key in a)
    return np.array_equal(a, b)
