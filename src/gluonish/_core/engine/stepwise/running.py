"""Running a plan, so that a failure spoils only what depends on it."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gluonish._core.base import stats
from gluonish._core.base.threads import signals_postponed
from gluonish._core.engine.execution import on_host
from gluonish._core.engine.stepwise.overwriting import LEAST_BYTES, Spent, writable
from gluonish._core.engine.stepwise.planning import Plan, Step
from gluonish._core.engine.value import Failure

# Those whose handlers commonly save a checkpoint, and would find a step half taken.
_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM")
    if hasattr(signal, name)
]
_NONE_SPENT: Spent = {}


def steps_of(plan: Plan) -> Sequence[Step]:
    """The steps to run. The profiler puts timers around them here."""
    return plan.steps


def run_steps(plan: Plan, registers: list[Any], spent: Spent = _NONE_SPENT) -> list[Any]:
    """The outputs of a plan that fails as a whole, from registers that hold its leaves."""
    stats.count["host_ops"] += plan.host_ops
    _advance(steps_of(plan), registers, spent)
    return [registers[i] for i in plan.outputs]


def _advance(steps: Iterable[Step], registers: list[Any], spent: Spent) -> None:
    """This is the first tier's hottest code."""
    read = registers.__getitem__
    for run, reads, fills, frees, overwrites, _, _ in steps:
        if overwrites:
            results = run(*_arguments(registers, reads, frees, overwrites, spent))
        else:
            results = run(*map(read, reads))
        for register, registers[register] in zip(fills, results):  # noqa: B905, B007
            pass
        del results
        for register in frees:
            registers[register] = None


def _arguments(
    registers: list[Any],
    reads: Sequence[int],
    frees: Sequence[int],
    overwrites: Sequence[int],
    spent: Spent,
) -> list[Any]:
    changed = {}
    for position in overwrites:
        register = reads[position]
        if frees.count(register) == 1:
            changed[position] = writable(registers, register, spent)
        else:
            changed[position] = registers[register].copy()
    return [changed[i] if i in changed else registers[x] for i, x in enumerate(reads)]


def _learns(step: Step) -> bool:
    """Whether it is an optimizer's update, or moves running statistics."""
    call = step.call
    if step.is_pullback or not call.writes:
        return False
    return not call.results or any(source in call.states for source in call.writes)


def may_overwrite_leaves(plan: Plan) -> bool:
    """Whether a step could, at a point after which the plan would never have to start again."""
    large = [
        i
        for i, step in enumerate(plan.steps)
        if not step.is_pullback
        and any(step.call.inputs[x].bytes >= LEAST_BYTES for x in step.overwrites)
    ]
    if not large:
        return False
    later = (step.call for step in plan.steps[large[0] + 1 :] if not step.is_pullback)
    return not (any(map(_learns, plan.steps)) and any(call.is_checked for call in later))


class Run:
    """One run of a queue's plan, in which a result whose computation failed is a ``Failure``.

    What a failed call would have updated keeps its value. If any call fails, no optimizer's update
    is made and no running statistic moves, since a step is taken whole or not at all.

    Args:
        plan: the steps.
        leaves: the values whose data they read.
        spent: the data that may be overwritten.
        launch: filled with the outputs' positions, and then the results in that order.

    Attributes:
        failure: the latest one, if any.
        withholds: whether any array was left as it was for that reason.
    """

    def __init__(self, plan: Plan, leaves: Sequence[Any], spent: Spent, launch: list[Any]) -> None:
        self._plan, self._leaves = plan, leaves
        self.failure: Failure | None = None
        self.withholds = False
        stats.count["host_ops"] += plan.host_ops
        guard = signals_postponed(_SIGNALS) if spent else contextlib.nullcontext()
        with guard, np.errstate(all="ignore"):
            registers, steps = self._registers(), steps_of(plan)
            ahead = iter(steps)
            try:
                _advance(ahead, registers, spent)
            except Exception as error:
                self.failure = Failure(error)
                failed = len(steps) - len(list(ahead)) - 1
                registers = self._recovered(registers, steps, failed, may_restart=not spent)
            launch[:] = range(len(plan.outputs)), [registers[i] for i in plan.outputs]

    def _registers(self) -> list[Any]:
        data = [leaf.data for leaf in reversed(self._leaves)]
        return [None] * self._plan.registers + (on_host(data) if self._plan.is_on_host else data)

    def _recovered(
        self, registers: list[Any], steps: Sequence[Step], failed: int, may_restart: bool
    ) -> list[Any]:
        first_failure, done = self.failure, steps[:failed]
        is_intact = may_restart or not any(x.overwrites and not x.is_pullback for x in done)
        start = failed
        if is_intact and any(map(_learns, done)):
            registers, start = self._registers(), 0
        for i in range(start, len(steps)):
            self._take(steps[i], registers, first_failure if i == failed else None)
        return registers

    def _take(self, step: Step, registers: list[Any], failure: Failure | None) -> None:
        call, arguments = step.call, [registers[i] for i in step.reads]
        if failure is None:
            is_update = not (call.results or step.is_pullback)
            spoilt = (x for x in arguments if type(x) is Failure)
            failure = self.failure if is_update else next(spoilt, None)
        if failure is None:
            try:
                _advance([step._replace(frees=())], registers, _NONE_SPENT)
            except Exception as error:
                failure = self.failure = Failure(error)
        for register in step.fills if failure is not None else ():
            registers[register] = failure
        for position, source in enumerate(() if step.is_pullback else call.writes, call.results):
            if failure is not None or source in call.states:
                registers[step.fills[position]] = arguments[source]
                self.withholds = True
        for register in step.frees:
            registers[register] = None
