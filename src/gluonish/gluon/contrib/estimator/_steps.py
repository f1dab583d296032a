"""The handlers that do the training's own work: the update, the metrics and the validation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gluonish.gluon import metric as _metric
from gluonish.gluon.contrib.estimator._events import (
    BatchEnd,
    EpochBegin,
    EpochEnd,
    TrainBegin,
    checked_count,
    is_due,
    listed_handlers,
)
from gluonish.gluon.contrib.estimator.utils import _check_metrics


def samples_in(loss: Any) -> int:
    """How many samples a batch's losses are of. A loss without axes counts as one."""
    parts = loss if isinstance(loss, list | tuple) else [loss]
    return sum(part.shape[0] if part.shape else 1 for part in parts)


class GradientUpdateHandler(BatchEnd):
    """Calls ``trainer.step`` after each batch. A subclass of it takes the default one's place.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Halved(estimator.GradientUpdateHandler):
        ...     def batch_end(self, estimator, *args, **kwargs):
        ...         estimator.trainer.step(2 * len(kwargs["loss"][0]))
        >>> handler = Halved()
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        >>> fitter.trainer.optimizer.num_update
        4
    """

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        estimator.trainer.step(samples_in(kwargs["loss"]))


class MetricHandler(EpochBegin, BatchEnd):
    """Resets metrics before each epoch, and updates them after each batch.

    A ``metric.Loss`` is given the losses, and any other metric the labels and predictions.

    Args:
        metrics: a list of them.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> error = metric.MAE()
        >>> handler = estimator.MetricHandler([error])
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        >>> error.num_inst
        8
    """

    def __init__(self, metrics: Any, priority: float = -1000) -> None:
        self.metrics = _check_metrics(metrics)
        self.priority = priority

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            if isinstance(metric, _metric.Loss):
                metric.update(0, kwargs["loss"])
            else:
                metric.update(kwargs["label"], kwargs["pred"])


class ValidationHandler(TrainBegin, BatchEnd, EpochEnd):
    """Validates every ``epoch_period`` epochs and every ``batch_period`` batches; None is never.

    Args:
        val_data: the loader to validate on.
        eval_fn: usually ``estimator.evaluate``. It is called with ``val_data=``, ``batch_axis=`` and
            ``event_handlers=``.
        epoch_period, batch_period: how many epochs or batches lie between validations.
        event_handlers: the handlers of the validation's own events.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> handler = estimator.ValidationHandler(data, fitter.evaluate, batch_period=1)
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        >>> fitter.val_metrics[0].num_inst
        8
    """

    _counters = ("current_batch", "current_epoch")

    def __init__(
        self,
        val_data: Any,
        eval_fn: Callable[..., Any],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Any = None,
    ) -> None:
        listed_handlers(event_handlers)  # refused now, and not after the first epoch
        self.val_data, self.eval_fn, self.event_handlers = val_data, eval_fn, event_handlers
        self.epoch_period = checked_count("epoch_period", epoch_period)
        self.batch_period = checked_count("batch_period", batch_period)
        self.priority = priority
        self.current_batch = self.current_epoch = 0

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch = self.current_epoch = 0

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch += 1
        if is_due(self.current_batch, self.batch_period):
            self._validate(estimator)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch += 1
        if is_due(self.current_epoch, self.epoch_period):
            self._validate(estimator)

    def _validate(self, estimator: Any) -> None:
        self.eval_fn(
            val_data=self.val_data,
            batch_axis=estimator.batch_axis,
            event_handlers=self.event_handlers,
        )
