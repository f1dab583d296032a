"""Loops, branches and users' derivatives, which run their subgraphs as the blocks that they are."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.engine.stepwise.runners import ON_HOST
from gluonish._core.ir.array_type import is_half
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions, differentiable_outputs
from gluonish._ops.control_flow import COND, CUSTOM_FUNCTION, FOREACH, WHILE_LOOP, Subgraph

_MOST_STEPS = 2048  # one run of a longer loop loses more than compiling it takes
_USUAL_STEPS = 32  # of a loop whose end depends on values
_STEP_COST = 10  # microseconds


class _Body:
    """A subgraph of a call, ready for the gradients of that call's inputs at ``wrt``.

    Attributes:
        sources: for each of its own inputs, the position of the call's input that it starts from.
    """

    def __init__(self, call: Call, subgraph: Subgraph, wrt: Positions = ()) -> None:
        self.call = subgraph.as_call(call.device)
        self.sources = subgraph.sources(call.attrs["arguments"])
        self.states = range(call.attrs.get("sequences", 0), subgraph.arity)
        self.wrt = tuple(
            i
            for i, source in enumerate(self.sources if wrt else ())
            if source in wrt or (i in self.states and self.call.inputs[i].is_float)
        )
        self.routine = (
            ON_HOST.recorded(self.call, self.wrt) if self.wrt else ON_HOST.forward(self.call)
        ).on_copies()

    def pullback(self, seeded: Positions) -> Routine:
        return ON_HOST.pullback(self.call, self.wrt, seeded)


class _Run:
    """One run of a call: its inputs as the subgraphs have left them, and the tape of their runs."""

    def __init__(self, call: Call, inputs: Sequence[Any]) -> None:
        self.inputs = list(inputs)
        self.tape: list[tuple[_Body, Any, frozenset[int]]] = []
        self._key: Any = inputs[-1] if call.draws else None
        self._written: frozenset[int] = frozenset()  # which no gradient reaches any more

    def step(self, body: _Body, arguments: Sequence[Any] = ()) -> Sequence[Any]:
        """The results of a subgraph, whose writes and draws the next one follows."""
        call, sources = body.call, body.sources
        closure = [self.inputs[i] for i in sources[len(arguments) :]]
        outputs = body.routine.run(*arguments, *closure, *self.keys_for(call))
        if body.wrt:
            self.tape.append((body, outputs[-1], self._written))
        for position, i in enumerate(call.writes, call.results):
            if i >= len(arguments):
                self.inputs[sources[i]] = outputs[position]
                self._written |= {sources[i]}
        return outputs[: call.results]

    def keys_for(self, call: Call) -> Sequence[Any]:
        if not call.draws:
            return ()
        key, self._key = self._key, self._key + np.array([0, call.draws], np.uint32)
        return (key,)


def _stacked(call: Call, rows: Sequence[Sequence[Any]], count: int) -> list[np.ndarray]:
    """The first outputs of a loop, with zeros for the steps that it did not take."""
    outputs = [np.zeros(x.shape, x.dtype) for x in call.outputs[:count]]
    for t, results in enumerate(rows):
        for output, row in zip(outputs, results, strict=True):
            output[t] = row
    return outputs


def _foreach(call: Call, run: _Run, body: _Body) -> Sequence[Any]:
    sequences, states = run.inputs[: body.states.start], [run.inputs[i] for i in body.states]
    shapes = [x.shape for x in body.call.inputs[: len(sequences)]]
    count, rows = call.results - len(states), []
    for t in range(call.attrs["steps"]):
        slices = [x[t, ...].reshape(shape) for x, shape in zip(sequences, shapes, strict=True)]
        results = run.step(body, [*slices, *states])
        rows.append(results[:count])
        states = list(results[count:])
    return [*_stacked(call, rows, count), *states]


def _while_loop(call: Call, run: _Run, test: _Body, body: _Body) -> Sequence[Any]:
    states: Sequence[Any] = run.inputs[: call.attrs["arguments"]]
    count = call.results - len(states)
    rows: list[Sequence[Any]] = []
    while run.step(test, states)[0] and len(rows) < call.attrs["steps"]:
        results = run.step(body, states)
        rows.append(results[:count])
        states = results[count:]
    return [*_stacked(call, rows, count), *states]


def _cond(call: Call, run: _Run, then: _Body, otherwise: _Body) -> Sequence[Any]:
    return run.step(then if run.inputs[0] else otherwise)


_FORWARD: dict[Any, Callable[..., Sequence[Any]]] = {
    FOREACH: _foreach,
    WHILE_LOOP: _while_loop,
    COND: _cond,
}


def _pull(call: Call, wrt: Positions, seeded: Positions, tape: Any, *operands: Any) -> list[Any]:
    """Take cotangents back along a run's tape. A branch is one step, whose results are all final."""
    seeds = dict(zip(seeded, operands[len(call.inputs) :], strict=True))
    sequences = call.attrs.get("sequences", 0)
    count = 0 if call.op is COND else call.results - call.attrs["arguments"] + sequences
    stacked = {i: x for i, x in seeds.items() if i < count}
    carried = {i: x for i, x in seeds.items() if i >= count}
    types = {i: call.inputs[i] for i in wrt}
    totals = {i: np.zeros(x.shape, "float32" if is_half(x) else x.dtype) for i, x in types.items()}
    for t, (body, saved, written) in reversed(list(enumerate(tape))):
        seeds, carried = {i: x[t, ...] for i, x in stacked.items()} | carried, {}
        if not seeds:
            break
        unread = [None] * len(body.call.inputs)
        # A copy, since a block's pullback empties its residuals, and the graph may be retained.
        gradients = body.pullback(tuple(seeds)).run(saved.copy(), *unread, *seeds.values())
        for i, gradient in zip(body.wrt, gradients, strict=True):
            if i < sequences:
                totals[i][t] = gradient.reshape(totals[i].shape[1:])
            elif i in body.states:
                carried[count + i - sequences] = gradient
            elif (source := body.sources[i]) not in written:
                totals[source] += gradient
    totals.update({i - count + sequences: x for i, x in carried.items() if call.op is not COND})
    return [totals[i].astype(x.dtype, copy=False) for i, x in types.items()]


def _summed(run: Callable[..., Any], parts: Sequence[Routine], times: float) -> Routine:
    """A routine that runs each of these so many times."""
    cost = times * sum(part.cost + _STEP_COST for part in parts)
    fused_cost = times * sum(part.fused_cost for part in parts)
    lone_calls = tuple(call for part in parts for call in part.lone_calls)
    return Routine(run, cost + _STEP_COST, fused_cost, lone_calls=lone_calls)


@maker(FOREACH, WHILE_LOOP, COND)
def _control_flow(call: Call) -> Routine | None:
    if call.attrs.get("steps", 0) > _MOST_STEPS:
        return None
    ready_for = functools.cache(functools.partial(_ready_for, call))
    return dataclasses.replace(ready_for(()), saving=None, pullback=None, ready_for=ready_for)


def _ready_for(call: Call, wrt: Positions) -> Routine:
    is_while, times = call.op is WHILE_LOOP, call.attrs.get("steps", 1 / 2)
    times = min(times, _USUAL_STEPS) if is_while else times
    subgraphs = enumerate(call.attrs["subgraphs"])
    bodies = [_Body(call, x, () if is_while and i == 0 else wrt) for i, x in subgraphs]

    def saving(*inputs: Any) -> list[Any]:
        run = _Run(call, inputs)
        results = _FORWARD[call.op](call, run, *bodies)
        return [*results, *(run.inputs[i] for i in call.writes), run.tape]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        parts = [x.pullback(differentiable_outputs(x.call)) for x in bodies if x.wrt]
        found = _summed(functools.partial(_pull, call, wrt, seeded), parts, times)
        return dataclasses.replace(found, reads=())

    found = _summed(lambda *inputs: saving(*inputs)[:-1], [x.routine for x in bodies], times)
    return dataclasses.replace(found, saving=saving, pullback=pullback)


@maker(CUSTOM_FUNCTION)
def _custom_function(call: Call) -> Routine:
    forward = _Body(call, call.attrs["subgraphs"][0])
    backward = call.attrs["subgraphs"][1].as_call(call.device)

    def saving(*inputs: Any) -> list[Any]:
        run = _Run(call, inputs)
        results = run.step(forward, inputs[: call.attrs["arguments"]])
        saved = *results[call.results :], *run.keys_for(backward)
        return [*results[: call.results], *(run.inputs[i] for i in call.writes), saved]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        routine = ON_HOST.forward(backward)

        def pull(saved: Sequence[Any], *operands: Any) -> list[Any]:
            seeds = dict(zip(seeded, operands[len(call.inputs) :], strict=True))
            cotangents = [
                seeds[i] if i in seeds else np.zeros(x.shape, x.dtype)
                for i, x in enumerate(call.outputs[: call.results])
            ]
            gradients = routine.run(*cotangents, *saved)
            return [
                gradients[i]
                if i < backward.results
                else np.zeros(call.inputs[i].shape, call.inputs[i].dtype)
                for i in wrt
            ]

        return dataclasses.replace(_summed(pull, [routine], 1), reads=())

    found = _summed(lambda *inputs: saving(*inputs)[:-1], [forward.routine], 1)
    return dataclasses.replace(found, saving=saving, pullback=pullback)
