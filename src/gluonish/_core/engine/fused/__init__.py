"""The fused tier: a whole pending graph as one XLA program, which is planned, compiled and launched."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gluonish._core.engine.executables import load_or_compile
from gluonish._core.engine.fused.compilation import as_function
from gluonish._core.engine.fused.launch import Fused
from gluonish._core.engine.fused.plan import Plan, make_plan
from gluonish._core.engine.prepacking import Prepacking, Step, split_prepacking
from gluonish._core.ir.derivatives import GRADIENTS
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.lowering import lower
from gluonish._core.runtime.compiler import OptLevel, compile_for
from gluonish._core.runtime.device import Physical


def fuse(graph: Graph, physical: Physical, updates: Mapping[int, int], level: OptLevel) -> Fused:
    """A pending graph as a program for one device, which may overwrite the inputs of ``updates``."""
    device = physical.jax_device

    def compile_graph() -> tuple[Any, tuple[Plan, list[Step]]]:
        trains = any(node.op is GRADIENTS for node in graph.nodes)
        subject = "a training step" if trains else "a network"
        lowered, steps = split_prepacking(lower(graph, physical.platform))
        plan = make_plan(lowered, updates)
        function, arguments = as_function(lowered, plan)
        donated = len(plan.donated)
        executable = compile_for(device, function, arguments, donated, level=level, subject=subject)
        return executable, (plan, steps)

    made_of = graph, list(updates.items()), level
    executable, (plan, steps) = load_or_compile(made_of, device, compile_graph)
    return Fused(
        plan, executable, physical, Prepacking(steps, len(graph.inputs)) if steps else None
    )
