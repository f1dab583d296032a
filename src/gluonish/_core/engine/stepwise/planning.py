"""From a queue's code to a list of steps over numbered registers.

A plan may run just once, so it is made in a few microseconds a call, with no graph in between. An
instruction is ``(call, recorded, *slots)``, and its outputs take the next slots. The slots are the
first registers, and the leaves, whose slots are negative, are the last.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gluonish._core.base import tuning
from gluonish._core.engine.routine import Routine
from gluonish._core.engine.stepwise.runners import HostResiduals, Runner
from gluonish._core.ir.array_type import ABSENT, ArrayType, is_half
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import (
    ACCUMULATE,
    GRADIENTS,
    SEED,
    ZEROS,
    Positions,
    Request,
    differentiable_outputs,
)
from gluonish._core.runtime import allocator

Code = Sequence[tuple[Any, ...]]
_STEP_COST = 1.5  # microseconds


class Step(NamedTuple):
    """A routine, with the registers that it reads, fills and is the last to use."""

    run: Callable[..., Sequence[Any]]
    reads: Sequence[int]
    fills: Sequence[int]
    frees: Sequence[int]
    overwrites: Positions
    call: Call
    is_pullback: bool


@dataclasses.dataclass(slots=True, eq=False)
class Entry:
    """A call in a listing, or with ``seeded`` its pullback. With ``wrt``, it leaves ``residuals``."""

    call: Call
    reads: Sequence[int]
    fills: Sequence[int]
    recorded: bool = False
    wrt: Positions = ()
    seeded: Positions = ()
    residuals: int = 0


@dataclasses.dataclass(slots=True)
class Plan:
    """Steps in order.

    Attributes:
        registers: how many it uses, beside the leaves.
        needs: the registers that must be filled before it runs.
        summary: its costs and its lone calls, as those of a routine without a ``run``.
    """

    steps: list[Step]
    outputs: Sequence[int]
    registers: int
    needs: set[int]
    summary: Routine
    is_on_host: bool
    host_ops: int


class Listing:
    """Calls in the order in which they run, to which backward passes can be added."""

    def __init__(self, code: Code) -> None:
        self.entries: list[Entry] = []
        first = 0
        for call, recorded, *slots in code:
            end = first + len(call.outputs)
            self.entries.append(Entry(call, slots, range(first, end), recorded))
            first = end
        self.nothing, self.registers = first, first + 1  # one register always holds None

    def new(self, count: int) -> range:
        """So many further registers."""
        self.registers += count
        return range(self.registers - count, self.registers)

    def differentiate(self, entry: Entry, wrt: Iterable[int]) -> None:
        """Have an entry leave what the gradients of these inputs, too, will need."""
        if not entry.wrt:
            (entry.residuals,) = self.new(1)
        entry.wrt = tuple(sorted({*entry.wrt, *wrt})) if entry.wrt else tuple(wrt)

    def path(
        self, heads: Iterable[int], sources: Iterable[int], stops: Iterable[int] = ()
    ) -> dict[Entry, Positions]:
        """The entries between sources and heads, last first, with their inputs that are on the way."""
        active, stops, forward = set(sources), set(stops), []
        for entry in self.entries:
            if entry.recorded and not active.isdisjoint(entry.reads):
                outputs = {entry.fills[i] for i in differentiable_outputs(entry.call)} - stops
                wrt = tuple([i for i, x in enumerate(entry.reads) if x in active])
                forward.append((entry, wrt, outputs))
                active |= outputs
        reached, path = set(heads), {}
        for entry, wrt, outputs in reversed(forward):
            if not reached.isdisjoint(outputs):
                path[entry] = wrt
                reached.update([entry.reads[i] for i in wrt])
        return path


class Sweep:
    """The entries of one backward pass. Gradients are added up as they come, to free each soon."""

    def __init__(self, listing: Listing, moved: Mapping[int, int] | None = None) -> None:
        self.entries: list[Entry] = []
        self._listing, self._moved = listing, moved or {}
        self._terms: dict[int, list[int]] = {}

    def add(self, register: int, term: int, given: ArrayType) -> None:
        """Add ``term`` to the cotangent of a register of this type."""
        terms = self._terms.setdefault(register, [])
        terms.append(term)
        if len(terms) > 1 and not is_half(given):  # whose running total would stall
            self.total(register, given)

    def total(self, register: int, given: ArrayType) -> int:
        """The register of a register's cotangent."""
        terms = self._terms.setdefault(register, [])
        if len(terms) > 1:
            terms[:] = [self._emit(specialize(ACCUMULATE, {}, [given] * len(terms)), terms.copy())]
        return terms[0] if terms else self.filled(ZEROS, given)

    def filled(self, op: Any, given: ArrayType) -> int:
        """The register of a new array of ones or zeros."""
        return self._emit(specialize(op, {"like": given}, (), given.device), ())

    def _emit(self, call: Call, reads: Sequence[int]) -> int:
        self.entries.append(entry := Entry(call, reads, self._listing.new(1)))
        return entry.fills[0]

    def pull(self, path: Mapping[Entry, Positions], stops: Iterable[int] = ()) -> None:
        """Take the cotangents back along a path."""
        terms, moved, stops = self._terms, self._moved, set(stops)
        for entry, wrt in path.items():
            call, reads, fills = entry.call, entry.reads, entry.fills
            outputs = differentiable_outputs(call)
            if not (seeded := [i for i in outputs if fills[i] in terms and fills[i] not in stops]):
                continue
            cotangents = [self.total(fills[i], call.outputs[i]) for i in seeded]
            inputs = [moved.get(x, x) for x in reads] if moved else reads
            gradients = self._listing.new(len(entry.wrt))
            operands = [entry.residuals, *inputs, *cotangents]
            self.entries.append(Entry(call, operands, gradients, False, entry.wrt, tuple(seeded)))
            for position, gradient in zip(entry.wrt, gradients, strict=True):
                if position in wrt:
                    self.add(reads[position], gradient, call.inputs[position])


def plan(code: Code, outputs: Sequence[int], kept: Mapping[int, Positions], runner: Runner) -> Plan:
    """The steps that give some slots of a queue's code, and then residuals.

    ``kept`` has the first slot of each call whose residuals are wanted, and the inputs that they serve.
    """
    listing, residuals = Listing(code), []
    paths = {}
    for entry in listing.entries:
        if entry.call.op is GRADIENTS:
            heads, _, sources, stops = Request.split(entry.reads, entry.call.attrs)
            paths[entry] = listing.path(heads, sources, stops)
            for forward, wrt in paths[entry].items():
                listing.differentiate(forward, wrt)
    keeping = [x for x in listing.entries if x.fills and x.fills[0] in kept] if kept else ()
    for entry in keeping:
        listing.differentiate(entry, kept[entry.fills[0]])
        entry.wrt = kept[entry.fills[0]]
        residuals.append(entry.residuals)
    entries, moved = _expanded(listing, paths) if paths else (listing.entries, {})
    found = scheduled(entries, [*(moved.get(x, x) for x in outputs), *residuals], listing, runner)
    for entry in keeping:
        if not runner.saves_for_xla(entry.call):
            register = (entry.residuals,)
            found.steps.append(Step(_wrap, register, register, (), (), entry.call, True))
    return found


def _wrap(residuals: Any) -> Sequence[Any]:
    return [HostResiduals(residuals)]


def _expanded(
    listing: Listing, paths: Mapping[Entry, Mapping[Entry, Positions]]
) -> tuple[list[Entry], dict[int, int]]:
    """The entries with a sweep in the place of each request, and the registers of its results."""
    entries: list[Entry] = []
    moved: dict[int, int] = {}
    for entry in listing.entries:
        if entry not in paths:
            if moved and not moved.keys().isdisjoint(entry.reads):
                entry = dataclasses.replace(entry, reads=[moved.get(x, x) for x in entry.reads])
            entries.append(entry)
            continue
        sweep, attrs = Sweep(listing, moved), entry.call.attrs
        slots, types = Request.split(entry.reads, attrs), Request.split(entry.call.inputs, attrs)
        for head, seed, given, seed_type in zip(*slots[:2], *types[:2], strict=True):
            ones = seed_type is ABSENT
            sweep.add(head, sweep.filled(SEED, given) if ones else moved.get(seed, seed), given)
        sweep.pull(paths[entry], slots.stops)
        moved.update(zip(entry.fills, map(sweep.total, slots.sources, types.sources), strict=True))
        entries += sweep.entries
    return entries, moved


def scheduled(
    entries: Sequence[Entry],
    outputs: Sequence[int],
    listing: Listing,
    runner: Runner,
) -> Plan:
    """The plan of those entries that the outputs need."""
    needed, steps, summary = {*outputs, listing.nothing}, [], Routine(_wrap, 0, 0)
    cost = fused_cost = 0.0
    memory = 0
    lone_calls: list[Call] = []
    for entry in reversed(entries):
        call, reads, fills = entry.call, entry.reads, entry.fills
        if entry.wrt and not entry.seeded:
            fills = (*fills, entry.residuals)
        if needed.isdisjoint(fills):
            continue
        if entry.seeded:
            routine = runner.pullback(call, entry.wrt, entry.seeded)
            if (read := routine.reads) is not None:
                reads = list(reads)
                for position in range(len(call.inputs)):
                    if position not in read:
                        reads[position + 1] = listing.nothing
        elif entry.wrt:
            routine = runner.recorded(call, entry.wrt)
        else:
            routine = runner.forward(call)
        frees = tuple([x for x in (*reads, *fills) if x not in needed])
        needed.update(reads)
        is_pullback = bool(entry.seeded)
        steps.append(
            Step(routine.run, tuple(reads), fills, frees, routine.overwrites, call, is_pullback)
        )
        cost += routine.cost + _STEP_COST
        fused_cost += routine.fused_cost
        lone_calls += routine.lone_calls
        memory += call.outputs[0].bytes
    summary.cost, summary.fused_cost, summary.lone_calls = cost, fused_cost, tuple(lone_calls)
    if runner.is_on_host and tuning.is_tuned():
        allocator.expect_many(memory)
    host_ops = max(len(steps) - len(lone_calls), 0) if runner.is_on_host else 0
    return Plan(
        steps[::-1], outputs, listing.registers, needed, summary, runner.is_on_host, host_ops
    )
