"""XLA's collectives, on one vector for each device. Other processes may hold some of the devices."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from gluonish._core.base import jax_internals, stats

_AXIS = "parts"
Devices = tuple[Any, ...]


def all_reduce(
    devices: Devices, parts: Sequence[Sequence[Any]], homes: Devices = ()
) -> list[list[jax.Array]]:
    """Sum vectors over ``devices``, in one launch.

    ``parts`` has a list of vectors for each of this process's devices, in their order. So has the
    result, in which all the lists are equal. They are on ``homes``, if those devices have other names
    outside the job.
    """
    return _run(_sum, devices, parts, homes)


def all_gather(
    devices: Devices, parts: Sequence[Sequence[Any]], homes: Devices = ()
) -> list[list[jax.Array]]:
    """Like ``all_reduce``, but the vectors are joined end to end."""
    return _run(_join, devices, parts, homes)


def _sum(vector: jax.Array) -> jax.Array:
    return jax.lax.psum(vector, _AXIS)


def _join(vector: jax.Array) -> jax.Array:
    return jax.lax.all_gather(vector, _AXIS, tiled=True)


@functools.lru_cache(maxsize=64)
def _layout(devices: Devices) -> tuple[NamedSharding, list[Any]]:
    """One part for each device, and those devices that are this process's."""
    mesh = Mesh(np.array(devices), (_AXIS,), axis_types=(AxisType.Auto,))
    sharding = NamedSharding(mesh, PartitionSpec(_AXIS))
    return sharding, [device for device in devices if device in sharding.addressable_devices]


@functools.lru_cache(maxsize=256)
def _compiled(collective: Any, devices: Devices, types: tuple[tuple[int, np.dtype], ...]) -> Any:
    sharding, _ = _layout(devices)
    mapped = jax.shard_map(
        lambda *vectors: list(map(collective, vectors)),
        mesh=sharding.mesh,
        in_specs=sharding.spec,
        out_specs=sharding.spec,
        check_vma=False,
    )
    abstract = [jax.ShapeDtypeStruct((size,), dtype, sharding=sharding) for size, dtype in types]
    stats.count["compiles"] += 1
    return jax.jit(mapped, out_shardings=sharding).lower(*abstract).compile()


def _run(
    collective: Any, devices: Devices, parts: Sequence[Sequence[Any]], homes: Devices = ()
) -> list[list[Any]]:
    sharding, own = _layout(devices)
    types = tuple((len(devices) * len(vector), vector.dtype) for vector in parts[0])
    with jax.enable_x64(True):
        wholes = [
            jax.make_array_from_single_device_arrays(
                (size,), sharding, list(map(placed, vectors, own))
            )
            for (size, _), vectors in zip(types, zip(*parts, strict=True), strict=True)
        ]
        results = _compiled(collective, devices, types)(*wholes)
        found = [{x.device: x.data for x in result.addressable_shards} for result in results]
        stats.count["collectives"] += len(results)
        homes = homes or tuple(own)
        return [
            [placed(x[device], home) for x in found]
            for device, home in zip(own, homes, strict=True)
        ]


def placed(vector: Any, device: Any) -> jax.Array:
    """An array on a device, which may be another client's name for the one that it is on."""
    if isinstance(vector, jax.Array) and isinstance(source := vector.device, jax.Device):
        if source is device:
            return vector
        if source.client is not device.client and source.platform == device.platform:
            return jax_internals.copy_between_clients(vector, device)
    return jax.device_put(vector, device)
