"""Running a function of kernels again on arrays of the same shapes, without planning it again."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._kernels.runtime import launch, scripts
from gluonish._kernels.runtime.code import Code, compile_together
from gluonish._kernels.runtime.startup import runtime

_NUMBERS: dict[type, np.dtype] = {float: np.dtype("f4"), int: np.dtype("i8"), bool: np.dtype("?")}


class StandIn:
    """An array without contents, which can only be reshaped and given to kernels."""

    __slots__ = ("buffer", "dtype", "ndim", "shape", "size", "version")

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, buffer: int, version: int) -> None:
        self.shape, self.dtype, self.buffer, self.version = shape, dtype, buffer, version
        self.ndim, self.size = len(shape), math.prod(shape)

    def __len__(self) -> int:
        return self.shape[0]

    def reshape(self, *sizes: Any) -> StandIn:
        shape = tuple(sizes[0]) if len(sizes) == 1 and hasattr(sizes[0], "__len__") else sizes
        if -1 in shape:
            shape = tuple(self.size // -math.prod(shape) if n == -1 else n for n in shape)
        assert math.prod(shape) == self.size, (self.shape, shape)
        return StandIn(shape, self.dtype, self.buffer, self.version)


class Replay:
    """A function of kernels and reshapes, for arguments that keep their shapes and dtypes.

    The first call records its launches, and each call runs them all with one entry to native code.
    It takes arrays with any strides, Python numbers, which it sees as arrays, and None. It may give
    any tuples of arrays and None. An argument that a kernel changes is copied first, unless its
    position is among ``overwrites``. Those at ``strided`` are not brought into C's order: a kernel gets
    the address of the first item, so their strides must stay the same too.
    """

    __slots__ = ("_function", "_positions", "_recording")

    def __init__(
        self,
        function: Callable[..., Any],
        overwrites: Container[int] = (),
        strided: Container[int] = (),
    ) -> None:
        self._function, self._positions = function, (overwrites, strided)
        self._recording: _Recording | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._recording is None:
            self._recording = _Recording(self._function, arguments, *self._positions)
        return self._recording.run(arguments)


class _Recording:
    """The buffers are the arguments, and then the constants and new arrays in the order met."""

    def __init__(
        self, function: Any, arguments: Sequence[Any], overwrites: Any, strided: Any
    ) -> None:
        self._buffers: list[Any] = [None] * len(arguments)
        self._read: dict[int, tuple[np.dtype, Any]] = {}  # with the order of each
        self._new: dict[int, tuple[tuple[int, ...], np.dtype]] = {}
        self._versions: dict[int, int] = {}  # of those that kernels change
        self._launches: list[tuple[Code, list[int], Sequence[int]]] = []
        self._count, self._strided = len(arguments), strided
        token = launch.recorder.set(self._record)
        try:
            results = function(*map(_stand_in, arguments, range(len(arguments))))
        finally:
            launch.recorder.reset(token)
        structure: Any
        leaves, structure = jax.tree.flatten(results)
        self._results = [(self._position(x), x.shape) for x in leaves]
        self._rebuild = None if type(results) is StandIn else structure.unflatten
        self._copied = [i for i in self._versions if i not in self._new and i not in overwrites]
        compile_together(code for code, _, _ in self._launches)
        self._script = scripts.script([(x.address, at, ns) for x, at, ns in self._launches])
        del self._launches, self._versions

    def _position(self, x: Any) -> int:
        if type(x) is not StandIn:
            self._buffers.append(np.ascontiguousarray(x))
            return len(self._buffers) - 1
        assert x.version == self._versions.get(x.buffer, 0), "a kernel has overwritten this array"
        if x.buffer < self._count:
            self._read[x.buffer] = x.dtype, "K" if x.buffer in self._strided else "C"
        return x.buffer

    def _record(self, *inputs: Any, code: Code, numbers: Any, results: Any, aliases: Any) -> Any:
        buffers, outputs = list(map(self._position, inputs)), []
        changed = {output: buffers[source] for source, output in aliases}
        for i, (shape, dtype) in enumerate(results):
            if (buffer := changed.get(i)) is None:
                self._new[buffer := len(self._buffers)] = shape, dtype
                self._buffers.append(None)
            else:
                self._versions[buffer] = self._versions.get(buffer, 0) + 1
            buffers.append(buffer)
            outputs.append(StandIn(shape, dtype, buffer, self._versions.get(buffer, 0)))
        self._launches.append((code, buffers, numbers))
        return outputs

    def run(self, arguments: Sequence[Any]) -> Any:
        buffers = self._buffers.copy()
        for i, (dtype, order) in self._read.items():
            buffers[i] = np.asarray(arguments[i], dtype, order)
        for i in self._copied:
            buffers[i] = buffers[i].copy()
        for i, (shape, dtype) in self._new.items():
            buffers[i] = launch.allocate(shape, dtype)
        runtime().run(tuple(buffers), self._script)
        if self._rebuild is None:
            ((i, shape),) = self._results
            return buffers[i].reshape(shape)
        return self._rebuild([buffers[i].reshape(shape) for i, shape in self._results])


def _stand_in(x: Any, buffer: int) -> StandIn | None:
    if (dtype := _NUMBERS.get(type(x))) is not None:
        return StandIn((), dtype, buffer, 0)
    return None if x is None else StandIn(x.shape, x.dtype, buffer, 0)
