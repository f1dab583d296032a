"""A pending graph that may come again, with what runs it: a schedule, and later an executable."""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from gluonish._core.base import stats
from gluonish._core.base.errors import MXNetError, users_stack_level
from gluonish._core.engine import execution
from gluonish._core.engine.fused import fuse
from gluonish._core.engine.fused.launch import Fused
from gluonish._core.engine.policy import GraphPolicy
from gluonish._core.engine.stepping import Stepper
from gluonish._core.engine.value import Failure, Value
from gluonish._core.engine.variants import variants_of
from gluonish._core.ir.derivatives import GRADIENTS, differentiate
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.schedule import Schedule
from gluonish._core.runtime.device import Physical

_MAX_PROGRAMS = 512
_MAX_CACHED_NODES = 200_000


class FusionWarning(RuntimeWarning):
    """A graph could not be compiled or run as one program, though its operators run alone."""


class Program:
    """One structure of pending graph, with what has been learnt from running it."""

    def __init__(self, graph: Graph, physical: Physical) -> None:
        self._graph, self._physical = graph, physical
        self._policy = GraphPolicy(graph, physical.platform)
        self._fused: Fused | None = None
        self._unfusable = self._has_warned = False
        self.nodes = len(graph.nodes)

    def run(self, leaves: Sequence[Value], launch: list[Any]) -> Failure | None:
        """Fill ``launch`` with the outputs' positions, and then the results in that order.

        A result whose computation failed is a ``Failure``. One that kept an array from being
        updated is also returned, since no read may ever come upon it.
        """
        executables, cause, withheld = stats.executables(), None, None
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
        if stats.executables() > executables:
            self._policy.count_variant()
        return withheld

    def _step_through(
        self, leaves: Sequence[Value], launch: list[Any], cause: str | None
    ) -> Failure | None:
        """After a fused run's failure, this finds the call at fault, and spares the others."""
        self._policy.count_stepwise_run(self._schedule)
        stepper = Stepper(self._schedule, [leaf.data for leaf in leaves], self._run_call)
        launch[:] = range(len(stepper.results)), stepper.results
        stats.count["stepwise_runs"] += 1
        if cause is not None:
            stats.count["fused_failures"] += 1
            if stepper.failure is None:  # otherwise the user hears of that
                self._warn(cause)
        return stepper.failure if stepper.withholds else None

    _run_call = staticmethod(execution.run)

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = "these operators could not run as one program, and run slowly one by one: "
            warnings.warn(message + cause, FusionWarning, stacklevel=users_stack_level())

    def _fused_for(self, leaves: Sequence[Value]) -> Fused | None:
        """The executable, if the time has come to compile one."""
        if not self._unfusable and self._policy.should_fuse():
            self._fused = fuse(self._graph, self._physical, leaves, self._policy.level)
            self._policy.count_fusion()
        return self._fused

    @functools.cached_property
    def _schedule(self) -> Schedule:
        try:
            return Schedule(differentiate(self._policy.stepped))
        except Exception as error:  # some operator has no derivative
            return Schedule(_failing_gradients(self._graph, error))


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
        variants_of.cache_clear()

    def __len__(self) -> int:
        return len(self._programs)
