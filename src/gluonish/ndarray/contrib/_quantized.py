"""MXNet's operators on integers of 8 bits. ``contrib.quantization`` puts them into a network.

An array of integers comes with the two ends of its range, each an array of one float. Zero stands for
zero, and the dtype's largest number for the larger magnitude of the ends. None has a gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.layer_arguments import dilated_window
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, ShapeLike
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.traits import Dtypes, numbered_outputs
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops.nn import convolution, dense, normalization, recurrent
from gluonish._ops.nn.checks import check_shape
from gluonish._ops.nn.windows import layout_for
from gluonish._ops.quantized import entropy, ranges
from gluonish._ops.quantized.ranges import FLOAT32, INT8, INT32, LEVELS, UINT8
from gluonish.ndarray._arithmetic import broadcast_maximum
from gluonish.ndarray._composites import composite
from gluonish.ndarray._convolutions import Pooling
from gluonish.ndarray._creation import array
from gluonish.ndarray._joining import concat
from gluonish.ndarray._layers import Embedding
from gluonish.ndarray._normalization import BatchNorm
from gluonish.ndarray._quantization import (
    WHOLE_LEVELS,
    Quantized,
    Range,
    Weight,
    calibration,
    channels_first,
    channels_last,
    chosen_dtype,
    integer_layer,
)
from gluonish.ndarray._recurrent import RNN
from gluonish.ndarray._shapes import Flatten

RANGED = "output", "min_output", "max_output"
_LAYER = "data weight:int8 bias:int8 min_data max_data min_weight max_weight min_bias max_bias"


def _on_integers(
    inputs: str, like: Op | None = None, outputs: Any = RANGED, **traits: Any
) -> Callable[[Any], Any]:
    """Declare an operator whose weights have the shapes of those of ``like``.

    ``inputs`` are their names, with the dtype of each that is neither the data nor float32.
    """
    dtypes = dict((f"{name}:float32").split(":")[:2] for name in inputs.split())
    dtypes |= {name: "" for name in ("data", "lhs", "rhs") if name in dtypes}
    ends = [name for name in dtypes if {"min", "max"} & {*name.split("_")}]

    def shapes(given: Any, output: Any, attrs: Attrs) -> dict[Any, Any]:
        own = like.input_shapes(given, output, attrs) if like and like.input_shapes else {}
        return {**dict.fromkeys(ends, (1,)), **own}

    def typed(attrs: Attrs) -> Dtypes:
        given = [x for name, x in dtypes.items() if not (attrs.get("no_bias") and "bias" in name)]
        names = outputs(attrs) if callable(outputs) else outputs
        first = "float32" if len(names) == 1 or like is recurrent.rnn else None
        return Dtypes(inputs=tuple(given), outputs=(first, "float32", "float32"))

    biases = {name: lambda attrs: not attrs.get("no_bias") for name in dtypes if "bias" in name}
    return composite(
        input_shapes=shapes, dtypes=typed, optional_inputs=biases, outputs=outputs, **traits
    )


def _found_range(x: Any, dtype: np.dtype, unit: Any = None) -> Range:
    return Range(dtype, *invoke(ranges.range_of, x, unit, is_symmetric=dtype == INT8))


def _symmetric(ends: tuple[float, float]) -> tuple[float, float]:
    return -max(map(abs, ends)), max(map(abs, ends))


@_on_integers("data min_range max_range", outputs=numbered_outputs(3))
def quantize(
    data: Any,
    min_range: Any,
    max_range: Any,
    out_type: str = "uint8",
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Floats as the ``"int8"`` or ``"uint8"`` of a given range. Gives the integers and their range.

    Args:
        data: floats.
        out_type: ``"uint8"`` spans the range, and ``"int8"`` its largest magnitude either way.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> data = nd.array([0, 0.2, 1])
        >>> min_range = nd.array([0])
        >>> max_range = nd.array([1])
        >>> print(nd.contrib.quantize(data, min_range, max_range)[0].asnumpy())
        [  0  51 255]
    """
    dtype = np.dtype(check_choice("out_type", out_type, ("int8", "uint8")))
    target = Range(dtype, min_range, max_range)
    if dtype == INT8:
        target = _found_range(concat(min_range, max_range, dim=0), dtype)
    return deliver(list(Quantized.of(data, target, WHOLE_LEVELS)), out)


@_on_integers("data", outputs=numbered_outputs(3))
def quantize_v2(
    data: Any,
    out_type: str = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Floats as integers of the calibrated range, or else of their own. Gives those and the range.

    Args:
        data: floats.
        out_type: ``"int8"``, ``"uint8"``, or ``"auto"`` for uint8 if the calibrated range has no
            negative numbers. Data that is of either dtype already stays as it is.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> q, low, high = nd.contrib.quantize_v2(nd.array([-1, 0.2, 0.6]))
        >>> print(q.asnumpy(), low.asnumpy(), high.asnumpy())
        [-128   26   76] [-1.] [1.]
    """
    ends = calibration(min_calib_range, max_calib_range)
    dtype = chosen_dtype(out_type, ends)
    if (own := np.dtype(data.dtype)) in (INT8, UINT8):
        ends = ends or (-LEVELS[own] if own == INT8 else 0, LEVELS[own])
        return deliver([data.copy(), *Range.fixed(own, *ends, data)[1:]], out)
    if ends is None:
        target = _found_range(data, dtype)
    else:
        target = Range.fixed(dtype, *(_symmetric(ends) if dtype == INT8 else ends), data)
    return deliver(list(Quantized.of(data, target)), out)


@_on_integers("data min_range max_range", outputs=("output",))
def dequantize(
    data: Any,
    min_range: Any,
    max_range: Any,
    out_type: str = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The float32 numbers that integers of this range stand for.

    Args:
        data: the integers.
        out_type: only ``"float32"``.

    Returns:
        Floats in the shape of ``data``.

    Examples:
        >>> data = nd.array([-127, 127], dtype="int8")
        >>> min_range = nd.array([-2])
        >>> max_range = nd.array([2])
        >>> print(nd.contrib.dequantize(data, min_range, max_range).asnumpy())
        [-1.992157  1.992157]
    """
    check_choice("out_type", out_type, ("float32",))
    return deliver(Quantized(data, min_range, max_range).real(), out)


@_on_integers("data min_range max_range", outputs=numbered_outputs(3))
def requantize(
    data: Any,
    min_range: Any,
    max_range: Any,
    out_type: str = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """A layer's int32 sums as 8-bit integers of the calibrated range, or else of their own.

    Args:
        data: int32.
        out_type: ``"int8"``, ``"uint8"``, or ``"auto"`` for uint8 if the calibrated range has no
            negative numbers.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> sums = nd.array([-1000, 200], dtype="int32")
        >>> print(nd.contrib.requantize(sums, nd.array([-1]), nd.array([1]))[0].asnumpy())
        [-127   25]
    """
    x, ends = Quantized(data, min_range, max_range), calibration(min_calib_range, max_calib_range)
    dtype = chosen_dtype(out_type, ends)
    if ends is None:
        target = _found_range(data, INT8, x.factor())
    else:
        target = Range.fixed(INT8, *_symmetric(ends), data)
    if dtype == UINT8:
        target = Range(dtype, array([0], data.device, FLOAT32), target.high)
    return deliver(list(x.moved(target, WHOLE_LEVELS)), out)


def _weight(weight: Any, bias: Any, ends: Sequence[Any], no_bias: bool) -> tuple[Any, ...]:
    """The data's range and the ``Weight``. Arrays that are given by position close up without a bias."""
    given = [x for x in (bias, *ends) if x is not None]
    if len(given) != (4 if no_bias else 7):
        wanted = "data, weight, bias" if not no_bias else "data and weight"
        raise MXNetValueError("wrong number of inputs.", expected=f"{wanted}, and their ranges")
    bias, ends = (None, given) if no_bias else (Quantized(given[0], *given[5:]), given[1:])
    return ends[:2], Weight.of_integers(Quantized(weight, *ends[2:4]), bias)


@_on_integers(_LAYER, convolution.convolution)
def quantized_conv(
    data: Any,
    weight: Any,
    bias: Any = None,
    min_data: Any = None,
    max_data: Any = None,
    min_weight: Any = None,
    max_weight: Any = None,
    min_bias: Any = None,
    max_bias: Any = None,
    kernel: ShapeLike = None,
    stride: ShapeLike = None,
    dilate: ShapeLike = None,
    pad: ShapeLike = None,
    num_filter: int | None = None,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """``Convolution`` with an int8 weight and bias. Gives the exact int32 sums and their range.

    Args:
        data: 8-bit integers, ``(batch, channels, ...)``.
        weight: the filters.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([[[[1, -1]]]]))  # the integers, and their range
        >>> options = {"kernel": (1, 2), "num_filter": 1, "no_bias": True}
        >>> print(nd.contrib.quantized_conv(x[0], x[0], *x[1:], *x[1:], **options)[0].asnumpy())
        [[[[32513]]]]
    """
    ends = min_data, max_data, min_weight, max_weight, min_bias, max_bias
    ends, found = _weight(weight, bias, ends, no_bias)
    window = dilated_window(data, kernel, stride, dilate, pad, layout)
    found.check(num_filter, window)
    return deliver(integer_layer(Quantized(data, *ends), found, INT32, window, num_group), out)


@_on_integers(_LAYER, dense.fully_connected)
def quantized_fully_connected(
    data: Any,
    weight: Any,
    bias: Any = None,
    min_data: Any = None,
    max_data: Any = None,
    min_weight: Any = None,
    max_weight: Any = None,
    min_bias: Any = None,
    max_bias: Any = None,
    num_hidden: int | None = None,
    no_bias: bool = False,
    flatten: bool = True,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """``FullyConnected`` with an int8 weight and bias. Gives the exact int32 sums and their range.

    Args:
        data: 8-bit integers, ``(batch, ...)``.
        weight: ``(num_hidden, inputs)``.
        num_hidden: the number of outputs.
        flatten: merge all axes but the first.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([[1, -1]]))  # the integers, and their range
        >>> y = nd.contrib.quantized_fully_connected(
        ...     x[0], x[0], *x[1:], *x[1:], num_hidden=1, no_bias=True
        ... )
        >>> print(y[0].asnumpy())
        [[32513]]
    """
    ends = min_data, max_data, min_weight, max_weight, min_bias, max_bias
    ends, found = _weight(weight, bias, ends, no_bias)
    found.check(num_hidden)
    x = Quantized(Flatten(data) if flatten else data, *ends)
    return deliver(integer_layer(x, found, INT32), out)


@_on_integers("data weight:int8 min_weight max_weight", dense.embedding, indices=(0,))
def quantized_embedding(
    data: Any,
    weight: Any,
    min_weight: Any,
    max_weight: Any,
    input_dim: int,
    output_dim: int,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = False,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """The rows of an int8 weight at the ids in ``data``, and the weight's range.

    Args:
        data: the ids.
        weight: int8, ``(input_dim, output_dim)``.
        input_dim, output_dim: its sizes.
        dtype, sparse_grad: those of ``Embedding``, which have no effect here.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([[1], [-1]]))  # the integers, and their range
        >>> data = nd.array([1])
        >>> y = nd.contrib.quantized_embedding(data, *x, input_dim=2, output_dim=1)
        >>> print(y[0].asnumpy())
        [[-128]]
    """
    rows = Embedding(data, weight, input_dim, output_dim, weight.dtype)
    return deliver([rows, min_weight.copy(), max_weight.copy()], out)


@_on_integers("data min_data max_data")
def quantized_act(
    data: Any, min_data: Any, max_data: Any, act_type: str, out: Any = None, name: str | None = None
) -> list[Any]:
    """``"relu"`` of integers, which keep their range.

    Args:
        data: the integers.
        act_type: only ``"relu"``.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([-1, 1]))  # the integers, and their range
        >>> print(nd.contrib.quantized_act(*x, act_type="relu")[0].asnumpy())
        [  0 127]
    """
    check_choice("act_type", act_type, ("relu",))
    return deliver(
        [
            data.clip(0, 127) if data.dtype == INT8 else data.copy(),
            min_data.copy(),
            max_data.copy(),
        ],
        out,
    )


@_on_integers("data min_data max_data")
def quantized_flatten(
    data: Any, min_data: Any, max_data: Any, out: Any = None, name: str | None = None
) -> list[Any]:
    """``Flatten`` of integers, which keep their range.

    Args:
        data: the integers.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([[[1], [-1]]]))  # the integers, and their range
        >>> print(nd.contrib.quantized_flatten(*x)[0].asnumpy())
        [[ 127 -128]]
    """
    return deliver([Flatten(data), min_data.copy(), max_data.copy()], out)


@_on_integers("data min_data max_data")
def quantized_pooling(
    data: Any,
    min_data: Any,
    max_data: Any,
    kernel: ShapeLike = (),
    pool_type: str = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: str = "valid",
    stride: ShapeLike = None,
    pad: ShapeLike = None,
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
    output_size: ShapeLike = None,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """``Pooling`` of integers by ``"max"`` or ``"avg"``. They keep their range.

    Args:
        data: integers, ``(batch, channels, ...)``.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([[[[-1, 1]]]]))  # the integers, and their range
        >>> print(nd.contrib.quantized_pooling(*x, kernel=(1, 2))[0].asnumpy())
        [[[[127]]]]
    """
    check_choice("pool_type", pool_type, ("max", "avg"))
    moves = not (layout and layout.endswith("C"))
    x = invoke(ranges.rescale, channels_last(data) if moves else data, None, dtype=FLOAT32)
    last = layout_for(None, data.ndim - 2).replace("C", "") + "C"
    options = global_pool, cudnn_off, pooling_convention, stride, pad, p_value, count_include_pad
    y = Pooling(x, kernel, pool_type, *options, last, output_size)
    y = invoke(ranges.rescale, y, None, dtype=np.dtype(data.dtype))
    return deliver([channels_first(y) if moves else y, min_data.copy(), max_data.copy()], out)


@_on_integers(
    "data gamma beta moving_mean moving_var min_data max_data",
    normalization.batch_norm,
    states=(3, 4),
)
def quantized_batch_norm(
    data: Any,
    gamma: Any,
    beta: Any,
    moving_mean: Any,
    moving_var: Any,
    min_data: Any,
    max_data: Any,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """``BatchNorm`` of integers by the running statistics, as int8 of the calibrated range.

    Args:
        data: 8-bit integers, ``(batch, channels, ...)``.
        axis: that of the channels.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([[[[1, -1]]]]))  # the integers, and their range
        >>> ranges = {"min_calib_range": -4, "max_calib_range": 4}
        >>> gamma = nd.ones(1)
        >>> beta = nd.zeros(1)
        >>> moving_mean = nd.zeros(1)
        >>> moving_var = nd.ones(1)
        >>> y = nd.contrib.quantized_batch_norm(
        ...     x[0], gamma, beta, moving_mean, moving_var, *x[1:], **ranges
        ... )
        >>> print(y[0].asnumpy())
        [[[[ 32 -32]]]]
    """
    if (ends := calibration(min_calib_range, max_calib_range)) is None or output_mean_var:
        raise MXNetValueError("it needs a calibrated range, and gives no statistics.")
    given = Quantized(data, min_data, max_data)
    x = given.moved(given.range._replace(dtype=INT8)).real()  # MXNet rounds uint8 so
    arrays = gamma, beta, moving_mean, moving_var
    y = BatchNorm(x, *arrays, eps, momentum, fix_gamma, use_global_stats=True, axis=axis)
    return deliver(list(Quantized.of(y, Range.fixed(INT8, *ends, data))), out)


@composite(outputs=RANGED, dtypes=Dtypes(outputs=(None, "float32", "float32")))
def quantized_concat(
    *data: Any, num_args: int | None = None, dim: int = 1, out: Any = None, name: str | None = None
) -> list[Any]:
    """Arrays of integers, joined in the range that holds them all. Their ranges follow them.

    Args:
        *data: the arrays, and then each one's least and greatest float.
        dim: the axis.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([[1]]))  # the integers, and their range
        >>> print(nd.contrib.quantized_concat(x[0], x[0], *x[1:], *x[1:], num_args=2)[0].asnumpy())
        [[127 127]]
    """
    count = len(data) // 3
    if not data or len(data) % 3 or num_args not in (None, count, len(data)):
        raise MXNetValueError(
            "wrong number of inputs.", expected="num_args arrays, then their ranges"
        )
    lows, highs = data[count::2], data[count + 1 :: 2]
    dtype = UINT8 if all(x.dtype == UINT8 for x in data[:count]) else INT8
    target = Range(dtype, *invoke(ranges.union, *lows, *highs))
    parts = [Quantized(*x).moved(target).data for x in zip(data, lows, highs, strict=False)]
    if dim == 1 and parts[0].ndim > 2:
        joined = channels_first(concat(*map(channels_last, parts), dim=-1))
    else:
        joined = concat(*parts, dim=dim)
    return deliver([joined, *target[1:]], out)


_PAIR = "lhs rhs lhs_min lhs_max rhs_min rhs_max"


@_on_integers(_PAIR)
def quantized_elemwise_add(
    lhs: Any,
    rhs: Any,
    lhs_min: Any,
    lhs_max: Any,
    rhs_min: Any,
    rhs_max: Any,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """The sum, as 8-bit integers of the calibrated range, or else as int32 of one that holds any.

    Args:
        lhs, rhs: integers of one shape.
        lhs_min, lhs_max, rhs_min, rhs_max: their ranges.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([2, -2]))  # the integers, and their range
        >>> y = nd.contrib.quantized_elemwise_add(x[0], x[0], *x[1:], *x[1:])
        >>> print(nd.contrib.dequantize(*y).round().asnumpy())
        [ 4. -4.]
    """
    a, b = Quantized(lhs, lhs_min, lhs_max), Quantized(rhs, rhs_min, rhs_max)
    check_shape("rhs", rhs, lhs.shape)
    if ends := calibration(min_calib_range, max_calib_range):
        target = Range.fixed(UINT8 if lhs.dtype == rhs.dtype == UINT8 else INT8, *ends, lhs)
    else:
        high = sum(broadcast_maximum(x.low.abs(), x.high.abs()) for x in (a, b))
        target = Range(INT32, -high, high)
    return deliver(list(Quantized.of(a.real() + b.real(), target)), out)


def unless_float(attrs: Attrs, names: Sequence[str] = RANGED) -> Sequence[str]:
    """The outputs of an operator that has the attribute ``enable_float_output``."""
    return names[:1] if attrs.get("enable_float_output") else names


@_on_integers(_PAIR, outputs=unless_float)
def quantized_elemwise_mul(
    lhs: Any,
    rhs: Any,
    lhs_min: Any,
    lhs_max: Any,
    rhs_min: Any,
    rhs_max: Any,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The product, as floats, as int8 of the calibrated range, or else as exact int32.

    Args:
        lhs, rhs: integers of one shape.
        lhs_min, lhs_max, rhs_min, rhs_max: their ranges.
        enable_float_output: give floats alone.

    Returns:
        The integers, and the least and the greatest float that they stand for.

    Examples:
        >>> x = nd.contrib.quantize_v2(nd.array([2, -2]))  # the integers, and their range
        >>> y = nd.contrib.quantized_elemwise_mul(x[0], x[0], *x[1:], *x[1:])
        >>> print(nd.contrib.dequantize(*y).round().asnumpy())
        [4. 4.]
    """
    a, b = Quantized(lhs, lhs_min, lhs_max), Quantized(rhs, rhs_min, rhs_max)
    check_shape("rhs", rhs, lhs.shape)
    ends = calibration(min_calib_range, max_calib_range)
    return deliver(product_outputs(a.real() * b.real(), a, b, ends, enable_float_output), out)


def product_outputs(
    y: Any, a: Quantized, b: Quantized, ends: tuple[float, float] | None, is_float: bool
) -> Any:
    """The outputs of an operator that multiplies ``a`` by ``b``, given its result in real numbers."""
    if is_float:
        return y
    if ends:
        return list(Quantized.of(y, Range.fixed(INT8, *ends, y)))
    high = a.factor() * b.factor() * LEVELS[INT32]
    return list(Quantized.of(y, Range(INT32, -high, high)))


@_on_integers("data", outputs=("output", "scale", "shift"))
def quantize_asym(
    data: Any,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Floats as the uint8 ``data * scale + shift`` that span their range. Gives all three.

    Args:
        data: floats.

    Examples:
        >>> print(nd.contrib.quantize_asym(nd.array([-1, -0.6, 1]))[0].asnumpy())
        [  0  51 255]
    """
    ends = calibration(min_calib_range, max_calib_range)
    _, low, high = Range.fixed(UINT8, *ends, data) if ends else _found_range(data, UINT8)
    scale = WHOLE_LEVELS[UINT8] / (high - low).clip(ranges.LEAST_RANGE, np.inf)
    shift = WHOLE_LEVELS[UINT8] - high * scale
    return deliver(
        [invoke(ranges.rescale, data * scale + shift, None, dtype=UINT8), scale, shift], out
    )


@_on_integers(
    "data parameters state state_cell min_data max_data",
    recurrent.rnn,
    outputs=recurrent.rnn.outputs,
)
def quantized_rnn(
    data: Any,
    parameters: Any,
    state: Any,
    state_cell: Any,
    min_data: Any,
    max_data: Any,
    state_size: int,
    num_layers: int,
    mode: str,
    bidirectional: bool = False,
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
    quantized: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """An LSTM on the three results of ``quantize_asym``. Its steps are computed in float32.

    Args:
        data: uint8, ``(steps, samples, features)``.
        min_data, max_data: the scale and the shift, in spite of their names.
        mode: only ``"lstm"``.
        p: the rate of dropout between layers, in training.
        use_sequence_length, quantized: leave them as they are.

    Returns:
        Floats, as ``RNN`` gives them.

    Examples:
        >>> x, scale, shift = nd.contrib.quantize_asym(nd.array([[[-1]], [[1]]]))
        >>> states, sizes = [nd.zeros((1, 1, 1))] * 2, {"state_size": 1, "num_layers": 1}
        >>> parameters = nd.ones(16)
        >>> y = nd.contrib.quantized_rnn(x, parameters, *states, scale, shift, mode="lstm", **sizes)
        >>> y.shape
        (2, 1, 1)
    """
    x = (invoke(ranges.rescale, data, None, dtype=FLOAT32) - max_data) / min_data
    sizes = state_size, num_layers, bidirectional, check_choice("mode", mode, ("lstm",))
    clips = lstm_state_clip_min, lstm_state_clip_max, lstm_state_clip_nan
    options: Any = p, state_outputs, projection_size, *clips, use_sequence_length
    return deliver(RNN(x, parameters, state, state_cell, None, *sizes, *options), out)


@composite(outputs=("threshold", "divergence"))
def calibrate_entropy(
    hist: Any,
    hist_edges: Any,
    num_quantized_bins: int = 255,
    out: Any = None,
    name: str | None = None,
) -> list[Any]:
    """The magnitude at which clipping and rounding change a distribution least, and by how much.

    Args:
        hist, hist_edges: a histogram with an odd number of bins, whose middle one holds zero.
        num_quantized_bins: how many levels the numbers are rounded to.

    Examples:
        >>> hist, hist_edges = nd.ones(1001), nd.linspace(-1, 1, 1002)
        >>> threshold, divergence = nd.contrib.calibrate_entropy(hist, hist_edges)
        >>> print(round(threshold.asscalar(), 1))
        1.0
    """
    return invoke(entropy.best_threshold, hist, hist_edges, levels=num_quantized_bins, out=out)
