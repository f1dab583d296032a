"""The schedulers of MXNet's first versions. ``lr_scheduler`` has those of today."""

from __future__ import annotations

import logging

from gluonish._core.base.errors import MXNetValueError, UnsupportedError
from gluonish._core.base.pickling import versioned

__all__ = ["FactorScheduler", "LearningRateScheduler"]


@versioned
class LearningRateScheduler:
    """The base of these schedulers: calling one with an iteration gives the rate."""

    def __init__(self) -> None:
        self.base_lr = 0.01

    def __call__(self, iteration: int) -> float:
        raise UnsupportedError(f"{type(self).__name__} does not define __call__.")


class FactorScheduler(LearningRateScheduler):
    """The rate ``base_lr * factor ** (iteration // step)``.

    Args:
        step: the iterations between two changes, 1 or more.
        factor: below 1.
    """

    def __init__(self, step: int, factor: float = 0.1) -> None:
        super().__init__()
        if step < 1:
            raise MXNetValueError("bad step.", expected="1 or more", got=step)
        if factor >= 1:
            raise MXNetValueError("bad factor.", expected="less than 1", got=factor)
        self.step, self.factor, self.old_lr, self.init = step, factor, self.base_lr, False

    def __call__(self, iteration: int) -> float:
        rate = self.base_lr * self.factor ** (iteration // self.step)
        if rate != (self.old_lr if self.init else self.base_lr):
            logging.info("Iteration %d: the learning rate is now %.5f", iteration, rate)
        self.old_lr, self.init = rate, True
        return rate
