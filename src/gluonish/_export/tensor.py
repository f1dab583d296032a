"""The typed values that the targets' graphs are built from."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from gluonish._core.ir.array_type import Shape


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    """An array in a target's graph.

    Attributes:
        source: how the target refers to it: by a name in ONNX, and by an ``Entry`` in MXNet.
            It is None for a constant or a broadcast that is not yet in the graph.
        literal: its contents, if it is a constant other than a weight.
        core: the smaller tensor that it is a broadcast of, if any.
    """

    source: Any
    shape: Shape
    dtype: np.dtype
    literal: Any = None
    core: Tensor | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def compact(self) -> Tensor:
        """Its ``core``, or itself if it is no broadcast."""
        return self.core or self

    @property
    def number(self) -> Any:
        """The value of all its elements, if that is known; otherwise None."""
        literal = self.compact.literal
        return literal.item() if literal is not None and literal.size == 1 else None
