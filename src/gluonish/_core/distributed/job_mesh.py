"""A mesh over the devices of all workers, and the ways in which data gets on and off it.

One worker's array counts there as the same on all of them, and XLA takes on trust that all launch the same
program. So a handshake before each launch compares the programs, and the checksums of such arrays.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.distributed import collectives, handshake
from gluonish._core.runtime import backend
from gluonish._core.runtime.mesh import Mesh, mesh_of

_SAME_VALUES = (
    "only a batch may differ between workers; give all the same learning rate, and the same values in "
    "whatever else the block reads"
)


class JobMesh(Mesh):
    """Equally many devices of each worker, in the order of their ranks.

    Attributes:
        refusal: why a launch was refused. Any other that follows from it is refused at once.
    """

    spans_workers = True

    def __init__(self, devices: tuple[Any, ...]) -> None:
        super().__init__(devices)
        self.rank, self.workers = handshake.place()
        self.refusal: MXNetError | None = None

    @contextlib.contextmanager
    def launching(self, program: str, inputs: Iterable[Any]) -> Iterator[list[Any]]:
        if self.refusal is not None:
            raise self.refusal
        own = [_described(x) for x in inputs if x is not None and mesh_of(x) is not self]
        items = [f"{program[:60]}... ({zlib.crc32(program.encode()):08x})", *own]
        try:
            handshake.agree(handshake.Proposal("compute on their mesh", items, fix=_SAME_VALUES))
            with handshake.watching():
                yield (results := list[Any]())
                if self.platform == "cpu":  # which reports a lost worker here
                    jax.block_until_ready(results)
        except MXNetError as error:
            self.refusal = error
            raise

    def adopted(self, data: Any) -> Any:
        return (
            self.put(data, self.replicated) if type(data) is np.ndarray else super().adopted(data)
        )

    def put(self, data: Any, layout: Any, *, copy: bool = False) -> Any:
        if type(data) is tuple:
            return tuple(self.put(*pair, copy=copy) for pair in zip(data, layout, strict=True))
        if mesh_of(data) is not self:
            return self.assemble(data.shape, layout, data.__getitem__)
        return self._run(jnp.copy, data, layout) if copy or data.sharding != layout else data

    def whole(self, data: Any) -> Any:
        return self.own_copy(data, backend.local_devices("cpu")[0])

    def assemble(self, shape: Sequence[int], layout: Any, read: Callable[[Any], Any]) -> Any:
        """An array on the mesh, of which ``read`` gives this worker's parts from their subscripts."""
        places = layout.addressable_devices_indices_map(tuple(shape)).items()
        with jax.enable_x64(True):
            parts = [_copied(read(index), device) for device, index in places]
            return jax.make_array_from_single_device_arrays(tuple(shape), layout, parts)

    def from_first(self, name: str, data: Any, layout: Any) -> Any:
        """Worker 0's array on the mesh. Nothing travels if all workers have the same."""
        data = np.asarray(data)
        proposal = handshake.Proposal("share an array", [f"{name} as {_type_of(data)}"])
        if len(set(handshake.agree(proposal, _checksum(data)).numbers)) > 1:
            (data,) = handshake.from_first([data])
        return self.put(data, layout)

    def join(self, data: Any, axis: int, sizes: Sequence[int]) -> Any:
        """All workers' arrays end to end along ``axis``, on which they have these ``sizes``."""
        shape = [*data.shape[:axis], sum(sizes), *data.shape[axis + 1 :]]
        if self._divides(sizes):
            start = sum(sizes[: self.rank])

            def read(index: Any) -> Any:
                return _rows(data, axis, index[axis].start - start, index[axis].stop - start)

            return self.assemble(shape, self.split(axis), read)
        rows = np.moveaxis(np.asarray(data), axis, 0)
        joined = b"".join(handshake.gather("join their batches", rows.tobytes()))
        rows = np.frombuffer(joined, rows.dtype).reshape(sum(sizes), *rows.shape[1:])
        return self.put(np.moveaxis(rows, 0, axis), self.replicated)

    def own_part(self, data: Any, axis: int, sizes: Sequence[int], home: Any) -> Any:
        """The reverse of ``join``, on this worker's JAX device ``home``."""
        with jax.enable_x64(True):
            if mesh_of(data) is self and self._divides(sizes):
                shards = self.put(data, self.split(axis)).addressable_shards
                shards = sorted(shards, key=lambda shard: shard.index[axis].start)
                return jnp.concatenate([_copied(x.data, home) for x in shards], axis)
            bounds = list(itertools.accumulate(sizes, initial=0))[self.rank : self.rank + 2]
            return _copied(_rows(self._readable(data), axis, *bounds), home)

    def own_copy(self, data: Any, home: Any) -> Any:
        """All of an array, on this worker's JAX device ``home``."""
        if mesh_of(data) is self and not data.is_fully_replicated:
            handshake.agree(handshake.Proposal("read an array on their mesh", [_type_of(data)]))
        with jax.enable_x64(True):
            return _copied(self._readable(data), home)

    def total(self, data: Any, layout: Any) -> Any:
        """The sum of all workers' arrays, on the mesh."""
        handshake.agree(handshake.Proposal("sum a gradient", [_type_of(data)]))
        first = self.rank * self.size // self.workers

        def read(index: Any) -> Any:
            return data[None] if index[0].start == first else np.zeros((1, *data.shape), data.dtype)

        terms = self.assemble((self.size, *data.shape), self.split(0), read)
        return self._run(_sum_of_rows, terms, layout)

    def _divides(self, sizes: Sequence[int]) -> bool:
        return len(set(sizes)) == 1 and sum(sizes) > 0 and sum(sizes) % self.size == 0

    def _readable(self, data: Any) -> Any:
        is_own = mesh_of(data) is not self
        return data if is_own else self.put(data, self.replicated).addressable_data(0)

    def _run(self, function: Callable[[Any], Any], data: Any, layout: Any) -> Any:
        with jax.enable_x64(True), handshake.watching():
            result = _jitted(function, layout)(data)
            return jax.block_until_ready(result) if self.platform == "cpu" else result


@functools.cache
def _jitted(function: Callable[[Any], Any], layout: Any) -> Any:
    return jax.jit(function, out_shardings=layout)


def _sum_of_rows(x: jax.Array) -> jax.Array:
    return x.sum(0)


def _rows(data: Any, axis: int, start: int, stop: int) -> Any:
    return data[(slice(None),) * axis + (slice(start, stop),)]


def _copied(data: Any, device: Any) -> jax.Array:
    """A copy, since a program may overwrite it, and a view would keep the whole array alive."""
    if isinstance(data, jax.Array):
        return jnp.copy(collectives.placed(data, device))
    return backend.transfer(np.asarray(data), device, copy=True)


def _type_of(data: Any) -> str:
    return f"{data.dtype} {data.shape}"


def _checksum(data: np.ndarray) -> int:
    return zlib.crc32(data.ravel().view(np.uint8))  # type: ignore[arg-type]


def _described(data: Any) -> str:
    if type(data) is tuple:
        return ", ".join(map(_described, data))
    if not isinstance(data, np.ndarray | jax.Array):
        return f"the number {data!r}"
    return f"an array of {_type_of(data)} with checksum {_checksum(np.asarray(data)):08x}"
