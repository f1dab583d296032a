"""Sparse arrays. Every ``nd`` operator takes them; those also named here have sparse rules."""

from typing import Any

import gluonish.ndarray as _nd
from gluonish.ndarray.ndarray import NDArray
from gluonish.ndarray.sparse._arrays import (
    BaseSparseNDArray,
    CSRNDArray,
    NotSupportedForSparseNDArray,
    RowSparseNDArray,
)
from gluonish.ndarray.sparse._creation import (
    array,
    cast_storage,
    csr_matrix,
    empty,
    retain,
    row_sparse_array,
    zeros,
)
from gluonish.ndarray.sparse._dispatch import StorageFallbackWarning
from gluonish.ndarray.sparse._operators import add, divide, multiply, subtract

_FROM_ND = """
    ElementWiseSum Embedding FullyConnected LinearRegressionOutput LogisticRegressionOutput
    MAERegressionOutput abs adagrad_update adam_update add_n arccos arccosh
    arcsin arcsinh arctan arctanh broadcast_add broadcast_div broadcast_minus broadcast_mul
    broadcast_plus broadcast_sub cbrt ceil clip concat cos cosh degrees digamma dot
    elemwise_add elemwise_div elemwise_mul elemwise_sub exp expm1 fix floor ftrl_update gamma gammaln
    log log10 log1p log2 log_sigmoid make_loss mean mish negative norm radians relu rint
    round rsqrt sgd_mom_update sgd_update sigmoid sign sin sinh slice sqrt square stop_gradient
    sum tan tanh trunc where zeros_like
""".split()  # noqa: SIM905

__all__ = [
    "BaseSparseNDArray",
    "CSRNDArray",
    "NDArray",
    "NotSupportedForSparseNDArray",
    "RowSparseNDArray",
    "StorageFallbackWarning",
    "add",
    "array",
    "cast_storage",
    "csr_matrix",
    "divide",
    "empty",
    "multiply",
    "retain",
    "row_sparse_array",
    "subtract",
    "zeros",
]
__all__ += _FROM_ND


def __getattr__(name: str) -> Any:
    # Looked up late, since ``nd`` imports this package.
    if name not in _FROM_ND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_nd, name)


def __dir__() -> list[str]:
    return sorted(__all__)
