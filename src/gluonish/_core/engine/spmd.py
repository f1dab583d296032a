"""Pending graphs that run on a mesh, each as one program that XLA partitions over its devices."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax

from gluonish._core.base import stats, tuning
from gluonish._core.engine import execution
from gluonish._core.engine.fused.compilation import as_function
from gluonish._core.engine.fused.launch import Fused, spent_updates
from gluonish._core.engine.fused.plan import Plan, make_plan, updated_inputs
from gluonish._core.engine.program import Program, Structure
from gluonish._core.engine.stepwise.runners import Runner
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import Bundle
from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.lowering import lower
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import Physical
from gluonish._core.runtime.mesh import Mesh, layout_of, mesh_of, meshes_of


class MeshProgram(Program):
    """A graph with leaves on a mesh. It has an executable for each way in which they are laid out."""

    def __init__(self, structure: Structure, physical: Physical, leaves: int) -> None:
        super().__init__(structure, physical, leaves)
        self._by_layouts: dict[tuple[Any, ...], _MeshFused] = {}

    def chore(self, leaves: Sequence[Value]) -> None:
        """It is fused as it first runs, since the host would have to gather the data."""

    def _runner(self) -> Runner:
        return _ON_MESHES

    def _fused_for(self, leaves: Sequence[Value]) -> Fused | None:
        layouts = tuple([layout_of(leaf.data) for leaf in leaves])
        if layouts not in self._by_layouts:
            if not self._can_fuse() or (mesh := self._mesh_for(leaves)) is None:
                return None
            # An optimizer's state is on the host in the first step, and on the mesh after it.
            known = (x for x in self._by_layouts.values() if x.accepts(mesh, layouts))
            try:
                fused = next(known, None) or _fuse(self._graph, self._physical, leaves, mesh)
            except Exception:
                self._unfusable = True
                raise
            self._by_layouts[layouts] = fused
            self._count_variant()
        return self._by_layouts[layouts]

    def _mesh_for(self, leaves: Sequence[Value]) -> Mesh | None:
        """None if the leaves are on several meshes, so that each call must run on its own."""
        updated = updated_inputs(self._graph)  # such as an optimizer's state, which follows
        leading = (x.data for i, x in enumerate(leaves) if x.variable or i not in updated)
        mesh, *others = meshes_of(leading) or meshes_of(x.data for x in leaves)
        return None if others else mesh


def _run_call(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    return run_on_mesh(call, inputs) if meshes_of(inputs) else execution.run(call, inputs)


_ON_MESHES = Runner(_run_call)


def run_on_mesh(call: Call, given: Sequence[Any]) -> Sequence[Any]:
    """Compute one call's outputs on the last of its inputs' meshes: weights follow data in a call."""
    if backend.is_lost:
        raise backend.lost_error(call.label)
    mesh = meshes_of(given)[-1]
    inputs = list(map(mesh.adopted, given))
    executable = _compiled(call, mesh, tuple(map(layout_of, inputs)))
    stats.count["xla_ops"] += 1
    with jax.enable_x64(True), mesh.launching(_outline([call]), given) as results:
        results += executable(*inputs)
    return call.finish(results)


def _outline(calls: Iterable[Call]) -> str:
    """What a program does, in words that are the same in every process."""
    return "; ".join(f"{x.label} of {[getattr(y, 'shape', ()) for y in x.inputs]}" for x in calls)


@functools.lru_cache(maxsize=512)
def _compiled(call: Call, mesh: Mesh, layouts: tuple[Any, ...]) -> Any:
    abstract = [given.abstract() for given in call.inputs]
    return mesh.compile(call.stage_alone, abstract, (layouts, None))


def _fuse(graph: Graph, physical: Physical, leaves: Sequence[Value], mesh: Mesh) -> _MeshFused:
    """A pending graph as a program for a mesh. It prepacks no weights, which would have no layout."""
    given, results = _layouts(graph, leaves, mesh)
    with tuning.plain():  # XLA cannot split a kernel over devices
        lowered = lower(graph, physical.platform)
    plan = make_plan(lowered, spent_updates(graph, leaves))
    layouts = (
        [*(given[i] for i in plan.arrays), None, None],
        [results[i] for i in plan.order] + [None] * plan.is_checked,
    )
    executable = mesh.compile(*as_function(lowered, plan), layouts, len(plan.donated))
    outline = (
        f"{_outline(node.call for node in graph.nodes if node.inputs)}; {len(plan.order)} results"
    )
    return _MeshFused(plan, executable, physical, mesh, outline)


class _MeshFused(Fused):
    """The executable of a graph on a mesh, which moves its arguments to their layouts."""

    def __init__(
        self, plan: Plan, executable: Any, physical: Physical, mesh: Mesh, outline: str
    ) -> None:
        super().__init__(plan, executable, physical)
        self._outline = outline
        self._device = self._mesh = mesh
        self._layouts = executable.input_shardings[0][: len(plan.arrays)]

    def accepts(self, mesh: Mesh, layouts: Sequence[Any]) -> bool:
        """Whether leaves with these layouts can stay as they are, if they are on a mesh at all."""
        pairs = zip(self._plan.arrays, self._layouts, strict=True)
        return mesh is self._mesh and all(layouts[i] in (None, wanted) for i, wanted in pairs)

    def run(self, leaves: Sequence[Value], launch: list[Any]) -> bool:
        with self._mesh.launching(self._outline, (x.data for x in leaves)) as results:
            has_run = super().run(leaves, launch)
            results += launch[1:]
        return has_run

    def _arguments(self, leaves: Sequence[Value], copied: Sequence[int]) -> list[Any]:
        arguments = [leaves[i].data for i in self._plan.arrays]
        for i in copied:
            arguments[i] = self._mesh.put(arguments[i], self._layouts[i], copy=True)
        for i, (data, layout) in enumerate(zip(arguments, self._layouts, strict=True)):
            if layout_of(data) != layout:
                arguments[i] = self._mesh.put(data, layout)
        return arguments


def _layouts(graph: Graph, leaves: Sequence[Value], mesh: Mesh) -> tuple[list[Any], list[Any]]:
    """Those of a graph's inputs and of its outputs, with None where XLA may choose.

    A leaf keeps its layout, also when it is updated. A result or an updated leaf with a parameter's
    shape, such as its gradient or its optimizer's state, gets the parameter's.
    """
    given = [layout_of(x.data) if mesh_of(x.data) is mesh else None for x in leaves]
    by_shape = {
        leaf.type.shape: layout
        for leaf, layout in zip(leaves, given, strict=True)
        if leaf.variable is not None and layout is not None
    }
    results = [
        None if type(x.type) is Bundle else by_shape.get(x.type.shape) for x in graph.outputs
    ]
    for leaf, output in updated_inputs(graph).items():
        if leaves[leaf].variable is None or given[leaf] is None:
            given[leaf] = results[output] or given[leaf]
        results[output] = given[leaf]
    return given, results
