"""DenseNet (Huang, Liu, van der Maaten and Weinberger, 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.base.errors import check_choice
from gluonish.gluon import nn
from gluonish.gluon.block import Block
from gluonish.gluon.model_zoo.vision._common import (
    MODELS,
    Classifier,
    chain,
    filled,
    imagenet_stem,
    model,
    norm_relu,
    side_by_side,
)

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201"]


def _dense_layer(growth: int, bottleneck: int, dropout: float) -> Block:
    new = chain(*norm_relu(), nn.Conv2D(bottleneck * growth, 1, use_bias=False))
    new.add(*norm_relu(), nn.Conv2D(growth, 3, padding=1, use_bias=False))
    if dropout:
        new.add(nn.Dropout(dropout))
    return side_by_side(nn.Identity(), new)


def _dense_layers(depth: int, *settings: Any) -> list[Block]:
    return [_dense_layer(*settings) for _ in range(depth)]


class DenseNet(Classifier):
    """Stages in which each layer sees all before it, for images of 224×224.

    Args:
        num_init_features: the channels of the first convolution.
        growth_rate: the channels that each layer adds.
        block_config: the number of layers in each stage.
        bn_size: the width of each layer's 1×1 convolution, in growth rates.
        dropout: the rate after each layer.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.DenseNet(8, 4, [1, 1, 1, 1], classes=10)
        >>> net.initialize()
        >>> net(np.ones((1, 3, 224, 224))).shape
        (1, 10)
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self._own_scope(is_ours=True):
            self.features = chain(*imagenet_stem(channels))
            for stage, depth in enumerate(block_config):
                if stage:
                    channels //= 2
                    narrowing = nn.Conv2D(channels, 1, use_bias=False)
                    self.features.add(chain(*norm_relu(), narrowing, nn.AvgPool2D(2)))
                settings = depth, growth_rate, bn_size, dropout
                self.features.add(
                    filled(chain(prefix=f"stage{stage + 1}_"), _dense_layers, *settings)
                )
                channels += depth * growth_rate
            self.features.add(*norm_relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


# By depth: the first three arguments of ``DenseNet``.
densenet_spec = {
    121: (64, 32, [6, 12, 24, 16]),
    161: (96, 48, [6, 12, 36, 24]),
    169: (64, 32, [6, 12, 32, 32]),
    201: (64, 32, [6, 12, 48, 32]),
}

densenet121 = model("densenet121", DenseNet, *densenet_spec[121])
densenet161 = model("densenet161", DenseNet, *densenet_spec[161])
densenet169 = model("densenet169", DenseNet, *densenet_spec[169])
densenet201 = model("densenet201", DenseNet, *densenet_spec[201])


def get_densenet(num_layers: int, *args: Any, **kwargs: Any) -> Block:
    """The DenseNet of this depth; the other arguments are those of ``densenet121``."""
    return MODELS[f"densenet{check_choice('depth', num_layers, densenet_spec)}"](*args, **kwargs)
