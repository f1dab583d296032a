"""Deformable convolution layers."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, check_choice
from gluonish._core.ir.array_type import ShapeLike
from gluonish.gluon._operands import classic
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building, check_counts, data_of, deferred
from gluonish.gluon.nn._windows import (
    convolution_kwargs,
    describe,
    refuse_adj,
    settle_weight,
    sizes,
    weight_shape,
)
from gluonish.gluon.nn.activations import activated, activation_of
from gluonish.ndarray.contrib import _layers as contrib

_ARGUMENTS = """
offset_weight_initializer, offset_bias_initializer, offset_use_bias: those of the convolution that gives
    the offsets.
num_deformable_group: how many groups of input channels move independently.
op_name, adj: MXNet lists them; leave them None.
layout: only ``"NCHW"``.
"""


class _Deformable(HybridBlock):
    """A plain convolution that predicts how the taps of a second, deformable one should move."""

    _op_name: ClassVar[str]
    _channels_per_tap: ClassVar[int]

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike = (1, 1),
        strides: ShapeLike = (1, 1),
        padding: ShapeLike = (0, 0),
        dilation: ShapeLike = (1, 1),
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        op_name: str | None = None,
        adj: None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._channels, self._in_channels = channels, in_channels
        with building(self):
            check_choice("op_name", op_name or self._op_name, [self._op_name])
            check_choice("layout", layout, ["NCHW"], MXNetAssertionError)
            check_counts(num_deformable_group=num_deformable_group)
            refuse_adj(adj)
            window = (kernel_size, strides, padding, dilation, groups, layout)
            taps = math.prod(sizes("kernel_size", kernel_size, 2)) * num_deformable_group
            offsets = self._channels_per_tap * taps
            self._kwargs_deformable_conv = convolution_kwargs(2, channels, *window, use_bias)
            self._kwargs_deformable_conv["num_deformable_group"] = num_deformable_group
            self._kwargs_offset = convolution_kwargs(2, offsets, *window, offset_use_bias)

            def pair(name: str, settings: dict[str, Any], weight_init: Any, bias_init: Any) -> Any:
                weight = deferred(
                    self, f"{name}_weight", weight_shape(settings, in_channels), weight_init
                )
                if settings["no_bias"]:
                    return weight, None
                return weight, deferred(self, f"{name}_bias", (settings["num_filter"],), bias_init)

            self.offset_weight, self.offset_bias = pair(
                "offset", self._kwargs_offset, offset_weight_initializer, offset_bias_initializer
            )
            self.deformable_conv_weight, self.deformable_conv_bias = pair(
                "deformable_conv",
                self._kwargs_deformable_conv,
                weight_initializer,
                bias_initializer,
            )
            if self._channels_per_tap == 3:
                self._name_last(self.offset_weight, self.offset_bias)
            self.act = activation_of(self, activation or None)

    def infer_shape(self, x: Any, *args: Any) -> None:
        settle_weight(self.offset_weight, self._kwargs_offset, x)
        settle_weight(self.deformable_conv_weight, self._kwargs_deformable_conv, x)

    def forward(self, x: Any) -> Any:
        def arrays(*parameters: Any) -> list[Any]:
            return [data_of(parameter, x.device) for parameter in parameters]

        moves = nd.Convolution(
            x, *arrays(self.offset_weight, self.offset_bias), **self._kwargs_offset
        )
        y = self._convolve(
            x, moves, *arrays(self.deformable_conv_weight, self.deformable_conv_bias)
        )
        return y if self.act is None else self.act(y)

    @classic
    def hybrid_forward(
        self,
        F: Any,
        x: Any,
        offset_weight: Any,
        deformable_conv_weight: Any,
        offset_bias: Any = None,
        deformable_conv_bias: Any = None,
    ) -> Any:
        moves = [
            F.Convolution(x, offset_weight, offset_bias, cudnn_off=True, **self._kwargs_offset)
        ]
        if self._channels_per_tap == 3:
            split = self._kwargs_offset["num_filter"] // 3 * 2
            offset = F.slice_axis(moves[0], axis=1, begin=0, end=split)
            moves = [offset, F.sigmoid(F.slice_axis(moves[0], axis=1, begin=split, end=None)) * 2]
        inputs = x, *moves, deformable_conv_weight, deformable_conv_bias
        convolve = getattr(F.contrib, self._op_name)
        return activated(self, convolve(*inputs, name="fwd", **self._kwargs_deformable_conv))

    def _convolve(self, x: Any, moves: Any, weight: Any, bias: Any) -> Any:
        raise NotImplementedError


class DeformableConvolution(_Deformable):
    """A ``Conv2D`` whose taps read at offsets that a second convolution learns from the input.

    The offsets start at zero. Between pixels it interpolates bilinearly.

    Shape:
        As for ``Conv2D``.

    Examples:
        >>> layer = nn.DeformableConvolution(16, kernel_size=3, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 16, 8, 8)
    """

    _hint = "deformable_conv"
    _op_name = "DeformableConvolution"
    _channels_per_tap = 2

    def _convolve(self, x: Any, moves: Any, weight: Any, bias: Any) -> Any:
        return contrib.DeformableConvolution(x, moves, weight, bias, **self._kwargs_deformable_conv)

    def __repr__(self) -> str:
        outputs, inputs = self.deformable_conv_weight.shape[:2]
        return describe(self, inputs, outputs, self._kwargs_deformable_conv, self.act)


class ModulatedDeformableConvolution(_Deformable):
    """A ``DeformableConvolution`` that also learns a factor from 0 to 2 for what each tap reads.

    Shape:
        As for ``Conv2D``.

    Examples:
        >>> layer = nn.ModulatedDeformableConvolution(16, kernel_size=3, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 16, 8, 8)
    """

    _hint = "modulated_deformable_conv"
    _op_name = "ModulatedDeformableConvolution"
    _channels_per_tap = 3

    def _convolve(self, x: Any, moves: Any, weight: Any, bias: Any) -> Any:
        split = moves.shape[1] // 3 * 2
        offset, mask = moves[:, :split], 2 * nd.Activation(moves[:, split:], "sigmoid")
        return contrib.ModulatedDeformableConvolution(
            x, offset, mask, weight, bias, **self._kwargs_deformable_conv
        )
