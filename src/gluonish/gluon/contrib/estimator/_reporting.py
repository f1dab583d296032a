"""The handlers that report metrics: to the log, and to TensorBoard."""

from __future__ import annotations

import math
import numbers
import os
import time
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import MXNetValueError, UnsupportedError, missing_extra
from gluonish._core.base.files import PathLike
from gluonish.gluon.contrib.estimator._events import (
    BatchBegin,
    BatchEnd,
    EpochBegin,
    EpochEnd,
    TrainBegin,
    TrainEnd,
    checked_count,
    is_due,
)
from gluonish.gluon.contrib.estimator._history import epoch_metrics
from gluonish.gluon.contrib.estimator._steps import samples_in
from gluonish.gluon.contrib.estimator.utils import _check_metrics, _numbers, _readings


def _learning_rate(trainer: Any) -> float | None:
    """None for an optax transformation that keeps its rate to itself."""
    try:
        return float(trainer.learning_rate)
    except UnsupportedError:
        return None


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Writes times and ``metrics`` to ``estimator.logger``.

    Args:
        log_interval: ``"epoch"``, or a number of batches for lines within each epoch too.
        metrics: those to write.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> handler = estimator.LoggingHandler(log_interval=100, metrics=fitter.train_metrics)
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
    """

    _counters = ("batch_index", "current_epoch", "processed_samples")

    def __init__(
        self, log_interval: int | str = "epoch", metrics: Any = None, priority: float = math.inf
    ) -> None:
        if log_interval != "epoch" and not (
            isinstance(log_interval, numbers.Integral) and log_interval > 0
        ):
            raise MXNetValueError(
                "bad log_interval.",
                expected='"epoch" or a number of batches',
                got=repr(log_interval),
            )
        self.log_interval: Any = log_interval
        self.metrics, self.priority = _check_metrics(metrics), priority
        self.batch_index = self.current_epoch = self.processed_samples = 0
        self.train_start = self.epoch_start = self._interval_start = time.perf_counter()

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.batch_index = self.current_epoch = self.processed_samples = 0
        self.train_start = time.perf_counter()
        epochs, batches = estimator.max_epoch, estimator.max_batch
        length = f"{epochs} epochs" if epochs else f"{batches} batches"
        optimizer = type(estimator.trainer.optimizer).__name__
        estimator.logger.info("Training with %s for %s", optimizer, length)

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.epoch_start = self._interval_start = time.perf_counter()
        if estimator._run is not None:  # a validation is logged under the epoch that it follows
            self.current_epoch = estimator._run.position.epoch
        if estimator._evaluated is None and (rate := _learning_rate(estimator.trainer)) is not None:
            estimator.logger.info("[Epoch %d] Learning rate: %.4g", self.current_epoch, rate)

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.log_interval != "epoch":
            self.processed_samples += samples_in(kwargs["loss"])
            if self.batch_index % self.log_interval == 0:
                values, now = self._values(), time.perf_counter()
                estimator.logger.info(
                    "[Epoch %d][Batch %d][Samples %d] time/interval: %.3fs %s",
                    *(self.current_epoch, self.batch_index, self.processed_samples),
                    *(now - self._interval_start, values),
                )
                self._interval_start = now
        self.batch_index += 1

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        values = self._values()  # first, since it waits for the work that is being timed
        seconds = time.perf_counter() - self.epoch_start
        message = "[Epoch %d] Finished in %.3fs%s"
        estimator.logger.info(message, self.current_epoch, seconds, values and f", {values}")
        self.current_epoch += 1
        self.batch_index = 0

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        values, seconds = self._values(), time.perf_counter() - self.train_start
        message = "Trained for %d epochs in %.1fs%s"
        estimator.logger.info(message, self.current_epoch, seconds, values and f", {values}")

    def _values(self) -> str:
        return ", ".join(
            f"{name}: {value:.4f}" if isinstance(value, numbers.Real) else f"{name}: {value}"
            for name, value in _readings(self.metrics)
        )


class TensorBoardHandler(BatchEnd, EpochEnd):
    """Writes metrics and the learning rate for TensorBoard, against the number of batches.

    Args:
        log_dir: the folder of the event files.
        metrics: those to write; by default the estimator's, of training and of validation.
        batch_period: write every so many batches, as well as at the end of each epoch.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> handler = estimator.TensorBoardHandler("logs")
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
    """

    def __init__(
        self,
        log_dir: PathLike,
        metrics: Any = None,
        batch_period: int | None = None,
        priority: float = 0,
    ) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError:
            raise missing_extra("TensorBoardHandler", "tensorboardX", "tensorboard") from None
        self.log_dir, self.priority = log_dir, priority
        self.metrics = None if metrics is None else _check_metrics(metrics)
        self.batch_period = checked_count("batch_period", batch_period)
        self._open = SummaryWriter
        self._writer: Any = None
        self._written: dict[str, int] = {}  # the last step of each tag

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if is_due(self._step(estimator), self.batch_period):
            self._write(estimator, estimator.train_metrics)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._step(estimator)
        self._write(estimator, epoch_metrics(estimator))
        self._writer.flush()

    def _step(self, estimator: Any) -> int:
        if estimator._evaluated is not None:
            raise MXNetValueError(
                "TensorBoardHandler cannot follow evaluate().",
                fix="pass it to fit(), where it writes the validation metrics too",
            )
        return estimator._run.position.batch

    def _write(self, estimator: Any, metrics: list[Any]) -> None:
        step = self._step(estimator)
        if self._writer is None:
            # TensorBoard then hides what a killed run wrote after its last checkpoint.
            purge_step = step if estimator._run.resumed_from else None
            # An absolute path, since the writer takes "s3://..." for a bucket.
            folder = os.fspath(Path(self.log_dir).expanduser().absolute())
            suffix = f".{time.time_ns()}"  # or a file begun in the same second is overwritten
            self._writer = self._open(folder, purge_step=purge_step, filename_suffix=suffix)
        values = dict(_numbers(metrics if self.metrics is None else self.metrics))
        if (rate := _learning_rate(estimator.trainer)) is not None:
            values["learning_rate"] = rate
        for name, value in values.items():
            if self._written.get(name) != step:
                self._written[name] = step
                self._writer.add_scalar(_tag(name), value, step)

    def _release(self) -> None:
        if self._writer is not None:
            self._writer.close()
        self._writer, self._written = None, {}


def _tag(name: str) -> str:
    """``accuracy/training`` from ``training accuracy``, so that TensorBoard groups by metric."""
    phase, _, metric = name.partition(" ")
    return f"{metric}/{phase}" if phase in ("training", "validation") else name
