"""The loops of a module: fitting, scoring and predicting, in terms of its single steps."""

from __future__ import annotations

import functools
import itertools
import logging
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gluonish import initializer as initializers, io, metric, ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, UnsupportedError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned
from gluonish._core.tracing.array import Array
from gluonish._module import checkpoints

PLAIN_SGD = (("learning_rate", 0.01),)
SMALL_WEIGHTS = initializers.Uniform(0.01)


@versioned
class BatchEndParam(NamedTuple):
    """What a training loop tells its callbacks after a batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


def each(callbacks: Any) -> list[Any]:
    """A list of the callbacks, given none, one or several."""
    if callbacks is None:
        return []
    return list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]


def call_each(callbacks: Any, *args: Any, **kwargs: Any) -> None:
    """Call none, one or several callbacks."""
    for callback in each(callbacks):
        callback(*args, **kwargs)


def as_metric(given: Any) -> Any:
    """A metric, given one or what ``metric.create`` takes."""
    return given if isinstance(given, metric.EvalMetric) else metric.create(given)


def _not_ready(step: str) -> Exception:
    return MXNetAssertionError("the module is not ready.", fix=f"call {step} first")


@versioned
class BaseModule:
    """What a module can do once a subclass has ``bind``, ``forward``, ``update`` and the rest."""

    _total_exec_bytes = 0  # as in MXNet, which never counted them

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
        problem = f"{type(self).__name__} lacks this step."
        raise UnsupportedError(problem, fix="define it in your subclass, or use mod.Module")

    bind: Any = _left_to_subclasses
    init_params = init_optimizer = get_params = forward = backward = update = bind
    get_outputs = get_input_grads = update_metric = install_monitor = bind
    # Unlike a property, these let a subclass assign an attribute in their place.
    data_names: Any = functools.cached_property(_left_to_subclasses)
    output_names: Any = functools.cached_property(_left_to_subclasses)
    data_shapes: Any = functools.cached_property(_left_to_subclasses)
    label_shapes: Any = functools.cached_property(_left_to_subclasses)
    output_shapes: Any = functools.cached_property(_left_to_subclasses)

    @property
    def symbol(self) -> Any:
        """The Symbol that it runs."""
        return self._symbol

    def _require(self, *, parameters: bool = True, optimizer: bool = False) -> None:
        if not self.binded:
            raise _not_ready("bind()")
        if parameters and not self.params_initialized:
            raise _not_ready("init_params() or set_params()")
        if optimizer and not self.optimizer_initialized:
            raise _not_ready("init_optimizer()")

    def _stays_bound(self, force_rebind: bool) -> bool:
        if stays := self.binded and not force_rebind:
            self.logger.warning("The module is bound already; pass force_rebind=True to bind anew.")
        return stays

    def _keeps_params(self, force_init: bool) -> bool:
        if keeps := self.params_initialized and not force_init:
            warnings.warn("the parameters are kept; pass force_init=True to replace", stacklevel=3)
        return keeps

    def _keeps_optimizer(self, force_init: bool) -> bool:
        self._require()
        if keeps := self.optimizer_initialized and not force_init:
            self.logger.warning("The module has its optimizer; pass force_init=True to replace it.")
        return keeps

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Get ready for a batch. The loops call this before each forward pass."""

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays that stay from batch to batch, of which a plain module has none."""
        self._require()
        return []

    def set_states(self, states: Any = None, value: float | None = None) -> None:
        """Give new values to the arrays that stay from batch to batch."""
        self._require()
        if states or value:
            raise MXNetAssertionError(f"{type(self).__name__} has no states.")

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
        self.init_params(
            initializer=None,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
            allow_extra=allow_extra,
        )

    def save_params(self, fname: PathLike) -> None:
        """Write the parameters as a checkpoint holds them."""
        checkpoints.save_tagged(fname, *self.get_params())

    def load_params(self, fname: PathLike) -> None:
        """Take the parameters that ``save_params`` wrote."""
        self.set_params(*checkpoints.load_tagged(fname))

    def _predicted(
        self, data: Any, limit: int | None, reset: bool, row_ids: Any
    ) -> Iterator[tuple[int, Any]]:
        """Each batch with its number, after a forward pass on it for inference."""
        self._require()
        if reset:
            data.reset()
        for number, batch in enumerate(itertools.islice(data, limit)):
            self.prepare(batch, sparse_row_id_fn=row_ids)
            self.forward(batch, is_train=False)
            yield number, batch

    def _measure(self, eval_metric: Any, batch: Any) -> None:
        if isinstance(batch, list):  # one for each device
            self.update_metric(eval_metric, [x.label for x in batch], pre_sliced=True)
        else:
            self.update_metric(eval_metric, batch.label)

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
        eval_metric, count = as_metric(eval_metric), 0
        eval_metric.reset()
        for nbatch, eval_batch in self._predicted(eval_data, num_batch, reset, sparse_row_id_fn):
            self._measure(eval_metric, eval_batch)
            count += 1
            call_each(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        call_each(score_end_callback, BatchEndParam(epoch, count, eval_metric, locals()))
        return eval_metric.get_name_value()

    def iter_predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        reset: bool = True,
        sparse_row_id_fn: Any = None,
    ) -> Iterator[tuple[list[Any], int, Any]]:
        """For each batch, the outputs without its padding, its number, and the batch itself."""
        for number, batch in self._predicted(eval_data, num_batch, reset, sparse_row_id_fn):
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
        predictions = self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)
        batches = [[y.copy() for y in outputs] for outputs, _, _ in predictions]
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
        # By keyword, since subclasses' own methods have fewer arguments, or others.
        self.bind(
            data_shapes=train_data.provide_data,
            label_shapes=train_data.provide_label,
            for_training=True,
            force_rebind=force_rebind,
        )
        if monitor is not None:
            self.install_monitor(monitor)
        if force_init or arg_params is not None or not self.params_initialized:
            self.init_params(
                initializer=initializer,
                arg_params=arg_params,
                aux_params=aux_params,
                allow_missing=allow_missing,
                force_init=force_init,
            )
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)
        validation_metric = eval_metric if validation_metric is None else validation_metric
        eval_metric = as_metric(eval_metric)
        for epoch in range(begin_epoch, num_epoch):
            tic = time.time()
            self._begin_epoch(epoch, train_data)
            eval_metric.reset()
            for nbatch, data_batch in enumerate(train_data):
                self.prepare(data_batch, sparse_row_id_fn=sparse_row_id_fn)
                self._train_on(data_batch, eval_metric, monitor)
                # Callbacks read these variables by MXNet's names for them.
                call_each(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
            for pair in eval_metric.get_global_name_value():
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, *pair)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - tic)
            arg_params, aux_params = self.get_params()
            self.set_params(arg_params, aux_params)  # so that devices' running statistics agree
            call_each(epoch_end_callback, epoch, self.symbol, arg_params, aux_params)
            if eval_data is not None:
                for pair in self.score(
                    eval_data,
                    validation_metric,
                    score_end_callback=eval_end_callback,
                    batch_end_callback=eval_batch_end_callback,
                    epoch=epoch,
                ):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, *pair)
            train_data.reset()

    def _train_on(self, batch: Any, eval_metric: Any, monitor: Any) -> None:
        if monitor is not None:
            monitor.tic()
        self.forward_backward(batch)
        self._measure(eval_metric, batch)  # first, so that it is fused with the update
        self.update()
        if monitor is not None:
            monitor.toc_print()

    def _begin_epoch(self, epoch: int, train_data: Any) -> None:
        """A subclass may use the iterator here, if it then resets it."""
