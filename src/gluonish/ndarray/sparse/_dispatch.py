"""Running an operator on sparse inputs: by its sparse rule, or else on dense copies."""

from __future__ import annotations

import contextlib
import contextvars
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from gluonish._arrays import sparse_embedding
from gluonish._core.base.errors import users_stack_level
from gluonish._core.base.state import thread
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops.nn.dense import embedding
from gluonish._ops.products import classic_dot
from gluonish.ndarray.sparse import _gradients, _products
from gluonish.ndarray.sparse._arrays import BaseSparseNDArray, unrecorded
from gluonish.ndarray.sparse._rules import DENSE, RULES, SAME_SHAPES, is_sparse

_is_quiet = contextvars.ContextVar("is_quiet", default=False)


class StorageFallbackWarning(UserWarning):
    """An operator has no sparse implementation, so its sparse inputs were made dense."""


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Within this, no fallback is warned of."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def dispatch(op: Op, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
    """Apply an operator of which some inputs are sparse.

    The attribute ``same_shapes`` marks a call of MXNet's form of it that does not broadcast.
    """
    out, device = attrs.pop("out"), attrs.pop("device")
    rule = (SAME_SHAPES if attrs.pop("same_shapes", False) else RULES).get(op)
    if device is not None:
        inputs = [x.to_device(device) if hasattr(x, "to_device") else x for x in inputs]
    # These two record their own, sparse gradients.
    if op is embedding and not is_sparse(inputs[0]):
        result = sparse_embedding.lookup(*inputs)
    elif op is classic_dot:
        result = _products.dot(*inputs, **attrs)
    else:
        with unrecorded():
            result = rule(op, *inputs, **attrs) if rule else NotImplemented
        if isinstance(result, Array):
            _gradients.record(op, inputs, attrs, result)
    if result is NotImplemented:
        _warn_of_fallback(op, inputs)
    if result is NotImplemented or result is DENSE:
        result = _densely(op, inputs, attrs)
    return deliver(result, out)


def _densely(op: Op, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
    dense = [x._dense() if is_sparse(x) else x for x in inputs]
    result = invoke(op, *dense, **attrs)
    for position in op.writes({"training": thread.state.training, **attrs}):
        if is_sparse(inputs[position]):
            inputs[position]._assign(dense[position])
    return result


def _warn_of_fallback(op: Op, inputs: Sequence[Any]) -> None:
    if os.environ.get("MXNET_STORAGE_FALLBACK_LOG_VERBOSE") != "0" and not _is_quiet.get():
        stypes = ", ".join(x.stype for x in inputs if isinstance(x, Array))  # type: ignore[attr-defined]
        warnings.warn(
            f"Storage type fallback detected: {op.label} has no sparse form "
            f"for ({stypes}), so it works on dense copies. Convert with tostype('default') first, "
            "or set MXNET_STORAGE_FALLBACK_LOG_VERBOSE=0.",
            StorageFallbackWarning,
            stacklevel=users_stack_level(),
        )


BaseSparseNDArray._dispatch = staticmethod(dispatch)
