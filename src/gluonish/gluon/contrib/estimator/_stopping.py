"""The handlers that end a run before ``fit``'s own limit."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gluonish.gluon.contrib.estimator._events import (
    BatchEnd,
    EpochEnd,
    TrainBegin,
    TrainEnd,
    checked_count,
)
from gluonish.gluon.contrib.estimator.utils import _direction, _monitored, _worst


class StoppingHandler(TrainBegin, BatchEnd, EpochEnd):
    """Ends the training after ``max_epoch`` epochs or ``max_batch`` batches, whichever is first.

    Args:
        max_epoch, max_batch: those limits. At the start of ``fit``, its own ``epochs`` and ``batches``
            replace them.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> handler = estimator.StoppingHandler()
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        >>> handler.current_epoch, handler.current_batch
        (2, 4)
    """

    _counters = ("current_batch", "current_epoch")

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch = checked_count("max_epoch", max_epoch, 1)
        self.max_batch = checked_count("max_batch", max_batch, 1)
        self.current_batch = self.current_epoch = 0
        self.stop_training = False

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch = self.current_epoch = 0
        self.stop_training = False

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_batch += 1
        return self._decide()

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_epoch += 1
        return self._decide()

    def _decide(self) -> bool:
        self.stop_training |= self.current_batch >= (self.max_batch or math.inf)
        self.stop_training |= self.current_epoch >= (self.max_epoch or math.inf)
        return self.stop_training


class EarlyStoppingHandler(TrainBegin, EpochEnd, TrainEnd):
    """Ends the training once a metric has failed to improve for ``patience`` epochs in a row.

    Args:
        monitor: one of ``estimator.val_metrics`` or ``estimator.train_metrics``.
        min_delta: how much better than the best a value must be to count.
        patience: how many epochs without improvement end it.
        mode: ``"min"`` or ``"max"``. With ``"auto"``, accuracies, F-scores, correlations and the like
            should rise, and anything else should fall.
        baseline: the value to beat at the start.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> handler = estimator.EarlyStoppingHandler(
        ...     fitter.train_metrics[0], min_delta=10, patience=2
        ... )
        >>> fitter.fit(data, epochs=50, event_handlers=[handler])
        >>> fitter.trainer.optimizer.num_update
        6
    """

    _counters = ("best", "wait", "current_epoch", "stopped_epoch")

    def __init__(
        self,
        monitor: Any,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        self.monitor, self.monitor_op = monitor, _direction(monitor, mode)
        self.min_delta = min_delta if self.monitor_op is np.greater else -min_delta
        self.patience, self.baseline = checked_count("patience", patience), baseline
        self._start()

    def _start(self) -> None:
        self.wait = self.stopped_epoch = self.current_epoch = 0
        self.stop_training = False
        self.best = _worst(self.monitor_op) if self.baseline is None else self.baseline

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._start()

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        value = _monitored(self.monitor)
        if self.monitor_op(value - self.min_delta, self.best):
            self.best, self.wait = value, 0
        elif not math.isnan(value):
            self.wait += 1
            if self.wait >= self.patience:
                self.stopped_epoch, self.stop_training = self.current_epoch, True
        self.current_epoch += 1
        return self.stop_training

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.stop_training:
            message = "[Epoch %d] Stopped early: %s has not improved on %.4f"
            estimator.logger.info(message, self.stopped_epoch, self.monitor.name, self.best)
