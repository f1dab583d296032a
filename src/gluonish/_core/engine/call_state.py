"""What the engine keeps for each call: its routine on the host, its executable, and their runs."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.engine import host
from gluonish._core.engine.routine import MAKERS, Routine
from gluonish._core.ir.array_type import ABSENT, Bundle
from gluonish._core.ir.call import Call, memoized, memoized_by_line
from gluonish._core.ir.derivatives import PULLBACK
from gluonish._core.ir.sizes import Guards


@dataclasses.dataclass(slots=True)
class CallState:
    """A call's history in this process.

    Attributes:
        host_runs: how often it has run in NumPy while XLA could have been quicker.
        times_fused: how many fused programs hold it.
        executable: XLA's code for it alone, once that has been compiled.
        memory: the bytes that a run of ``executable`` takes on the host.
    """

    host_runs: int = 0
    times_fused: int = 0
    executable: Callable[..., Any] | None = None
    memory: int = 0


@memoized
def state_of(call: Call) -> CallState:
    """The state of a call, which lives as long as the call does."""
    return CallState()


def routine_of(call: Call) -> Routine | None:
    """How a call runs on the host, if it can: by a routine of its own, or else by its primitives."""
    return own_routine(call) or numpy_routine(call)


@memoized_by_line
def own_routine(call: Call) -> Routine | None:
    """The routine that a maker has for a call, or for the call that it is the pullback of."""
    if call.op is PULLBACK:
        return _late_pullback(**call.attrs)
    makers = filter(None, (MAKERS.get(call.op), MAKERS.get(call.op.kind)))
    return next(filter(None, (make(call) for make in makers)), None)


def _late_pullback(call: Call, wrt: tuple[int, ...], seeded: tuple[int, ...]) -> Routine | None:
    """That of a call whose forward pass has left nothing, and so is repeated if need be."""
    if (forward := own_routine(call)) is None or forward.overwrites:
        return None
    forward = forward.ready_for(wrt) if forward.ready_for else forward
    if forward.pullback is None or (backward := forward.pullback(wrt, seeded)) is None:
        return None
    pull, save, count = backward.run, forward.saving, len(call.inputs)
    if save is None:
        return dataclasses.replace(backward, run=functools.partial(pull, None))
    return Routine(
        lambda *operands: pull(save(*operands[:count])[-1], *operands),
        forward.cost + backward.cost,
        forward.fused_cost + backward.fused_cost,
        lone_calls=(*forward.lone_calls, *backward.lone_calls),
    )


@memoized_by_line
def numpy_routine(call: Call) -> Routine | None:
    """A call's primitives in NumPy, if each has a rule."""
    found = call.template
    function = found and _translated(found[0].call, found[0].guards)
    sizes = found[1] if found and function else ()
    if (function := function or _translated(call, None)) is None:
        return None
    run: Callable[..., Any] = functools.partial(function.run, *sizes)
    costs = function.cost(*sizes), function.fused_cost(*sizes)
    if Bundle in map(type, call.inputs):
        return Routine(lambda *inputs: call.finish(run(*_flat(inputs))), *costs)
    if call.is_checked or Bundle in map(type, call.outputs):
        return Routine(lambda *inputs: call.finish(run(*inputs)), *costs)
    return Routine(run, *costs, reads=function.reads)


@memoized
def _translations(call: Call) -> dict[Guards | None, host.HostFunction | None]:
    return {}


def _translated(call: Call, guards: Guards | None) -> host.HostFunction | None:
    if guards not in (known := _translations(call)):
        kinds = [y for x in call.inputs for y in (x.parts if type(x) is Bundle else [x])]
        absent = [i for i, given in enumerate(kinds) if given is ABSENT]
        known[guards] = host.translate(call.checked_jaxpr, guards, absent)
    return known[guards]


def _flat(inputs: Sequence[Any]) -> list[Any]:
    return [y for x in inputs for y in (map(np.asarray, x) if type(x) is tuple else [x])]
