"""A pending graph that may come again, with what runs it: a plan of steps, and later an executable."""

from __future__ import annotations

import functools
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from gluonish._core.base import stats
from gluonish._core.base.collector import put_off_full_collection
from gluonish._core.base.errors import users_stack_level
from gluonish._core.base.threads import fork_safe_lock
from gluonish._core.engine import execution, policy
from gluonish._core.engine.borrowing import borrow
from gluonish._core.engine.fused import fuse
from gluonish._core.engine.fused.launch import Fused, spent_updates
from gluonish._core.engine.stepwise.planning import Plan, plan
from gluonish._core.engine.stepwise.runners import ON_HOST, ON_XLA, RESUMING_ON_HOST, Runner
from gluonish._core.engine.stepwise.running import Run, may_overwrite_leaves
from gluonish._core.engine.value import Failure, Value, references
from gluonish._core.engine.variants import forget_variants
from gluonish._core.ir.derivatives import Positions, saving
from gluonish._core.ir.graph import Graph, Node, Port, placeholder
from gluonish._core.runtime.device import Physical

_MAX_PROGRAMS = 512
_MAX_CACHED_NODES = 100_000
_EARLY_RUNS = 256  # a short program ends within these, and a full collection would be a tenth of it
_MOST_KEPT_OF_A_STRANGER = 16  # calls; a longer plan is kept only once it has come again
# The count of a leaf that nothing will read after the program has: the queue and ``leaves`` hold it.
_SPENT = references([object()])[0] + 1


class FusionWarning(RuntimeWarning):
    """A graph could not be compiled or run as one program, though its operators run alone."""


class Structure(NamedTuple):
    """All that a queue's run depends on, but for its leaves' data.

    Attributes:
        code: the queue's instructions.
        live: the slots that somebody can still read.
        kept: the first slot of each call whose residuals are wanted, and the inputs that they serve.
        on_mesh: whether any leaf is.
    """

    code: tuple[tuple[Any, ...], ...]
    live: tuple[int, ...]
    kept: tuple[tuple[int, Positions], ...]
    on_mesh: bool

    def graph(self) -> Graph:
        """It as a graph from the leaves to the live slots, and then the residuals."""
        leaves: dict[int, Port] = {}
        ports: list[Port] = []
        residuals, kept = [], dict(self.kept)
        order: dict[Node, int] = {}
        for call, recorded, *slots in self.code:
            for slot, given in zip(slots, call.inputs, strict=True):
                if slot < 0 and ~slot not in leaves:
                    leaves[~slot] = placeholder(given)
            inputs = [ports[slot] if slot >= 0 else leaves[~slot] for slot in slots]
            wrt = kept.get(len(ports)) if call.outputs else None
            node = Node.of(call if wrt is None else saving(call, wrt), inputs, recorded)
            order[node] = len(order)
            ports += node.outputs[: len(call.outputs)]
            if wrt is not None:
                residuals.append(node.outputs[-1])
        inputs = [leaves[i] for i in range(len(leaves))]
        graph = Graph(inputs, [*(ports[slot] for slot in self.live), *residuals])
        graph.nodes.sort(key=order.__getitem__)  # in another order, more could be alive at once
        return graph


class Program:
    """One structure of pending graph, with what has been learnt from running it."""

    def __init__(self, structure: Structure, physical: Physical, leaves: int) -> None:
        self._structure, self._physical = structure, physical
        self._policy = policy.policy_for(
            physical.platform, structure.code, leaves + len(structure.live)
        )
        self._plan: Plan | None = None
        self._fused: Fused | None = None
        self._refusal: str | None = None  # why it could not be fused, until that has been told
        self._unfusable = self._has_warned = self._overwrites = False
        self._compiled_runs = -1  # the last run for which calls were compiled alone
        self.preparing = fork_safe_lock()
        self.nodes = len(structure.code)

    def chore(self, leaves: Sequence[Value]) -> Callable[[], object] | None:
        """Slow work that the next run needs, which must be done without the engine's lock."""
        if self._fused is not None:
            return None
        # Off the CPU, garbage would fill memory that is not watched.
        if self._policy.runs < _EARLY_RUNS and self._physical.platform == "cpu":
            put_off_full_collection()
        if (
            self._policy.should_fuse(self._plan.summary if self._plan else None)
            and self._can_fuse()
        ):
            return functools.partial(self._fuse, spent_updates(self._graph, leaves))
        if self._plan is None:
            return self._make_plan
        lone_calls = self._plan.summary.lone_calls
        if lone_calls and self._compiled_runs != self._policy.runs and policy.due_alone(lone_calls):
            return self._compile_lone_calls
        return None

    def _can_fuse(self) -> bool:
        try:
            self._unfusable = self._unfusable or any(
                node.op is RESUMING_ON_HOST for node in self._graph.nodes
            )
        except Exception:  # a call whose residuals are wanted has no derivative
            self._unfusable = True
        return not self._unfusable

    @functools.cached_property
    def _graph(self) -> Graph:
        return self._structure.graph()

    def _runner(self) -> Runner:
        return ON_HOST if policy.steps_on_host() else ON_XLA

    def _make_plan(self) -> Plan:
        if (made := self._plan) is not None:
            return made
        with self.preparing:
            if (made := self._plan) is None:
                code, live, kept, _ = self._structure
                made = plan(code, live, dict(kept), self._runner())
                if made.is_on_host and not self._policy.suits_host(made.summary):
                    made = plan(code, live, dict(kept), ON_XLA)
                self._overwrites, self._plan = may_overwrite_leaves(made), made
        return made

    def _fuse(self, updates: dict[int, int]) -> None:
        with self.preparing:
            if self._fused is None and not self._unfusable:
                try:
                    self._fused = fuse(self._graph, self._physical, updates, self._policy.level)
                except Exception as error:
                    self._refusal, self._unfusable = _described(error), True
                else:
                    self._policy.count_fusion()
                    self._count_variant()

    def _compile_lone_calls(self) -> None:
        with self.preparing:
            for call in policy.due_alone(self._make_plan().summary.lone_calls):
                try:
                    execution.compile_alone(call)
                except Exception:  # its step tries again, and fails in its place
                    continue
            self._compiled_runs = self._policy.runs
            self._count_variant()

    def _count_variant(self) -> None:
        if not self._policy.runs:  # otherwise its runs have paid
            self._policy.variants.count_compiled(self._structure.code)

    def run(self, leaves: Sequence[Value], launch: list[Any]) -> Failure | None:
        """Fill ``launch`` with the outputs' positions, and then the results in that order.

        A result whose computation failed is a ``Failure``. One that kept an array from being
        updated is also returned, since no read may ever come upon it.
        """
        cause, self._refusal = self._refusal, None
        try:
            fused = self._fused or self._fused_for(leaves)
            if fused is not None and fused.run(leaves, launch):
                stats.count["fused_runs"] += 1
                return None
        except Exception as error:
            cause = _described(error)
        return self._step_through(leaves, launch, cause)

    def _fused_for(self, leaves: Sequence[Value]) -> Fused | None:
        """An executable that depends on where the leaves are."""
        return None

    def _step_through(
        self, leaves: Sequence[Value], launch: list[Any], cause: str | None
    ) -> Failure | None:
        """After a fused run's failure, this finds the call at fault, and spares the others."""
        steps = self._make_plan()
        self._policy.count_stepwise_run()
        spent = _spent_data(leaves, steps.is_on_host) if self._overwrites else {}
        run = Run(steps, leaves, spent, launch)
        stats.count["stepwise_runs"] += 1
        if self._policy.runs == 1 and self.nodes > _MOST_KEPT_OF_A_STRANGER:
            self._plan = None
        if cause is not None:
            stats.count["fused_failures"] += 1
            if run.failure is None:  # otherwise the user hears of that
                self._warn(cause)
        return run.failure if run.withholds else None

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = "these operators could not run as one program, and run slowly one by one: "
            warnings.warn(message + cause, FusionWarning, stacklevel=users_stack_level())


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _spent_data(leaves: Sequence[Value], is_on_host: bool) -> dict[int, int]:
    counts = references(leaves)
    spent = [x for x, count in zip(leaves, counts, strict=True) if count == _SPENT]
    for leaf in spent if is_on_host else ():
        borrow(leaf)
    return {id(x.data): 1 for x in spent}


class ProgramCache:
    """The most recently used programs, by the structure of their graphs."""

    def __init__(self) -> None:
        self._programs: OrderedDict[Hashable, Program] = OrderedDict()
        self._nodes = 0
        self._last: tuple[Any, Any] = (None, None)

    def get(self, key: Hashable, build: Callable[[], Program]) -> Program:
        if key == self._last[0]:  # comparing is quicker than hashing
            return self._last[1]
        program = self._programs.get(key) or self._programs.setdefault(key, self._admitted(build()))
        self._programs.move_to_end(key)
        self._last = key, program
        return program

    def _admitted(self, program: Program) -> Program:
        while len(self._programs) >= _MAX_PROGRAMS or self._nodes > _MAX_CACHED_NODES:
            self._nodes -= self._programs.popitem(last=False)[1].nodes
        self._nodes += program.nodes
        return program

    def wait_for_chores(self) -> None:
        """Wait for what other threads are compiling."""
        for program in list(self._programs.values()):
            with program.preparing:
                pass

    def clear(self) -> None:
        self._programs.clear()
        self._nodes, self._last = 0, (None, None)
        forget_variants()

    def __len__(self) -> int:
        return len(self._programs)
