"""Activation layers."""

from __future__ import annotations

from typing import Any

from gluonish import numpy_extension as npx
from gluonish._core.errors import check_choice
from gluonish._ops.nn.activations import ACTIVATIONS
from gluonish.gluon.block import HybridBlock

__all__ = ["Activation"]


class Activation(HybridBlock):
    """Applies the named function to each element; ``npx.activation`` lists them."""

    def __init__(self, activation: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._act_type = check_choice("activation", activation, ACTIVATIONS)

    def forward(self, x: Any) -> Any:
        return npx.activation(x, self._act_type)

    def __repr__(self) -> str:
        return f"Activation({self._act_type})"
