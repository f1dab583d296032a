"""Products of matrices, and of stacks of them, each by the kernel that suits its shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gluonish._kernels.common import pointwise
from gluonish._kernels.common.epilogues import NO_EPILOGUE, Activation, Epilogue
from gluonish._kernels.common.indexing import MOST_AXES, Axes, Axis, merged
from gluonish._kernels.language import lanes
from gluonish._kernels.products import thin
from gluonish._kernels.products.product import Loops, product

_THIN = 8  # rows, or steps in depth
_FEW_DOTS = 16  # rows or columns, for which long dot products beat transposing a panel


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
    found = Contraction.of_matrices(a.shape, b.shape, transpose_a, transpose_b)
    return found.forward(a, b, epilogue, activation)


def contract(
    a: Any,
    b: Any,
    shape: Sequence[int],
    loops: Loops,
    epilogue: Epilogue = NO_EPILOGUE,
    activation: Activation | None = None,
) -> Any:
    """Like ``product``, for any loops that can be ``arranged``. A bias lies along the last axis."""
    found = arranged(loops)
    assert found is not None, loops
    is_swapped, loops = found
    a, b = (b, a) if is_swapped else (a, b)
    sides = thin.Sides(*(axes[0] if axes else Axis(1, 1, 1, 1) for axes in loops[:3]))
    if max(map(len, loops[:3])) <= 1 and (run := _thin_kernel(sides)):
        y = run(a, b, shape, sides, loops.batch)
    elif epilogue.bias is None or (
        not loops.batch and [x.size for x in loops.columns] == [shape[-1]]
    ):
        return product(a, b, shape, loops, epilogue, activation)
    else:
        y = product(a, b, shape, loops)
    return pointwise.finished(y, epilogue, activation)


def _thin_kernel(sides: thin.Sides) -> Callable[..., Any] | None:
    rows, columns, depth = sides
    if depth.a == depth.b == 1 and depth.size >= lanes():
        shorter = min(rows.size, columns.size)
        if shorter <= _THIN or (shorter <= _FEW_DOTS and depth.size >= 16 * lanes()):
            return thin.dots
    if columns.b == 1 and columns.size >= 4 * lanes() and min(rows.size, depth.size) <= _THIN:
        return thin.combinations
    return None


def arranged(loops: Loops) -> tuple[bool, Loops] | None:
    """Whether the operands must change places, and then loops that ``product`` takes, if any are."""

    def ordered(axes: Axes, array: str) -> Axes:
        return merged(sorted(axes, key=lambda axis: -getattr(axis, array)))

    for is_swapped in (False, True):
        rows, columns, depth, batch = _swapped(loops) if is_swapped else loops
        rows, columns, depth, batch = found = Loops(
            *map(ordered, (rows, columns, depth, batch), "ccbc")
        )
        last = columns[-1] if columns else None
        if last is None:  # a single column is better computed as a row
            fits = not rows or (is_swapped and rows[-1].c != 1)
        else:
            steps = [axis.b for axis in merged(Axis(axis.size, b=axis.b) for axis in depth)]
            fits = last.c == 1 and (last.b == 1 or steps in ([], [1]))
        if fits and max(map(len, found)) <= MOST_AXES:
            return is_swapped, found
    return None


def _swapped(loops: Loops) -> Loops:
    columns, rows, depth, batch = (tuple(map(Axis.swapped, axes)) for axes in loops)
    return Loops(rows, columns, depth, batch)


class Contraction(NamedTuple):
    """A product along any loops, and its gradients, for arrays of these shapes."""

    input_shape: tuple[int, ...]
    weight_shape: tuple[int, ...]
    result_shape: tuple[int, ...]
    loops: Loops

    @classmethod
    def of_matrices(
        cls, a: tuple[int, ...], b: tuple[int, ...], transpose_a: bool, transpose_b: bool
    ) -> Contraction:
        """That of ``matmul``, for arrays of these shapes."""
        *stack, rows, depth = a
        rows, depth = (depth, rows) if transpose_a else (rows, depth)
        columns = b[-2 if transpose_b else -1]
        axes = (
            Axis(rows, a=1 if transpose_a else depth, c=columns),
            Axis(columns, b=depth if transpose_b else 1, c=1),
            Axis(depth, a=rows if transpose_a else 1, b=1 if transpose_b else columns),
            Axis(math.prod(stack), rows * depth, depth * columns, rows * columns),
        )
        return cls(a, b, (*stack, rows, columns), Loops(*(tuple(merged([x])) for x in axes)))

    @property
    def is_possible(self) -> bool:
        """Whether the kernels can run all three of its products."""
        return all(map(arranged, (self.loops, _to_a(self.loops), _to_a(_swapped(self.loops)))))

    def forward(
        self, x: Any, weight: Any, epilogue: Epilogue, activation: Activation | None
    ) -> Any:
        return contract(x, weight, self.result_shape, self.loops, epilogue, activation)

    def to_input(self, dy: Any, weight: Any) -> Any:
        return contract(dy, weight, self.input_shape, _to_a(self.loops))

    def to_weight(self, x: Any, dy: Any) -> Any:
        return contract(dy, x, self.weight_shape, _to_a(_swapped(self.loops)))


def _to_a(loops: Loops) -> Loops:
    """The loops that give the gradient of ``a`` from that of ``c`` and from ``b``."""
    rows, depth, columns, batch = ([Axis(x.size, x.c, x.b, x.a) for x in axes] for axes in loops)
    return Loops(rows, columns, depth, batch)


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
