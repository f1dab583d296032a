"""MobileNet (Howard et al., 2017) and MobileNetV2 (Sandler et al., 2018)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import numpy as np
from gluonish._core.base.pickling import tagged
from gluonish.gluon import nn
from gluonish.gluon._operands import in_classic
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.model_zoo.vision._common import (
    Classifier,
    builder,
    chain,
    filled,
    model,
)

__all__ = [
    "MobileNet",
    "MobileNetV2",
    "get_mobilenet",
    "get_mobilenet_v2",
    "mobilenet0_5",
    "mobilenet0_25",
    "mobilenet0_75",
    "mobilenet1_0",
    "mobilenet_v2_0_5",
    "mobilenet_v2_0_25",
    "mobilenet_v2_0_75",
    "mobilenet_v2_1_0",
]

# For each stage: its channels, its number of blocks, and the stride of the first.
_STAGES = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
_STAGES_V2 = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]


@tagged("gluonish.gluon.model_zoo.vision:ReLU6")
class RELU6(HybridBlock):
    """ReLU with a ceiling of 6."""

    def forward(self, x: Any) -> Any:
        return np.clip(x, 0, 6)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.clip, x, a_min=0, a_max=6, name="relu6")


def _normalized(channels: int, size: int = 1, stride: int = 1, groups: int = 1) -> list[Block]:
    return [
        nn.Conv2D(channels, size, stride, size // 2, groups=groups, use_bias=False),
        nn.BatchNorm(),
    ]


def _blocks(
    stages: Sequence[tuple[int, int, int]], multiplier: float
) -> list[tuple[int, int, int]]:
    """Each block's input channels, output channels and stride."""
    widths = [int(multiplier * channels) for channels, depth, _ in stages for _ in range(depth)]
    strides = [1 if i else stride for _, depth, stride in stages for i in range(depth)]
    return list(zip([int(32 * multiplier), *widths], widths, strides, strict=False))


class MobileNet(Classifier):
    """Depthwise and pointwise convolutions in turn; ``multiplier`` scales all their widths.

    Args:
        multiplier: scales all widths.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.MobileNet(0.25, classes=10)
        >>> net.initialize()
        >>> net(np.ones((1, 3, 32, 32))).shape
        (1, 10)
    """

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self._own_scope(is_ours=True):
            self.features = chain(*_normalized(int(32 * multiplier), 3, 2), nn.Activation("relu"))
            for inputs, outputs, stride in _blocks(_STAGES, multiplier):
                self.features.add(*_normalized(inputs, 3, stride, inputs), nn.Activation("relu"))
                self.features.add(*_normalized(outputs), nn.Activation("relu"))
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


@tagged("gluonish.gluon.model_zoo.vision:linear bottleneck")
class LinearBottleneck(HybridBlock):
    """Widens ``t`` times, convolves each channel, and narrows again without an activation."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = stride == 1 and in_channels == channels
        wide = in_channels * t
        with self._own_scope(is_ours=True):
            self.out = chain(*_normalized(wide), RELU6(), prefix=None)
            self.out.add(*_normalized(wide, 3, stride, wide), RELU6(), *_normalized(channels))

    def forward(self, x: Any) -> Any:
        return self.out(x) + x if self.use_shortcut else self.out(x)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.elemwise_add, self.out(x), x) if self.use_shortcut else self.out(x)


def _features_v2(multiplier: float) -> list[Block]:
    blocks = [*_normalized(int(32 * multiplier), 3, 2), RELU6()]
    for i, (inputs, outputs, stride) in enumerate(_blocks(_STAGES_V2, multiplier)):
        blocks.append(LinearBottleneck(inputs, outputs, 6 if i else 1, stride))
    return [*blocks, *_normalized(int(1280 * max(multiplier, 1))), RELU6(), nn.GlobalAvgPool2D()]


def _head_v2(classes: int) -> list[Block]:
    return [nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten()]


class MobileNetV2(Classifier):
    """Linear bottlenecks with shortcuts; ``multiplier`` scales all their widths.

    Args:
        multiplier: scales all widths.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.MobileNetV2(0.25, classes=10)
        >>> net.initialize()
        >>> net(np.ones((1, 3, 32, 32))).shape
        (1, 10)
    """

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self._own_scope(is_ours=True):
            self.features = filled(chain(prefix="features_"), _features_v2, multiplier)
            self.output = filled(chain(prefix="output_"), _head_v2, classes)


mobilenet1_0 = model("mobilenet1.0", MobileNet, 1.0)
mobilenet0_75 = model("mobilenet0.75", MobileNet, 0.75)
mobilenet0_5 = model("mobilenet0.5", MobileNet, 0.5)
mobilenet0_25 = model("mobilenet0.25", MobileNet, 0.25)
mobilenet_v2_1_0 = model("mobilenetv2_1.0", MobileNetV2, 1.0)
mobilenet_v2_0_75 = model("mobilenetv2_0.75", MobileNetV2, 0.75)
mobilenet_v2_0_5 = model("mobilenetv2_0.5", MobileNetV2, 0.5)
mobilenet_v2_0_25 = model("mobilenetv2_0.25", MobileNetV2, 0.25)


def get_mobilenet(multiplier: float, *args: Any, **kwargs: Any) -> MobileNet:
    """A MobileNet of any width; the other arguments are those of ``mobilenet1_0``."""
    return builder(f"mobilenet{float(multiplier)}", MobileNet, multiplier)(*args, **kwargs)


def get_mobilenet_v2(multiplier: float, *args: Any, **kwargs: Any) -> MobileNetV2:
    """A MobileNetV2 of any width; the other arguments are those of ``mobilenet_v2_1_0``."""
    return builder(f"mobilenetv2_{float(multiplier)}", MobileNetV2, multiplier)(*args, **kwargs)
