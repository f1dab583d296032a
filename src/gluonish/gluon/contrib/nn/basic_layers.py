"""The 1.9 names of the branching containers, and the embedding with a row-sparse weight."""

from __future__ import annotations

from typing import Any

from gluonish import ndarray as nd
from gluonish._core.ir.array_type import DTypeLike
from gluonish.gluon.block import Block
from gluonish.gluon.nn import (
    Concatenate,
    Embedding,
    HybridConcatenate,
    Identity,
    PixelShuffle1D,
    PixelShuffle2D,
    PixelShuffle3D,
    SyncBatchNorm,
)
from gluonish.gluon.nn._common import building, check_counts

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]


class Concurrent(Concatenate):
    """The 1.9 name of ``nn.Concatenate``.

    Args:
        axis: that along which the results are joined.

    Shape:
        The blocks' results must agree on all other axes.

    Examples:
        >>> net = gluon.contrib.nn.Concurrent(axis=1)
        >>> net.add(nn.Dense(3), nn.Identity())
        >>> net.initialize()
        >>> net(np.ones((4, 5))).shape
        (4, 8)
    """


class HybridConcurrent(HybridConcatenate):
    """The 1.9 name of ``nn.HybridConcatenate``.

    Args:
        axis: that along which the results are joined.

    Shape:
        The blocks' results must agree on all other axes.

    Examples:
        >>> net = gluon.contrib.nn.HybridConcurrent(axis=1)
        >>> net.add(nn.Dense(3), nn.Identity())
        >>> net.initialize()
        >>> net(np.ones((4, 5))).shape
        (4, 8)
    """


class SparseEmbedding(Block):
    """An ``nn.Embedding`` whose weight is row-sparse, like its gradient.

    Args:
        input_dim: the number of rows. An index out of range takes the nearest.
        output_dim: the length of each.

    Shape:
        Indices of any shape, to that shape and then ``output_dim``.

    Examples:
        >>> layer = gluon.contrib.nn.SparseEmbedding(100, 8)
        >>> layer.initialize()
        >>> layer(nd.array([5, 0])).shape
        (2, 8)
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"input_dim": input_dim, "output_dim": output_dim, "dtype": dtype}
        self._kwargs["sparse_grad"] = True
        with building(self):
            check_counts(input_dim=input_dim, output_dim=output_dim)
            self.weight = self._new_parameter(
                "weight",
                shape=(input_dim, output_dim),
                dtype=dtype,
                init=weight_initializer,
                stype="row_sparse",
                grad_stype="row_sparse",
            )

    def forward(self, x: Any) -> Any:
        return nd.Embedding(x, self.weight.row_sparse_data(x), **self._kwargs)

    __repr__ = Embedding.__repr__  # type: ignore[assignment]
