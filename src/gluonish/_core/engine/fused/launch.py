"""Launching a fused program: feeding it, and letting it overwrite what nobody else can see."""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.engine.borrowing import hand_to_xla
from gluonish._core.engine.fused.plan import Plan, updated_inputs
from gluonish._core.engine.prepacking import Prepacking
from gluonish._core.engine.value import Value, references
from gluonish._core.ir.graph import Graph
from gluonish._core.runtime import allocator, backend
from gluonish._core.runtime.compiler import host_memory
from gluonish._core.runtime.device import Physical

_data_of, _is_shared = operator.attrgetter("data"), operator.attrgetter("shared")
_UNSETTLED_RUNS = 3
_AS_IT_IS = contextlib.nullcontext()
_on_host = {np.ndarray}.__contains__
# The count of a leaf that nothing will read after the program has: the queue and ``leaves`` hold it.
_SPENT = references([object()])[0] + 1


def spent_updates(graph: Graph, leaves: Sequence[Value]) -> dict[int, int]:
    """Those of a pending graph's ``updated_inputs`` whose old value nothing else can read."""
    updates = updated_inputs(graph)
    counts = references(map(leaves.__getitem__, updates))
    pairs = zip(updates.items(), counts, strict=True)
    return dict(update for update, count in pairs if count == _SPENT)


class Fused:
    """An executable with its plan, ready to run on the leaves of a queue.

    A run that fails must leave the leaves whole, so memory is asked for before the launch.
    """

    def __init__(
        self,
        plan: Plan,
        executable: Callable[..., Any],
        physical: Physical,
        prepacking: Prepacking | None = None,
    ) -> None:
        self._plan, self._executable, self._prepacking = plan, executable, prepacking
        self._device: Any = physical.jax_device
        self._memory = host_memory(executable, physical.platform)
        self._unsettled_runs = _UNSETTLED_RUNS

    def run(self, leaves: Sequence[Value], launch: list[Any]) -> bool:
        """Fill ``launch`` with the outputs' positions, and then the results in that order.

        If a check fails, give False, and leave ``launch`` empty and the leaves as they were.
        """
        _, donated, floats, integers, order, awaited, is_checked, is_wide, dtype = self._plan
        copied = _still_seen(leaves, donated)
        if self._prepacking is not None:
            leaves = [*leaves, *self._prepacking.results(leaves)]
        arguments = self._arguments(leaves, copied)
        arguments += (
            np.array([leaves[i].data for i in floats], dtype) if floats else None,
            np.array([leaves[i].data for i in integers], np.int64) if integers else None,
        )
        if self._unsettled_runs:
            self._unsettled_runs -= 1
            allocator.tidy(self._memory)
        allocator.check_room(self._memory)
        launch[:] = [order]
        with jax.enable_x64(True) if is_wide else _AS_IT_IS:
            # No Python runs between the launch and the storing of its results, so Ctrl-C cannot
            # strike when the donated leaves are gone and their successors not yet kept.
            launch.extend(itertools.starmap(self._executable, (arguments,)))
        if awaited is not None:
            backend.launched(self._device, launch[-1][awaited])
        if is_checked and np.asarray(launch[-1][-1]):  # quicker than JAX's own bool()
            for i, (position, data) in enumerate(zip(donated, launch[-1], strict=False)):
                if i not in copied:
                    leaves[position].data = data
            launch.clear()
        return bool(launch)

    def _arguments(self, leaves: Sequence[Value], copied: Sequence[int]) -> list[Any]:
        arrays = list(map(leaves.__getitem__, self._plan.arrays))
        for leaf in itertools.compress(arrays, map(_on_host, map(type, map(_data_of, arrays)))):
            hand_to_xla(leaf, self._device)
        arguments = list(map(_data_of, arrays))
        for i in copied:
            arguments[i] = backend.transfer(arguments[i], self._device, copy=True)
        return arguments


def _still_seen(leaves: Sequence[Value], donated: Sequence[int]) -> Sequence[int]:
    """The positions of the donated arguments that must be copied, since others can read them."""
    counts = references(map(leaves.__getitem__, donated))
    shared = list(map(_is_shared, map(leaves.__getitem__, donated)))
    if max(counts, default=0) <= _SPENT and not any(shared):
        return ()
    return [i for i, count in enumerate(counts) if count > _SPENT or shared[i]]
