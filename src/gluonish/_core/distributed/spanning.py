"""Where a worker's own computation meets that on a mesh over all workers.

Workers read different values at different times, so their queues differ. Work on the mesh therefore never
waits in those. Its own queues run at the end of a block that all workers enter ``together``.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.base.state import ThreadState, process, scope, thread
from gluonish._core.distributed import handshake
from gluonish._core.distributed.job_mesh import JobMesh
from gluonish._core.engine.queue import flush
from gluonish._core.engine.tape import TapeNode, Variable
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import array_type
from gluonish._core.ir.call import Call
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device
from gluonish._core.runtime.mesh import mesh_of, meshes_of
from gluonish._core.tracing import backward, nests
from gluonish._core.tracing.array import wrap
from gluonish._core.tracing.dispatch import apply

_SAME_SHAPES = "pad all workers' batches to the same sizes, but for the number of samples"


def mesh_over(devices: tuple[Any, ...]) -> JobMesh:
    """The mesh of these devices of all workers."""
    process.on_job_mesh = _apply_outside
    return JobMesh.over(devices)  # type: ignore[no-any-return]


@contextlib.contextmanager
def together(mesh: JobMesh) -> Iterator[None]:
    """A block whose calls all workers make alike, and which have run when it ends."""
    if thread.state.mesh is mesh:
        yield
        return
    mesh.refusal = None
    with scope(mesh=mesh, queues={}):
        try:
            yield
        except Exception:  # what it has written must not stay pending
            with contextlib.suppress(MXNetError):
                flush()
            raise
        flush()


@contextlib.contextmanager
def agreed(
    mesh: JobMesh, action: str, items: Sequence[str], number: float, device: Device, **fix: str
) -> Iterator[list[float]]:
    """``together``, after a handshake whose numbers it gives. All draw from worker 0's stream."""
    own, shared = rng.stream(device), rng.Stream()
    positions, numbers = handshake.agree(
        handshake.Proposal(action, items, own.position, **fix), number
    )
    shared.position = positions[0]
    try:
        with scope(random_stream=shared), together(mesh):
            yield numbers
    finally:
        own.take(shared.position - positions[0])


def _apply_outside(state: ThreadState, call: Call, values: list[Value]) -> list[Value] | None:
    """A call that reads the mesh outside ``together``; None for any other.

    It stays on the mesh if it needs nothing of one worker's own. Otherwise each takes whole copies.
    """
    meshes = [] if state.capture is not None else meshes_of(x.data for x in values)
    mesh = next((x for x in meshes if isinstance(x, JobMesh)), None)
    if mesh is None or state.mesh is mesh:
        return None
    is_recorded = state.recording and any(x.is_tracked for x in values)
    is_alone = all(mesh_of(x.data) is mesh for x in values if x.type.device)
    if not is_recorded and (is_alone or not call.results):
        with together(mesh):
            return apply(state, call, values)
    return apply(
        state, call, [_gathered(mesh, x) if mesh_of(x.data) is mesh else x for x in values]
    )


def _gathered(mesh: JobMesh, value: Value) -> Value:
    """This worker's copy of a value on the mesh, whose gradient is summed over the workers."""
    copy, layout = Value(value.type, mesh.own_copy(value.data, _home(value))), value.data.sharding

    def pullback(cotangents: list[Any]) -> list[Any]:
        if thread.state.mesh is mesh:  # where it is that of all workers' samples already
            return cotangents
        return [_like(cotangents[0], mesh.total(_data(cotangents[0]), layout))]

    if thread.state.recording and value.is_tracked:
        TapeNode(_first_order(pullback), [value], [copy])
    return copy


class JointCall:
    """One call of a function on all workers' batches, of whose results each takes its own samples'.

    To a worker's tape it is one node, whose pullback is another such meeting.

    Args:
        mesh: where it runs.
        axis: that of the samples, in arguments and results.
    """

    def __init__(self, mesh: JobMesh, axis: int) -> None:
        self._mesh, self._axis = mesh, axis
        self._sizes: list[int] = []  # of the workers' batches

    def run(self, function: Callable[..., Any], arguments: Any) -> Any:
        """``function(*arguments)``. The first array's samples count, with all others of that number."""
        mesh, axis, given = self._mesh, self._axis, list[Any]()
        structure = nests.flatten(arguments, given)
        if any(x._is_sparse for x in given):
            raise UnsupportedError("a mesh over several workers takes only dense arrays.")
        own = [x for x in given if mesh_of(x._read().compute()) is not mesh]
        first = next((x for x in own if x.ndim > axis), None)
        size = -1 if first is None else first.shape[axis]
        batches = {id(x) for x in own if x.shape[axis : axis + 1] == (size,)}
        lines = [self._line(x, id(x) in batches) for x in own]
        device = given[0].device if given else Device(mesh.platform)
        with agreed(mesh, "call a block", lines, size, device, fix=_SAME_SHAPES) as sizes:
            self._sizes = list(map(int, sizes))
            inner = {id(x): self._entered(x, id(x) in batches) for x in own}
            result = function(*nests.unflatten(structure, (inner.get(id(x), x) for x in given)))
            structure = nests.flatten(result, heads := list[Any]())
            heads = [x.copy() if x._view else x for x in heads]
        outputs = list(map(self._left, heads))
        if thread.state.recording:
            self._record({inner[id(x)]._variable: x for x in own}, batches, heads, outputs)
        return nests.unflatten(structure, iter(outputs))

    def _line(self, x: Any, is_batch: bool) -> str:
        sizes = ["n" if is_batch and i == self._axis else str(n) for i, n in enumerate(x.shape)]
        return f"an input of {x.dtype} ({', '.join(sizes)})"

    def _has_samples(self, x: Any) -> bool:
        return x.shape[self._axis : self._axis + 1] == (sum(self._sizes),)  # type: ignore[no-any-return]

    def _entered(self, x: Any, is_batch: bool) -> Any:
        """An argument as the function sees it. The tape inside ends there."""
        if is_batch:
            inner = _like(x, self._mesh.join(_data(x), self._axis, self._sizes))
        else:
            inner = wrap(type(x), x._read().alias())
        if x._read().is_tracked:
            inner._variable = inner._value.variable = Variable(None, "write")
        return inner

    def _left(self, x: Any, has_samples: bool | None = None) -> Any:
        """What this worker gets of a result."""
        data, home = _data(x), _home(x._read())
        if self._has_samples(x) if has_samples is None else has_samples:
            return _like(x, self._mesh.own_part(data, self._axis, self._sizes, home))
        return _like(x, self._mesh.own_copy(data, home))

    def _record(
        self, arguments: dict[Any, Any], batches: set[int], heads: list[Any], outputs: list[Any]
    ) -> None:
        mesh = self._mesh
        pairs = [pair for pair in zip(heads, outputs, strict=True) if pair[0]._read().is_tracked]
        if not pairs:
            return
        heads = [head for head, _ in pairs]
        sources = {x.variable: x for x in backward.variables_behind(heads)}
        variables = list(sources)

        def pullback(cotangents: list[Any]) -> list[Any]:
            used = [i for i, x in enumerate(cotangents) if x is not None]
            handshake.agree(handshake.Proposal("take gradients", [f"through the outputs {used}"]))
            seeds = [self._seed(heads[i], cotangents[i]) for i in used]
            with together(mesh):
                found = backward.gradients([heads[i] for i in used], seeds, retain_graph=True)
            return [gradient(x, found[x]) if x in found else None for x in variables]

        def gradient(variable: Variable, total: Any) -> Any:
            if variable not in arguments:
                return total
            if id(arguments[variable]) in batches:
                return self._left(total, has_samples=True)
            return self._left(total, has_samples=False) / mesh.workers  # each has a share

        inputs = [arguments[x]._read() if x in arguments else sources[x] for x in variables]
        TapeNode(_first_order(pullback), inputs, [output._value for _, output in pairs])

    def _seed(self, head: Any, cotangent: Any) -> Any:
        """A result without samples, such as a mean loss, stands for all workers: it counts once."""
        mesh = self._mesh
        if self._has_samples(head):
            return _like(cotangent, mesh.join(_data(cotangent), self._axis, self._sizes))
        return _like(cotangent, mesh.total(_data(cotangent / mesh.workers), mesh.replicated))


def _first_order(pullback: Callable[[list[Any]], list[Any]]) -> Callable[[list[Any]], list[Any]]:
    def checked(cotangents: list[Any]) -> list[Any]:
        if thread.state.recording:
            raise UnsupportedError(
                "a mesh over several workers has no higher derivatives.",
                fix='shard within each worker, and give the Trainer kvstore="dist_sync"',
            )
        return pullback(cotangents)

    return checked


def _data(x: Any) -> Any:
    return x._dense()._read().compute()


def _home(value: Value) -> Any:
    assert value.type.physical is not None
    return value.type.physical.jax_device


def _like(x: Any, data: Any) -> Any:
    return wrap(type(x._dense()), Value(array_type(data.shape, data.dtype, x.device), data))
