"""A pending graph that may come again, and the choice between stepping through it and fusing it."""

from __future__ import annotations

import dataclasses
import functools
import math
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from gluonish._core.base import stats
from gluonish._core.base.errors import MXNetError, users_stack_level
from gluonish._core.engine.fused import Fused
from gluonish._core.engine.stepping import Stepper
from gluonish._core.engine.value import Failure, Value
from gluonish._core.engine.variants import family_with
from gluonish._core.ir.call import LAUNCH_COST, Call, compile_cost
from gluonish._core.ir.derivatives import GRADIENTS, Request, differentiate
from gluonish._core.ir.graph import CONSTANT, Graph, Node
from gluonish._core.ir.lowering import opened, share_calls
from gluonish._core.ir.schedule import Schedule
from gluonish._core.runtime.compiler import OptLevel
from gluonish._core.runtime.device import Physical

# How many times a graph runs stepwise before it is fused. A training step is all but sure to recur,
# and a heavy graph soon repays it.
_PATIENCE_IN_TRAINING = 2
_PATIENCE_OTHERWISE = 16
_SLOW_TO_COMPILE = 1000  # primitives; fusing so many takes seconds, which a few dozen runs repay
_LARGE = 4000  # primitives; XLA's compile time grows faster than a program's size beyond this
_COMPILED_AT_ONCE = 2  # variants; later ones are stepped through at first, if that compiles less
_FREE_VARIANTS = 4  # such as the short last batch, and the first step of an epoch
_MAX_PROGRAMS = 512
_MAX_CACHED_NODES = 200_000


class FusionWarning(RuntimeWarning):
    """A graph could not be compiled or run as one program, though its operators run alone."""


class Program:
    """One structure of pending graph, with what has been learnt from running it."""

    def __init__(self, graph: Graph, physical: Physical) -> None:
        self._graph, self._physical = graph, physical
        self._runs = 0
        self._fused: Fused | None = None
        self._counted = self._unfusable = self._is_spared = self._has_warned = False
        self._forward = [node for node in graph.nodes if node.op is not GRADIENTS]
        self._learnt = tuple(
            port.type
            for node in graph.nodes
            if node.op is GRADIENTS
            for port in Request.split(node.inputs, node.attrs).sources
        )
        self._size = sum(map(self._size_of, self._forward))
        operators = frozenset(n.call.block.owner if n.call.block else n.op for n in self._forward)
        self._family = family_with((operators, self._learnt))
        self.nodes = len(graph.nodes)
        self._stepped = graph  # what runs until it is fused
        if self._family.variants >= _COMPILED_AT_ONCE and physical.platform == "cpu":
            self._avoid_compiling()

    def _avoid_compiling(self) -> None:
        """Shapes keep changing. Open the blocks, if NumPy and shared executables can run them."""
        graph = opened(self._graph)
        shared = share_calls(graph)
        kept = {node.call for node in shared.nodes if node.op is not GRADIENTS}
        if not self._compiles_anyway([node for node in graph.nodes if node.call in kept]):
            self._stepped, self._is_spared = shared, True
            self._count()

    def _count(self) -> None:
        if not self._counted:
            self._counted = True
            self._family.add(self._graph, is_compiled=not self._is_spared)

    def _size_of(self, node: Node) -> int:
        return node.call.size * (3 if node.recorded and self._learnt else 1)

    def run(self, leaves: Sequence[Value], launch: list[Any]) -> Failure | None:
        """Fill ``launch`` with the outputs' positions, and then the results in that order.

        A result whose computation failed is a ``Failure``. One that kept an array from being
        updated is also returned, since no read may ever come upon it.
        """
        compiles, cause, withheld = stats.count["compiles"], None, None
        try:
            fused = self._fused or self._fused_for(leaves)
            is_done = fused is not None and fused.run(leaves, launch)
        except Exception as error:
            self._unfusable, is_done = self._fused is None, False
            cause = f"{type(error).__name__}: {error}"
        if is_done:
            stats.count["fused_runs"] += 1
        else:
            withheld = self._step_through(leaves, launch, cause)
        if stats.count["compiles"] > compiles:
            self._count()
        return withheld

    def _step_through(
        self, leaves: Sequence[Value], launch: list[Any], cause: str | None
    ) -> Failure | None:
        """After a fused run's failure, this finds the call at fault, and spares the others."""
        self._runs += 1
        stepper = Stepper(self._schedule, [leaf.data for leaf in leaves], self._run_call)
        launch[:] = range(len(stepper.results)), stepper.results
        stats.count["stepwise_runs"] += 1
        if cause is not None:
            stats.count["fused_failures"] += 1
            if stepper.failure is None:  # otherwise the user hears of that
                self._warn(cause)
        return stepper.failure if stepper.withholds else None

    _run_call = staticmethod(Call.run)

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = "these operators could not run as one program, and run slowly one by one: "
            warnings.warn(message + cause, FusionWarning, stacklevel=users_stack_level())

    def _fused_for(self, leaves: Sequence[Value]) -> Fused | None:
        """The executable, if the time has come to compile one."""
        if not self._unfusable and self._is_worth_fusing():
            self._fused = Fused(self._graph, self._physical, leaves, self._level())
            for call in {node.call for node in self._forward}:
                call.times_fused += 1
        return self._fused

    def _level(self) -> OptLevel:
        """Whole training steps and whole networks run long enough to deserve XLA's best."""
        is_whole = self._learnt or any(node.call.block for node in self._forward) or self._is_heavy
        return OptLevel.FULL if is_whole else OptLevel.QUICK

    @functools.cached_property
    def _schedule(self) -> Schedule:
        try:
            return Schedule(differentiate(self._stepped))
        except Exception as error:  # some operator has no derivative
            return Schedule(_failing_gradients(self._graph, error))

    def _is_worth_fusing(self) -> bool:
        if self._runs == 0:
            return not self._is_spared and self._compiles_anyway(self._forward)
        if self._is_trivial:
            return False
        otherwise = _PATIENCE_OTHERWISE * (1 + self._size // _SLOW_TO_COMPILE)
        patience = _PATIENCE_IN_TRAINING if self._learnt or self._is_heavy else otherwise
        patience *= 1 + self._size**2 // _LARGE**2
        return self._runs >= patience * max(1, self._family.variants - _FREE_VARIANTS)

    def _compiles_anyway(self, nodes: Sequence[Node]) -> bool:
        """Whether stepping through once would spend a good part of what fusing does on compiling.

        A call that was fused twice already keeps turning up in new company, and had better be
        compiled alone.
        """
        owed = {
            node.call: compile_cost(self._size_of(node))
            for node in nodes
            if node.op is not CONSTANT
            and node.call.compiled is None
            and node.call.times_fused < 2
            and not node.call.suits_host(node.call.host_runs + 1)
        }
        return 3 * sum(owed.values()) >= compile_cost(self._size)

    @functools.cached_property
    def _is_heavy(self) -> bool:
        """Whether a few runs in NumPy would take as long as fusing, as those of a deep net do."""
        forms = (node.call.on_host for node in self._forward if node.call.block is None)
        costs = [form.cost for form in forms if form is not None and math.isfinite(form.cost)]
        return _PATIENCE_OTHERWISE * sum(costs) >= compile_cost(self._size)

    @functools.cached_property
    def _is_trivial(self) -> bool:
        """Whether NumPy is done with the whole graph before XLA would have started."""
        cost = 0.0
        for call in (step.node.call for step in self._schedule.steps):
            if call.block is not None or call.on_host is None:
                return False
            cost += call.on_host.cost
        return cost <= LAUNCH_COST


def _failing_gradients(graph: Graph, error: Exception) -> Graph:
    def fail(*inputs: Any, **attrs: Any) -> None:
        raise MXNetError(f"cannot differentiate this computation: {error}")

    failing = dataclasses.replace(GRADIENTS, fn=fail)
    return graph.rewrite(
        lambda _, node: (
            node.derive(failing, *node.inputs, **node.attrs).outputs
            if node.op is GRADIENTS
            else None
        )
    )


class ProgramCache:
    """The most recently used programs, by the structure of their graphs."""

    def __init__(self) -> None:
        self._programs: OrderedDict[Hashable, Program] = OrderedDict()
        self._nodes = 0
        self._last: tuple[Any, Any] = (None, None)

    def get(self, key: Hashable, build: Callable[[], Program]) -> Program:
        if key == self._last[0]:  # comparing is quicker than hashing
            return self._last[1]
        program = self._programs.get(key) or self._add(key, build())
        self._programs.move_to_end(key)
        self._last = key, program
        return program

    def _add(self, key: Hashable, program: Program) -> Program:
        self._programs[key] = program
        self._nodes += program.nodes
        while (
            len(self._programs) > _MAX_PROGRAMS or self._nodes - program.nodes > _MAX_CACHED_NODES
        ):
            self._nodes -= self._programs.popitem(last=False)[1].nodes
        return program

    def clear(self) -> None:
        self._programs.clear()
        self._nodes, self._last = 0, (None, None)
        family_with.cache_clear()

    def __len__(self) -> int:
        return len(self._programs)
