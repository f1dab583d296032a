"""The operators of networks in integers, on kernels. They serve fused programs and routines alike."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.call import Call
from gluonish._core.ir.registry import Op
from gluonish._kernels.common.indexing import Axis
from gluonish._kernels.images.windows import Window
from gluonish._kernels.integers import product
from gluonish._kernels.integers.conversion import Rescaling, by_rows, converted, extremes
from gluonish._kernels.integers.depthwise import depthwise
from gluonish._kernels.integers.finishing import Finish, Finishing
from gluonish._kernels.products import strided
from gluonish._kernels.products.thin import Sides
from gluonish._ops.quantized import products, ranges
from gluonish._ops.quantized.ranges import FLOAT32, LEVELS
from gluonish._passes.tuned.primitives import Substitute, substitute

ON_INTEGERS: dict[Op, Substitute] = {}
_FEWEST = 4096  # elements that are worth a kernel


def _are_sized(call: Call) -> bool:
    arrays = [x for x in (*call.inputs, *call.outputs) if x.device is not None]
    return all(type(size) is int and size > 0 for x in arrays for size in x.shape)


def _rescales_many(call: Call) -> bool:
    x = call.inputs[0]
    return _are_sized(call) and x.size >= _FEWEST and x.dtype in (FLOAT32, *LEVELS)


@substitute(ON_INTEGERS, ranges.rescale, _rescales_many)
def _rescale(x: Any, by: Any, *, dtype: np.dtype) -> Any:
    return converted(x, by, Rescaling(x.dtype, dtype))


def _takes_floats(call: Call) -> bool:
    return _are_sized(call) and call.inputs[0].dtype == FLOAT32


def _is_of_many_floats(call: Call) -> bool:
    return _takes_floats(call) and call.inputs[0].size >= _FEWEST and call.inputs[1] is ABSENT


@substitute(ON_INTEGERS, ranges.range_of, _is_of_many_floats)
def _range_of(x: Any, unit: None, *, is_symmetric: bool) -> Any:
    return extremes(x, is_symmetric)


ON_INTEGERS[ranges.quantize_rows] = Substitute(_takes_floats, by_rows)


@substitute(ON_INTEGERS, products.weight_only_dense, _takes_floats)
def _weight_only_dense(x: Any, weight: Any, steps: Any, bias: Any, *, flatten: bool) -> Any:
    (columns, depth), lead = weight.shape, x.shape[:1] if flatten else x.shape[:-1]
    rows = Axis(math.prod(lead), a=depth, c=columns)
    sides = Sides(rows, Axis(columns, b=depth, c=1), Axis(depth, a=1, b=1))
    return strided.product(x, weight, bias, (*lead, columns), sides, (), steps)


def _is_shallow(call: Call) -> bool:
    depth = call.attrs["inputs"] // call.attrs["groups"] + products.QUAD
    return _are_sized(call) and depth * math.prod(call.attrs["kernel"]) <= product.MOST_DEPTH


@substitute(ON_INTEGERS, products.product, _is_shallow)
def _product(x: Any, packed: Any, *rest: Any, inputs: int, groups: int, **attrs: Any) -> Any:
    finish, pad, lead = Finish(*rest), attrs["pad"], x.shape[: x.ndim - len(attrs["kernel"]) - 1]
    x = x.reshape(math.prod(lead), *x.shape[len(lead) :])
    sliding = attrs["kernel"], attrs["stride"], attrs["dilate"], zip(pad, pad, strict=True)
    window = Window.over(x.shape[1:-1], *sliding)
    residual = None if finish.residual is None else finish.residual.dtype
    finishing = Finishing(0, residual, attrs["activation"], attrs["dtype"])
    if products.is_depthwise(groups, inputs, len(finish.sums)):
        y = depthwise(x, packed, finish, window, finishing)
    else:
        y = product.product(x, packed, finish, window, groups, finishing)
    return y.reshape(*lead, *y.shape[1:])
