"""Sums, differences, products and quotients by NumPy's own functions.

These are most of an imperative program's calls. Tracing their pullbacks, once for each pattern of
broadcasting, would take a short program longer than all their runs do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import FLOAT, INTEGER
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._ops import arithmetic
from gluonish._routines.common import FLOAT32
from gluonish._routines.elementwise import FEWEST, Pass
from gluonish._routines.totals import summing

_FLOAT64 = np.dtype("float64")
_CALL_COST, _ELEMENTS_PER_MICROSECOND = 1.2, 2000
_MOST_QUOTIENTS = 96_000  # of float32; the operator makes three passes, which only a kernel beats


class _Slope(NamedTuple):
    """An operand's gradient from ``(a, b, dy)`` before any sum, and which of the first two it reads."""

    function: Callable[[Any, Any, np.ndarray], Any]
    reads: Positions = ()


_SAME = _Slope(lambda a, b, dy: dy)
_SLOPES: dict[np.ufunc, tuple[_Slope, _Slope]] = {
    np.add: (_SAME, _SAME),
    np.subtract: (_SAME, _Slope(lambda a, b, dy: -dy)),
    np.multiply: (
        _Slope(lambda a, b, dy: np.multiply(dy, b, dtype=dy.dtype), (1,)),
        _Slope(lambda a, b, dy: np.multiply(dy, a, dtype=dy.dtype), (0,)),
    ),
    np.divide: (
        _Slope(lambda a, b, dy: np.divide(dy, b, dtype=dy.dtype), (1,)),
        _Slope(lambda a, b, dy: np.divide(a, b, dtype=dy.dtype) * -(dy / b), (0, 1)),
    ),
}
_FUNCTIONS: dict[Any, np.ufunc] = {
    **dict.fromkeys((arithmetic.add, arithmetic.elemwise_add), np.add),
    **dict.fromkeys((arithmetic.subtract, arithmetic.elemwise_sub), np.subtract),
    **dict.fromkeys((arithmetic.multiply, arithmetic.elemwise_mul), np.multiply),
    **dict.fromkeys((arithmetic.divide, arithmetic.elemwise_div), np.divide),
}


@maker(*_FUNCTIONS)
def _arithmetic(call: Call) -> Routine | None:
    """For float64, and for float32 that is too small for a kernel."""
    function, (result,) = _FUNCTIONS[call.op], call.outputs
    dtype, arrays = result.dtype, [x for x in call.inputs if x not in (FLOAT, INTEGER)]
    is_small = result.size < (_MOST_QUOTIENTS if function is np.divide else FEWEST)
    if {x.dtype for x in arrays} != {dtype} or dtype not in (_FLOAT64, FLOAT32)[: 1 + is_small]:
        return None
    work = result.size / _ELEMENTS_PER_MICROSECOND
    kernels = Pass.of(call.op, call.attrs, call.inputs, result)

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        if kernels and (found := kernels.pullback(wrt, seeded)):
            return found
        slopes = [_SLOPES[function][i] for i in wrt]
        parts = [(x.function, summing(result, call.inputs[i])) for i, x in zip(wrt, slopes)]  # noqa: B905

        def pull(saved: None, a: Any, b: Any, dy: Any) -> Sequence[Any]:
            dy = np.asarray(dy)
            return [summed(slope(a, b, dy)) for slope, summed in parts]

        reads = {i for slope in slopes for i in slope.reads}
        return Routine(pull, 2 * len(wrt) * (_CALL_COST + work), len(wrt) * work / 2, reads=reads)

    run = lambda a, b: (np.asarray(function(a, b, dtype=dtype)),)  # noqa: E731
    return Routine(run, _CALL_COST + work, work / 2, pullback=pullback)
