"""``Block.shard``: which devices its argument means, and whether the block suits them."""

from __future__ import annotations

import collections
import operator
from typing import TYPE_CHECKING, Any

import jax

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, UnsupportedError
from gluonish._core.base.state import thread
from gluonish._core.distributed import cluster, handshake, spanning
from gluonish._core.engine.queue import relocate
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import Device, physical
from gluonish._core.runtime.mesh import Mesh, mesh_of
from gluonish.gluon.block._sharding import JobSharding, Sharding, check_home, parameters_of
from gluonish.gluon.parameter import Parameter
from gluonish.kvstore import KVStore

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block


def shard(block: Block, mesh: Any, parameters: bool, batch_axis: int) -> None:
    """Check the arguments of ``Block.shard``, and only then change the block."""
    if not isinstance(parameters, bool):
        raise MXNetTypeError("bad parameters=.", expected="True or False", got=repr(parameters))
    if not hasattr(batch_axis, "__index__") or batch_axis < 0:
        raise MXNetValueError("bad batch_axis.", expected="0 or more", got=repr(batch_axis))
    if thread.state.capture is not None:
        raise MXNetError("a block cannot be sharded while it is traced.", fix="shard it beforehand")
    placed = [x for x in parameters_of(block) if x._is_placed()]
    if mesh is None or isinstance(mesh, KVStore):
        devices = _default_devices(placed)
        if mesh is not None and mesh.num_workers > 1:
            devices = tuple(cluster.devices(devices[0].platform))
    else:
        devices = _listed_devices(mesh)
    platform = devices[0].platform
    for parameter in placed:
        check_home(parameter, platform)
    if spans := any(x.process_index != x.client.process_index() for x in devices):
        devices = _by_worker(devices, block, f"parameters={parameters}, batch_axis={batch_axis}")
    for parameter in parameters_of(block):
        if parameter._job_sharding is not None and not spans:
            parameter._join(None)
    if len(devices) == 1:
        _gather(block, placed, devices[0])
    else:
        if parameters:  # all the first values of a model and its optimizer may not fit one device
            for index in range(len(backend.local_devices(platform))):
                physical(Device(platform, index)).uploads_at_once = False
        options = parameters, operator.index(batch_axis)
        if spans:
            block._sharding = JobSharding(spanning.mesh_over(devices), *options)
        else:
            block._sharding = Sharding(Mesh.over(devices), *options)
        block._sharding.place(block)
    for _, part in block._walk():
        if hasattr(part, "_clear_cached_op"):
            part._clear_cached_op()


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
            "bad mesh.",
            expected="a jax.sharding.Mesh, a list of devices or a store",
            got=repr(mesh),
        )
    devices = tuple(physical(x).jax_device if isinstance(x, Device) else x for x in listed)
    if len(set(devices)) < len(devices) or len({x.platform for x in devices}) > 1:
        raise MXNetValueError(
            "a mesh needs distinct pieces of hardware, all of one kind.",
            got=f"{listed}, which are {list(devices)}",
            fix="name each once; for n CPU devices, start Python with JAX_NUM_CPU_DEVICES=n",
        )
    return devices


def _by_worker(devices: tuple[Any, ...], block: Block, options: str) -> tuple[Any, ...]:
    """The devices of a mesh that spans workers, in their order, once all have agreed on it."""
    counts = collections.Counter(x.process_index for x in devices)
    if len(counts) < (workers := handshake.place().workers) or len(set(counts.values())) > 1:
        raise MXNetValueError(
            "a mesh that spans workers needs equally many devices of each.",
            expected=f"devices of {workers} workers",
            got=f"these numbers, by rank: {dict(sorted(counts.items()))}",
            fix="pass the distributed store, which stands for all of them",
        )
    if sparse := [x.name for x in parameters_of(block) if {x._stype, x._grad_stype} != {"default"}]:
        raise UnsupportedError(
            "a mesh over several workers holds only dense parameters and gradients.",
            got=sparse,
            fix="make the layer without sparse_grad=True",
        )
    devices = tuple(sorted(devices, key=operator.attrgetter("process_index")))
    items = [options, f"devices {[x.id for x in devices]}", *block._collect_params_with_prefix()]
    handshake.agree(handshake.Proposal("shard a block", items))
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
