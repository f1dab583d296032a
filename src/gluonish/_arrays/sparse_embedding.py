"""The embedding look-up whose weight gets a row-sparse gradient."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.subscripts import check_range, known_positions
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.state import scope, thread
from gluonish._core.tracing import backward
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.capture import refuse_tracing
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops import arithmetic, reshaping, unary
from gluonish._ops.nn import dense


def lookup(data: Any, weight: Any, out: Any = None, **attrs: Any) -> Any:
    """The rows ``data`` of ``weight``; ``attrs`` are ``input_dim`` and ``output_dim``.

    As in MXNet, the look-up clips ids that are out of range, and its gradient refuses them. So does
    1.9's look-up in a row-sparse weight.
    """
    if weight.stype == "default" and not thread.state.recording:
        return invoke(dense.embedding, data, weight, sparse_grad=True, out=out, **attrs)
    refuse_tracing()
    shape, row_sparse = weight.shape, Array._frontends["row_sparse"]
    known = known_positions(data) if thread.state.recording or is_legacy() else None

    def existing() -> Any:
        if check_range(known, shape[0], 0, wraps=False):
            return ids
        return invoke(dense.existing_rows, ids, rows=shape[0])

    with scope(recording=False):
        ids = invoke(unary.identity, data)  # which keeps its values if ``data`` is overwritten
        if weight.stype == "row_sparse":
            rows = existing() if is_legacy() else invoke(arithmetic.clip, ids, 0, shape[0] - 1)
            result = weight._rows(rows, kind=type(data))
        else:
            result = invoke(dense.embedding, data, weight._dense(), sparse_grad=True, **attrs)

    def pullback(grads: list[Any]) -> list[Any]:
        rows = invoke(reshaping.reshape, existing(), newshape=(ids.size,))
        values = invoke(reshaping.reshape, grads[0]._dense(), newshape=(ids.size, *shape[1:]))
        return [row_sparse._summing(shape, values, rows)]

    backward.record_custom([weight], [result], pullback)
    return deliver(result, out)
