"""The loops of a module: fitting, scoring and predicting, in terms of its single steps."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gluonish import initializer as initializers
from gluonish import io, metric, model
from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, UnsupportedError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned
from gluonish._core.tracing.array import Array
from gluonish.model import BatchEndParam

PLAIN_SGD = (("learning_rate", 0.01),)
SMALL_WEIGHTS = initializers.Uniform(0.01)


def _each(callbacks: Any) -> list[Any]:
    if callbacks is None:
        return []
    return list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]


def _as_metric(given: Any) -> Any:
    return given if isinstance(given, metric.EvalMetric) else metric.create(given)


@versioned
class BaseModule:
    """What a module can do once a subclass has ``bind``, ``forward``, ``update`` and the rest."""

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False
        self._symbol: Any = None

    def __getstate__(self) -> dict[str, Any]:
        # The default logger is the module ``logging``, which can be neither pickled nor copied.
        return {**vars(self), "logger": None if self.logger is logging else self.logger}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, logger=state["logger"] or logging)

    def _left_to_subclasses(self, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(f"{type(self).__name__} lacks this step.", fix="use mod.Module")

    bind: Any = _left_to_subclasses
    init_params = init_optimizer = get_params = forward = backward = update = bind
    get_outputs = get_input_grads = update_metric = bind

    @property
    def symbol(self) -> Any:
        """The Symbol that it runs."""
        return self._symbol

    def _require(self, *, parameters: bool = True, optimizer: bool = False) -> None:
        steps = {
            "bind()": self.binded,
            "init_params() or set_params()": self.params_initialized or not parameters,
            "init_optimizer()": self.optimizer_initialized or not optimizer,
        }
        for step, is_done in steps.items():
            if not is_done:
                raise MXNetAssertionError("the module is not ready.", fix=f"call {step} first")

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """A hint of the next batch. Every device holds whole parameters, so none are fetched."""

    def install_monitor(self, mon: Any) -> None:
        """Not supported."""
        fix = "bind get_internals() of the Symbol to see every layer's output"
        raise UnsupportedError("monitors are not supported.", fix=fix)

    def forward_backward(self, data_batch: Any) -> None:
        """A forward pass for training, and its backward pass."""
        self.forward(data_batch, is_train=True)
        self.backward()

    def set_params(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any],
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Take these arrays as the parameters of their names."""
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def save_params(self, fname: PathLike) -> None:
        """Write the parameters as a checkpoint holds them."""
        model._save_tagged(fname, *self.get_params())

    def load_params(self, fname: PathLike) -> None:
        """Take the parameters that ``save_params`` wrote."""
        self.set_params(*model._load_tagged(fname))

    def _batches(self, data: Any, limit: int | None, reset: bool) -> Iterator[tuple[int, Any]]:
        """Each batch with its number, after a forward pass on it for inference."""
        self._require()
        if reset:
            data.reset()
        for number, batch in enumerate(itertools.islice(data, limit)):
            self.forward(batch, is_train=False)
            yield number, batch

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> list[tuple[str, float]]:
        """The names and values of a metric over an iterator's batches."""
        eval_metric, count = _as_metric(eval_metric), 0
        eval_metric.reset()
        for number, batch in self._batches(eval_data, num_batch, reset):
            self.update_metric(eval_metric, batch.label)
            count += 1
            for callback in _each(batch_end_callback):
                callback(BatchEndParam(epoch, number, eval_metric, locals()))
        for callback in _each(score_end_callback):
            callback(BatchEndParam(epoch, count, eval_metric, locals()))
        return eval_metric.get_name_value()

    def iter_predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        reset: bool = True,
        sparse_row_id_fn: Any = None,
    ) -> Iterator[tuple[list[Any], int, Any]]:
        """For each batch, the outputs without its padding, its number, and the batch itself."""
        for number, batch in self._batches(eval_data, num_batch, reset):
            yield (
                [y[: len(y) - batch.pad] if batch.pad else y for y in self.get_outputs()],
                number,
                batch,
            )

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """The outputs for an iterator's batches, or the first output for one array.

        Args:
            merge_batches: join each output over the batches; else give a list for each batch.
            always_output_list: give a list even of one joined output.
        """
        if isinstance(eval_data, Array | np.ndarray):
            data = eval_data if isinstance(eval_data, Array) else nd.array(eval_data)
            self.forward(io.DataBatch([data]), is_train=False)
            return self.get_outputs()[0]
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset)]
        if not merge_batches or not batches:
            return batches
        merged = [nd.concatenate(parts) for parts in zip(*batches, strict=True)]
        return merged if always_output_list or len(merged) > 1 else merged[0]

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = PLAIN_SGD,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = SMALL_WEIGHTS,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
    ) -> None:
        """Bind, initialize, and train from ``begin_epoch`` up to ``num_epoch``, logging the metrics.

        Args:
            epoch_end_callback: gets ``(epoch, symbol, arg_params, aux_params)``; or a list of such.
            batch_end_callback, eval_end_callback, eval_batch_end_callback: get a ``BatchEndParam``.
        """
        if num_epoch is None:
            raise MXNetAssertionError("fit needs to know when to stop.", fix="pass num_epoch")
        if monitor is not None:
            self.install_monitor(monitor)
        self.bind(train_data.provide_data, train_data.provide_label, force_rebind=force_rebind)
        if force_init or not self.params_initialized:
            self.init_params(initializer, arg_params, aux_params, allow_missing, force_init)
        self.init_optimizer(kvstore, optimizer, optimizer_params)
        validation_metric = eval_metric if validation_metric is None else validation_metric
        eval_metric = _as_metric(eval_metric)
        for epoch in range(begin_epoch, num_epoch):
            self._fit_epoch(epoch, train_data, eval_metric, _each(batch_end_callback))
            parameters = self.get_params()
            self.set_params(*parameters)  # gives every device the mean of their running statistics
            for callback in _each(epoch_end_callback):
                callback(epoch, self.symbol, *parameters)
            if eval_data is not None:
                callbacks = eval_batch_end_callback, eval_end_callback
                for pair in self.score(eval_data, validation_metric, None, *callbacks, epoch=epoch):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, *pair)
            train_data.reset()

    def _fit_epoch(self, epoch: int, data: Any, eval_metric: Any, callbacks: list[Any]) -> None:
        started = time.time()
        eval_metric.reset()
        for nbatch, data_batch in enumerate(data):
            self.forward_backward(data_batch)
            self.update_metric(eval_metric, data_batch.label)
            self.update()
            for callback in callbacks:
                callback(BatchEndParam(epoch, nbatch, eval_metric, locals()))
        for pair in eval_metric.get_global_name_value():
            self.logger.info("Epoch[%d] Train-%s=%f", epoch, *pair)
        self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - started)
