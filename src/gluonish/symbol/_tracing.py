"""Symbols inside a hybridized ``hybrid_forward``, each of which carries a traced array.

A call on such Symbols runs at once on their arrays, so the code can do all that it does
imperatively. Only around a parameter that waits for its shape, or a state of unknown batch size,
do steps pile up, until inference can settle them.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from gluonish._core.ir.graph import Graph, Port
from gluonish.symbol._inference import Inference, closed, open_shape_of
from gluonish.symbol._shape_rules import is_known
from gluonish.symbol._steps import Step, step_of


class _Mode(threading.local):
    keeps_steps = False
    on_run: Callable[[Step], None] | None = None


mode = _Mode()


@contextlib.contextmanager
def keeping_steps(on_run: Callable[[Step], None] | None = None) -> Iterator[None]:
    """Give every call on traced Symbols its step, in child blocks too, as export needs.

    ``on_run`` sees each step of an operator as soon as it has its arrays.
    """
    before, mode.keeps_steps, mode.on_run = (mode.keeps_steps, mode.on_run), True, on_run
    try:
        yield
    finally:
        mode.keeps_steps, mode.on_run = before


def array_at(port: Port) -> Any:
    """The traced array of a port, or None."""
    arrays = step_of(port).arrays
    return None if arrays is None else arrays[port.position]


def settle(ports: Sequence[Port]) -> bool:
    """Give arrays to as many of the steps behind ``ports`` as can be, and tell if all have."""
    waiting, ready = _frontier(ports)
    if not waiting:
        return True
    inference = None
    if any(not step.inputs for step in waiting):
        inference = Inference.from_arrays(waiting, {port: array_at(port) for port in ready})
    for step in waiting:
        inputs = [array_at(port) for port in step.inputs]
        shape: Any = inference and inference.shape(Port(step))
        if step.is_variable:
            if step.settle is not None and is_known(shape):
                step.arrays = [step.settle(shape)]
        elif open_shape_of(step.op.name, step.attrs) is not None:
            if is_known(shape):
                step.arrays = step.run([], **closed(step, shape))
        elif all(x is not None for x in inputs):
            step.arrays = step.run(inputs)
        if mode.on_run is not None and step.arrays is not None and not step.is_variable:
            mode.on_run(step)
    return all(step_of(port).arrays is not None for port in ports)


def _frontier(ports: Sequence[Port]) -> tuple[list[Step], list[Port]]:
    """The steps without arrays that ``ports`` need, in order, and the ports that those read."""
    ready, seen, unvisited = [], set(), list(ports)
    while unvisited:
        port = unvisited.pop()
        step = step_of(port)
        if step.arrays is not None:
            ready.append(port)
        elif step not in seen:
            seen.add(step)
            unvisited += step.inputs
    return cast("list[Step]", Graph(ready, ports).nodes) if seen else [], ready


def blockers(ports: Sequence[Port]) -> list[str]:
    """The names of the variables and states whose shapes ``ports`` wait for."""
    return [step.name for step in _frontier(ports)[0] if not step.inputs]
