"""What runs each step of a plan: a call, the call that leaves residuals, or its pullback."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.engine import execution, policy
from gluonish._core.engine.call_state import own_routine, routine_of
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import PULLBACK, Positions, resuming, saving
from gluonish._core.ir.registry import Op


@dataclasses.dataclass(slots=True)
class HostResiduals:
    """What a routine has left for a later backward pass. XLA could not read it."""

    contents: Any


def _never_traced(*operands: Any, **attrs: Any) -> None:
    raise AssertionError("a graph that reads a routine's residuals is only stepped through")


# A pullback from ``HostResiduals``, the call's inputs and the cotangents.
RESUMING_ON_HOST = Op("_resuming_on_host", _never_traced, infer=PULLBACK.infer)


def _kept(method: Callable[..., Routine]) -> Callable[..., Routine]:
    """A runner's method that works once for each call and arguments, and puts its errors off."""

    @functools.wraps(method)
    def look_up(self: Runner, call: Call, *arguments: Positions) -> Routine:
        key = self, method, call.line, arguments
        if key not in call.facts:
            try:
                call.facts[key] = method(self, call, *arguments)
            except Exception as error:  # such as the lack of a derivative
                return Routine(functools.partial(_fail, error.with_traceback(None)), 0, 0)
        return call.facts[key]

    return look_up


@dataclasses.dataclass(frozen=True, eq=False)
class Runner:
    """A source of routines.

    Attributes:
        run_alone: runs a call that has no routine, or whose routine is not to be used.
        is_on_host: whether calls' own routines are used, and all arrays are NumPy's.
    """

    run_alone: Callable[[Call, Sequence[Any]], Sequence[Any]]
    is_on_host: bool = False

    @_kept
    def forward(self, call: Call) -> Routine:
        """The routine of a call."""
        if not self.is_on_host:
            alone = execution.run_on_host if call.op is RESUMING_ON_HOST else self.run_alone
            run = lambda *inputs: alone(call, inputs)  # noqa: E731
            return Routine(run, *policy.costs_alone(call, on_host=False), lone_calls=(call,))
        if not policy.may_run_alone(call) and (routine := routine_of(call)):
            return routine.ready_for(()) if routine.ready_for else routine
        run = lambda *inputs: execution.on_host(self.run_alone(call, inputs))  # noqa: E731
        return Routine(run, *policy.costs_alone(call, on_host=True), lone_calls=(call,))

    @_kept
    def recorded(self, call: Call, wrt: Positions) -> Routine:
        """One whose ``run`` may give residuals after the outputs, for gradients at ``wrt``."""
        if self.saves_for_xla(call):
            try:
                return self.forward(saving(call, wrt))
            except Exception:  # it has no derivative, which only its pullback should fail for
                return self.forward(call)
        routine = self._ready(call, wrt)
        return dataclasses.replace(routine, run=routine.saving) if routine.saving else routine

    @_kept
    def pullback(self, call: Call, wrt: Positions, seeded: Positions) -> Routine:
        """One from those residuals, the call's inputs and the cotangents to the gradients."""
        try:
            if self.saves_for_xla(call):
                found = self.forward(resuming(saving(call, wrt), seeded))
                return dataclasses.replace(found, reads=None)
            routine = self._ready(call, wrt)
            own = routine.pullback(wrt, seeded) if routine.pullback else None
            return own or self._from_inputs(call, wrt, seeded)
        except Exception as error:
            raise _no_derivative(error) from None

    def saves_for_xla(self, call: Call) -> bool:
        """Whether a call's residuals are JAX's. On the host most pullbacks do without any."""
        if not self.is_on_host:
            return True
        return own_routine(call) is None and (call.op.keeps_residuals or call.calls_back)

    def _ready(self, call: Call, wrt: Positions) -> Routine:
        own = own_routine(call)
        return own.ready_for(wrt) if own and own.ready_for else self.forward(call)

    def _from_inputs(self, call: Call, wrt: Positions, seeded: Positions) -> Routine:
        types = [*call.inputs, *(call.outputs[i] for i in seeded)]
        attrs = {"call": call, "wrt": wrt, "seeded": seeded}
        pullback = specialize(PULLBACK, attrs, types, call.device)
        routine_of(pullback)  # which raises if JAX cannot make it
        found = self.forward(pullback)
        run = found.run
        return dataclasses.replace(found, run=lambda _, *operands: run(*operands))


@maker(RESUMING_ON_HOST)
def _resuming(call: Call) -> Routine:
    found = ON_HOST.pullback(call.attrs["call"], call.attrs["wrt"], call.attrs["seeded"])

    def run(kept: HostResiduals, *operands: Any) -> Sequence[Any]:
        return found.run(kept.contents.copy() if found.overwrites else kept.contents, *operands)

    return dataclasses.replace(found, run=run, reads=None, overwrites=())


def _no_derivative(error: Exception) -> MXNetError:
    return MXNetError(f"cannot differentiate this computation: {error}")


def _fail(error: Exception, *operands: Any) -> Any:
    raise copy.copy(error)


ON_HOST = Runner(execution.run, is_on_host=True)
ON_XLA = Runner(execution.run)
