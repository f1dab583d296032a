"""The Estimator, which trains and validates a network in one call."""

from __future__ import annotations

import copy
import logging
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.runtime.device import Device, current_device, either
from gluonish.device import cpu, gpu, num_gpus
from gluonish.gluon import Block, Trainer, metric
from gluonish.gluon.contrib.estimator._events import (
    EventHandler,
    Events,
    checked_count,
    listed_handlers,
)
from gluonish.gluon.contrib.estimator._history import History, HistoryHandler
from gluonish.gluon.contrib.estimator._progress import Console, ProgressHandler
from gluonish.gluon.contrib.estimator._reporting import LoggingHandler
from gluonish.gluon.contrib.estimator._run import Run, close
from gluonish.gluon.contrib.estimator._steps import (
    GradientUpdateHandler,
    MetricHandler,
    ValidationHandler,
)
from gluonish.gluon.contrib.estimator.batch_processor import BatchProcessor
from gluonish.gluon.contrib.estimator.utils import _check_metrics, _without_phase
from gluonish.gluon.loss import Loss, SoftmaxCrossEntropyLoss
from gluonish.gluon.parameter import Devices
from gluonish.gluon.parameter._parameter import _device_list

__all__ = ["Estimator"]

_DEFAULT_RATE = 0.001


@versioned
class Estimator:
    """Trains and validates a network.

    Args:
        net: the block to train.
        loss: a ``gluon.loss.Loss``.
        train_metrics: by default the loss, after the accuracy if that is a softmax cross-entropy.
        val_metrics: by default copies of ``train_metrics``. Each name is given a first word,
            ``training`` or ``validation``.
        initializer: for a network that is not initialized yet.
        trainer: by default SGD at a rate of 0.001, with a warning.
        device: one or a list, over which batches are split. By default where the network is, else the
            first GPU if there is one.
        val_net, val_loss: what validation uses in place of ``net`` and ``loss``.
        batch_processor: for batches that are not ``(data, label)``.
        context: the 1.x name of ``device``.

    Examples:
        >>> data = gluon.data.DataLoader(gluon.data.ArrayDataset(np.ones((8, 2)), np.ones(8)), 4)
        >>> net = nn.Dense(1)
        >>> net.initialize()
        >>> trainer = gluon.Trainer(net.collect_params(), "sgd")
        >>> fitter = estimator.Estimator(net, gluon.loss.L2Loss(), trainer=trainer)
        >>> fitter.logger.setLevel("ERROR")
        >>> fitter.fit(data, val_data=data, epochs=3)
        >>> trainer.optimizer.num_update
        6
    """

    logger: Any = None
    _run: Run | None = None  # during ``fit``
    _evaluated: Any = None  # the data, during ``evaluate``

    def __init__(
        self,
        net: Block,
        loss: Loss,
        train_metrics: Any = None,
        val_metrics: Any = None,
        initializer: Any = None,
        trainer: Trainer | None = None,
        device: Devices = None,
        val_net: Block | None = None,
        val_loss: Loss | None = None,
        batch_processor: BatchProcessor | None = None,
        *,
        context: Devices = None,
    ) -> None:
        self.net, self.loss = _checked("net", net, Block), _checked("loss", loss, Loss)
        self.val_net = net if val_net is None else _checked("val_net", val_net, Block)
        self.val_loss = loss if val_loss is None else _checked("val_loss", val_loss, Loss)
        processor = BatchProcessor() if batch_processor is None else batch_processor
        self.batch_processor = _checked("batch_processor", processor, BatchProcessor)
        if trainer is not None:
            _checked("trainer", trainer, Trainer)
        self.device = _devices(either(device, context), net)
        self._train_metrics, self._val_metrics = _metrics(train_metrics, val_metrics, loss)
        self._initialize(initializer)
        if trainer is None:
            message = (
                f"No trainer was given, so SGD with a learning rate of {_DEFAULT_RATE} is used."
            )
            warnings.warn(message, stacklevel=2)
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": _DEFAULT_RATE})
        self.trainer = trainer
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(Console())
        self.history = History()
        self.max_epoch: int | None = None
        self.max_batch: int | None = None
        self.batch_axis = 0

    def _initialize(self, initializer: Any) -> None:
        parameters = dict.fromkeys(self.net.collect_params().values())
        if waiting := [x for x in parameters if not x._is_placed()]:
            if len(waiting) == len(parameters):
                self.net.initialize(initializer, self.device)
            else:  # such as a new head on a pretrained body
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*already", UserWarning)
                    self.net.initialize(initializer, self.device)
        elif initializer is not None:
            warnings.warn(
                "The network is initialized already, so initializer= is not used. To start it "
                "afresh, call net.initialize(init, force_reinit=True).",
                stacklevel=3,
            )

    @property
    def train_metrics(self) -> list[metric.EvalMetric]:
        """The metrics of the current or the last training epoch."""
        return self._train_metrics

    @property
    def val_metrics(self) -> list[metric.EvalMetric]:
        """The metrics of the last ``evaluate``."""
        return self._val_metrics

    @property
    def context(self) -> list[Device]:
        """The 1.x name of ``device``."""
        return self.device

    @context.setter
    def context(self, devices: Devices) -> None:
        self.device = _devices(devices, self.net)

    def fit(
        self,
        train_data: Iterable[Any],
        val_data: Iterable[Any] | None = None,
        epochs: int | None = None,
        event_handlers: Any = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train for a number of ``epochs`` or of ``batches``, and leave the metrics in ``history``.

        Args:
            train_data, val_data: a ``DataLoader``, or anything else that gives its batches anew
                each time it is iterated over. Validation follows each epoch.
            event_handlers: a handler or a list. One that updates gradients or metrics, validates,
                logs or shows progress takes the place of the default of its class.
        """
        _check_data("train_data", train_data)
        if (not epochs) == (not batches):
            raise MXNetValueError(
                "fit needs one of epochs= and batches=.", got=f"epochs={epochs}, batches={batches}"
            )
        handlers = listed_handlers(event_handlers)
        defaults: list[EventHandler] = [GradientUpdateHandler(), MetricHandler(self.train_metrics)]
        if val_data is not None:
            _check_data("val_data", val_data)
            _warn_if_unused(val_data, handlers)
            defaults.append(ValidationHandler(val_data, self.evaluate))
        self.max_epoch = checked_count("epochs", epochs or None, 1)
        self.max_batch = checked_count("batches", batches or None, 1)
        self.batch_axis, self.history = batch_axis, History()
        defaults += [HistoryHandler(self.history), ProgressHandler()]
        events = self._events(handlers, [*defaults, LoggingHandler(metrics=self.train_metrics)])
        self._run = Run(self, train_data, events)
        try:
            self._run.train()
        finally:
            self._run = None
            events.release()

    def evaluate(
        self, val_data: Iterable[Any], batch_axis: int = 0, event_handlers: Any = None
    ) -> None:
        """Run ``val_net`` over the data, and leave the results in ``val_metrics``.

        Handlers get the events of one epoch and of its batches.
        """
        _check_data("val_data", val_data)
        metrics = self.val_metrics
        defaults = [MetricHandler(metrics), ProgressHandler(), LoggingHandler(metrics=metrics)]
        if self._run is not None:  # a bar that is turned off for ``fit`` is off here too
            bars = [x for x in self._run.events.handlers if isinstance(x, ProgressHandler)]
            defaults[1] = ProgressHandler(disable=bars[0].disable)
            self._run.position.validated = True
        events = self._events(listed_handlers(event_handlers), defaults)
        for each in metrics:
            each.reset()
        outer, self._evaluated = self._evaluated, val_data
        batches = iter(val_data)
        try:
            events.send("epoch_begin")
            for batch in batches:
                events.send("batch_begin", batch=batch)
                _, label, pred, loss = self.batch_processor.evaluate_batch(self, batch, batch_axis)
                events.send("batch_end", batch=batch, pred=pred, label=label, loss=loss)
            events.send("epoch_end")
        finally:
            self._evaluated = outer
            close(batches)
            events.release()

    def _events(self, handlers: list[EventHandler], defaults: Iterable[EventHandler]) -> Events:
        absent = [x for x in defaults if not any(isinstance(own, type(x)) for own in handlers)]
        return Events(self, [*handlers, *absent])


def _checked(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        expected = f"an instance of {kind.__module__}.{kind.__name__}"
        raise MXNetValueError(f"bad {name}.", expected=expected, got=repr(value))
    return value


def _check_data(name: str, data: Any) -> None:
    if not isinstance(data, Iterable) or isinstance(data, Iterator):
        raise MXNetValueError(
            f"bad {name}.",
            expected="a DataLoader, or a collection of batches that can be gone through repeatedly",
            got=type(data).__name__,
            fix="wrap a dataset in gluon.data.DataLoader(dataset, batch_size)",
        )


def _warn_if_unused(val_data: Any, handlers: list[EventHandler]) -> None:
    used = [x.val_data for x in handlers if isinstance(x, ValidationHandler)]
    if used and not any(data is val_data for data in used):
        message = "val_data= is not used, since a ValidationHandler brings data of its own."
        warnings.warn(message, stacklevel=3)


def _devices(given: Any, net: Block) -> list[Device]:
    if given is None:
        for parameter in net.collect_params().values():
            if parameter._is_placed():
                return list(parameter.list_device())
        return [gpu(0) if current_device() == cpu() and num_gpus() else current_device()]
    devices = list(given) if isinstance(given, list | tuple) else [given]
    if not devices or not all(isinstance(x, Device) for x in devices):
        raise MXNetValueError("bad device.", expected="a device or a list of them", got=repr(given))
    try:
        return _device_list(devices)
    except RuntimeError as error:  # here MXNet reports a missing device by an assertion
        raise MXNetAssertionError(error) from None


def _metrics(train: Any, val: Any, loss: Loss) -> tuple[list[Any], list[Any]]:
    train, val = _check_metrics(train), _check_metrics(val)
    if not train:
        name = type(loss).__name__
        train = [metric.Accuracy()] if isinstance(loss, SoftmaxCrossEntropyLoss) else []
        train.append(metric.Loss(name.lower() if is_legacy() else name))
    # One object cannot hold the totals of both.
    val = [copy.deepcopy(x) if x in train else x for x in val or train]
    for phase, metrics in (("training", train), ("validation", val)):
        for each in metrics:
            each.name = f"{phase} {_without_phase(each.name)}"
    return train, val
