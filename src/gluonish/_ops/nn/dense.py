"""The fully connected layer's operator."""

from __future__ import annotations

import jax

from gluonish._core.errors import MXNetError
from gluonish._core.registry import op
from gluonish._ops.shapes import batch_flatten


def check_same_dtype(x: jax.Array, *parameters: jax.Array | None) -> None:
    """Refuse data whose dtype is not its parameters'."""
    for parameter in parameters:
        if parameter is not None and parameter.dtype != x.dtype:
            raise MXNetError(
                "the input's dtype is not the parameters'.",
                expected=parameter.dtype,
                got=x.dtype,
                fix=f"convert the input with .astype('{parameter.dtype}'), or cast the block",
            )


@op("FullyConnected")
def fully_connected(
    x: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    *,
    num_hidden: int | None = None,
    flatten: bool = True,
) -> jax.Array:
    check_same_dtype(x, weight, bias)
    rows = batch_flatten(x) if flatten else x
    if weight.ndim != 2 or num_hidden not in (None, weight.shape[0]):
        raise MXNetError("bad weight.", expected=f"shape ({num_hidden}, inputs)", got=weight.shape)
    if rows.shape[-1:] != weight.shape[1:]:
        raise MXNetError(
            "wrong number of input features.",
            expected=f"{weight.shape[1]}; the weight has shape {weight.shape}",
            got=f"{rows.shape[-1] if rows.ndim else 'none'}, from an input of shape {x.shape}",
            fix=f"give the input {weight.shape[1]} features, or build a new layer for this size",
        )
    y = jax.lax.dot_general(rows, weight, (((rows.ndim - 1,), (1,)), ((), ())))
    if bias is None:
        return y
    if bias.size != weight.shape[0]:
        raise MXNetError("bad bias.", expected=f"shape ({weight.shape[0]},)", got=bias.shape)
    return y + bias.reshape(-1)
