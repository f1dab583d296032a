"""SqueezeNet (Iandola et al., 2016)."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetAssertionError, check_choice
from gluonish.gluon import nn
from gluonish.gluon.block import Block
from gluonish.gluon.model_zoo.vision._common import (
    MODELS,
    Classifier,
    chain,
    model,
    side_by_side,
)

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

# The first convolution's channels and size, and the narrow width of each module, pool by pool.
_VERSIONS = {
    "1.0": (96, 7, [[16, 16, 32], [32, 48, 48, 64], [64]]),
    "1.1": (64, 3, [[16, 16], [32, 32], [48, 48, 64, 64]]),
}


def _convolution(channels: int, size: int) -> Block:
    return chain(nn.Conv2D(channels, size, padding=size // 2), nn.Activation("relu"))


def _fire(width: int) -> Block:
    expansions = (_convolution(4 * width, size) for size in (1, 3))
    return chain(_convolution(width, 1), side_by_side(*expansions))


class SqueezeNet(Classifier):
    """A small network for images of 224×224, in ``version`` ``"1.0"`` or the cheaper ``"1.1"``.

    Args:
        version: ``"1.0"`` or ``"1.1"``.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.SqueezeNet("1.1", classes=10)
        >>> net.initialize()
        >>> net(np.ones((1, 3, 224, 224))).shape
        (1, 10)
    """

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels, size, stages = _VERSIONS[
            check_choice("version", version, _VERSIONS, MXNetAssertionError)
        ]
        with self._own_scope(is_ours=True):
            self.features = chain(nn.Conv2D(channels, size, 2), nn.Activation("relu"))
            for widths in stages:
                self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True), *map(_fire, widths))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(
                nn.Conv2D(classes, 1), nn.Activation("relu"), nn.AvgPool2D(13), nn.Flatten()
            )


squeezenet1_0 = model("squeezenet1.0", SqueezeNet, "1.0")
squeezenet1_1 = model("squeezenet1.1", SqueezeNet, "1.1")


def get_squeezenet(version: str, *args: Any, **kwargs: Any) -> Block:
    """The SqueezeNet of this version; the other arguments are those of ``squeezenet1_0``."""
    check_choice("version", version, _VERSIONS, MXNetAssertionError)
    return MODELS[f"squeezenet{version}"](*args, **kwargs)
