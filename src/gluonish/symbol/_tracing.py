"""Symbols inside a hybridized ``hybrid_forward``, each of which carries a traced array.

A call on such Symbols runs at once on their arrays, so the code can do all that it does
imperatively. Only around a parameter that waits for its shape, or a state of unknown batch size,
do nodes pile up, until inference can settle them.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gluonish._core.ir.graph import Port, topological_order
from gluonish._ops.partial_shapes import is_known
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode, node_of
from gluonish.symbol._open_shapes import closed, open_shape_of


class _Mode(threading.local):
    keeps_nodes = False
    on_run: Callable[[SymbolNode], None] | None = None


mode = _Mode()


@contextlib.contextmanager
def keeping_nodes(on_run: Callable[[SymbolNode], None] | None = None) -> Iterator[None]:
    """Give every call on traced Symbols its node, in child blocks too, as export needs.

    ``on_run`` sees each node of an operator as soon as it has its arrays.
    """
    before, mode.keeps_nodes, mode.on_run = (mode.keeps_nodes, mode.on_run), True, on_run
    try:
        yield
    finally:
        mode.keeps_nodes, mode.on_run = before


def array_at(port: Port) -> Any:
    """The traced array of a port, or None."""
    arrays = node_of(port).arrays
    return None if arrays is None else arrays[port.position]


def settle(ports: Sequence[Port]) -> bool:
    """Give arrays to as many of the nodes behind ``ports`` as can be, and tell if all have."""
    waiting = _waiting(ports)
    if not waiting:
        return True
    inference = None
    if any(not node.inputs for node in waiting):
        read = (*ports, *(port for node in waiting for port in node.inputs))
        ready = {port: array_at(port) for port in read if node_of(port).arrays is not None}
        inference = Inference.from_arrays(waiting, ready)
    for node in waiting:
        inputs = [array_at(port) for port in node.inputs]
        shape: Any = inference and inference.shape(Port(node))
        if node.is_variable:
            if node.settle is not None and is_known(shape):
                node.arrays = [node.settle(shape)]
        elif open_shape_of(node.op.name, node.attrs) is not None:
            if is_known(shape):
                node.arrays = node.run([], **closed(node, shape))
        elif all(x is not None for x in inputs):
            node.arrays = node.run(inputs)
        if mode.on_run is not None and node.arrays is not None and not node.is_variable:
            mode.on_run(node)
    return all(node_of(port).arrays is not None for port in ports)


def _waiting(ports: Sequence[Port]) -> list[SymbolNode]:
    """The nodes without arrays that ``ports`` need, in order."""
    return topological_order(ports, is_outside=lambda node: node.arrays is not None)


def blockers(ports: Sequence[Port]) -> list[str]:
    """The names of the variables and states whose shapes ``ports`` wait for."""
    return [node.name for node in _waiting(ports) if not node.inputs]
