"""Inception v3 (Szegedy et al., 2015)."""

from __future__ import annotations

from typing import Any

from gluonish.gluon import nn
from gluonish.gluon.block import Block
from gluonish.gluon.model_zoo.vision._common import (
    Classifier,
    chain,
    filled,
    model,
    norm_relu,
    side_by_side,
)

__all__ = ["Inception3", "inception_v3"]

_ROW, _COLUMN = (1, 7), (7, 1)


def _unit(channels: int, size: Any, stride: int = 1, *, padded: bool = True) -> Block:
    height, width = size if isinstance(size, tuple) else (size, size)
    padding = (height // 2, width // 2) if padded and stride == 1 else 0
    return chain(
        nn.Conv2D(channels, size, stride, padding, use_bias=False), *norm_relu(epsilon=1e-3)
    )


def _branch(*units: tuple[Any, ...]) -> Block:
    return chain(*(_unit(*unit) for unit in units))


def _averaged(channels: int) -> Block:
    return chain(nn.AvgPool2D(3, 1, 1), _unit(channels, 1))


def _fine(pooled: int) -> list[Block]:
    """The branches for 35×35 features."""
    branches = _branch((64, 1)), _branch((48, 1), (64, 5)), _branch((64, 1), (96, 3), (96, 3))
    return [*branches, _averaged(pooled)]


def _medium(width: int) -> list[Block]:
    """The branches for 17×17 features."""
    return [
        _branch((192, 1)),
        _branch((width, 1), (width, _ROW), (192, _COLUMN)),
        _branch((width, 1), (width, _COLUMN), (width, _ROW), (width, _COLUMN), (192, _ROW)),
        _averaged(192),
    ]


def _coarse() -> list[Block]:
    """The branches for 8×8 features."""

    def forked(*units: tuple[int, int]) -> Block:
        return chain(_branch(*units), side_by_side(_branch((384, (1, 3))), _branch((384, (3, 1)))))

    return [_branch((320, 1)), forked((384, 1)), forked((448, 1), (384, 3)), _averaged(192)]


def _halving(*branches: list[tuple[Any, ...]]) -> list[Block]:
    return [*(_branch(*units) for units in branches), chain(nn.MaxPool2D(3, 2))]


_MODULES: dict[str, tuple[Any, ...]] = {
    "A1_": (_fine, 32),
    "A2_": (_fine, 64),
    "A3_": (_fine, 64),
    "B_": (_halving, [(384, 3, 2)], [(64, 1), (96, 3), (96, 3, 2)]),
    "C1_": (_medium, 128),
    "C2_": (_medium, 160),
    "C3_": (_medium, 160),
    "C4_": (_medium, 192),
    "D_": (_halving, [(192, 1), (320, 3, 2)], [(192, 1), (192, _ROW), (192, _COLUMN), (192, 3, 2)]),
    "E1_": (_coarse,),
    "E2_": (_coarse,),
}


class Inception3(Classifier):
    """Modules of parallel convolutions of several sizes, for images of 299×299.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.Inception3(classes=10)
        >>> net.initialize()
        >>> net(np.ones((1, 3, 299, 299))).shape
        (1, 10)
    """

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self._own_scope(is_ours=True):
            self.features = chain(
                *(_unit(32, 3, 2), _unit(32, 3, padded=False), _unit(64, 3), nn.MaxPool2D(3, 2)),
                *(_unit(80, 1), _unit(192, 3, padded=False), nn.MaxPool2D(3, 2)),
                *(filled(side_by_side(prefix=name), *module) for name, module in _MODULES.items()),
                *(nn.AvgPool2D(8), nn.Dropout(0.5)),
            )
            self.output = nn.Dense(classes)


inception_v3 = model("inceptionv3", Inception3)


def make_aux(classes: int) -> Block:
    """The paper's auxiliary classifier, for the features of 17×17."""
    pooling = nn.AvgPool2D(5, 3)
    return chain(
        pooling, _unit(128, 1), _unit(768, 5, padded=False), nn.Flatten(), nn.Dense(classes)
    )
