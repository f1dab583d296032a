"""The operators whose weight is one matrix: the fully connected layer and the embedding."""

from __future__ import annotations

from typing import Any

from gluonish._arrays import sparse_embedding
from gluonish._arrays.layer_arguments import checked_bias
from gluonish._arrays.text_attributes import lenient_operator
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import dense


def FullyConnected(
    data: A,
    weight: Any,
    bias: Any = None,
    num_hidden: int | None = None,
    no_bias: bool | None = None,
    flatten: bool = True,
    out: Any = None,
    name: str | None = None,
) -> A:
    """``data @ weight.T + bias``, over all axes but the first if ``flatten``, else over the last.

    Args:
        data: ``(batch, ...)``.
        weight: ``(num_hidden, inputs)``.
        num_hidden: the number of outputs.
        flatten: merge all axes but the first.

    Returns:
        ``(batch, num_hidden)``; without ``flatten``, ``(..., num_hidden)``.

    Examples:
        >>> data, weight, bias = nd.array([[1, 2]]), nd.ones((3, 2)), nd.array([0, 1, 2])
        >>> print(nd.FullyConnected(data, weight, bias, num_hidden=3).asnumpy())
        [[3. 4. 5.]]
    """
    bias = checked_bias(bias, no_bias)
    return invoke(
        dense.fully_connected, data, weight, bias, num_hidden=num_hidden, flatten=flatten, out=out
    )


@lenient_operator
def Embedding(
    data: A,
    weight: Any,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = False,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The rows of ``weight`` that ``data`` names; an index out of range takes the nearest row.

    Args:
        data: indices of any shape.
        weight: ``(input_dim, output_dim)``.
        input_dim, output_dim: the weight's sizes, from which a graph makes one.
        dtype: that of a weight that a graph has yet to make; the result has the weight's.
        sparse_grad: give the weight a row-sparse gradient.

    Returns:
        An array of shape ``(*data.shape, output_dim)``.

    Examples:
        >>> data, weight = np.array([1, 1, 0]), np.array([[1, 2], [3, 4]])
        >>> print(npx.embedding(data, weight, input_dim=2, output_dim=2))
        [[3. 4.]
         [3. 4.]
         [1. 2.]]
    """
    attrs = {"input_dim": input_dim, "output_dim": output_dim, "out": out}
    if sparse_grad:
        return sparse_embedding.lookup(data, weight, **attrs)
    return invoke(dense.embedding, data, weight, **attrs)
