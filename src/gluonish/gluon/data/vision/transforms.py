"""Transforms of images, as blocks."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._core.array import adopt
from gluonish.gluon.block import Block

__all__ = ["ToTensor"]


def _to_tensor(x: np.ndarray) -> np.ndarray:
    return np.divide(np.moveaxis(x, -1, -3), np.float32(255), dtype=np.float32, order="C")


class ToTensor(Block):
    """From (height, width, channels) in 0 to 255, to float32 (channels, height, width) in 0 to 1."""

    def forward(self, x: Any) -> Any:
        return adopt(_to_tensor(x._host()), x.device, type(x))

    def _batch_form(self) -> Any:
        return _to_tensor
