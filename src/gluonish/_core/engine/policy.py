"""Every choice of tier: NumPy or XLA for a call, and stepping or fusing for a graph.

The choices rest on counts and sizes and never on a clock, so that a seeded program takes the same
path, and rounds the same way, each time it runs. Costs are estimates in microseconds.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import math
from collections.abc import Iterator, Sequence

from gluonish._core.engine.call_state import host_function, state_of
from gluonish._core.engine.variants import variants_of
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.derivatives import GRADIENTS, Request
from gluonish._core.ir.graph import CONSTANT, Graph, Node
from gluonish._core.ir.lowering import opened, share_calls
from gluonish._core.ir.schedule import Schedule
from gluonish._core.runtime import backend
from gluonish._core.runtime.compiler import OptLevel

LAUNCH_COST = 20
_COMPILE_BASE_COST = 25_000
_COMPILE_COST_PER_PRIMITIVE = 1_500
# How many times a graph runs stepwise before it is fused. A training step is all but sure to recur,
# and a heavy graph soon repays it.
_PATIENCE_IN_TRAINING = 2
_PATIENCE_OTHERWISE = 16
_SLOW_TO_COMPILE = 1000  # primitives; fusing so many takes seconds, which a few dozen runs repay
_LARGE = 4000  # primitives; XLA's compile time grows faster than a program's size beyond this
_COMPILED_AT_ONCE = 2  # variants; later ones are stepped through at first, if that compiles less
_FREE_VARIANTS = 4  # such as the short last batch, and the first step of an epoch
_RUNS_EXPECTED_UNQUEUED = 32


class Tier(enum.Enum):
    """A way to run a graph."""

    NUMPY = "NumPy"  # call by call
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


def compile_cost(primitives: int) -> int:
    """Roughly how long XLA takes to compile so many JAX primitives."""
    return _COMPILE_BASE_COST + _COMPILE_COST_PER_PRIMITIVE * primitives


@memoized
def _host_cost(call: Call) -> float | None:
    """How long a call takes in NumPy; None if it cannot run there. A block is worth compiling."""
    function = None if call.block is not None else host_function(call)
    return None if function is None else function.cost


@memoized
def _break_even(call: Call) -> float:
    """How many runs in NumPy lose as much time as compiling the call takes."""
    if (cost := _host_cost(call)) is None:
        return 0
    return compile_cost(call.size) / (cost - LAUNCH_COST) if cost > LAUNCH_COST else math.inf


def prefers_numpy(call: Call, runs: int) -> bool:
    """Whether a call that runs ``runs`` times in all is better left in NumPy than compiled."""
    if backend.is_lost:
        return host_function(call) is not None
    if _forced is not None:
        return _forced is Tier.NUMPY and _host_cost(call) is not None
    return runs < _break_even(call)


def prefers_numpy_unqueued(call: Call, avoids_xla: bool) -> bool:
    """``prefers_numpy`` for a call that runs at once, where ``avoids_xla`` asks for NumPy.

    The choice ignores how often the call has run, so a resumed run rounds like an unbroken one.
    """
    if avoids_xla:
        return host_function(call) is not None
    return prefers_numpy(call, _RUNS_EXPECTED_UNQUEUED)


@memoized
def skips_queue(call: Call) -> bool:
    """Whether a call on ready data is a small reduction, such as the mean of a loss.

    Its result is about to be read, and NumPy has that sooner than XLA can launch.
    """
    if len(call.outputs) != 1 or call.outputs[0].size != 1:
        return False
    arrays = sum(given.device is not None for given in call.inputs)
    if arrays != 1 or call.inputs[0].size in (0, 1):
        return False
    return (cost := _host_cost(call)) is not None and cost <= LAUNCH_COST


def level_for(call: Call) -> OptLevel:
    """How hard XLA optimizes a call alone. Only costly ones run long enough to deserve its best."""
    return OptLevel.FULL if call.origin.op.keeps_residuals or call.block else OptLevel.QUICK


class GraphPolicy:
    """The choices for one structure of pending graph, as its runs add up.

    Attributes:
        stepped: the graph to step through until this one is fused.
        trains: whether it asks for gradients.
    """

    def __init__(self, graph: Graph, platform: str) -> None:
        self._graph = self.stepped = graph
        self._runs = 0
        self._is_counted = self._is_spared = False
        self._forward = [node for node in graph.nodes if node.op is not GRADIENTS]
        learnt = tuple(
            port.type
            for node in graph.nodes
            if node.op is GRADIENTS
            for port in Request.split(node.inputs, node.attrs).sources
        )
        self.trains = bool(learnt)
        self._size = sum(map(self._size_of, self._forward))
        operators = frozenset(n.call.block.owner if n.call.block else n.op for n in self._forward)
        self._variants = variants_of((operators, learnt))
        if self._variants.count >= _COMPILED_AT_ONCE and platform == "cpu":
            self._avoid_compiling()

    def should_fuse(self, on_mesh: bool = False) -> bool:
        """Whether the time has come. On a mesh it has at once, since NumPy would gather the data."""
        if on_mesh:
            return True
        if _forced is not None:
            return _forced is Tier.FUSED
        if self._runs == 0:
            return not self._is_spared and self._compiles_anyway(self._forward)
        if self._is_trivial:
            return False
        otherwise = _PATIENCE_OTHERWISE * (1 + self._size // _SLOW_TO_COMPILE)
        patience = _PATIENCE_IN_TRAINING if self.trains or self._is_heavy else otherwise
        patience *= 1 + self._size**2 // _LARGE**2
        return self._runs >= patience * max(1, self._variants.count - _FREE_VARIANTS)

    @property
    def level(self) -> OptLevel:
        """Whole training steps and whole networks run long enough to deserve XLA's best."""
        is_whole = self.trains or any(node.call.block for node in self._forward) or self._is_heavy
        return OptLevel.FULL if is_whole else OptLevel.QUICK

    def count_stepwise_run(self, schedule: Schedule) -> None:
        """Record that ``schedule``, which was made of ``stepped``, runs once more."""
        self._runs += 1
        self._schedule = schedule

    def count_fusion(self) -> None:
        """Record that the graph has been fused."""
        for call in {node.call for node in self._forward}:
            state_of(call).times_fused += 1

    def count_variant(self) -> None:
        """Record that the graph's shapes have made XLA compile something, or would have."""
        if not self._is_counted:
            self._is_counted = True
            self._variants.add(self._graph, is_compiled=not self._is_spared)

    def _avoid_compiling(self) -> None:
        """Shapes keep changing. Open the blocks, if NumPy and shared executables can run them."""
        graph = opened(self._graph)
        shared = share_calls(graph)
        kept = {node.call for node in shared.nodes if node.op is not GRADIENTS}
        if not self._compiles_anyway([node for node in graph.nodes if node.call in kept]):
            self.stepped, self._is_spared = shared, True
            self.count_variant()

    def _size_of(self, node: Node) -> int:
        return node.call.size * (3 if node.recorded and self.trains else 1)

    def _compiles_anyway(self, nodes: Sequence[Node]) -> bool:
        """Whether stepping through once would spend a good part of what fusing does on compiling.

        A call that was fused twice already keeps turning up in new company, and had better be
        compiled alone.
        """
        owed = {
            node.call: compile_cost(self._size_of(node))
            for node in nodes
            if node.op is not CONSTANT
            and (state := state_of(node.call)).executable is None
            and state.times_fused < 2
            and not prefers_numpy(node.call, state.host_runs + 1)
        }
        return 3 * sum(owed.values()) >= compile_cost(self._size)

    @functools.cached_property
    def _is_heavy(self) -> bool:
        """Whether a few runs in NumPy would take as long as fusing, as those of a deep net do."""
        costs = (_host_cost(node.call) for node in self._forward)
        total = sum(cost for cost in costs if cost is not None and math.isfinite(cost))
        return _PATIENCE_OTHERWISE * total >= compile_cost(self._size)

    @functools.cached_property
    def _is_trivial(self) -> bool:
        """Whether NumPy is done with the whole graph before XLA would have started."""
        total = 0.0
        for instruction in self._schedule.instructions:
            if (cost := _host_cost(instruction.node.call)) is None:
                return False
            total += cost
        return total <= LAUNCH_COST
