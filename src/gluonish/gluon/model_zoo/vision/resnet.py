"""ResNet (He, Zhang, Ren and Sun, 2015), and its second version, which normalizes first (2016)."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gluonish import numpy_extension as npx
from gluonish._core.base.errors import MXNetAssertionError, check_choice
from gluonish.gluon import nn
from gluonish.gluon._operands import in_classic
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.model_zoo.vision._common import (
    MODELS,
    Classifier,
    chain,
    filled,
    imagenet_stem,
    model,
    norm_relu,
)

__all__ = [
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "ResNetV1",
    "ResNetV2",
    "get_resnet",
    "resnet18_v1",
    "resnet18_v2",
    "resnet34_v1",
    "resnet34_v2",
    "resnet50_v1",
    "resnet50_v2",
    "resnet101_v1",
    "resnet101_v2",
    "resnet152_v1",
    "resnet152_v2",
]

_ARGUMENTS = """
block: the class of the blocks.
layers: how many there are in each stage.
channels: the channels of the first convolution, and then of each stage.
thumbnail: begin with one 3×3 convolution, for small images.
"""


def _convolution(channels: int, size: int, stride: int = 1, in_channels: int = 0) -> nn.Conv2D:
    return nn.Conv2D(channels, size, stride, size // 2, use_bias=False, in_channels=in_channels)


class _ResidualV1(HybridBlock):
    """``relu(body(x) + x)``, where ``downsample`` first gives ``x`` the body's shape if need be."""

    _shortcut_first = False  # the order of the sum is that of a Symbol's arguments

    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.body = chain(*self._layers(channels, stride, in_channels), nn.BatchNorm())
        self.downsample = (
            chain(_convolution(channels, 1, stride, in_channels), nn.BatchNorm())
            if downsample
            else None
        )

    def _layers(self, channels: int, stride: int, in_channels: int) -> list[Block]:
        raise NotImplementedError

    def forward(self, x: Any) -> Any:
        return self._compute(x, npx.activation)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._compute(x, lambda y: in_classic(F.Activation, y, act_type="relu"))

    def _compute(self, x: Any, relu: Callable[[Any], Any]) -> Any:
        y, shortcut = self.body(x), x if self.downsample is None else self.downsample(x)
        return relu(shortcut + y if self._shortcut_first else y + shortcut)


class BasicBlockV1(_ResidualV1):
    """The block of the 18- and 34-layer networks: two 3×3 convolutions.

    It computes ``relu(x + body(x))``.

    Shape:
        ``(batch, in_channels, height, width)`` to
        ``(batch, channels, height / stride, width / stride)``.

    Examples:
        >>> block = gluon.model_zoo.vision.BasicBlockV1(16, stride=2, downsample=True)
        >>> block.initialize()
        >>> block(np.ones((1, 8, 6, 6))).shape
        (1, 16, 3, 3)
    """

    _shortcut_first = True

    def _layers(self, channels: int, stride: int, in_channels: int) -> list[Block]:
        first = _convolution(channels, 3, stride, in_channels)
        return [first, *norm_relu(), _convolution(channels, 3, 1, channels)]


class BottleneckV1(_ResidualV1):
    """The block of the deeper networks: 1×1, which has the stride, then 3×3 and 1×1.

    It computes ``relu(x + body(x))``.

    Shape:
        ``(batch, in_channels, height, width)`` to
        ``(batch, channels, height / stride, width / stride)``.

    Examples:
        >>> block = gluon.model_zoo.vision.BottleneckV1(16, stride=2, downsample=True)
        >>> block.initialize()
        >>> block(np.ones((1, 8, 6, 6))).shape
        (1, 16, 3, 3)
    """

    def _layers(self, channels: int, stride: int, in_channels: int) -> list[Block]:
        narrow = channels // 4
        first, second = nn.Conv2D(narrow, 1, stride), _convolution(narrow, 3, 1, narrow)
        return [first, *norm_relu(), second, *norm_relu(), nn.Conv2D(channels, 1)]


class _ResidualV2(HybridBlock):
    """Steps of ``conv<i>(relu(bn<i>(x)))``, plus ``x`` or a convolution of the first activation."""

    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        convolutions = self._convolutions(channels, stride, in_channels)
        self._depth = len(convolutions)
        for step, convolution in enumerate(convolutions, 1):
            setattr(self, f"bn{step}", nn.BatchNorm())
            setattr(self, f"conv{step}", convolution)
        self.downsample = _convolution(channels, 1, stride, in_channels) if downsample else None

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[Block]:
        raise NotImplementedError

    def forward(self, x: Any) -> Any:
        return self._compute(x, npx.activation)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._compute(x, lambda y: in_classic(F.Activation, y, act_type="relu"))

    def _compute(self, x: Any, relu: Callable[[Any], Any]) -> Any:
        shortcut = x
        for step in range(1, self._depth + 1):
            x = relu(getattr(self, f"bn{step}")(x))
            if step == 1 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = getattr(self, f"conv{step}")(x)
        return x + shortcut


class BasicBlockV2(_ResidualV2):
    """The block of the 18- and 34-layer networks: two 3×3 convolutions.

    It computes ``x + body(x)``, with a BatchNorm and a relu before each convolution.

    Shape:
        ``(batch, in_channels, height, width)`` to
        ``(batch, channels, height / stride, width / stride)``.

    Examples:
        >>> block = gluon.model_zoo.vision.BasicBlockV2(16, stride=2, downsample=True)
        >>> block.initialize()
        >>> block(np.ones((1, 8, 6, 6))).shape
        (1, 16, 3, 3)
    """

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[Block]:
        return [
            _convolution(channels, 3, stride, in_channels),
            _convolution(channels, 3, 1, channels),
        ]


class BottleneckV2(_ResidualV2):
    """The block of the deeper networks: 1×1, then 3×3, which has the stride, and 1×1.

    It computes ``x + body(x)``, with a BatchNorm and a relu before each convolution.

    Shape:
        ``(batch, in_channels, height, width)`` to
        ``(batch, channels, height / stride, width / stride)``.

    Examples:
        >>> block = gluon.model_zoo.vision.BottleneckV2(16, stride=2, downsample=True)
        >>> block.initialize()
        >>> block(np.ones((1, 8, 6, 6))).shape
        (1, 16, 3, 3)
    """

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[Block]:
        narrow = channels // 4
        return [
            _convolution(narrow, 1),
            _convolution(narrow, 3, stride, narrow),
            _convolution(channels, 1),
        ]


def _stage(block: Any, depth: int, inputs: int, outputs: int, stride: int) -> list[Block]:
    parameters = inspect.signature(block).parameters.values()
    takes_prefix = any(x.name == "prefix" or x.kind is x.VAR_KEYWORD for x in parameters)
    unnamed = {"prefix": ""} if takes_prefix else {}
    first = block(outputs, stride, outputs != inputs, in_channels=inputs, **unnamed)
    rest = (block(outputs, 1, False, in_channels=outputs, **unnamed) for _ in range(depth - 1))
    return [first, *rest]


def _trunk(
    block: Any, layers: Sequence[int], channels: Sequence[int], thumbnail: bool
) -> list[Block]:
    if len(channels) != len(layers) + 1:
        raise MXNetAssertionError("channels must have one entry more than layers, for the stem.")
    trunk: list[Block] = [_convolution(channels[0], 3)] if thumbnail else imagenet_stem(channels[0])
    for stage, (depth, inputs, outputs) in enumerate(
        zip(layers, channels, channels[1:], strict=False)
    ):
        settings = block, depth, inputs, outputs, 2 if stage else 1
        trunk.append(filled(chain(prefix=f"stage{stage + 1}_"), _stage, *settings))
    return trunk


class ResNetV1(Classifier):
    """Stages of residual blocks.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.ResNetV1(
        ...     gluon.model_zoo.vision.BasicBlockV1, [1, 1], [8, 8, 16], 10
        ... )
        >>> net.initialize()
        >>> net(np.ones((1, 3, 32, 32))).shape
        (1, 10)
    """

    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with self._own_scope(is_ours=True):
            self.features = chain(*_trunk(block, layers, channels, thumbnail), nn.GlobalAvgPool2D())
            self.output = nn.Dense(classes, in_units=channels[-1])


class ResNetV2(Classifier):
    """Stages of residual blocks that normalize first.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.ResNetV2(
        ...     gluon.model_zoo.vision.BasicBlockV2, [1, 1], [8, 8, 16], 10
        ... )
        >>> net.initialize()
        >>> net(np.ones((1, 3, 32, 32))).shape
        (1, 10)
    """

    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with self._own_scope(is_ours=True):
            self.features = chain(nn.BatchNorm(scale=False, center=False))
            self.features.add(*_trunk(block, layers, channels, thumbnail))
            self.features.add(*norm_relu(), nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes, in_units=channels[-1])


_NARROW, _WIDE = [64, 64, 128, 256, 512], [64, 256, 512, 1024, 2048]
# By depth: the kind of block, how many each stage has, and the channels.
resnet_spec = {
    18: ("basic_block", [2, 2, 2, 2], _NARROW),
    34: ("basic_block", [3, 4, 6, 3], _NARROW),
    50: ("bottle_neck", [3, 4, 6, 3], _WIDE),
    101: ("bottle_neck", [3, 4, 23, 3], _WIDE),
    152: ("bottle_neck", [3, 8, 36, 3], _WIDE),
}
resnet_net_versions = [ResNetV1, ResNetV2]
resnet_block_versions: list[dict[str, Any]] = [
    {"basic_block": BasicBlockV1, "bottle_neck": BottleneckV1},
    {"basic_block": BasicBlockV2, "bottle_neck": BottleneckV2},
]


def _model(depth: int, version: int) -> Callable[..., HybridBlock]:
    kind, *stages = resnet_spec[depth]
    net, block = resnet_net_versions[version - 1], resnet_block_versions[version - 1][kind]
    return model(f"resnet{depth}_v{version}", net, block, *stages)


resnet18_v1 = _model(18, 1)
resnet34_v1 = _model(34, 1)
resnet50_v1 = _model(50, 1)
resnet101_v1 = _model(101, 1)
resnet152_v1 = _model(152, 1)
resnet18_v2 = _model(18, 2)
resnet34_v2 = _model(34, 2)
resnet50_v2 = _model(50, 2)
resnet101_v2 = _model(101, 2)
resnet152_v2 = _model(152, 2)


def get_resnet(version: int, num_layers: int, *args: Any, **kwargs: Any) -> HybridBlock:
    """The ResNet of this version and depth; the other arguments are those of ``resnet18_v1``."""
    check_choice("version", version, (1, 2), MXNetAssertionError)
    check_choice("depth", num_layers, resnet_spec, MXNetAssertionError)
    return MODELS[f"resnet{num_layers}_v{version}"](*args, **kwargs)
