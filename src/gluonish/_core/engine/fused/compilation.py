"""A planned graph as the one JAX function that XLA compiles."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.engine.fused.plan import Plan
from gluonish._core.ir import checks
from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port
from gluonish._core.ir.guards import GUARD, is_guarded
from gluonish._core.ir.rounding import rounded
from gluonish._core.ir.schedule import Schedule


def as_function(graph: Graph, plan: Plan) -> tuple[Callable[..., list[Any]], list[Any]]:
    """The function that takes and gives what ``plan`` says, and its abstract arguments.

    If a check fails, it gives the old contents of the donated inputs back.
    """
    schedule = Schedule(graph)
    stage = functools.partial(_stage, _ports_to_round(graph))

    def step(*arguments: Any) -> list[Any]:
        *arrays, floats, integers = arguments
        inputs = dict(zip(plan.arrays, arrays, strict=True))
        for positions, packed in ((plan.floats, floats), (plan.integers, integers)):
            for position, scalar in zip(
                positions, jnp.unstack(packed) if positions else (), strict=True
            ):
                inputs[position] = scalar.astype(graph.inputs[position].type.dtype)
        given = [inputs.get(i) for i in range(len(graph.inputs))]
        outputs, status = checks.collected([], schedule.run, given, stage)
        results = [outputs[i] for i in plan.order]
        if not plan.is_checked:
            return results
        has_failed = (status or checks.PASSED).number != 0
        for i, position in enumerate(plan.donated):
            if not is_guarded(graph.outputs[plan.order[i]]):
                results[i] = jnp.where(has_failed, inputs[position], results[i])
        return [*results, has_failed]

    abstract = [graph.inputs[i].type.abstract() for i in plan.arrays]
    for positions, dtype in ((plan.floats, plan.float_dtype), (plan.integers, np.int64)):
        abstract.append(jax.ShapeDtypeStruct((len(positions),), dtype) if positions else None)
    return step, abstract


def _ports_to_round(graph: Graph) -> set[Port]:
    """The results whose arithmetic XLA could merge with that of a reader, perhaps through copies."""
    merging: set[Port] = set()
    for node in reversed(graph.nodes):
        if node.inputs:
            edges = node.call.edges
            passed_on = (
                inputs for i, inputs in enumerate(edges.copied) if Port(node, i) in merging
            )
            merging.update(node.inputs[i] for i in edges.merging.union(*passed_on))
    found: set[Port] = set()
    varying = {port.node for port in graph.inputs}
    for node in graph.nodes:
        if node.op is CONSTANT:
            continue
        varies = [node.inputs[i].node in varying for i in node.call.edges.used]
        if any(varies):
            varying.add(node)
        for position in node.call.unrounded:
            if not (position in node.call.edges.sums and all(varies)):
                found.add(Port(node, position))
    return found & merging


def _stage(to_round: set[Port], node: Node, arguments: list[Any]) -> Sequence[Any]:
    if node.op is GUARD:
        return [checks.have_passed()]
    with jax.named_scope(node.scope or node.call.label):
        outputs = enumerate(node.call.stage(*arguments))
        return [rounded(x) if Port(node, i) in to_round else x for i, x in outputs]
