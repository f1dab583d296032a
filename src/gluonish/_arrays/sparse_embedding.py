"""The embedding look-up whose weight gets a row-sparse gradient."""

from __future__ import annotations

from typing import Any

from gluonish._core import backward
from gluonish._core.array import Array, deliver, invoke
from gluonish._core.capture import refuse_tracing
from gluonish._core.state import scope, thread
from gluonish._ops import arithmetic, reshaping
from gluonish._ops.nn import dense


def lookup(data: Any, weight: Any, out: Any = None, **attrs: Any) -> Any:
    """The rows ``data`` of ``weight``; ``attrs`` are ``input_dim`` and ``output_dim``."""
    if weight.stype == "default" and not thread.state.recording:
        return invoke(dense.embedding, data, weight, sparse_grad=True, out=out, **attrs)
    refuse_tracing()
    shape, row_sparse = weight.shape, Array._faces["row_sparse"]
    with scope(recording=False):
        ids = invoke(arithmetic.clip, data, 0, shape[0] - 1)
        if weight.stype == "row_sparse":
            result = weight._rows(ids, kind=type(data))
        else:
            result = invoke(dense.embedding, data, weight._dense(), sparse_grad=True, **attrs)

    def pullback(grads: list[Any]) -> list[Any]:
        rows = invoke(reshaping.reshape, ids, newshape=(ids.size,))
        values = invoke(reshaping.reshape, grads[0]._dense(), newshape=(ids.size, *shape[1:]))
        return [row_sparse._summing(shape, values, rows)]

    backward.record_custom([weight], [result], pullback)
    return deliver(result, out)
