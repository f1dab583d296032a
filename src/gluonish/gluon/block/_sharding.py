"""Keeping a sharded block's parameters on its mesh, and sending its batches there."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.state import scope, thread, untraced
from gluonish._core.distributed.job_mesh import JobMesh
from gluonish._core.distributed.spanning import JointCall
from gluonish._core.engine.queue import cut, relocate
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import Shape, array_type
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import physical
from gluonish._core.runtime.mesh import Mesh, layout_of, mesh_of
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, wrap
from gluonish._core.tracing.dispatch import invoke
from gluonish.gluon.parameter import Parameter

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block

# Its second input lies on the mesh, which takes any program with this call or its pullback there.
_SPLIT = Op("_split_batch", lambda x, _, *, layout: jax.lax.with_sharding_constraint(x, layout))


class Sharding:
    """How one block uses a mesh. A copy of the block shares it, and a pickle leaves it out."""

    def __init__(self, mesh: Mesh, parameters: bool, batch_axis: int) -> None:
        self.mesh, self._splits_parameters, self._batch_axis = mesh, parameters, batch_axis
        self._anchor = mesh.put(np.zeros((), bool), mesh.replicated)
        self._layouts: dict[Shape, Any] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> Sharding:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def run(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The block's forward pass, on the mesh."""
        is_complete = self.place(block)
        args, kwargs = self._split((args, kwargs))
        with scope(mesh=self.mesh):
            result = _forward(block, args, kwargs)
        if not is_complete:  # the batch has settled their shapes, and its work is still pending
            self.place(block)
        return result

    def place(self, block: Block) -> bool:
        """Move to the mesh whatever was initialized, loaded or set; say if all parameters exist."""
        is_complete = True
        for parameter in parameters_of(block):
            if parameter._data is None:
                is_complete = False
                continue
            value = parameter._data[0]._value
            if value is not None and value.data is not None:  # neither sparse nor pending
                layout = self.layout(value.type.shape)
                if layout_of(value.data) != layout:
                    check_home(parameter, self.mesh.platform)
                    relocate(value, layout)
        return is_complete

    def layout(self, shape: Shape) -> Any:
        """A parameter is split along its longest axis that divides, if it has one."""
        if shape not in self._layouts:
            mesh, layout = self.mesh, self.mesh.replicated
            axes = [i for i, size in enumerate(shape) if size % mesh.size == 0]
            if self._splits_parameters and axes:
                layout = mesh.split(max(axes, key=shape.__getitem__))
            self._layouts[shape] = layout
        return self._layouts[shape]

    def _split(self, arguments: Any) -> Any:
        """The arguments, with the first array and all of its batch size split, if that divides."""
        arrays: list[Any] = []
        structure = nests.flatten(arguments, arrays)
        axis = self._batch_axis
        sizes = [None if x._is_sparse or x.ndim <= axis else x.shape[axis] for x in arrays]
        size = next(filter(None, sizes), None)
        if size is None and axis and any(not x._is_sparse and x.size for x in arrays):
            raise MXNetValueError(
                "no input has the batch axis that shard() was given.",
                expected=f"an array with more than {axis} axes",
                got=f"shapes {[x.shape for x in arrays]}",
            )
        if size is None or size % self.mesh.size:
            return arguments
        if any(x._read().producer for x, n in zip(arrays, sizes, strict=True) if n):
            cut()  # or a whole data set would travel to the mesh for the sake of one slice
        pairs = zip(arrays, sizes, strict=True)
        return nests.unflatten(structure, (self._shards(x) if n == size else x for x, n in pairs))

    def _shards(self, batch: Any) -> Any:
        anchor = Value(array_type((), np.dtype(bool), batch.device), self._anchor)
        layout = self.mesh.split(self._batch_axis)
        return invoke(_SPLIT, batch, wrap(Array, anchor), layout=layout)


class JobSharding(Sharding):
    """How a block uses a mesh over all workers, each of which gives it some samples of a batch."""

    mesh: JobMesh

    def run(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.place(block)
        forward = functools.partial(_forward, block)
        if thread.state.mesh is self.mesh:  # a part of a block that has the whole batch already
            return forward(args, kwargs)
        return JointCall(self.mesh, self._batch_axis).run(forward, (args, kwargs))

    def place(self, block: Block) -> bool:
        for parameter in parameters_of(block):
            if parameter._job_sharding is not self:
                parameter._join(self)
            self.settle(parameter)
        return True

    def settle(self, parameter: Parameter) -> None:
        """Move a parameter and its gradient to the mesh, with worker 0's values if they are new."""
        for array in (*(parameter._data or ()), *(parameter._grad or ())):
            value = array._read()
            layout = self.layout(value.type.shape)
            if layout_of(data := value.compute()) == layout:
                continue
            if mesh_of(data) is self.mesh:
                data = self.mesh.put(data, layout)
            else:
                check_home(parameter, self.mesh.platform)
                data = self.mesh.from_first("a parameter", value.to_numpy(), layout)
            with untraced():  # pending work may read the old value, and must stay off the mesh
                array._write(Value(value.type, data))


def _forward(block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    is_traced = block._active or block._recomputes
    return block._run(args, kwargs) if is_traced else block._run_forward(args, kwargs)


def parameters_of(block: Block) -> Iterator[Parameter]:
    """Those here and below, apart from the ones of blocks that are sharded in their own way."""
    yield from block._reg_params.values()
    for child in block._children.values():
        if child._sharding is None:
            yield from parameters_of(child)


def check_home(parameter: Parameter, platform: str) -> None:
    """Refuse a parameter that cannot go to a mesh of ``platform``."""
    devices = parameter.list_device()
    if len(devices) > 1 or physical(devices[0]).platform != platform:
        raise MXNetValueError(
            f"parameter {parameter.name!r} does not suit the block's mesh.",
            expected=f"one copy, on a device such as {platform}(0)",
            got=devices,
            fix="initialize the block on one device, and pass whole batches; the mesh divides them",
        )
