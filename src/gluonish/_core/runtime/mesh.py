"""Meshes: several devices that hold one array between them, and run one program together.

Where a value's data lies is no part of its type. An array on a mesh keeps the device that it was
made on, so it mixes freely with others, and a program runs on a mesh if any of its leaves is there.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from gluonish._core.runtime import backend
from gluonish._core.runtime.compiler import compile_lowered

_AXIS = "devices"
_by_devices: dict[tuple[Any, ...], Mesh] = {}


class Mesh:
    """JAX devices in a row. ``over`` makes one, so that equal meshes are one object."""

    largest = 1  # the size of the largest that this process has made
    spans_workers = False

    def __init__(self, devices: tuple[Any, ...]) -> None:
        self.devices, self.size, self.platform = devices, len(devices), devices[0].platform
        Mesh.largest = max(Mesh.largest, self.size)
        self._jax_mesh = jax.sharding.Mesh(np.array(devices), (_AXIS,))
        self.replicated = NamedSharding(self._jax_mesh, PartitionSpec())

    @classmethod
    def over(cls, devices: tuple[Any, ...]) -> Any:
        """The mesh of these devices."""
        return _by_devices.get(devices) or _by_devices.setdefault(devices, cls(devices))

    def split(self, axis: int) -> NamedSharding:
        """The layout that gives each device an equal run of ``axis``."""
        return NamedSharding(self._jax_mesh, PartitionSpec(*[None] * axis, _AXIS))

    def put(self, data: Any, layout: Any, *, copy: bool = False) -> Any:
        """``data``, from anywhere, in one of this mesh's layouts."""
        return backend.transfer(data, layout, copy=copy)

    def whole(self, data: Any) -> Any:
        """An array on this mesh as one that this process can read by itself."""
        return data

    def launching(self, program: str, inputs: Iterable[Any]) -> Any:
        """A ``with`` block around each launch, which gives a list to put the results in."""
        return contextlib.nullcontext([])

    def adopted(self, data: Any) -> Any:
        """``data``, an array or a tuple of them, in a place where this mesh's programs can read it."""
        if type(data) is tuple:
            return tuple(map(self.adopted, data))
        if isinstance(data, jax.Array) and mesh_of(data) is not self:
            return self.put(data, self.replicated)
        return data

    def compile(
        self,
        function: Any,
        arguments: Sequence[Any],
        layouts: tuple[Sequence[Any], Sequence[Any] | None],
        donated: int = 0,
    ) -> Any:
        """Like ``compiler.compile_for``, with the layouts of the arguments and of the results.

        XLA chooses those that are None.
        """
        jitted = jax.jit(
            function,
            in_shardings=tuple(layouts[0]),
            out_shardings=layouts[1],
            donate_argnums=tuple(range(donated)),
            keep_unused=True,  # so that every argument has a layout
        )
        with jax.enable_x64(True), backend.tracing(), jax.set_mesh(self._jax_mesh):
            return compile_lowered(jitted.lower(*arguments), self.platform)


def layout_of(data: Any) -> Any:
    """How a value's data is laid out over a mesh; None if it is on the host or on one device."""
    if type(data) is tuple:
        return tuple(map(layout_of, data)) if data and layout_of(data[0]) else None
    layout = getattr(data, "sharding", None)
    return layout if type(layout) is NamedSharding and layout.num_devices > 1 else None


def is_divided(data: Any) -> bool:
    """Whether an array's data is on a mesh, of which no device holds all of it."""
    return layout_of(data) is not None and not data.is_fully_replicated


def mesh_of(data: Any) -> Mesh | None:
    """The mesh that a value's data is on, if any."""
    layout = layout_of(data[0] if type(data) is tuple and data else data)
    return None if layout is None else _mesh_behind(layout.mesh)


@functools.cache
def _mesh_behind(jax_mesh: Any) -> Mesh:
    return Mesh.over(tuple(jax_mesh.devices.flat))


def spans_workers(data: Any) -> bool:
    """Whether a value's data is on a mesh that other processes have a part in."""
    return (mesh := mesh_of(data)) is not None and mesh.spans_workers


def whole(data: Any) -> Any:
    """An array's data, with the parts that other processes hold. They must ask for it too."""
    return data if (mesh := mesh_of(data)) is None else mesh.whole(data)


def meshes_of(data: Iterable[Any]) -> list[Mesh]:
    """The meshes that any of these are on, in order."""
    return list(filter(None, dict.fromkeys(map(mesh_of, data))))
