"""Work that is held back, because it needs a value that only a later call can supply.

One device's ``SyncBatchNorm`` needs the statistics of devices whose forward pass has not begun.
What depends on such a value waits here, outside the queues, which therefore can always run.
Callers hold the engine's lock.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import ArrayType

Action = Callable[[], Sequence[Value]]
_candidates: deque[Held] = deque()  # for release; after Ctrl-C, the next release goes on with them


class HeldInputError(Exception):
    """Tells ``submit`` that a queue cannot take a call yet. Users never see it."""


class Held:
    """The producer of some values, until an action has made the ones that they stand for.

    Args:
        on_read: given one of the values, returns once that is no longer held, or raises the reason.
    """

    def __init__(self, on_read: Callable[[Value], None]) -> None:
        self._on_read = on_read
        self._outputs: list[Value] = []
        self._followers: list[Held] = []
        self._inputs: Sequence[Value] = ()
        self._action: Action | None = None

    def output(self, given: ArrayType) -> Value:
        """A placeholder for the next of the values."""
        self._outputs.append(Value(given, None, self))
        return self._outputs[-1]

    def produce(self, value: Value) -> None:
        self._on_read(value)

    def follower(self) -> Held:
        """A producer of values that are held for the same reason."""
        return Held(self._on_read)

    def after(self, inputs: Sequence[Value], action: Action) -> None:
        """Run ``action``, which gives new values, as soon as none of ``inputs`` is held."""
        self._inputs, self._action = inputs, action
        leaders = [value.producer for value in inputs if type(value.producer) is Held]
        for leader in leaders:
            leader._followers.append(self)
        if not leaders:
            _candidates.append(self)
            while _candidates:
                _candidates[0]._release()
                _candidates.popleft()

    def _release(self) -> None:
        if self._action is None or any(map(is_held, self._inputs)):
            return
        for value, result in zip(self._outputs, self._action(), strict=True):
            value.data, value.shared, value.sent = result.data, result.shared, result.sent
            value.slot, value.producer = result.slot, result.producer
            if hand_over := getattr(result.producer, "hand_over", None):
                hand_over(value)
        _candidates.extend(self._followers)
        self._action, self._inputs, self._outputs, self._followers = None, (), [], []


def is_held(value: Value | None) -> bool:
    """Whether ``value`` is waiting for a call that has not been made."""
    return value is not None and type(value.producer) is Held
