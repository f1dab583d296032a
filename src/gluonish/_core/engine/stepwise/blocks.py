"""The routine of a hybridized block, which steps through the block's own calls."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.engine.stepwise.overwriting import LEAST_BYTES, handed_over
from gluonish._core.engine.stepwise.planning import Entry, Listing, Plan, Sweep, scheduled
from gluonish._core.engine.stepwise.runners import ON_HOST
from gluonish._core.engine.stepwise.running import run_steps
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions, differentiable_outputs
from gluonish._core.ir.lowering import BLOCK, RECOMPUTED_BLOCK


@maker(BLOCK, RECOMPUTED_BLOCK)
def _block(call: Call) -> Routine:
    # It is planned when it is known which gradients are wanted.
    planned = functools.cache(lambda wrt: _differentiated(call, wrt) if wrt else _plain(call))
    return Routine(lambda *inputs: planned(()).on_copies().run(*inputs), 0, 0, ready_for=planned)


def _plain(call: Call) -> Routine:
    code, constants, outputs = call.captured.code
    listing = Listing(code)
    large = {~i for i in call.writes if call.inputs[i].bytes >= LEAST_BYTES}
    entries = _fallible_first(listing.entries) if large else listing.entries
    plan = scheduled(entries, outputs, listing, ON_HOST)
    changed = sorted(large & _overwritten(plan)) if large else []

    def run(*inputs: Any) -> list[Any]:
        registers = [*[None] * plan.registers, *constants, *inputs[::-1]]
        return run_steps(plan, registers, handed_over(registers, changed))

    return dataclasses.replace(plan.summary, run=run, overwrites=tuple([~x for x in changed]))


def _may_fail(call: Call) -> bool:
    return call.is_checked or call.calls_back


def _fallible_first(entries: Sequence[Entry]) -> list[Entry]:
    """A block fails as a whole, so what may fail has to come before any write in place."""
    needed: set[int] = set()
    early: set[Entry] = set()
    for entry in reversed(entries):
        if _may_fail(entry.call) or not needed.isdisjoint(entry.fills):
            early.add(entry)
            needed.update(entry.reads)
    return sorted(entries, key=lambda entry: entry not in early)


def _overwritten(plan: Plan) -> set[int]:
    """The registers that steps overwrite, of those steps after which none may fail."""
    found: set[int] = set()
    for step in reversed(plan.steps):
        found.update({step.reads[i] for i in step.overwrites}.intersection(step.frees))
        if _may_fail(step.call):
            break
    return found


def _differentiated(call: Call, wrt: Positions) -> Routine:
    """A block whose residuals are its registers, of which those that no pullback reads are empty."""
    code, constants, outputs = call.captured.code
    listing, heads = Listing(code), differentiable_outputs(call)
    path = listing.path([outputs[i] for i in heads], [~i for i in wrt])
    for entry, inputs in path.items():
        listing.differentiate(entry, inputs)
    seeds = dict(zip(heads, listing.new(len(heads)), strict=True))
    shared = listing.registers

    @functools.cache
    def backward(seeded: Positions) -> Plan:
        own = Listing(())
        own.nothing, own.registers = listing.nothing, shared
        sweep = Sweep(own)
        for i in seeded:
            sweep.add(outputs[i], seeds[i], call.outputs[i])
        sweep.pull(path)
        gradients = [sweep.total(~i, call.inputs[i]) for i in wrt]
        return scheduled(sweep.entries, gradients, own, ON_HOST)

    kept = [x for x in backward(heads).needs if x < shared]
    forward = scheduled(listing.entries, [*outputs, *kept], listing, ON_HOST)
    forward.outputs = outputs

    def saving(*inputs: Any) -> list[Any]:
        registers = [*[None] * shared, *constants, *inputs[::-1]]
        return [*run_steps(forward, registers), registers]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        plan = backward(seeded)

        def run(saved: list[Any] | None, *operands: Any) -> list[Any]:
            inputs, cotangents = operands[: len(call.inputs)], operands[len(call.inputs) :]
            saved = saved or saving(*inputs)[-1]
            registers = [*saved[:shared], *[None] * (plan.registers - shared), *saved[shared:]]
            for i, cotangent in zip(seeded, cotangents, strict=True):
                registers[seeds[i]] = cotangent
            saved.clear()  # so that each array goes as soon as its pullback has run
            return run_steps(plan, registers)

        consuming: dict[str, Any] = {"reads": (), "overwrites": (0,)} if keeps else {}
        return dataclasses.replace(plan.summary, run=run, **consuming)

    def run(*inputs: Any) -> list[Any]:
        return saving(*inputs)[:-1]

    keeps = call.op is BLOCK
    found = dataclasses.replace(forward.summary, run=run, pullback=pullback)
    return dataclasses.replace(found, saving=saving) if keeps else found
