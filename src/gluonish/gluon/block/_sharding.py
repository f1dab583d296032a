"""What ``Block.shard`` does: it keeps a block's parameters on a mesh, and sends its batches there."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, UnsupportedError
from gluonish._core.base.state import scope, thread
from gluonish._core.engine.queue import cut, relocate
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import Shape, array_type
from gluonish._core.ir.registry import Op
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import Device, physical
from gluonish._core.runtime.mesh import Mesh, layout_of, mesh_of, mesh_over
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
        self._mesh, self._splits_parameters, self._batch_axis = mesh, parameters, batch_axis
        self._anchor = backend.transfer(np.zeros((), bool), mesh.replicated)
        self._layouts: dict[Shape, Any] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> Sharding:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def run(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The block's forward pass, on the mesh."""
        is_complete = self.place(block)
        args, kwargs = self._split((args, kwargs))
        with scope(mesh=self._mesh):
            is_traced = block._active or block._recomputes
            result = block._run(args, kwargs) if is_traced else block._run_forward(args, kwargs)
        if not is_complete:  # the batch has settled their shapes, and its work is still pending
            self.place(block)
        return result

    def place(self, block: Block) -> bool:
        """Move to the mesh whatever was initialized, loaded or set; say if all parameters exist."""
        is_complete = True
        for parameter in _parameters(block):
            if parameter._data is None:
                is_complete = False
                continue
            value = parameter._data[0]._value
            if value is not None and value.data is not None:  # neither sparse nor pending
                layout = self._layout(value.type.shape)
                if layout_of(value.data) != layout:
                    _check_home(parameter, self._mesh.devices[0].platform)
                    relocate(value, layout)
        return is_complete

    def _layout(self, shape: Shape) -> Any:
        """A parameter is split along its longest axis that divides, if it has one."""
        if shape not in self._layouts:
            mesh, layout = self._mesh, self._mesh.replicated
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
        if size is None or size % self._mesh.size:
            return arguments
        if any(x._read().producer for x, n in zip(arrays, sizes, strict=True) if n):
            cut()  # or a whole data set would travel to the mesh for the sake of one slice
        pairs = zip(arrays, sizes, strict=True)
        return nests.unflatten(structure, (self._shards(x) if n == size else x for x, n in pairs))

    def _shards(self, batch: Any) -> Any:
        anchor = Value(array_type((), np.dtype(bool), batch.device), self._anchor)
        layout = self._mesh.split(self._batch_axis)
        return invoke(_SPLIT, batch, wrap(Array, anchor), layout=layout)


def shard(block: Block, mesh: Any, parameters: bool, batch_axis: int) -> None:
    """Check the arguments of ``Block.shard``, and only then change the block."""
    if not isinstance(parameters, bool):
        raise MXNetTypeError("bad parameters=.", expected="True or False", got=repr(parameters))
    if not hasattr(batch_axis, "__index__") or batch_axis < 0:
        raise MXNetValueError("bad batch_axis.", expected="0 or more", got=repr(batch_axis))
    if thread.state.capture is not None:
        raise MXNetError("a block cannot be sharded while it is traced.", fix="shard it beforehand")
    placed = [x for x in _parameters(block) if x._is_placed()]
    devices = _default_devices(placed) if mesh is None else _listed_devices(mesh)
    platform = devices[0].platform
    for parameter in placed:
        _check_home(parameter, platform)
    if len(devices) == 1:
        _gather(block, placed, devices[0])
    else:
        if parameters:  # all the first values of a model and its optimizer may not fit one device
            for index in range(len(backend.local_devices(platform))):
                physical(Device(platform, index)).uploads_at_once = False
        block._sharding = Sharding(mesh_over(devices), parameters, operator.index(batch_axis))
        block._sharding.place(block)
    for _, part in block._walk():
        if hasattr(part, "_clear_cached_op"):
            part._clear_cached_op()


def _parameters(block: Block) -> Iterator[Parameter]:
    """Those here and below, apart from the ones of blocks that are sharded in their own way."""
    yield from block._reg_params.values()
    for child in block._children.values():
        if child._sharding is None:
            yield from _parameters(child)


def _check_home(parameter: Parameter, platform: str) -> None:
    devices = parameter.list_device()
    if len(devices) > 1 or physical(devices[0]).platform != platform:
        raise MXNetValueError(
            f"parameter {parameter.name!r} does not suit the block's mesh.",
            expected=f"one copy, on a device such as {platform}(0)",
            got=devices,
            fix="initialize the block on one device, and pass whole batches; the mesh divides them",
        )


def _default_devices(placed: list[Parameter]) -> tuple[Any, ...]:
    if placed:
        return backend.local_devices(physical(placed[0].list_device()[0]).platform)
    return next(filter(None, map(backend.local_devices, ("tpu", "gpu", "cpu"))))


def _listed_devices(mesh: Any) -> tuple[Any, ...]:
    """The JAX devices that a user's ``mesh=`` means."""
    listed = list(mesh.devices.flat) if isinstance(mesh, jax.sharding.Mesh) else mesh
    is_list = isinstance(listed, list | tuple) and listed
    if not (is_list and all(isinstance(x, Device | jax.Device) for x in listed)):
        raise MXNetTypeError(
            "bad mesh.", expected="a jax.sharding.Mesh or a list of devices", got=repr(mesh)
        )
    devices = tuple(physical(x).jax_device if isinstance(x, Device) else x for x in listed)
    if len(set(devices)) < len(devices) or len({x.platform for x in devices}) > 1:
        raise MXNetValueError(
            "a mesh needs distinct pieces of hardware, all of one kind.",
            got=f"{listed}, which are {list(devices)}",
            fix="name each once; for n CPU devices, start Python with JAX_NUM_CPU_DEVICES=n",
        )
    if not set(devices).issubset(backend.local_devices(devices[0].platform)):
        raise UnsupportedError(
            "a mesh cannot span several processes.",
            fix='shard over jax.local_devices(), and give the Trainer kvstore="dist_sync"',
        )
    return devices


def _gather(block: Block, placed: list[Parameter], device: Any) -> None:
    """A mesh of one device is the ordinary way to run."""
    if any(physical(x.list_device()[0]).jax_device is not device for x in placed):
        raise MXNetValueError(
            "a mesh of one device must be the block's own.", fix="move it with reset_device()"
        )
    block._sharding = None
    for parameter in placed:
        for value in (x._value for x in parameter._data or () if not x._is_sparse):
            if mesh_of(value.compute()):
                relocate(value, device)
