"""Mixed precision in bfloat16 on the CPU, at the speed of float32.

The kernels compute in float32, so rounding between them would only take time. Each array that mixed
precision makes in bfloat16 therefore keeps the float32 value that it is rounded from. Operators read that,
and the rounding is computed only for an array that is itself read. The two have the same range, so
nothing but precision is gained. float16 is really rounded, since its overflows matter.
"""

from __future__ import annotations

import contextlib
import contextvars
import weakref
from collections.abc import Callable, Iterator

import numpy as np

from gluonish._core.base import tuning
from gluonish._core.base.state import ThreadState, process, thread
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import BFLOAT16
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.registry import Op

Apply = Callable[[ThreadState, Call, list[Value]], list[Value]]
FLOAT32 = np.dtype("float32")
_NARROW = Op("_narrow", lambda x: x.astype(BFLOAT16))
_WIDEN = Op("_widen", lambda x: x.astype(FLOAT32), prepacks=True)  # mostly a stored weight

# The float32 value that each was rounded from, and whether that was recorded.
_sources: weakref.WeakKeyDictionary[Value, tuple[Value, bool]] = weakref.WeakKeyDictionary()
_is_off = contextvars.ContextVar("is_off", default=False)


@contextlib.contextmanager
def rounding() -> Iterator[None]:
    """A ``with`` block in which every cast is made, as a graph for another runtime needs."""
    token = _is_off.set(True)
    try:
        yield
    finally:
        _is_off.reset(token)


def link(narrow: Value, wide: Value) -> None:
    """Let operators read ``wide`` in the place of ``narrow``, if they are such a pair."""
    is_pair = narrow.type.dtype == BFLOAT16 and wide.type.dtype == FLOAT32
    if is_pair and wide.type.physical.platform == "cpu" and tuning.is_tuned() and not _is_off.get():  # type: ignore[union-attr]
        _sources[narrow], process.widens = (wide, thread.state.recording), True


def source_of(value: Value) -> Value | None:
    """What may be read in a value's place. Gradients must flow as they would through the value."""
    if value.type.dtype != BFLOAT16 or value.variable is not None or value.is_lent:
        return None
    wide, was_recorded = _sources.get(value, (None, False))
    return wide if was_recorded or not thread.state.recording else None


def in_float32(
    apply: Apply, state: ThreadState, call: Call, values: list[Value]
) -> list[Value] | None:
    """A call's outputs by way of its inputs' sources, if it has any and can take them."""
    sources = list(map(source_of, values))
    if not any(sources) or not _is_plain(call):
        return None

    def converted(op: Op, x: Value) -> Value:
        return apply(state, specialize(op, {}, [x.type]), [x])[0]

    given = [
        source or (converted(_WIDEN, x) if x.type.dtype == BFLOAT16 else x)
        for x, source in zip(values, sources, strict=True)
    ]
    types = [x.type for x in given[: len(call.operands)]]
    outputs = apply(state, specialize(call.op, call.attrs, types, call.device), given)
    for i, (wide, wanted) in enumerate(zip(outputs, call.outputs, strict=False)):
        if wanted.dtype == BFLOAT16 and wide.type.dtype == FLOAT32:
            outputs[i] = converted(_NARROW, wide)
            link(outputs[i], wide)
    return outputs


def _is_plain(call: Call) -> bool:
    """Whether it does the same for either dtype. A cast that the user asks for gets rounded numbers."""
    is_typed = call.attrs.get("dtype") is not None or "like" in call.attrs or call.op is _WIDEN
    writes_narrow = any(call.inputs[i].dtype == BFLOAT16 for i in call.writes)
    return not (is_typed or writes_narrow or call.holds_graph or call.op.is_foreign)
