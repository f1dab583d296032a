"""The operators whose weight is one matrix: the fully connected layer and the embedding."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, MXNetIndexError
from gluonish._core.ir import checks
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import Dtypes, Kind, PartialShape, Precision
from gluonish._ops.common import as_indices
from gluonish._ops.domains import require_positions
from gluonish._ops.half import broadcast_half, gradients_in_float32
from gluonish._ops.nn.checks import check_same_dtype, check_shape
from gluonish._ops.partial_shapes import Shapes, from_data, product_of
from gluonish._ops.shapes import batch_flatten


@from_data
def _dense_shapes(data: PartialShape, attrs: Attrs) -> Shapes:
    inputs = product_of(data[1:] if attrs.get("flatten", True) else data[-1:])
    return {"weight": (attrs["num_hidden"], inputs), "bias": (attrs["num_hidden"],)}


@op("FullyConnected", kind=Kind.PRODUCT, precision=Precision.HALF, input_shapes=_dense_shapes)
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
        expected = f"shape ({num_hidden or 'outputs'}, inputs)"
        raise MXNetError("bad weight.", expected=expected, got=f"shape {weight.shape}")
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
    if bias.shape != (weight.shape[0], 1):  # a column is what a row-sparse bias has to be
        check_shape("bias", bias, weight.shape[:1])
    return y + broadcast_half(bias.reshape(-1), y.shape)


@op(
    "Embedding",
    input_shapes=lambda inputs, output, attrs: {
        "weight": (attrs["input_dim"], attrs["output_dim"])
    },
    dtypes=Dtypes(like_inputs=(0,), typed_input=1, unrelated=(0,)),
)
@gradients_in_float32
def embedding(
    ids: jax.Array,
    weight: jax.Array,
    *,
    input_dim: int | None = None,
    output_dim: int | None = None,
    sparse_grad: bool = False,
) -> jax.Array:
    """Rows of ``weight``; ids out of range are clipped. ``sparse_grad`` concerns only the tape."""
    if weight.ndim != 2:
        raise MXNetError("bad weight.", expected="a matrix", got=f"shape {weight.shape}")
    check_shape("weight", weight, (input_dim or weight.shape[0], output_dim or weight.shape[1]))
    return jnp.take(weight, as_indices(ids, weight.shape[0]), axis=0, mode="clip")


@op("_known_ids", indices=(0,))
def known_ids(ids: jax.Array, *, limit: int, what: str, fix: str) -> jax.Array:
    """``ids`` as integers, which must be below ``limit``: a published model has no use for clipped ones."""
    problem = f"the model has {what}s 0 to {limit - 1}, and got {{}}."
    checks.require(lambda: (ids >= 0) & (ids < limit), problem, ids, error=MXNetIndexError, fix=fix)
    return as_indices(ids, limit)


@op("_sparse_embedding")
def existing_rows(ids: jax.Array, *, rows: int) -> jax.Array:
    """``ids``, which must name rows that exist: sparse storage does not clip them."""
    require_positions(ids, rows, 0, wraps=False)
    return ids
