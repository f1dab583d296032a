"""The operators behind views. A window is the run of an array's elements from a flat offset on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax

from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.traits import Precision


def _read(root: Any, offset: Any, *, like: ArrayType) -> Any:
    return jax.lax.dynamic_slice(root.reshape(-1), (offset,), (like.size,)).reshape(like.shape)


def _write(root: Any, window: Any, offset: Any, *, of_rows: bool) -> Any:
    if window.size == 0:
        return root
    # XLA writes in place only if the root keeps its shape.
    target = root if of_rows else root.reshape(-1)
    window, start = window.reshape(-1, *target.shape[1:]), offset // math.prod(target.shape[1:])
    return jax.lax.dynamic_update_slice_in_dim(target, window, start, 0).reshape(root.shape)


def is_of_rows(root: ArrayType, offset: Any, window: ArrayType) -> bool:
    """Whether a window is whole rows of its root."""
    row = math.prod(root.shape[1:])
    return root.shape != () and row != 0 and offset % row == window.size % row == 0


def _read_within(root: Any, offset: Any, *inputs: Any, like: ArrayType, op: Op, attrs: Any) -> Any:
    return op(_read(root, offset, like=like), *inputs, **dict(attrs))


def _write_within(root: Any, offset: Any, *inputs: Any, of_rows: bool, **inner: Any) -> Any:
    return _write(root, _read_within(root, offset, *inputs, **inner), offset, of_rows=of_rows)


def inner_call(inputs: Sequence[ArrayType], attrs: Attrs) -> Call:
    """What a call of ``READ_WITHIN`` or ``WRITE_WITHIN`` applies to the window."""
    return specialize(attrs["op"], dict(attrs["attrs"]), [attrs["like"], *inputs[2:]])


READ = Op("_read_window", _read, infer=lambda inputs, attrs: [attrs["like"]])
WRITE = Op("_write_window", _write, infer=lambda inputs, attrs: inputs[:1])
# These two apply a subscript's operator, which has no checks, to a window where it lies.
READ_WITHIN = Op(
    "_read_within_window",
    _read_within,
    precision=Precision.UNCHANGED,
    infer=lambda inputs, attrs: inner_call(inputs, attrs).outputs,
)
WRITE_WITHIN = Op(
    "_write_within_window",
    _write_within,
    precision=Precision.UNCHANGED,
    infer=lambda inputs, attrs: inner_call(inputs, attrs).outputs and inputs[:1],
)
