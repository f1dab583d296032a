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

# An accelerator's costs. It compiles more slowly, and also times candidates for each new product.
_ACCELERATOR_COMPILE = 2  # times the CPU's
_AUTOTUNING = 300_000
_ACCELERATOR_SPEED = 30  # times the host's
_BUS_BYTES_PER_MICROSECOND = 10_000
_BUS_PER_ARRAY = 20
# The host's runs make next to no progress there, so a graph that seems to be the usual one waits less.
_SHARE_OF_PRICE_IF_USUAL = 1 / 32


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


def _on_cpu(call: Call) -> bool:
    return call.physical.platform == "cpu"


def steps_on_host() -> bool:
    """Whether a graph may be stepped through by routines, and not by an executable for each call."""
    return _forced is not Tier.XLA


def _compile_cost(primitives: float) -> float:
    return _COMPILE + _COMPILE_PER_PRIMITIVE * primitives * (1 + primitives / _LARGE)


@memoized
def _break_even(call: Call) -> float:
    """How many runs on the host lose as much time as compiling the call takes."""
    if own_routine(call) is not None:
        return math.inf
    if (routine := numpy_routine(call)) is None:
        return 0
    loss = routine.cost - routine.fused_cost - _LAUNCH if _on_cpu(call) else 0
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
    return _forced is None and _on_cpu(call) and runs < _break_even(call)


def prefers_host_unqueued(call: Call, avoids_xla: bool) -> bool:
    """``prefers_host`` for a call that runs at once, where ``avoids_xla`` asks for the host.

    The choice ignores how often the call has run, so a resumed run rounds like an unbroken one.
    """
    if avoids_xla and _on_cpu(call):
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
    if arrays != 1 or call.inputs[0].size in (0, 1) or not _on_cpu(call):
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

    def suits_host(self, on_host: Routine) -> bool:
        """Whether the graph is stepped through on the host, where it runs as ``on_host`` does."""
        return True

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
        self.variants.compiled = True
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
        compiling = self._cost_of_compiling([call for call, *_ in parts], _compile_cost(size))
        return compiling + _LOWERING_PER_CALL * len(parts)

    def _cost_of_compiling(self, calls: Sequence[Call], cost_on_cpu: float) -> float:
        return cost_on_cpu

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
        cost = self._cost_of_compiling(owed, sum(_compile_cost(call.size) for call in owed))
        return bool(owed) and 2 * cost >= self._price


class AcceleratorPolicy(GraphPolicy):
    """On an accelerator every new shape would compile. So a graph runs on the host while that is cheaper.

    One that is too heavy for the host even once is compiled at once, whole or call by call.
    """

    _loss: float | None = None  # of a run on the host, if it is run there

    def suits_host(self, on_host: Routine) -> bool:
        if self.runs == 0:
            work = on_host.cost - on_host.fused_cost / _ACCELERATOR_SPEED
            loss = work + self._traffic + _BUS_PER_ARRAY * self._arrays
            self._loss = loss if _forced is Tier.NUMPY or loss < self._patience else None
        return self._loss is not None

    def should_fuse(self, stepwise: Routine | None) -> bool:
        if _forced is not None or self._loss is None:
            return super().should_fuse(stepwise)
        if self.runs == 0:
            return stepwise is not None and self._compiles_anyway(stepwise.lone_calls)
        return self.runs * self._loss >= self._patience

    @property
    def _patience(self) -> float:
        """How much time its runs on the host may lose."""
        others = self.variants.runs - self._runs_before if self.runs else self.variants.runs
        is_usual = self.runs >= _USUAL_SHARE * others and (self.runs or not self.variants.compiled)
        return self._price * (_SHARE_OF_PRICE_IF_USUAL if is_usual else _SHARE_OF_PRICE)

    @property
    def _is_one_of_many(self) -> bool:
        return False  # each size that recurs is worth its program here

    @functools.cached_property
    def _traffic(self) -> float:
        """The time for its leaves to come to the host, and for as much to go back."""
        leaves = {
            slot: given.bytes
            for call, _, *slots in self._code
            for slot, given in zip(slots, call.inputs, strict=True)
            if slot < 0
        }
        return 2 * sum(leaves.values()) / _BUS_BYTES_PER_MICROSECOND

    def _cost_of_compiling(self, calls: Sequence[Call], cost_on_cpu: float) -> float:
        products = {call for call in calls if call.op.kind is Kind.PRODUCT}
        return _ACCELERATOR_COMPILE * cost_on_cpu + _AUTOTUNING * len(products)


def policy_for(platform: str, code: Sequence[tuple[Any, ...]], arrays: int) -> GraphPolicy:
    """The policy for a new structure of pending graph, which takes and gives so many arrays."""
    return (GraphPolicy if platform == "cpu" else AcceleratorPolicy)(code, arrays)
