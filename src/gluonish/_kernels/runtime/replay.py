"""Running a function of kernels again on arrays of the same shapes, without planning it again."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable, Container, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._kernels.runtime import jit, launch, scripts
from gluonish._kernels.runtime.code import Code, start_compiling
from gluonish._kernels.runtime.startup import runtime

_NUMBERS: dict[type, np.dtype] = {float: np.dtype("f4"), int: np.dtype("i8"), bool: np.dtype("?")}
_FLOAT32 = _NUMBERS[float]
_expected: collections.deque[tuple[Replay, Any]] = collections.deque(maxlen=512)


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

    __slots__ = ("_function", "_overwrites", "_plan", "_rebuild", "_strided")

    def __init__(
        self,
        function: Callable[..., Any],
        overwrites: Container[int] = (),
        strided: Container[int] = (),
    ) -> None:
        self._function, self._overwrites, self._strided = function, overwrites, strided
        self._plan: tuple[Any, ...] | None = None

    def expecting(self, *shapes: tuple[int, ...] | None) -> Replay:
        """Itself, with a hint that it is soon to get float32 of these shapes, and None.

        If another has to wait for the compiler before then, the idle cores compile this one's kernels.
        """
        _expected.append((self, shapes))
        return self

    def __call__(self, *arguments: Any) -> Any:
        if self._plan is None:
            self._plan = self._planned(arguments)
        script, rest, read, copied, new, results = self._plan
        buffers = [*[None] * len(arguments), *rest]
        for i, dtype, order in read:
            buffers[i] = np.asarray(arguments[i], dtype, order)
        for i in copied:
            buffers[i] = buffers[i].copy()
        for i, shape, dtype in new:
            buffers[i] = launch.allocate(shape, dtype)
        runtime().run(tuple(buffers), script)
        if self._rebuild is None:
            ((i, shape),) = results
            return buffers[i].reshape(shape)
        return self._rebuild([buffers[i].reshape(shape) for i, shape in results])

    def _planned(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """Plain tuples of plain data, since the garbage collector soon stops visiting those."""
        found = _Recording(self._function, list(map(_stand_in, arguments, range(len(arguments)))))
        if start_compiling(found.codes):
            start_compiling(_expected_codes())
        self._rebuild = _rebuilder(found.structure)
        orders = [(i, dtype, "K" if i in self._strided else "C") for i, dtype in found.read.items()]
        changed = found.versions.keys() - {i for i, _, _ in found.new}
        return (
            scripts.script([(code.address, at, ns) for code, at, ns in found.launches]),
            tuple(found.buffers[len(arguments) :]),
            tuple(orders),
            tuple([i for i in changed if i not in self._overwrites]),
            tuple(found.new),
            found.results,
        )


def _expected_codes() -> list[Code]:
    codes: list[Code] = []
    with jit.lock:
        while _expected:
            replay, shapes = _expected.pop()
            if replay._plan is None:
                given = [x and StandIn(x, _FLOAT32, i, 0) for i, x in enumerate(shapes)]
                codes += _Recording(replay._function, given).codes
    return codes


class _Recording:
    """The buffers are the arguments, and then the constants and new arrays in the order met."""

    def __init__(self, function: Any, arguments: Sequence[Any]) -> None:
        self.buffers: list[Any] = [None] * len(arguments)
        self.read: dict[int, np.dtype] = {}
        self.new: list[tuple[int, tuple[int, ...], np.dtype]] = []
        self.versions: dict[int, int] = {}  # of those that kernels change
        self.launches: list[tuple[Code, list[int], Sequence[int]]] = []
        self._count = len(arguments)
        token = launch.recorder.set(self._record)
        try:
            leaves, self.structure = jax.tree.flatten(function(*arguments))
        finally:
            launch.recorder.reset(token)
        self.results = tuple([(self._position(x), x.shape) for x in leaves])
        self.codes = [code for code, _, _ in self.launches]

    def _position(self, x: Any) -> int:
        if type(x) is not StandIn:
            self.buffers.append(np.ascontiguousarray(x))
            return len(self.buffers) - 1
        assert x.version == self.versions.get(x.buffer, 0), "a kernel has overwritten this array"
        if x.buffer < self._count:
            self.read[x.buffer] = x.dtype
        return x.buffer

    def _record(self, *inputs: Any, code: Code, numbers: Any, results: Any, aliases: Any) -> Any:
        buffers, outputs = list(map(self._position, inputs)), []
        changed = {output: buffers[source] for source, output in aliases}
        for i, (shape, dtype) in enumerate(results):
            if (buffer := changed.get(i)) is None:
                self.new.append((buffer := len(self.buffers), shape, dtype))
                self.buffers.append(None)
            else:
                self.versions[buffer] = self.versions.get(buffer, 0) + 1
            buffers.append(buffer)
            outputs.append(StandIn(shape, dtype, buffer, self.versions.get(buffer, 0)))
        self.launches.append((code, buffers, numbers))
        return outputs


@functools.cache
def _rebuilder(structure: Any) -> Callable[[Sequence[Any]], Any] | None:
    """None for a lone array."""
    return None if structure == jax.tree.structure(0) else structure.unflatten


def _stand_in(x: Any, buffer: int) -> StandIn | None:
    if (dtype := _NUMBERS.get(type(x))) is not None:
        return StandIn((), dtype, buffer, 0)
    return None if x is None else StandIn(x.shape, x.dtype, buffer, 0)
