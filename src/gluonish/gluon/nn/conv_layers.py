"""Convolution layers, with the pooling and resampling layers that MXNet keeps beside them."""

from __future__ import annotations

from typing import Any, ClassVar

from gluonish import ndarray as nd
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import check_choice
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.ir.array_type import ShapeLike
from gluonish.gluon._operands import in_classic
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building, data_of, deferred
from gluonish.gluon.nn._deformable import DeformableConvolution, ModulatedDeformableConvolution
from gluonish.gluon.nn._pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    GlobalAvgPool1D,
    GlobalAvgPool2D,
    GlobalAvgPool3D,
    GlobalMaxPool1D,
    GlobalMaxPool2D,
    GlobalMaxPool3D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
    _Pooling as _Pooling,
)
from gluonish.gluon.nn._resampling import (
    PixelShuffle1D,
    PixelShuffle2D,
    PixelShuffle3D,
    ReflectionPad2D,
)
from gluonish.gluon.nn._windows import (
    convolution_kwargs,
    describe,
    refuse_adj,
    settle_weight,
    sizes,
    weight_shape,
)
from gluonish.gluon.nn.activations import Activation as Activation, activated, activation_of

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "DeformableConvolution",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "ModulatedDeformableConvolution",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "ReflectionPad2D",
]

_OPERATORS: dict[str, Any] = {"Convolution": nd.Convolution, "Deconvolution": nd.Deconvolution}


class _Conv(HybridBlock):
    """The base of convolutions. ``_kwargs`` are the operator's arguments."""

    _hint = "conv"
    _rank: ClassVar[int | None] = None  # the number of spatial axes; None leaves it to the kernel

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike,
        padding: ShapeLike,
        dilation: ShapeLike,
        groups: int,
        layout: str,
        in_channels: int = 0,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        op_name: str = "Convolution",
        adj: ShapeLike = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._channels, self._in_channels = channels, in_channels
        with building(self):
            rank = self._rank or len(kernel_size)
            self._op_name = check_choice("op_name", op_name.capitalize(), _OPERATORS)
            self._kwargs = convolution_kwargs(
                rank, channels, kernel_size, strides, padding, dilation, groups, layout, use_bias
            )
            if self._is_transposed:
                self.outpad = sizes("output_padding", 0 if adj is None else adj, rank, 0)
                self._kwargs["adj"] = self.outpad
            else:
                refuse_adj(adj)
            shape = weight_shape(self._kwargs, in_channels, self._is_transposed)
            self.weight = deferred(self, "weight", shape, weight_initializer)
            self.bias = deferred(self, "bias", (channels,), bias_initializer) if use_bias else None
            self.act = activation_of(self, activation)
        self._kernel_size, self._groups, self._layout = self._kwargs["kernel"], groups, layout

    @property
    def _is_transposed(self) -> bool:
        return self._op_name == "Deconvolution"

    def infer_shape(self, x: Any, *args: Any) -> None:
        settle_weight(self.weight, self._kwargs, x, self._is_transposed)

    def forward(self, x: Any) -> Any:
        weight, bias = self.weight.data(x.device), data_of(self.bias, x.device)
        y = _OPERATORS[self._op_name](x, weight, bias, **self._kwargs)
        return y if self.act is None else self.act(y)

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        convolve = getattr(F, self._op_name)
        return activated(self, in_classic(convolve, x, weight, bias, name="fwd", **self._kwargs))

    def __repr__(self) -> str:
        # MXNet shows the weight's first two sizes, whatever they stand for.
        outputs, inputs = self.weight.shape[:2]
        if self._is_transposed and not is_legacy():
            outputs, inputs = inputs, outputs
        return describe(self, inputs, outputs, self._kwargs, self.act)


class Conv1D(_Conv):
    """Convolution over sequences.

    Each output is a filter's cross-correlation with the input, plus a bias; in one dimension::

        y[f, i] = bias[f] + sum(weight[f, c, k] * x[c, i * strides + k * dilation - padding] for c, k)

    Args:
        layout: ``"NCW"`` for channels first, or ``"NWC"`` for channels last.

    Shape:
        ``(batch, in_channels, width)`` to ``(batch, channels, ...)``, in which an axis of length ``n``
        becomes ``(n + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1``. The weight is
        ``(channels, in_channels / groups, *kernel_size)``. With channels last, they are last in all
        three.

    Examples:
        >>> layer = nn.Conv1D(16, kernel_size=3, strides=2, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8))).shape
        (2, 16, 4)
        >>> layer.weight.shape
        (16, 3, 3)
    """

    _rank = 1

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = 1,
        padding: ShapeLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        layout: str = "NCW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, strides, padding, dilation, groups, layout)
        settings = (in_channels, activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, *settings, **kwargs)


class Conv2D(_Conv):
    """Convolution over images.

    Each output is a filter's cross-correlation with the input, plus a bias; in one dimension::

        y[f, i] = bias[f] + sum(weight[f, c, k] * x[c, i * strides + k * dilation - padding] for c, k)

    Args:
        layout: ``"NCHW"`` for channels first, or ``"NHWC"`` for channels last.

    Shape:
        ``(batch, in_channels, height, width)`` to ``(batch, channels, ...)``, in which an axis of
        length ``n`` becomes ``(n + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1``.
        The weight is ``(channels, in_channels / groups, *kernel_size)``. With channels last, they are
        last in all three.

    Examples:
        >>> layer = nn.Conv2D(16, kernel_size=3, strides=2, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 16, 4, 4)
        >>> layer.weight.shape
        (16, 3, 3, 3)
    """

    _rank = 2

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = (1, 1),
        padding: ShapeLike = (0, 0),
        dilation: ShapeLike = (1, 1),
        groups: int = 1,
        layout: str = "NCHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, strides, padding, dilation, groups, layout)
        settings = (in_channels, activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, *settings, **kwargs)


class Conv3D(_Conv):
    """Convolution over volumes.

    Each output is a filter's cross-correlation with the input, plus a bias; in one dimension::

        y[f, i] = bias[f] + sum(weight[f, c, k] * x[c, i * strides + k * dilation - padding] for c, k)

    Args:
        layout: ``"NCDHW"`` for channels first, or ``"NDHWC"`` for channels last.

    Shape:
        ``(batch, in_channels, depth, height, width)`` to ``(batch, channels, ...)``, in which an axis
        of length ``n`` becomes ``(n + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1``.
        The weight is ``(channels, in_channels / groups, *kernel_size)``. With channels last, they are
        last in all three.

    Examples:
        >>> layer = nn.Conv3D(16, kernel_size=3, strides=2, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8, 8, 8))).shape
        (2, 16, 4, 4, 4)
        >>> layer.weight.shape
        (16, 3, 3, 3, 3)
    """

    _rank = 3

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = (1, 1, 1),
        padding: ShapeLike = (0, 0, 0),
        dilation: ShapeLike = (1, 1, 1),
        groups: int = 1,
        layout: str = "NCDHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, strides, padding, dilation, groups, layout)
        settings = (in_channels, activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, *settings, **kwargs)


class Conv1DTranspose(_Conv):
    """Transposed convolution over sequences: the gradient of ``Conv1D`` by its input.

    Each input adds a copy of its filter to the output, and the copies lie ``strides`` apart.

    Args:
        padding: how much is cut from both ends of each axis of the output.
        layout: ``"NCW"`` for channels first, or ``"NWC"`` for channels last.

    Shape:
        ``(batch, in_channels, width)`` to ``(batch, channels, ...)``, in which an axis of length ``n``
        becomes ``(n - 1) * strides - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding``.
        The weight is ``(in_channels, channels / groups, *kernel_size)``. With channels last, they are
        last in all three.

    Examples:
        >>> layer = nn.Conv1DTranspose(16, kernel_size=4, strides=2, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8))).shape
        (2, 16, 16)
    """

    _rank = 1

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = 1,
        padding: ShapeLike = 0,
        output_padding: ShapeLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        layout: str = "NCW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, strides, padding, dilation, groups, layout)
        settings = (in_channels, activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, *settings, "Deconvolution", output_padding, **kwargs)


class Conv2DTranspose(_Conv):
    """Transposed convolution over images: the gradient of ``Conv2D`` by its input.

    Each input adds a copy of its filter to the output, and the copies lie ``strides`` apart.

    Args:
        padding: how much is cut from both ends of each axis of the output.
        layout: ``"NCHW"`` for channels first, or ``"NHWC"`` for channels last.

    Shape:
        ``(batch, in_channels, height, width)`` to ``(batch, channels, ...)``, in which an axis of
        length ``n`` becomes ``(n - 1) * strides - 2 * padding + dilation * (kernel_size - 1) + 1 +
        output_padding``. The weight is ``(in_channels, channels / groups, *kernel_size)``. With
        channels last, they are last in all three.

    Examples:
        >>> layer = nn.Conv2DTranspose(16, kernel_size=4, strides=2, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 16, 16, 16)
    """

    _rank = 2

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = (1, 1),
        padding: ShapeLike = (0, 0),
        output_padding: ShapeLike = (0, 0),
        dilation: ShapeLike = (1, 1),
        groups: int = 1,
        layout: str = "NCHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, strides, padding, dilation, groups, layout)
        settings = (in_channels, activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, *settings, "Deconvolution", output_padding, **kwargs)


class Conv3DTranspose(_Conv):
    """Transposed convolution over volumes: the gradient of ``Conv3D`` by its input.

    Each input adds a copy of its filter to the output, and the copies lie ``strides`` apart.

    Args:
        padding: how much is cut from both ends of each axis of the output.
        layout: ``"NCDHW"`` for channels first, or ``"NDHWC"`` for channels last.

    Shape:
        ``(batch, in_channels, depth, height, width)`` to ``(batch, channels, ...)``, in which an axis
        of length ``n`` becomes ``(n - 1) * strides - 2 * padding + dilation * (kernel_size - 1) + 1 +
        output_padding``. The weight is ``(in_channels, channels / groups, *kernel_size)``. With
        channels last, they are last in all three.

    Examples:
        >>> layer = nn.Conv3DTranspose(16, kernel_size=4, strides=2, padding=1)
        >>> layer.initialize()
        >>> layer(np.ones((2, 3, 8, 8, 8))).shape
        (2, 16, 16, 16, 16)
    """

    _rank = 3

    def __init__(
        self,
        channels: int,
        kernel_size: ShapeLike,
        strides: ShapeLike = (1, 1, 1),
        padding: ShapeLike = (0, 0, 0),
        output_padding: ShapeLike = (0, 0, 0),
        dilation: ShapeLike = (1, 1, 1),
        groups: int = 1,
        layout: str = "NCDHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (kernel_size, strides, padding, dilation, groups, layout)
        settings = (in_channels, activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, *settings, "Deconvolution", output_padding, **kwargs)


_publish(globals())
