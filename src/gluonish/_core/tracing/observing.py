"""Showing each call to a debugging tool. A hybridized block is then replayed call by call."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from gluonish._core.base.state import scope, thread
from gluonish._core.engine.value import Value
from gluonish._core.ir.call import Call


class Observer:
    """A tool in a thread's ``observers``. While it is there, ``blocks`` has those that are running.

    Attributes:
        key: what tells the traces that are made for it from others.
    """

    key: Hashable

    def placed(self, call: Call) -> Call:
        """The call to submit or to trace in the place of this one."""
        return call

    def saw(self, call: Call, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        """Hear of a call that has been submitted."""

    def returned(self, block: Any, result: Any) -> Any:
        """What a block's caller gets for this result."""
        return result


def observed(observer: Observer) -> scope:
    """A ``with`` block in which this thread's calls are shown to one more observer."""
    return scope(observers=(*thread.state.observers, observer))
