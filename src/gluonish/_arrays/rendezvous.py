"""A sum over devices whose terms are given one call at a time, as a data-parallel loop gives them."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import scope, thread
from gluonish._core.engine.holding import Held, is_held
from gluonish._core.engine.queue import engine
from gluonish._core.engine.value import Failure, Value
from gluonish._core.ir.derivatives import ACCUMULATE
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.array import wrap
from gluonish._core.tracing.backward import record_custom
from gluonish._core.tracing.dispatch import invoke

# How many seconds a thread other than the main one waits for the threads of the other devices.
_PATIENCE = 30
_arrival = threading.Condition(engine.writing)
_forward: dict[Hashable, _Series] = {}  # those with an open sum, by key


def sum_over_devices(
    key: Hashable,
    count: int,
    device: Device,
    term: Callable[[int], Any],
    then: Callable[[Any], None],
) -> Any:
    """The sum of ``term(rank)`` over ``count`` calls with this key, each for another device.

    The result cannot be read until all the calls are made; at that point ``then`` is given it.
    Its gradient is such a sum too, so each device keeps a backward pass of its own.
    """
    with engine.writing, engine.lock:
        series = _forward.setdefault((key, count), _Series(count, "forward"))
        try:
            return series.join(device, term, then)
        finally:
            if not series.open:
                del _forward[key, count]


class _Share(NamedTuple):
    term: Any
    then: Callable[[Any], None] | None
    turn: Any  # which recording, of which thread, it came in


class _Series:
    """Sums that follow one another: a device's n-th term meets the n-th terms of the others."""

    def __init__(self, count: int, phase: str) -> None:
        self.count, self.phase = count, phase
        self.open: list[_Sum] = []  # those that lack a term, oldest first

    def join(self, device: Device, term: Callable[[int], Any], then: Any = None) -> Any:
        """Take one device's term, and give its copy of the total."""
        turn = thread.state, thread.state.turn
        for each in [x for x in self.open if device in x.shares]:
            if each.shares[device].turn != turn:  # another batch has begun without the others
                self.open.remove(each)
                each.abandon()
        current = next((x for x in self.open if device not in x.shares), None) or _Sum(self)
        given = term(len(current.shares))
        total = current.add(device, _Share(given, then, turn))
        record_custom([given], [total], functools.partial(current.backward.pull, device))
        if len(current.shares) == 1:
            self.open.append(current)
        if len(current.shares) == self.count:
            self.open.remove(current)
            current.close()
        return total

    def pull(self, device: Device, cotangents: list[Any]) -> list[Any]:
        with engine.writing, engine.lock:
            return [self.join(device, lambda rank: cotangents[0])]


class _Sum:
    """One sum, to which each device adds its share."""

    def __init__(self, series: _Series) -> None:
        self.shares: dict[Device, _Share] = {}
        self.backward = _Series(series.count, "backward")
        self._absence = _Absence(series.count, series.phase, [])
        self._held = Held(self._absence.wait_or_raise)

    def add(self, device: Device, share: _Share) -> Any:
        own = share.term._type
        for other in (x.term._type for x in self.shares.values()):
            if (own.shape, own.dtype) != (other.shape, other.dtype):
                raise MXNetError(
                    "SyncBatchNorm: the devices' inputs differ in their channels or their dtype.",
                    fix="make the same calls on every device, and give each layer a key of its own",
                )
        self.shares[device] = share
        self._absence.present.append(device)
        return wrap(type(share.term), self._held.output(own))

    def close(self) -> None:
        """Compute the totals, or do so when the terms are no longer held."""
        self._held.after([x.term._read() for x in self.shares.values()], self._totals)
        _arrival.notify_all()

    def abandon(self) -> None:
        """Have the totals, and whatever was made of them, raise an error when they are read."""
        self._held.after([], lambda: self._failed(self._absence.error()))
        _arrival.notify_all()

    def _totals(self) -> list[Value]:
        first, totals = next(iter(self.shares)), []
        try:
            with scope(recording=False):
                total = invoke(ACCUMULATE, *(x.term.to_device(first) for x in self.shares.values()))
                for device, share in self.shares.items():
                    totals.append(total.copyto(device))
                    if share.then is not None:
                        share.then(totals[-1])
        except MXNetError as error:  # some term has failed
            return self._failed(error)
        return [x._read() for x in totals]

    def _failed(self, error: MXNetError) -> list[Value]:
        return [Value(x.term._type, None, Failure(error)) for x in self.shares.values()]


class _Absence(NamedTuple):
    """Why a sum's totals cannot be read."""

    expected: int
    phase: str
    present: list[Device]

    def wait_or_raise(self, value: Value) -> None:
        patience = 0 if threading.current_thread() is threading.main_thread() else _PATIENCE
        with _arrival:
            if not _arrival.wait_for(lambda: not is_held(value), patience):
                thread.state.turn += 1  # whoever catches the error may start the batch again
                raise self.error()

    def error(self) -> MXNetError:
        return MXNetError(
            f"this array depends on a SyncBatchNorm whose {self.phase} pass some devices lack.",
            expected=f"a {self.phase} pass on each of {self.expected} devices",
            got=f"one on {', '.join(map(str, self.present))}",
            fix=f"run the {self.phase} pass of every device before reading any result or "
            "calling step(), and give every device a share of each batch",
        )
