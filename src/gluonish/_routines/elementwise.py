"""Elementwise operators and their pullbacks, each in one pass, where NumPy would take long.

A result lies in memory as its largest operand does.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.engine.call_state import numpy_routine
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ABSENT, FLOAT, INTEGER, ArrayType
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import ACCUMULATE, Positions
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.traits import Kind
from gluonish._kernels.common.mapping import MOST_AXES, mapped
from gluonish._kernels.language.elementwise import primitives_of
from gluonish._kernels.runtime import Out, Replay
from gluonish._ops import arithmetic, unary
from gluonish._ops.nn.activations import leaky_relu
from gluonish._routines.common import (
    BOOL,
    FLOAT32,
    has_kernels,
    inverse,
    memory_order,
    streaming,
)
from gluonish._routines.products import summed_to

# What an element costs NumPy in a primitive, in nanoseconds. Its `where` stalls on each turn of a mask.
_NANOSECONDS = {"select_n": 3, "tanh": 2.6, "logistic": 2.5, "exp": 1.3, "log": 1.6, "max": 0.5}
_NANOSECONDS |= dict.fromkeys(("log1p", "expm1", "erf", "erf_inv"), 13)
_USUAL_NANOSECONDS, _CALL_NANOSECONDS = 0.25, 1000
_FREE = {"reshape", "rounded", "stop_gradient", "copy", "copy_p"}
_WORTH_A_KERNEL = 25_000  # nanoseconds in NumPy
FEWEST = 1 << 11  # elements
_MOST_OPERANDS = 5
_KINDS = {FLOAT32: "float", BOOL: "bool"}
_SUMS = {arithmetic.add, arithmetic.subtract, arithmetic.elemwise_add, arithmetic.elemwise_sub}
_SUMS |= {ACCUMULATE, arithmetic.add_n}


@dataclasses.dataclass(frozen=True)
class _Operator:
    """An operator as a function of the operands that are not None, which gives a list."""

    op: Op
    attrs: tuple[tuple[str, Any], ...]
    is_given: tuple[bool, ...]

    def __call__(self, *operands: Any) -> list[Any]:
        rest = iter(operands)
        return [self.op(*(next(rest) if x else None for x in self.is_given), **dict(self.attrs))]


@dataclasses.dataclass(frozen=True)
class _Pullback:
    """The gradients of such a function's operands at ``wrt``, from its operands and the cotangent."""

    function: _Operator
    wrt: Positions

    def __call__(self, *operands: Any) -> Sequence[Any]:
        def forward(*varied: Any) -> list[Any]:
            given = dict(enumerate(operands[:-1])) | dict(zip(self.wrt, varied, strict=True))
            return self.function(*given.values())

        return jax.vjp(forward, *(operands[i] for i in self.wrt))[1]([operands[-1]])


class Mapping:
    """A function of float32 arrays, boolean arrays and Python numbers that broadcast to ``shape``.

    It gives a list of arrays of these dtypes. The operands' shapes must stay the same.
    """

    def __init__(self, function: Any, shape: Sequence[int], dtypes: Sequence[np.dtype]) -> None:
        self._function, self._shape, self._dtypes = function, shape, dtypes
        self._by_strides: dict[Any, Callable[..., Sequence[np.ndarray]]] = {}

    def __call__(self, *operands: Any) -> Sequence[np.ndarray]:
        strides = tuple([x.strides if type(x) is np.ndarray else None for x in operands])
        if (run := self._by_strides.get(strides)) is None:
            run = self._by_strides[strides] = self._planned(operands)
        return run(*operands)

    def _planned(self, operands: Sequence[Any]) -> Callable[..., Sequence[np.ndarray]]:
        shape, rank = self._shape, len(self._shape)
        arrays = {i: x for i, x in enumerate(operands) if type(x) is np.ndarray}
        largest = max(arrays.values(), key=lambda x: x.size)
        is_permuted = largest.shape == shape and not largest.flags.c_contiguous
        order = memory_order(largest) if is_permuted else tuple(range(rank))
        axes = _merged([shape[i] for i in order], [_steps(x, rank, order) for x in arrays.values()])
        sizes, *steps = zip(*axes, strict=True)
        unfit = [i for i, x in zip(arrays, steps, strict=True) if x[-1] not in (0, 1)]
        if unfit or len(sizes) > MOST_AXES:
            again = Mapping(self._function, shape, self._dtypes)
            return functools.partial(again._after_copying, unfit or list(arrays), order)
        every = [dict(zip(arrays, steps, strict=True)).get(i) for i in range(len(operands))]
        results = [Out(*(shape[i] for i in order), dtype=dtype) for dtype in self._dtypes]
        function = self._function
        run = Replay(lambda *xs: mapped(function, xs, every, sizes, results), strided=[*arrays])
        if not is_permuted:
            return run
        back = inverse(order)
        return lambda *xs: [y.transpose(back) for y in run(*xs)]

    def _after_copying(self, unfit: Sequence[int], order: Positions, *operands: Any) -> Any:
        given = list(operands)
        for i in unfit:
            whole = np.broadcast_to(given[i], self._shape).transpose(order)
            given[i] = whole.copy().transpose(inverse(order))
        return self(*given)


def _steps(x: np.ndarray, rank: int, order: Positions) -> list[int]:
    """An array's strides in items, along the axes in this order of the shape that it broadcasts to."""
    own = [0 if n == 1 else step // x.itemsize for n, step in zip(x.shape, x.strides, strict=True)]
    return [([0] * (rank - x.ndim) + own)[i] for i in order]


def _merged(sizes: Sequence[int], steps: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    """As few axes as can be, each as its size and its step in each array."""
    axes: list[tuple[int, ...]] = []
    for size, *own in zip(sizes, *steps, strict=True):
        if axes and axes[-1][1:] == tuple([size * step for step in own]):
            axes[-1] = axes[-1][0] * size, *own
        elif size != 1:
            axes.append((size, *own))
    return axes or [(1, *[0] * len(steps))]


@functools.lru_cache(maxsize=1024)
def _numpy_costs(function: Any, kinds: tuple[str, ...]) -> tuple[float, float] | None:
    """The nanoseconds for a call and for each element, if a kernel can compute the function."""
    if (names := primitives_of(function, kinds)) is None:
        return None
    each = [_NANOSECONDS.get(name, _USUAL_NANOSECONDS) for name in names if name not in _FREE]
    return _CALL_NANOSECONDS * len(each), sum(each)


@dataclasses.dataclass
class Pass:
    """An elementwise operator on inputs of some types. Its routines are None where NumPy's will do.

    Attributes:
        kinds: by position, what each input that is not None is to ``primitives_of``.
        least: the nanoseconds in NumPy from which a kernel is worth compiling.
    """

    function: _Operator
    inputs: Sequence[ArrayType]
    kinds: dict[int, str]
    result: ArrayType
    least: float

    @classmethod
    def of(
        cls, op: Op, attrs: Attrs, inputs: Sequence[ArrayType], result: ArrayType
    ) -> Pass | None:
        """None unless the operator needs a kernel, or is large, and a kernel can read its inputs."""
        needs_erf = op is unary.erf or attrs.get("act_type") == "gelu"  # which NumPy lacks
        if result.size < (1 if needs_erf else FEWEST) or result.dtype not in _KINDS:
            return None
        kinds: dict[int, Any] = {
            i: "weak" if x in (FLOAT, INTEGER) else x.device and _KINDS.get(x.dtype)
            for i, x in enumerate(inputs)
            if x is not ABSENT
        }
        if not all(kinds.values()) or "float" not in kinds.values() or len(kinds) > _MOST_OPERANDS:
            return None
        function = _Operator(op, tuple(attrs.items()), tuple([x is not ABSENT for x in inputs]))
        least = 0 if needs_erf else _WORTH_A_KERNEL
        return cls(function, inputs, kinds, result, least) if has_kernels() else None

    def _operands(self, inputs: Sequence[Any]) -> list[Any]:
        kinds = self.kinds.items()
        return [float(inputs[i]) if kind == "weak" else np.asarray(inputs[i]) for i, kind in kinds]

    def _duration(self, function: Any, kinds: tuple[str, ...], results: int) -> float | None:
        """That of a kernel in microseconds, if there can be one and it is worth it."""
        costs, size = _numpy_costs(function, kinds), self.result.size
        if costs is None or costs[0] + costs[1] * size <= self.least:
            return None
        return streaming(size * (len(kinds) + results)) + size * costs[1] / 40_000

    def forward(self) -> Routine | None:
        if (cost := self._duration(self.function, tuple(self.kinds.values()), 1)) is None:
            return None
        mapping = Mapping(self.function, self.result.shape, [self.result.dtype])
        return Routine(lambda *inputs: mapping(*self._operands(inputs)), 7 + cost, cost / 2)

    def pullback(self, wrt: Positions, seeded: Positions) -> Routine | None:
        if self.function.op in _SUMS:  # whose gradients need no pass
            return None
        gradients = _Pullback(self.function, tuple(map(list(self.kinds).index, wrt)))
        if (cost := self._duration(gradients, (*self.kinds.values(), "float"), len(wrt))) is None:
            return None
        mapping = Mapping(gradients, self.result.shape, [FLOAT32] * len(wrt))
        shapes = [self.inputs[i].shape for i in wrt]

        def run(saved: None, *inputs: Any) -> Sequence[Any]:
            found = mapping(*self._operands(inputs), np.asarray(inputs[-1]))
            return list(map(summed_to, found, shapes))

        return Routine(run, 8 + cost, cost / 2)


@maker(Kind.ELEMENTWISE, ACCUMULATE, leaky_relu)
def _elementwise(call: Call) -> Routine | None:
    is_plain = not (call.is_checked or call.draws or call.attrs.get("act_type") == "prelu")
    if not is_plain or len(call.outputs) > 1:
        return None
    if (found := Pass.of(call.op, call.attrs, call.inputs, call.outputs[0])) is None:
        return None
    forward = found.forward() or numpy_routine(call)
    return forward and dataclasses.replace(forward, pullback=found.pullback, reads=None)
