"""The gradients of operators that a sparse rule computed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.base.state import thread
from gluonish._core.engine.value import NONE, number
from gluonish._core.ir.call import specialize, untuned
from gluonish._core.ir.derivatives import ACCUMULATE, PULLBACK
from gluonish._core.ir.lowering import IDENTITY
from gluonish._core.ir.registry import Op
from gluonish._core.tracing import backward
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import CAST, invoke
from gluonish._ops import arithmetic, unary
from gluonish.ndarray.sparse._rules import COMPARISONS, is_sparse

_SUMS = {
    *(ACCUMULATE, arithmetic.add_n, arithmetic.add, arithmetic.subtract),
    *(arithmetic.elemwise_add, arithmetic.elemwise_sub),
}
# With one array for an operand, these turn a sparse gradient into one that stores the same places.
_KEEPING_PLACES = {
    *(unary.absolute, unary.ceil, unary.fix, unary.floor, unary.negative, unary.relu),
    *(unary.rint, unary.round, unary.sign, unary.square, unary.trunc, unary.identity),
    *(unary.round_ste, unary.sign_ste, unary.multiply_gradient, CAST, IDENTITY),
    *(arithmetic.multiply, arithmetic.divide, *COMPARISONS),
}


def record(op: Op, inputs: Sequence[Any], attrs: dict[str, Any], result: Any) -> None:
    """Put on the tape that ``result`` is ``op`` of ``inputs``. Nothing is made dense until then."""
    arrays = {i: x for i, x in enumerate(inputs) if isinstance(x, Array)}
    wanted = {i: x for i, x in arrays.items() if x._type.is_float and x._read().is_tracked}
    if not thread.state.recording or not wanted or op is unary.stop_gradient:
        return
    held = [
        x.copy() if i in arrays else x for i, x in enumerate(inputs)
    ]  # whatever is written later
    stype = result.stype
    keeps_places = op in _SUMS or (op in _KEEPING_PLACES and len(arrays) == 1)

    def pullback(grads: list[Any]) -> list[Any]:
        (grad,) = grads
        if keeps_places and is_sparse(grad) and grad.stype == stype and not thread.state.recording:
            operands = [x._at_places_of(grad) if is_sparse(x) else x for x in held]
            found = _pulled(op, operands, attrs, tuple(wanted), grad._values)
            return list(map(grad._with_values, found))
        operands = [x._dense() if is_sparse(x) else x for x in held]
        return _pulled(op, operands, attrs, tuple(wanted), grad._dense())

    backward.record_custom(list(wanted.values()), [result], pullback)


def _pulled(
    op: Op, operands: Sequence[Any], attrs: dict[str, Any], wrt: tuple[int, ...], grad: Any
) -> list[Any]:
    types = [x._type if isinstance(x, Array) else (number(x) or NONE).type for x in operands]
    call = specialize(op, attrs, types)
    if thread.state.recording:  # kernels have no second derivatives
        call = untuned(call)
    found = invoke(PULLBACK, *operands, grad, call=call, wrt=wrt, seeded=(0,))
    return found if isinstance(found, list) else [found]
