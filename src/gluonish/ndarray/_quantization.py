"""Arrays of integers with their ranges, and the layers on them that MXNet's operators are made of."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.ir.registry import Attrs
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.windows import spatial_shape
from gluonish._ops.quantized import products, ranges
from gluonish._ops.quantized.products import Activation
from gluonish._ops.quantized.ranges import FLOAT32, INT8, INT32, LEVELS, UINT8
from gluonish._passes.tuned.layout import order_of
from gluonish.ndarray._creation import array

WHOLE_LEVELS = {dtype: float(int(levels)) for dtype, levels in LEVELS.items()}
_NO_WINDOW: Attrs = {"kernel": (), "stride": (), "dilate": (), "pad": ()}


class Range(NamedTuple):
    """The real numbers that an integer dtype stands for. The ends are arrays of one float each."""

    dtype: np.dtype
    low: Any
    high: Any

    @classmethod
    def fixed(cls, dtype: np.dtype, low: float, high: float, like: Any) -> Range:
        """One with these numbers for its ends, on the device of an array."""
        return cls(dtype, *(array([end], like.device, FLOAT32) for end in (low, high)))

    def scale(self, levels: dict[np.dtype, float] = LEVELS) -> Any:
        """The integer steps in a real unit."""
        return invoke(ranges.factor, *self[1:], source=None, target=levels[self.dtype])


class Quantized(NamedTuple):
    """Integers, and the ends of the range that they stand for."""

    data: Any
    low: Any
    high: Any

    @classmethod
    def of(cls, x: Any, target: Range, levels: dict[np.dtype, float] = LEVELS) -> Quantized:
        """Real numbers as the integers of a range."""
        return cls(invoke(ranges.rescale, x, target.scale(levels), dtype=target.dtype), *target[1:])

    @property
    def range(self) -> Range:
        if (dtype := np.dtype(self.data.dtype)) not in LEVELS:
            raise MXNetTypeError(
                "bad data.",
                expected="int8, uint8 or int32",
                got=dtype,
                fix="pass it through quantize_v2",
            )
        return Range(dtype, self.low, self.high)

    def factor(self, target: Range | None = None, levels: dict[np.dtype, float] = LEVELS) -> Any:
        """What turns its integers into those of another range, or else into real numbers."""
        source, ends = levels[self.range.dtype], target[1:] if target else ()
        to = target and levels[target.dtype]
        return invoke(ranges.factor, self.low, self.high, *ends, source=source, target=to)

    def real(self) -> Any:
        """The numbers that it stands for."""
        return invoke(ranges.rescale, self.data, self.factor(), dtype=FLOAT32)

    def moved(self, target: Range, levels: dict[np.dtype, float] = LEVELS) -> Quantized:
        """The same numbers as the integers of another range."""
        data = invoke(ranges.rescale, self.data, self.factor(target, levels), dtype=target.dtype)
        return Quantized(data, *target[1:])


def calibration(low: float | None, high: float | None) -> tuple[float, float] | None:
    """The attributes ``min_calib_range`` and ``max_calib_range``, if both are given."""
    if low is None or high is None:
        return None
    if not -np.inf < low <= high < np.inf:
        got = f"{low} to {high}"
        raise MXNetValueError("bad calibration range.", expected="finite and ascending", got=got)
    return low, high


def chosen_dtype(out_type: str, ends: tuple[float, float] | None) -> np.dtype:
    """The dtype for an ``out_type``. ``"auto"`` is uint8 for a calibrated range without negatives."""
    if check_choice("out_type", out_type, ("auto", "int8", "uint8")) != "auto":
        return np.dtype(out_type)
    return UINT8 if ends and ends[0] >= 0 else INT8


def channels_last(x: Any) -> Any:
    """An image as the kernels take it. Where one layer follows another, no data moves for this."""
    return x.transpose(order_of(x.ndim, to_last=True))


def channels_first(x: Any) -> Any:
    """The inverse of ``channels_last``."""
    return x.transpose(order_of(x.ndim, to_last=False))


class Weight(NamedTuple):
    """A layer's weight in int8, the scale of it or of each filter, and its bias in real numbers."""

    data: Any
    scales: Any
    bias: Any

    @classmethod
    def of_floats(cls, weight: Any, bias: Any, norm: Sequence[Any] = (), **attrs: Any) -> Weight:
        """``attrs`` are those of ``products.quantize_weight``."""
        return cls(*invoke(products.quantize_weight, weight, bias, *norm, **attrs))

    @classmethod
    def of_integers(cls, weight: Quantized, bias: Quantized | None) -> Weight:
        return cls(
            weight.data,
            weight.range.scale(),
            bias and invoke(products.real_bias, bias.data, bias.factor()),
        )

    def check(self, filters: int | None, window: Attrs | None = None) -> None:
        """Refuse a weight that does not fit a layer's attributes."""
        shape, kernel = self.data.shape, window["kernel"] if window else ()
        own = spatial_shape(shape, window["layout"]) if window and len(shape) > 2 else shape[2:]
        if len(shape) < 2 or filters not in (None, shape[0]) or kernel not in (None, own):
            expected = f"{filters} filters of size {kernel}" if window else f"{filters} rows"
            raise MXNetError("bad weight.", expected=expected, got=f"shape {shape}")


def range_of_sums(x: Quantized, exact: Any) -> Range:
    """That of int32 sums of ``x`` times int8, as MXNet has it: it leaves out the halves of both levels."""
    dtypes = x.range.dtype, INT8
    excess = math.prod(LEVELS[dtype] / WHOLE_LEVELS[dtype] for dtype in dtypes)
    return Range(INT32, exact * -excess, exact * excess)


def dense_by_rows(x: Any, weight: Any, steps: Any, bias: Any, *, flatten: bool) -> Any:
    """A dense layer with the weight ``weight * steps[:, None]``, on each row of ``x`` in its own int8."""
    rows, row_steps = invoke(ranges.quantize_rows, x.reshape(x.shape[0], -1) if flatten else x)
    packed = invoke(products.pack, weight, groups=1, dilate=())
    offset = invoke(products.in_steps, bias, steps) if bias is not None else None
    operands = rows, *packed, row_steps, offset, steps, None, None, None
    attrs: Attrs = {"inputs": weight.shape[1], "groups": 1, "activation": None, "dtype": FLOAT32}
    return invoke(products.product, *operands, **_NO_WINDOW, **attrs)


def integer_layer(
    x: Quantized,
    weight: Weight,
    result: Any,
    window: Attrs | None = None,
    groups: int = 1,
    residual: Any = None,
    activation: Activation | None = None,
) -> list[Any]:
    """``activation(x * weight + bias + residual)``, as the outputs of an operator.

    Args:
        result: a ``Range``; or float32 for real numbers alone; or int32 for the sums and their range.
        window: the attributes of a convolution. Without them it is a dense layer on the last axis.
        residual: real numbers or ``Quantized``.
    """
    (filters, inputs), sliding = weight.data.shape[:2], {**(window or _NO_WINDOW)}
    moves = bool(window) and not sliding.pop("layout").endswith("C")
    own = channels_first(weight.data) if window and not moves else weight.data
    if window:
        inputs, sliding["kernel"] = own.shape[1], own.shape[2:]
    packed = invoke(products.pack, own, groups=groups, dilate=sliding["dilate"])
    # Scaling commutes with a rectifier, and is then done once.
    is_scaled = isinstance(result, Range) and activation in (None, ("relu",))
    scales = weight.scales, weight.bias, x.range.scale(), result.scale() if is_scaled else None
    offset, multiplier, *ends = invoke(products.terms, *scales, filters=filters)
    target = Range(INT32, *ends) if result is INT32 else result
    last = target.scale() if isinstance(target, Range) and not is_scaled else None
    if result is INT32:
        target = range_of_sums(x, ends[1])
        multiplier, last = (
            (multiplier, last) if residual is not None or activation else (None, None)
        )
    factor = None
    if isinstance(residual, Quantized):
        if is_scaled and residual.data.dtype != target.dtype:
            activation = "clip", 0.0, 127.0  # MXNet sums in the residual's memory, and in its dtype
        residual, factor = residual.data, residual.factor(target if is_scaled else None)
    arrange = channels_last if moves else lambda x: x
    y = invoke(
        products.product,
        *(arrange(x.data), *packed, None, offset, multiplier),
        *(None if residual is None else arrange(residual), factor, last),
        **sliding,
        inputs=inputs * groups,
        groups=groups,
        activation=activation,
        dtype=target.dtype if isinstance(target, Range) else target,
    )
    return [channels_first(y) if moves else y, *(target[1:] if isinstance(target, Range) else ())]
