"""Containers and the plainest layers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from gluonish import numpy_extension as npx
from gluonish._core.array_type import DTypeLike
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.nn.activations import Activation
from gluonish.gluon.parameter import Parameter

__all__ = ["Dense", "Dropout", "HybridSequential", "Sequential"]


class _Stack(Block):
    """Blocks that run one after another."""

    def add(self, *blocks: Block) -> None:
        """Append blocks."""
        for block in blocks:
            self.register_child(block)

    def forward(self, x: Any, *args: Any) -> Any:
        for block in self._children.values():
            x, args = block(x, *args), ()
            if isinstance(x, list | tuple):
                x, *args = x  # type: ignore[assignment]
        return (x, *args) if args else x

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self._children.values())[key]
        if not isinstance(chosen, list):
            return chosen
        part = type(self)()
        part.add(*chosen)
        return part

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())


class Sequential(_Stack):
    """Runs its blocks in the order in which they were added."""


class HybridSequential(_Stack, HybridBlock):
    """Runs its blocks in the order in which they were added, and can be hybridized."""


class Dense(HybridBlock):
    """A fully connected layer: ``activation(x @ weight.T + bias)``.

    Args:
        units: the number of outputs.
        flatten: act on all axes but the first, or else on the last one alone.
        in_units: the number of inputs; 0 takes it from the first batch.
    """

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
        self.weight = Parameter(
            "weight",
            shape=(units, in_units),
            dtype=dtype,
            init=weight_initializer,
            allow_deferred_init=True,
        )
        self.bias = (
            Parameter("bias", shape=(units,), dtype=dtype, init=bias_initializer)
            if use_bias
            else None
        )
        self.act = None if activation is None else Activation(activation)

    def infer_shape(self, x: Any, *args: Any) -> None:
        self.weight.shape = (self._units, math.prod(x.shape[1:] if self._flatten else x.shape[-1:]))

    def forward(self, x: Any) -> Any:
        device = x.device
        bias = None if self.bias is None else self.bias.data(device)
        y = npx.fully_connected(
            x, self.weight.data(device), bias, self._units, flatten=self._flatten
        )
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        units, inputs = self.weight.shape
        return f"Dense({inputs or None} -> {units}, {self.act or 'linear'})"


class Dropout(HybridBlock):
    """In training, zeroes each element with probability ``rate`` and scales up the rest.

    Args:
        axes: the axes along which one mask is shared.
    """

    def __init__(self, rate: float, axes: Any = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def forward(self, x: Any) -> Any:
        return npx.dropout(x, self._rate, axes=self._axes)

    def __repr__(self) -> str:
        return f"Dropout(p = {self._rate}, axes={self._axes})"
