"""The deferred engine: operators wait in a queue until a value is read or a step ends."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import count, islice, repeat
from typing import Any

import jax
import numpy as np

from gluonish._core.base.errors import check_choice
from gluonish._core.base.state import thread
from gluonish._core.engine.holding import HeldInputError, is_held
from gluonish._core.engine.program import Program, ProgramCache, Structure
from gluonish._core.engine.spmd import MeshProgram
from gluonish._core.engine.tape import TapeNode
from gluonish._core.engine.value import Failure, Value, references
from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.call import Call
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import Physical
from gluonish._core.runtime.mesh import layout_of, whole

# A queue that nobody reads is run when it holds this many calls, or when it alone keeps alive so
# many bytes of inputs beyond its largest two.
MAX_PENDING = 4096
MAX_HOARDED = 32 << 20

_slot_of = operator.attrgetter("slot")
(_FORSAKEN,) = references({object(): 0})  # the count of a leaf that only its queue holds

ENGINE_TYPES = ("ThreadedEnginePerDevice", "ThreadedEngine", "NaiveEngine")


class UrgentError(Exception):
    """Tells ``submit`` that a call cannot wait in a queue."""


class _Engine:
    """What all threads share.

    Attributes:
        lock: held while a queue is changed or run.
        writing: held from reading an array to writing it, and so taken before ``lock``.
    """

    def __init__(self) -> None:
        chosen = os.environ.get("MXNET_ENGINE_TYPE", "").strip() or ENGINE_TYPES[0]
        self.naive = check_choice("MXNET_ENGINE_TYPE", chosen, ENGINE_TYPES) == "NaiveEngine"
        self.lock, self.writing = threading.RLock(), threading.RLock()
        self.programs = ProgramCache()
        self.queues: list[weakref.ref[Queue]] = []

    def busy_queues(self) -> list[Queue]:
        """The queues, of all threads, that hold anything."""
        return [queue for ref in self.queues.copy() if (queue := ref())]


engine = _Engine()


class Queue:
    """One thread's pending operators for one physical device.

    The queue is the pending graph in a form that is cheap to extend and to hash. Each
    instruction is ``(call, recorded, *slots)``, where slot ``n`` is the n-th output made in this
    queue and slot ``~n`` its n-th leaf, a value that existed before. Outputs are held weakly,
    so that only those which somebody can still read leave the program.
    """

    def __init__(self, physical: Physical) -> None:
        self._physical = physical
        self.flushes_subnormals = physical.platform == "cpu"
        self._launch: list[Any] = []
        self._withheld: Failure | None = None  # why an array was not updated
        self._reset()
        engine.queues.append(weakref.ref(self, engine.queues.remove))

    def _reset(self) -> None:
        self.code: list[tuple[Any, ...]] = []
        self._outputs: list[weakref.ref[Value]] = []
        self._leaves: dict[Value, int] = {}  # with their slots
        self._costly: list[tuple[int, weakref.ref[TapeNode]]] = []
        self.room = MAX_HOARDED  # in bytes, until ``make_room`` is due
        self.awaits_backward = False
        self._on_mesh = False  # whether any leaf is

    def add(self, call: Call, inputs: Sequence[Value], recorded: bool = False) -> list[Value]:
        """Append a call, and return its pending outputs. This is the engine's hottest code."""
        with engine.lock:
            code, refs, leaves = self.code, self._outputs, self._leaves
            length, first, known = len(code), len(refs), len(leaves)
            try:
                instruction, fresh, taken = [call, recorded], ~known, 0
                for value in inputs:
                    if value.producer is self:
                        instruction.append(value.slot)
                    else:
                        if not value.sent:
                            self._admit(value)
                        slot = leaves.setdefault(value, fresh)
                        if slot == fresh:
                            fresh -= 1
                            taken += value.type.bytes
                        instruction.append(slot)
                types = call.outputs
                if len(types) == 1:
                    outputs = [output := Value(types[0], None, self, first)]
                    refs.append(weakref.ref(output))
                else:
                    outputs = list(map(Value, types, repeat(None), repeat(self), count(first)))
                    refs += map(weakref.ref, outputs)
                code.append(tuple(instruction))
            except BaseException:  # a failed input, or Ctrl-C
                del code[length:], refs[first:]
                self._leaves = dict(islice(leaves.items(), known))
                raise
            self.room = self.room - taken if length + 1 < MAX_PENDING else 0
            if recorded:
                self.awaits_backward = True
        return outputs

    def _admit(self, leaf: Value) -> None:
        if leaf.producer is not None:
            if is_held(leaf):
                raise HeldInputError
            leaf.compute()
        if leaf.is_lent or (leaf.is_subnormal and self.flushes_subnormals):
            raise UrgentError
        if type(leaf.data) is not np.ndarray and leaf.type.device and layout_of(leaf.data):
            self._on_mesh = True

    def make_room(self) -> None:
        """Run the queue if it is too long, or keeps too much alive that is otherwise garbage."""
        with engine.lock:
            counts = references(self._leaves)
            # No variable may hold a leaf during the run, or that could not be overwritten.
            pairs = zip([leaf.type.bytes for leaf in self._leaves], counts, strict=True)
            sizes = sorted(size for size, count in pairs if count == _FORSAKEN)
            self.room = MAX_HOARDED
        if len(self.code) >= MAX_PENDING or sum(sizes[:-2]) > MAX_HOARDED:
            self.run()
        self._raise_withheld()

    def _unreported(self) -> Failure | None:
        return None if self._withheld is None or self._withheld.is_reported else self._withheld

    def _raise_withheld(self) -> None:
        if self._withheld is not None and (failure := self._unreported()):
            failure.produce()

    @property
    def is_checked(self) -> bool:
        """Whether any pending call can fail for the values in its arrays."""
        return any(instruction[0].is_checked for instruction in self.code)

    def keep_residuals(self, node: TapeNode, first_output: Value) -> None:
        """Have a costly call leave residuals on its node, if that is unreleased when it runs."""
        with engine.lock:
            if first_output.producer is self:
                self._costly.append((first_output.slot, weakref.ref(node)))

    def hand_over(self, value: Value) -> None:
        """Deliver the output at ``value.slot`` to ``value``, and not to the one made for it."""
        self._outputs[value.slot] = weakref.ref(value)

    def produce(self, value: Value) -> None:
        self.run()
        self._raise_withheld()
        own = thread.state.queues
        if len(own) > 1 and own.get(self._physical) is self:
            cut()  # other devices work while this one is waited for

    def run(self) -> Failure | None:
        """Compute every pending value that is still alive, and return a failure if any had one."""
        while True:
            with engine.lock:
                outcome = self._attempt()
            if not callable(outcome):
                return outcome
            outcome()  # while other threads run on

    def _attempt(self) -> Failure | Callable[[], object] | None:
        """``run``, or else give the slow work that must come first."""
        if not self.code:
            return self._unreported()
        live = list(filter(None, map(operator.call, self._outputs)))
        slots = tuple(map(_slot_of, live))
        kept, withheld = [], None
        for first, node_ref in self._costly:
            node = node_ref()
            if node is not None and node.inputs and (wrt := node.differentiable_inputs()):
                live.append(residuals := Value(ABSENT, None, self))
                node.saved = residuals, wrt
                kept.append((first, wrt))
        try:
            if live:
                key, leaves = (tuple(self.code), slots, tuple(kept), self._on_mesh), [*self._leaves]
                program = engine.programs.get(key, lambda: self._program(Structure(*key)))
                if chore := program.chore(leaves):
                    return chore
                withheld = program.run(leaves, self._launch)
        except BaseException:
            # Before the launch, all stays pending. After it, the results must not be lost.
            if len(self._launch) == 2:
                self._deliver(live)
            raise
        try:
            failure = self._deliver(live)
        except BaseException:
            self._deliver(live)
            raise
        if withheld is not None:
            self._withheld, self.room = withheld, 0  # at the latest, the next call raises it
            for value in live:
                value.shared = True  # it may be on the data of the value that it follows
        return (self._withheld and self._unreported()) or failure

    def _deliver(self, live: list[Value]) -> Failure | None:
        failure = None
        if len(self._launch) == 2:
            order, results = self._launch
            for value, result in zip(map(live.__getitem__, order), results, strict=False):
                if type(result) is Failure:
                    failure = value.producer = result
                else:
                    value.data = result
                    value.producer = None
                    value.sent = type(result) is not np.ndarray
            if self._on_mesh:  # so that ``_admit`` sees each use of them
                for value in live:
                    value.sent = False
        self._reset()
        self._launch = []
        return failure

    def _program(self, structure: Structure) -> Program:
        kind = MeshProgram if self._on_mesh else Program
        return kind(structure, self._physical, len(self._leaves))

    def __len__(self) -> int:
        return len(self.code)


def relocate(value: Value, place: Any) -> None:
    """Move a computed value's data to a layout on a mesh, or back to its own JAX device."""
    with engine.lock:
        readers = [queue for queue in engine.busy_queues() if value in queue._leaves]
        data = backend.transfer(whole(value.data), place, copy=True)
        if layout_of(data):
            for queue in readers:
                queue._on_mesh = True
        else:  # they expect to find a mesh
            _run_all(readers)
        value.data, value.sent, value.shared, value.is_lent = data, False, False, False


def lend(value: Value) -> None:
    """Let another library write to a value's data. A call that reads it then runs at once."""
    with engine.lock:
        for queue in engine.busy_queues():
            if value in queue._leaves:
                queue.run()
        backend.wait_for_all()
        value.is_lent, value.sent = True, False


def flush() -> None:
    """Launch this thread's pending work, without waiting for it. A training step ends with this."""
    _run_all(list(thread.state.queues.values()))


def flush_checked() -> None:
    """``flush``, if any pending call has checks. What follows can then overwrite its arrays."""
    _run_all([queue for queue in thread.state.queues.values() if queue.is_checked])


def cut() -> None:
    """Start a new program here, unless that would part a forward pass from its backward pass.

    Loops call this at the same place in each turn, so that each turn is the same program.
    """
    for queue in thread.state.queues.values():
        if queue.code and not queue.awaits_backward:
            queue.run()


def waitall() -> None:
    """Wait until all pending work of all threads is done, and raise the first error in it.

    Examples:
        >>> y = np.ones((100, 100)) @ np.ones((100, 100))
        >>> npx.waitall()
        >>> mx.engine.stats()["pending"]
        0
    """
    _run_all(engine.busy_queues())
    with engine.lock:
        try:
            backend.wait_for_all()
        except jax.errors.JaxRuntimeError as error:
            raise Failure(error).error from error


def _run_all(queues: list[Queue]) -> None:
    failure = None
    for queue in queues:
        failure = queue.run() or failure
    if failure is not None:
        failure.produce()
