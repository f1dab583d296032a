"""AlexNet (Krizhevsky, Sutskever and Hinton, 2012)."""

from __future__ import annotations

from typing import Any

from gluonish.gluon import nn
from gluonish.gluon.model_zoo.vision._common import (
    Classifier,
    chain,
    model,
)

__all__ = ["AlexNet", "alexnet"]


class AlexNet(Classifier):
    """Five convolutions and three dense layers, for images of 224×224.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.AlexNet(classes=10)
        >>> net.initialize()
        >>> net(np.ones((1, 3, 64, 64))).shape
        (1, 10)
    """

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self._own_scope(is_ours=True):
            self.features = chain(
                nn.Conv2D(64, 11, 4, 2, activation="relu"),
                nn.MaxPool2D(3, 2),
                nn.Conv2D(192, 5, padding=2, activation="relu"),
                nn.MaxPool2D(3, 2),
                *(
                    nn.Conv2D(channels, 3, padding=1, activation="relu")
                    for channels in (384, 256, 256)
                ),
                nn.MaxPool2D(3, 2),
                nn.Flatten(),
            )
            for _ in range(2):
                self.features.add(nn.Dense(4096, activation="relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


alexnet = model("alexnet", AlexNet)
