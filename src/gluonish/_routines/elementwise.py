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
from gluonish._core.ir.array_type import ABSENT, FLOAT, INTEGER
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import ACCUMULATE, Positions
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Kind
from gluonish._kernels.common.mapping import MOST_AXES, mapped
from gluonish._kernels.language.elementwise import primitives_of
from gluonish._kernels.runtime import Out, Replay
from gluonish._ops import arithmetic, unary
from gluonish._ops.nn.activations import leaky_relu
from gluonish._routines.common import BOOL, FLOAT32, has_kernels, inverse, memory_order, streaming
from gluonish._routines.products import summed_to

# What an element costs NumPy in a primitive, in nanoseconds. Its `where` stalls on each turn of a mask.
_NANOSECONDS = {"select_n": 3, "logistic": 3, "tanh": 2, "expm1": 4, "log1p": 4, "exp": 1, "log": 1}
_USUAL_NANOSECONDS, _CALL_NANOSECONDS = 0.2, 1000
_FREE = {"rounded", "stop_gradient", "copy", "copy_p"}
_WORTH_A_KERNEL = 25_000  # nanoseconds in NumPy
_FEWEST = 1 << 11  # elements
_MOST_OPERANDS = 4
_SUMS = {arithmetic.add, arithmetic.subtract, arithmetic.elemwise_add, arithmetic.elemwise_sub}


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
            return functools.partial(self._after_copying, unfit or list(arrays), order)
        every = [dict(zip(arrays, steps, strict=True)).get(i) for i in range(len(operands))]
        results = [Out(*(shape[i] for i in order), dtype=dtype) for dtype in self._dtypes]
        function = self._function
        run = Replay(lambda *xs: mapped(function, xs, every, sizes, results), strided=arrays)
        if not is_permuted:
            return run
        back = inverse(order)
        return lambda *xs: [y.transpose(back) for y in run(*xs)]

    def _after_copying(self, unfit: Sequence[int], order: Positions, *operands: Any) -> Any:
        given = list(operands)
        for i in unfit:
            whole = np.broadcast_to(given[i], self._shape).transpose(order)
            given[i] = whole.copy().transpose(inverse(order))
        return Mapping(self._function, self._shape, self._dtypes)(*given)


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


def _needs_erf(call: Call) -> bool:
    """NumPy has none, and SciPy's is slow to import and to run."""
    return call.op is unary.erf or call.attrs.get("act_type") == "gelu"


def _kinds(call: Call) -> tuple[str, ...] | None:
    """Those of the operands that are not None, for ``primitives_of``, if a kernel can read them."""
    names = {FLOAT32: "float", BOOL: "bool"}
    given = [x for x in call.inputs if x is not ABSENT]
    kinds = ["weak" if x in (FLOAT, INTEGER) else x.device and names.get(x.dtype) for x in given]
    return tuple(kinds) if all(kinds) and "float" in kinds else None  # type: ignore[arg-type]


@maker(Kind.ELEMENTWISE, ACCUMULATE, leaky_relu)
def _elementwise(call: Call) -> Routine | None:
    result, is_wanted = call.outputs[0], _needs_erf(call)
    if result.size < (1 if is_wanted else _FEWEST) or result.dtype not in (FLOAT32, BOOL):
        return None
    if call.is_checked or call.draws or len(call.outputs) > 1 or len(call.inputs) > _MOST_OPERANDS:
        return None
    if call.attrs.get("act_type") == "prelu" or (kinds := _kinds(call)) is None:
        return None
    is_given = tuple([x is not ABSENT for x in call.inputs])
    function, size = _Operator(call.op, tuple(call.attrs.items()), is_given), result.size
    if not has_kernels() or (costs := _numpy_costs(function, kinds)) is None or not costs[0]:
        return None
    positions = [i for i, x in enumerate(is_given) if x]

    def operands(inputs: Sequence[Any]) -> list[Any]:
        pairs = zip(positions, kinds, strict=True)
        return [float(inputs[i]) if kind == "weak" else np.asarray(inputs[i]) for i, kind in pairs]

    def duration(costs: tuple[float, float], arrays: int) -> float:
        return streaming(size * arrays) + size * costs[1] / 40_000

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        gradients = _Pullback(function, tuple(map(positions.index, wrt)))
        if call.op in _SUMS or call.op is ACCUMULATE:  # whose gradients need no pass
            return None
        costs = _numpy_costs(gradients, (*kinds, "float"))
        if costs is None or not (is_wanted or costs[0] + costs[1] * size >= _WORTH_A_KERNEL):
            return None
        backward = Mapping(gradients, result.shape, [FLOAT32] * len(wrt))
        shapes = [call.inputs[i].shape for i in wrt]

        def run(saved: None, *inputs: Any) -> Sequence[Any]:
            return list(map(summed_to, backward(*operands(inputs), np.asarray(inputs[-1])), shapes))

        cost = duration(costs, len(kinds) + 1 + len(wrt))
        return Routine(run, 8 + cost, cost / 2)

    if is_wanted or costs[0] + costs[1] * size >= _WORTH_A_KERNEL:
        forward, cost = (
            Mapping(function, result.shape, [result.dtype]),
            duration(costs, len(kinds) + 1),
        )
        return Routine(lambda *xs: forward(*operands(xs)), 7 + cost, cost / 2, pullback=pullback)
    plain = numpy_routine(call)
    return plain and dataclasses.replace(plain, pullback=pullback, reads=None)
