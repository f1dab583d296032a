"""Choosing how code is traced for a new signature: for its own shapes, or for any size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gluonish._core.base.state import thread
from gluonish._core.ir.call import Call
from gluonish._core.ir.lowering import Captured
from gluonish._core.tracing.any_size import AnySizeTrace, Signature
from gluonish._core.tracing.capture import Trace

_MAX_TRACES = 256
_CHANCES = 4  # traces for any size in a row that serve no other shape
_MOST_GENERAL = 8
# In place of a trace: the code runs each time, and the engine still fuses it.
UNTRACEABLE: Any = object()


def remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    """Add to a table of traces, and drop its oldest if it is full."""
    if len(table) >= _MAX_TRACES:
        table.pop(next(iter(table)), None)
    table[key] = value


class Families:
    """What one piece of code's traces have shown about those for other sizes."""

    def __init__(self) -> None:
        self._families: dict[Any, _Family] = {}

    def trace_for(
        self, modes: Any, signature: Signature, trace: Callable[[Signature], Trace]
    ) -> Trace:
        """The trace for a signature that has none. ``modes`` is all else that the code depends on."""
        if thread.state.capture is not None:
            return trace(signature)
        ranks = [(kind, x.dtype, len(x.shape), x.device) for kind, x in signature]
        if (family := self._families.get(key := (modes, *ranks))) is not None:
            return family.trace_for(signature, trace)
        first = trace(signature)
        remember(self._families, key, _Family(signature, first))
        return first


class _Family:
    """The traces for signatures that differ in their sizes alone.

    The first is traced for its own shapes, since most blocks never see others. From the second on,
    the code is traced for any size, for as long as that serves further shapes.
    """

    def __init__(self, signature: Signature, first: Trace) -> None:
        self._first = signature, first
        self._general: list[AnySizeTrace] = []
        self._chances = 0 if first is UNTRACEABLE else _CHANCES

    def trace_for(self, signature: Signature, trace: Callable[[Signature], Trace]) -> Trace:
        """The trace for a signature that has none, made by ``trace`` if need be."""
        if self._first[1] is UNTRACEABLE:
            return UNTRACEABLE
        for general in self._general:
            if (found := general.for_signature(signature)) is not None:
                self._chances = self._chances and _CHANCES
                return found
        if self._chances and (found := self._generalized(signature, trace)) is not None:
            return found
        return trace(signature)

    def _generalized(self, signature: Signature, trace: Any) -> Trace | None:
        self._chances -= 1
        try:
            general = AnySizeTrace(trace, signature)
            found, again = map(general.for_signature, (signature, self._first[0]))
        except Exception:  # if the code is at fault, tracing it for this shape will say so
            found = again = None
        # Code that asks ``type(size) is int`` has gone another way, and no guard knows of that.
        if found is None or (again and not _are_alike(again.captured, self._first[1].captured)):
            self._chances = 0
            return None
        self._general = [general, *self._general[: _MOST_GENERAL - 1]]
        return found


def _are_alike(a: Captured, b: Captured) -> bool:
    """Whether two graphs make the same calls. Each trace of a loop or a branch is a call of its own."""
    if a.code[1:] != b.code[1:] or len(a.code[0]) != len(b.code[0]):
        return False
    return all(
        x[1:] == y[1:] and (x[0] is y[0] or _hold_alike(x[0], y[0]))
        for x, y in zip(a.code[0], b.code[0], strict=True)
    )


def _hold_alike(a: Call, b: Call) -> bool:
    x, y = (
        (call.op, call.inputs, {**call.attrs, "subgraphs": len(call.graphs)}) for call in (a, b)
    )
    return x == y and bool(a.graphs) and all(map(_are_alike, a.graphs, b.graphs))
