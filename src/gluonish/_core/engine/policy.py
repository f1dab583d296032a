"""Every choice of tier: the host or XLA for a call, and stepping or fusing for a graph.

Each is rent or buy: run without compiling until the time lost that way would have paid for it. The
choices rest on counts and sizes, and never on a clock or on what is cached on disk. So a seeded program
takes the same path, and rounds the same way, each time it runs. Costs are estimates in microseconds.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from gluonish._core.engine.call_state import numpy_routine, own_routine, routine_of, state_of
from gluonish._core.engine.routine import Routine
from gluonish._core.engine.variants import variants_of
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.derivatives import GRADIENTS
from gluonish._core.ir.periods import left_after_rolling
from gluonish._core.ir.traits import Kind
from gluonish._core.runtime import backend
from gluonish._core.runtime.compiler import OptLevel

_LAUNCH = 25
_LAUNCH_PER_ARRAY = 1.5
_COMPILE = 25_000
_COMPILE_PER_PRIMITIVE = 1_500
_LOWERING_PER_CALL = 300
_LARGE = 4000  # primitives; XLA's compile time grows faster than a program's size beyond this
_BYTES_PER_MICROSECOND = 10_000
# A graph that has run n times is likely to run as often again, and also in later processes,
# which find it compiled. So it is fused when it has lost this share of the price.
_SHARE_OF_PRICE = 1 / 2
_USUAL_SHARE = 3 / 4  # of the runs of all its variants
_MOST_RUNS_ALONE = 50  # a call that needs more to repay compiling waits for its graph to be fused
_RUNS_EXPECTED_UNQUEUED = 32


class Tier(enum.Enum):
    """A way to run a graph."""

    NUMPY = "NumPy"  # call by call, with kernels
    XLA = "XLA"  # call by call
    FUSED = "fused"  # as one XLA program


_forced: Tier | None = None


@contextlib.contextmanager
def forced(tier: Tier) -> Iterator[None]:
    """A ``with`` block in which new programs run in ``tier``, as far as that can run them."""
    global _forced
    before, _forced = _forced, tier
    try:
        yield
    finally:
        _forced = before


def steps_on_host(platform: str) -> bool:
    """Whether a graph is stepped through by routines, and not by an executable for each call."""
    return platform == "cpu" and _forced is not Tier.XLA


def _compile_cost(primitives: float) -> float:
    return _COMPILE + _COMPILE_PER_PRIMITIVE * primitives * (1 + primitives / _LARGE)


@memoized
def _break_even(call: Call) -> float:
    """How many runs on the host lose as much time as compiling the call takes."""
    if own_routine(call) is not None:
        return math.inf
    if (routine := numpy_routine(call)) is None:
        return 0
    loss = routine.cost - routine.fused_cost - _LAUNCH
    return _compile_cost(call.size) / loss if loss > 0 else math.inf


def may_run_alone(call: Call) -> bool:
    """Whether XLA may come to compile a call by itself, though its graph is stepped on the host."""
    return _break_even(call) <= _MOST_RUNS_ALONE


def costs_alone(call: Call, on_host: bool) -> tuple[float, float]:
    """The time of a call that XLA runs by itself, and its time in a fused program."""
    moving = sum(given.bytes for given in (*call.inputs, *call.outputs)) / _BYTES_PER_MICROSECOND
    return _LAUNCH + moving * (1 if on_host else call.size), moving / 2


def prefers_host(call: Call, runs: int) -> bool:
    """Whether a call that runs ``runs`` times in all is better left on the host than compiled."""
    if backend.is_lost or _forced is Tier.NUMPY:
        return routine_of(call) is not None
    return _forced is None and runs < _break_even(call)


def prefers_host_unqueued(call: Call, avoids_xla: bool) -> bool:
    """``prefers_host`` for a call that runs at once, where ``avoids_xla`` asks for the host.

    The choice ignores how often the call has run, so a resumed run rounds like an unbroken one.
    """
    if avoids_xla:
        return routine_of(call) is not None
    return prefers_host(call, _RUNS_EXPECTED_UNQUEUED)


@memoized
def skips_queue(call: Call) -> bool:
    """Whether a call on ready data is a small reduction, such as the mean of a loss.

    Its result is about to be read, and a queue would take longer than the call does.
    """
    if len(call.outputs) != 1 or call.outputs[0].size != 1 or call.holds_graph:
        return False
    arrays = sum(given.device is not None for given in call.inputs)
    if arrays != 1 or call.inputs[0].size in (0, 1):
        return False
    return (routine := routine_of(call)) is not None and routine.cost <= _LAUNCH


def level_for(call: Call) -> OptLevel:
    """How hard XLA optimizes a call alone. Only costly ones run long enough to deserve its best."""
    return OptLevel.FULL if call.origin.op.keeps_residuals or call.block else OptLevel.QUICK


def due_alone(calls: Sequence[Call]) -> list[Call]:
    """Those of a graph's lone calls that its next stepwise run would have to compile."""
    return [
        call
        for call, runs in Counter(calls).items()
        if state_of(call).executable is None
        and not prefers_host(call, state_of(call).host_runs + runs)
        and not backend.is_lost
    ]


class GraphPolicy:
    """The choices for one structure of pending graph, as its runs add up.

    Args:
        code: its queue's instructions.
        arrays: how many arrays it takes and gives.
    """

    def __init__(self, code: Sequence[tuple[Any, ...]], arrays: int) -> None:
        self._code, self._arrays = code, arrays
        self.runs = 0  # stepwise ones
        self.variants = variants_of(code)
        self._runs_before = self.variants.runs

    def count_stepwise_run(self) -> None:
        """Record that the graph is stepped through once more."""
        self.runs += 1
        self.variants.runs += 1

    def should_fuse(self, stepwise: Routine | None) -> bool:
        """Whether the time has come, for a graph that otherwise runs as ``stepwise`` does."""
        if _forced is not None:
            return _forced is Tier.FUSED
        if stepwise is None:
            return False
        if self.runs == 0:
            return bool(stepwise.lone_calls) and self._compiles_anyway(stepwise.lone_calls)
        loss = stepwise.cost - stepwise.fused_cost - _LAUNCH - _LAUNCH_PER_ARRAY * self._arrays
        if self.runs * loss < _SHARE_OF_PRICE * self._price:
            return False
        return not self._is_one_of_many and not (loss < stepwise.cost / 2 and self._decodes)

    @functools.cached_property
    def _decodes(self) -> bool:
        """Whether it makes one token of a stream, which should not stall for a small gain."""
        return any(call.op.fills_spare_room for call, *_ in self._parts)

    @property
    def _is_one_of_many(self) -> bool:
        """Whether it serves one of the sizes that requests come in. None of those should ever wait."""
        is_usual = self.runs >= _USUAL_SHARE * (self.variants.runs - self._runs_before)
        return not is_usual and not any(recorded or call.writes for call, recorded in self._calls)

    @property
    def level(self) -> OptLevel:
        """Whole training steps and whole networks run long enough to deserve XLA's best."""
        is_whole = self._trains or any(call.block for call, _ in self._calls)
        return OptLevel.FULL if is_whole or self._is_heavy else OptLevel.QUICK

    def count_fusion(self) -> None:
        """Record that the graph has been fused."""
        for call in {call.origin for call, _ in self._calls}:
            state_of(call).times_fused += 1

    @functools.cached_property
    def _calls(self) -> list[tuple[Call, bool]]:
        return [instruction[:2] for instruction in self._code]

    @functools.cached_property
    def _trains(self) -> bool:
        return any(call.op is GRADIENTS for call, _ in self._calls)

    @property
    def _is_heavy(self) -> bool:
        return sum(x.size for call, _ in self._calls for x in call.outputs) >= 1 << 20

    @functools.cached_property
    def _price(self) -> float:
        """How long fusing takes."""
        parts = self._parts
        left = map(parts.__getitem__, left_after_rolling(parts))
        size = sum(call.size * (3 if flag and self._trains else 1) for call, flag, _ in left)
        return _compile_cost(size) + _LOWERING_PER_CALL * len(parts)

    @functools.cached_property
    def _parts(self) -> list[tuple[Call, bool, int | None]]:
        """The calls with blocks opened: whether each is recorded, and its weight's slot if it has one.

        Layers that differ only in their weights look like the steps of a loop, but are not rolled.
        """
        parts = []
        for call, recorded, *slots in self._code:
            inner = call.captured.code[0] if call.captured else [(call, None, -1, -2)]
            for part, _, *reads in inner:
                is_layer = part.op.kind is Kind.PRODUCT and 0 <= ~reads[1] < len(slots)
                parts.append((part, recorded, min(slots[~reads[1]], 0) if is_layer else None))
        return parts

    def _compiles_anyway(self, lone_calls: Sequence[Call]) -> bool:
        """Whether stepping through once would spend a good part of what fusing does on compiling.

        A call that was fused twice already keeps turning up in new company, and had better be
        compiled alone.
        """
        owed = [call for call in due_alone(lone_calls) if state_of(call.origin).times_fused < 2]
        return bool(owed) and 2 * sum(_compile_cost(call.size) for call in owed) >= self._price
