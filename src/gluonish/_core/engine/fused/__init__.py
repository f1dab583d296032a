"""The fused tier: a whole pending graph as one XLA program, which is planned, compiled and launched."""

from __future__ import annotations

from collections.abc import Sequence

from gluonish._core.engine.fused.compilation import as_function
from gluonish._core.engine.fused.launch import Fused, spent_updates
from gluonish._core.engine.fused.plan import make_plan
from gluonish._core.engine.fused.prepacking import Prepacking
from gluonish._core.engine.value import Value
from gluonish._core.ir.derivatives import GRADIENTS
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.lowering import lower
from gluonish._core.runtime.compiler import OptLevel, compile_for
from gluonish._core.runtime.device import Physical


def fuse(graph: Graph, physical: Physical, leaves: Sequence[Value], level: OptLevel) -> Fused:
    """A pending graph as a program for one device. ``leaves`` are the inputs of its first run."""
    trains = any(node.op is GRADIENTS for node in graph.nodes)
    subject = "a training step" if trains else "a network"
    prepacking = Prepacking(lower(graph, physical.platform))
    plan = make_plan(prepacking.graph, spent_updates(graph, leaves))
    function, arguments = as_function(prepacking.graph, plan)
    executable = compile_for(
        physical.jax_device, function, arguments, len(plan.donated), level=level, subject=subject
    )
    return Fused(plan, executable, physical, prepacking or None)
