"""Products of matrices, and of stacks of them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from gluonish._kernels.epilogues import NO_EPILOGUE, Activation, Epilogue
from gluonish._kernels.indexing import Axis
from gluonish._kernels.product import Loops, product


def matmul(
    a: Any,
    b: Any,
    epilogue: Epilogue = NO_EPILOGUE,
    activation: Activation | None = None,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Any:
    """``a @ b`` over the last two axes, which the flags exchange. Any other axes are alike in both."""
    *stack, rows, depth = a.shape
    rows, depth = (depth, rows) if transpose_a else (rows, depth)
    columns = b.shape[-2 if transpose_b else -1]
    loops = Loops(
        rows=[Axis(rows, a=1 if transpose_a else depth, c=columns)],
        columns=[Axis(columns, b=depth if transpose_b else 1, c=1)],
        depth=[Axis(depth, a=rows if transpose_a else 1, b=1 if transpose_b else columns)],
        batch=[Axis(math.prod(stack), rows * depth, depth * columns, rows * columns)],
    )
    return product(a, b, (*stack, rows, columns), loops, epilogue, activation)


class Dense(NamedTuple):
    """``x @ weight.T`` and its gradients, for arrays of these shapes, which are read as matrices."""

    input_shape: tuple[int, ...]
    weight_shape: tuple[int, ...]
    result_shape: tuple[int, ...]

    def _rows(self, x: Any) -> Any:
        return x.reshape(math.prod(self.result_shape[:-1]), -1)

    def forward(
        self, x: Any, weight: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        matrix = weight.reshape(len(weight), -1)
        y = matmul(self._rows(x), matrix, epilogue, activation, transpose_b=True)
        return y.reshape(self.result_shape)

    def to_input(self, dy: Any, weight: Any) -> Any:
        return matmul(self._rows(dy), weight.reshape(len(weight), -1)).reshape(self.input_shape)

    def to_weight(self, x: Any, dy: Any) -> Any:
        return matmul(self._rows(dy), self._rows(x), transpose_a=True).reshape(self.weight_shape)
