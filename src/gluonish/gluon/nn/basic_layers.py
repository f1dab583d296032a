"""The plainest layers, with the containers and normalizations that MXNet keeps beside them."""

from __future__ import annotations

import math
from typing import Any

from gluonish import ndarray as nd, numpy_extension as npx
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.ir.array_type import DTypeLike, ShapeLike
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.dense import fully_connected
from gluonish.gluon._operands import in_classic, np_name
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building, check_counts, deferred
from gluonish.gluon.nn._containers import (
    Concatenate,
    HybridConcatenate,
    HybridLambda,
    HybridSequential,
    Identity,
    Lambda,
    Sequential,
)
from gluonish.gluon.nn._normalization import (
    BatchNorm,
    BatchNormReLU,
    GroupNorm,
    InstanceNorm,
    LayerNorm,
    RMSNorm,
    _BatchNorm as _BatchNorm,
)
from gluonish.gluon.nn._sync_batch_norm import SyncBatchNorm
from gluonish.gluon.nn.activations import Activation as Activation, activated, activation_of

__all__ = [
    "BatchNorm",
    "BatchNormReLU",
    "Concatenate",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "GroupNorm",
    "HybridConcatenate",
    "HybridLambda",
    "HybridSequential",
    "Identity",
    "InstanceNorm",
    "Lambda",
    "LayerNorm",
    "RMSNorm",
    "Sequential",
    "SyncBatchNorm",
]


class Dense(HybridBlock):
    """A fully connected layer: ``activation(x @ weight.T + bias)``.

    Args:
        units: the number of outputs.
        flatten: act on all axes but the first, or else on the last one alone.
        in_units: the number of inputs; 0 takes it from the first batch.

    Shape:
        ``(batch, ...)`` to ``(batch, units)``; without ``flatten``, ``(..., in_units)`` to
        ``(..., units)``. The weight is ``(units, in_units)``, and the bias ``(units,)``.

    Examples:
        >>> layer = nn.Dense(2, weight_initializer="ones")
        >>> layer.initialize()
        >>> print(layer(np.array([[1, 2, 3]])))
        [[6. 6.]]
    """

    # Whether ``gluon.lora`` has given it the child ``lora``. A subclass may have its own of that name.
    _is_adapted = False
    lora: Any

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        with building(self):
            check_counts(units=units)
            self.weight = deferred(
                self, "weight", (units, in_units), weight_initializer, dtype=dtype
            )
            self.bias = (
                deferred(self, "bias", (units,), bias_initializer, dtype=dtype)
                if use_bias
                else None
            )
            self.act = activation_of(self, activation)

    def infer_shape(self, x: Any, *args: Any) -> None:
        self.weight.shape = (self._units, math.prod(x.shape[1:] if self._flatten else x.shape[-1:]))

    @property
    def _float_parameter(self) -> Any:
        """One that has the dtype and the devices in which the layer computes."""
        return self.weight

    def forward(self, x: Any) -> Any:
        # No layer is called more often, so this one goes to its operator directly.
        device, bias, act = x.device, self.bias, self.act
        y = invoke(
            fully_connected,
            x,
            self.weight.data(device),
            None if bias is None else bias.data(device),
            num_hidden=self._units,
            flatten=self._flatten,
        )
        if self._is_adapted:
            y = y + self.lora(x)
        return y if act is None else act(y)

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        options = {"no_bias": bias is None, "num_hidden": self._units, "flatten": self._flatten}
        y = in_classic(F.FullyConnected, x, weight, bias, name="fwd", **options)
        return activated(self, y + self.lora(x) if self._is_adapted else y)

    def __repr__(self) -> str:
        units, inputs = self.weight.shape
        return f"{type(self).__name__}({inputs or None} -> {units}, {self.act or 'linear'})"


class Dropout(HybridBlock):
    """In training, zeroes each element with probability ``rate``, and divides the rest by ``1 - rate``.

    Args:
        rate: from 0 to 1.
        axes: the axes along which one mask is shared.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> layer, x = nn.Dropout(0.5), np.ones(100)
        >>> with autograd.train_mode():
        ...     print(np.unique(layer(x)))
        [0. 2.]
        >>> print(np.unique(layer(x)))
        [1.]
    """

    def __init__(self, rate: float, axes: ShapeLike = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def forward(self, x: Any) -> Any:
        return nd.Dropout(x, max(self._rate, 0), axes=self._axes)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if self._rate > 0:
            return in_classic(
                F.Dropout, x, p=self._rate, axes=self._axes, cudnn_off=False, name="fwd"
            )
        return in_classic(F.identity, x, name=np_name(x, "copy"))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Embedding(HybridBlock):
    """Turns each index below ``input_dim`` into a learnt vector of ``output_dim`` numbers.

    Args:
        input_dim: the number of rows. An index out of range takes the nearest.
        output_dim: the length of each.
        sparse_grad: keep the weight's gradient as the rows that the batch used, so that an optimizer
            can update those alone.

    Shape:
        Indices of any shape, to that shape and then ``output_dim``. The weight is
        ``(input_dim, output_dim)``.

    Examples:
        >>> layer = nn.Embedding(100, 8)
        >>> layer.initialize()
        >>> layer(np.array([[5, 0, 99]])).shape
        (1, 3, 8)
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "input_dim": input_dim,
            "output_dim": output_dim,
            "dtype": dtype,
            "sparse_grad": sparse_grad,
        }
        with building(self):
            check_counts(input_dim=input_dim, output_dim=output_dim)
            self.weight = deferred(
                self,
                "weight",
                (input_dim, output_dim),
                weight_initializer,
                dtype=dtype,
                grad_stype="row_sparse" if sparse_grad else "default",
            )

    def forward(self, x: Any) -> Any:
        return nd.Embedding(x, self.weight.data(x.device), **self._kwargs)

    def _times_weight(self, x: Any, bias: Any, flatten: bool) -> Any:
        """A dense layer with this weight, as language models have for their output."""
        weight = self.weight.data(x.device)
        return invoke(fully_connected, x, weight, bias, num_hidden=len(weight), flatten=flatten)

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        return in_classic(F.Embedding, x, weight, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return "{}({input_dim} -> {output_dim}, {dtype})".format(
            type(self).__name__, **self._kwargs
        )


class Flatten(HybridBlock):
    """Merges all axes but the first.

    Shape:
        ``(batch, ...)`` to ``(batch, the product of the rest)``.

    Examples:
        >>> layer = nn.Flatten()
        >>> layer(np.ones((2, 3, 4))).shape
        (2, 12)
    """

    def forward(self, x: Any) -> Any:
        return npx.batch_flatten(x)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.Flatten, x, name=np_name(x, "batch_flatten"))

    def __repr__(self) -> str:
        return type(self).__name__


_publish(globals())
