"""Arrays that share storage with another."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

from gluonish._core.base.state import thread
from gluonish._core.engine.queue import cut
from gluonish._core.engine.submission import submit
from gluonish._core.engine.value import Value, number
from gluonish._core.ir.call import specialize
from gluonish._core.ir.registry import Op
from gluonish._core.tracing import windows
from gluonish._core.tracing.array import A, Array, marked
from gluonish._core.tracing.dispatch import apply, invoke, twin

_DEAR_BYTES = 1 << 19

# The large views that were taken from a value. Theirs may lie in its memory, or be waiting for it.
_large_views: weakref.WeakKeyDictionary[Value, weakref.WeakSet[View]] = weakref.WeakKeyDictionary()


class View:
    """A contiguous run of another array's elements, which is all that MXNet's views ever are.

    It keeps its own value for as long as the root keeps the value that it was taken from.
    """

    __slots__ = ("__weakref__", "aliases_gradient", "offset", "root", "source", "value")

    def __init__(self, root: Array, offset: Any, value: Value, aliases_gradient: bool) -> None:
        self.root, self.offset = root, offset
        self.aliases_gradient = aliases_gradient  # False for what ``detach`` returns
        self._keep(value, root._value)

    def _keep(self, value: Value, source: Value) -> None:
        self.value, self.source = value, weakref.ref(source)
        if _is_dear(value):
            _large_views.setdefault(source, weakref.WeakSet()).add(self)

    def _is_current(self, value: Value, source: Value) -> bool:
        is_dropped = value.producer is None and value.data is None
        return self.source() is source and not is_dropped

    def read(self, owner: Array) -> Value:
        value, source = self.value, self.root._value
        if not self._is_current(value, source) or (source.is_lent and value.node is None):
            operands: list[Any] = [source, number(self.offset)]
            call = specialize(windows.READ, {"like": value.type}, [x.type for x in operands])
            value = marked(submit(thread.state, call, operands, False)[0], owner._variable)
            self._keep(value, source)
        return value

    def write(self, owner: Array, value: Value) -> None:
        state, root = thread.state, self.root
        is_part = value.type.size != root._type.size
        with writing_part_of(root) if is_part else contextlib.nullcontext():
            is_apart = state.recording and not self.aliases_gradient
            values: list[Any] = [twin(root._value) if is_apart else root._value, value]
            values.append(number(self.offset))
            of_rows = windows.is_of_rows(root._type, self.offset, value.type)
            call = specialize(windows.WRITE, {"of_rows": of_rows}, [x.type for x in values])
            root._value = marked(apply(state, call, values)[0], root._variable)
            self._keep(marked(value, owner._variable), root._value)
            del values  # the old value must be nobody's when the write runs


def _is_dear(value: Value) -> bool:
    return thread.state.capture is None and value.type.bytes >= _DEAR_BYTES


@contextlib.contextmanager
def writing_part_of(x: Array) -> Iterator[None]:
    """A ``with`` block that writes to part of an array. For a large one it is a program of its own.

    Such a program recurs in a loop, and works in place. In a longer one each write might copy the
    whole array, and filling it row by row would take quadratic time. The array's large views are
    about to go stale, so they let go of their values first.
    """
    root = x if x._view is None else x._view.root
    if not _is_dear(root._value):
        yield
        return
    for view in _large_views.pop(root._value, ()):
        if not view.value.is_tracked:
            view.value = Value(view.value.type, None)
    cut()
    yield
    cut()


def _can_bypass(x: Array, attrs: dict[str, Any]) -> bool:
    """Whether ``x`` is a large view, and a subscript's operator may go straight to its root."""
    if (view := x._view) is None or not _is_dear(view.value) or not attrs.get("in_range", True):
        return False
    is_tracked = x._variable or view.value.is_tracked or view.root._value.is_tracked
    return not (thread.state.recording and is_tracked)


def _within(x: Array, outer: Op, op: Op, inputs: Any, attrs: dict[str, Any], **more: Any) -> Any:
    inner: dict[str, Any] = {"like": x._type, "op": op, "attrs": tuple(attrs.items())}
    return invoke(outer, x._view.root, x._view.offset, *inputs, kind=type(x), **inner, **more)


def read_part(op: Op, x: A, *inputs: Any, **attrs: Any) -> A:
    """``invoke`` an operator that reads part of ``x``. A large view is not read whole for that."""
    if (view := x._view) is not None and _can_bypass(x, attrs):
        value, source = view.value, view.root._value
        if not view._is_current(value, source) or (value.data is None and source.data is not None):
            return _within(x, windows.READ_WITHIN, op, inputs, attrs)
    return invoke(op, x, *inputs, **attrs)


def write_part(op: Op, x: Array, *inputs: Any, **attrs: Any) -> None:
    """Give ``x`` the result of an operator that changes part of it."""
    if _can_bypass(x, attrs):
        of_rows = windows.is_of_rows(x._view.root._type, x._view.offset, x._type)
        result = _within(x, windows.WRITE_WITHIN, op, inputs, attrs, of_rows=of_rows)
        x._view.root._assign(result, whole=False)
    else:
        x._assign(invoke(op, x, *inputs, **attrs), whole=False)


def as_view(result: A, base: Array, offset: Any = 0, *, detached: bool = False) -> A:
    """Make ``result``, just read from ``base`` at a flat ``offset``, share storage with it.

    The caller holds ``engine.writing`` since before that read.
    """
    capture = thread.state.capture
    if capture is not None:
        base = capture.localize(base)
    if view := base._view:
        base, offset, detached = (
            view.root,
            view.offset + offset,
            detached or not view.aliases_gradient,
        )
    result._view = View(base, offset, result._value, aliases_gradient=not detached)
    result._value = None
    return result
