"""Arrays that share storage with another."""

from __future__ import annotations

import math
import weakref
from typing import Any

import jax

from gluonish._core.base.state import thread
from gluonish._core.engine.queue import cut
from gluonish._core.engine.submission import submit
from gluonish._core.engine.value import Value, number
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import specialize
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import A, Array, marked
from gluonish._core.tracing.dispatch import apply, twin

_DEAR_BYTES = 1 << 19


def _read_window(root: Any, offset: Any, *, like: ArrayType) -> Any:
    return jax.lax.dynamic_slice(root.reshape(-1), (offset,), (like.size,)).reshape(like.shape)


def _write_window(root: Any, window: Any, start: Any, *, of_rows: bool) -> Any:
    if window.size == 0:
        return root
    # XLA writes in place only if the root keeps its shape.
    target = root if of_rows else root.reshape(-1)
    window = window.reshape(-1, *target.shape[1:])
    return jax.lax.dynamic_update_slice_in_dim(target, window, start, 0).reshape(root.shape)


_READ_WINDOW = Op("_read_window", _read_window)
_WRITE_WINDOW = Op("_write_window", _write_window)


class View:
    """A contiguous run of another array's elements, which is all that MXNet's views ever are.

    It keeps its own value for as long as the root keeps the value that it was taken from.
    """

    __slots__ = ("aliases_gradient", "offset", "root", "source", "value")

    def __init__(self, root: Array, offset: Any, value: Value, aliases_gradient: bool) -> None:
        self.root, self.offset, self.value = root, offset, value
        self.aliases_gradient = aliases_gradient  # False for what ``detach`` returns
        self.source = weakref.ref(root._value)

    def read(self, owner: Array) -> Value:
        source: Value = self.root._value
        if self.source() is not source or (source.is_lent and self.value.node is None):
            state, like, offset = thread.state, self.value.type, number(self.offset)
            assert offset is not None
            call = specialize(_READ_WINDOW, {"like": like}, [source.type, offset.type])
            value = marked(submit(state, call, [source, offset], False)[0], owner._variable)
            self.value, self.source = value, weakref.ref(source)
            return value
        return self.value

    def write(self, owner: Array, value: Value) -> None:
        state, root = thread.state, self.root
        row = math.prod(root._type.shape[1:])
        of_rows = (
            root._type.shape != () and row != 0 and self.offset % row == value.type.size % row == 0
        )
        runs_alone = value.type.size != root._type.size and is_dear_to_copy(root)
        if runs_alone:
            cut()
        values: list[Any] = [
            root._value if self.aliases_gradient else twin(root._value),
            value,
            number(self.offset // row if of_rows else self.offset),
        ]
        call = specialize(_WRITE_WINDOW, {"of_rows": of_rows}, [given.type for given in values])
        root._value = marked(apply(state, call, values)[0], root._variable)
        self.value, self.source = marked(value, owner._variable), weakref.ref(root._value)
        if runs_alone:
            del values
            cut()


def is_dear_to_copy(x: Array) -> bool:
    """Whether a write to part of ``x`` had better be a program of its own.

    Such a program recurs in a loop, and then works in place. In a longer one each write would
    copy the whole array, and filling it row by row would take quadratic time.
    """
    root = (x if x._view is None else x._view.root)._type
    return thread.state.capture is None and root.bytes >= _DEAR_BYTES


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
