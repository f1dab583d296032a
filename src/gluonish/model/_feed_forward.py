"""``FeedForward``: a Symbol and its parameters behind scikit-learn's kind of interface."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from gluonish import io, symbol as sym
from gluonish._core.base.errors import MXNetAssertionError, MXNetTypeError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import Array
from gluonish._module import checkpoints
from gluonish._module.bucketing import BucketingModule
from gluonish._module.loops import SMALL_WEIGHTS, BatchEndParam, as_metric, call_each
from gluonish._module.module import Module
from gluonish._module.variables import PARAMETER_ROLES, taken_as
from gluonish.callback import LogValidationMetricsCallback

_LOG_METRICS = LogValidationMetricsCallback()


@versioned
class FeedForward:
    """Fits a Symbol to arrays or an iterator, and predicts NumPy arrays. It runs on a ``Module``.

    Args:
        symbol: a Symbol, or a function that gives one for a batch's ``bucket_key``.
        ctx: a device or a list of them. Prediction uses the first.
        num_epoch, begin_epoch: ``fit`` trains from the latter up to the former.
        epoch_size: the batches in an epoch; by default, all of the iterator's.
        numpy_batch_size: the size of a batch that is cut from arrays.
        arg_params, aux_params: parameters to start from. ``initializer`` fills the others.
        allow_extra_params: drop those of them that the Symbol lacks.
        kwargs: for the optimizer.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = SMALL_WEIGHTS,
        numpy_batch_size: int = 128,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        self.symbol: Any = symbol if isinstance(symbol, sym.Symbol) else None
        self.sym_gen: Any = None if isinstance(symbol, sym.Symbol) else symbol
        self.ctx = list(ctx) if isinstance(ctx, list | tuple) else [ctx or CPU]
        self.num_epoch, self.begin_epoch, self.epoch_size = num_epoch, begin_epoch, epoch_size
        self.optimizer, self.kwargs, self.initializer = optimizer, kwargs, initializer
        self.numpy_batch_size, self.allow_extra_params = numpy_batch_size, allow_extra_params
        self.arg_params: Any = arg_params
        self.aux_params: Any = aux_params
        if allow_extra_params and self.symbol is not None:
            known = set(self.symbol.list_inputs())
            self.arg_params, self.aux_params = (
                given and {name: x for name, x in given.items() if name in known}
                for given in (arg_params, aux_params)
            )
        self._predictor: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_predictor": None}

    def _iterator(self, X: Any, y: Any, is_train: bool) -> Any:
        if not _is_array(X):
            if not hasattr(X, "provide_data"):
                raise MXNetTypeError("bad data.", expected="an array or an iterator", got=type(X))
            return X
        if y is None and is_train:
            raise MXNetValueError("an array of data needs its labels.", fix="pass y")
        y = np.zeros(len(X)) if y is None else y
        if not _is_array(y):
            raise MXNetTypeError("bad labels.", expected="an array", got=type(y))
        if y.shape not in ((len(X),), (len(X), 1)):
            raise MXNetValueError("y has the wrong shape.", expected=(len(X),), got=y.shape)
        size, last = min(len(X), self.numpy_batch_size), "roll_over" if is_train else "pad"
        return io.NDArrayIter(X, y.reshape(-1), size, shuffle=is_train, last_batch_handle=last)

    def _validation(self, eval_data: Any) -> Any:
        if eval_data is None or hasattr(eval_data, "provide_data"):
            return eval_data
        if not isinstance(eval_data, list | tuple) or len(eval_data) != 2:
            raise MXNetTypeError("bad eval_data.", expected="an iterator, or a pair (X, y)")
        X, y = (np.array(x) if isinstance(x, list) else x for x in eval_data)
        return self._iterator(X, y, is_train=True)

    def _module(self, data: Any, is_train: bool, **options: Any) -> Any:
        """A module for the inputs of an iterator, not yet bound."""

        def with_inputs(symbol: sym.Symbol) -> tuple[sym.Symbol, list[str], list[str]]:
            names = [x[0] for x in data.provide_data]
            if is_train:
                return symbol, names, [x[0] for x in data.provide_label or ()]
            # What was neither learnt nor is a weight is zeros, since labels may have had any names.
            known = {*names, *self.arg_params, *taken_as(symbol, PARAMETER_ROLES)}
            others = [name for name in symbol.list_arguments() if name not in known]
            return symbol, names, [name for name in others if not name.endswith(PARAMETER_ROLES)]

        if self.sym_gen is None or not hasattr(data, "default_bucket_key"):
            return Module(*with_inputs(self.symbol), **options)
        module = BucketingModule(
            lambda key: with_inputs(self.sym_gen(key)), data.default_bucket_key, **options
        )
        self.symbol = module.symbol
        return module

    def _predicting(self, data: Any) -> Any:
        """A module for inference on this iterator, with the present parameters."""
        if self.arg_params is None:
            raise MXNetAssertionError("the model has no parameters.", fix="call fit() or load()")
        kept, names = self._predictor, [x[0] for x in data.provide_data]
        if kept is None or kept.symbol is not self.symbol or kept.data_names != names:
            module = self._module(data, False, context=self.ctx[0])
            module.bind(data.provide_data, for_training=False)
            self._predictor = module
        self._predictor.set_params(self.arg_params, self.aux_params or {})
        return self._predictor

    def _init_predictor(self, input_shapes: Sequence[Any], type_dict: Any = None) -> None:
        """Bind ``_pred_exec``, for programs that drive it themselves."""
        dtypes = type_dict or {}
        data = [io.DataDesc(x[0], x[1], dtypes.get(x[0], np.float32)) for x in input_shapes]
        self._predictor = None
        self._predicting(SimpleNamespace(provide_data=data))

    @property
    def _pred_exec(self) -> Any:
        return self._predictor and _present(self._predictor)._exec_group.execs[0]

    def predict(
        self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True
    ) -> Any:
        """The output for an array or an iterator, or a list of several, as NumPy's arrays.

        With ``return_data`` it is ``(outputs, data, labels)``.
        """
        data = self._iterator(X, None, is_train=False)
        rows = []
        for outputs, _, batch in self._predicting(data).iter_predict(data, num_batch, reset):
            given = (batch.data, batch.label or ()) if return_data else ()
            inputs = [[x[: len(x) - (batch.pad or 0)] for x in part] for part in given]
            rows.append([[x.asnumpy() for x in part] for part in (outputs, *inputs)])
        if not rows:
            raise MXNetValueError("the iterator has no batches.", fix="reset it")
        results = tuple(map(_joined, zip(*rows, strict=True)))
        return results if return_data else results[0]

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """The value of a metric over an iterator's batches, or a list for several."""
        data, eval_metric = self._iterator(X, None, is_train=False), as_metric(eval_metric)
        module = self._predicting(data)
        if reset:
            data.reset()
        for nbatch, batch in enumerate(itertools.islice(data, num_batch)):
            module.forward(batch, is_train=False)
            eval_metric.update(batch.label, module.get_outputs())
            call_each(batch_end_callback, BatchEndParam(0, nbatch, eval_metric, locals()))
        return eval_metric.get()[1]

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Sequence[float] | None = None,
        monitor: Any = None,
        eval_end_callback: Any = _LOG_METRICS,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train on an iterator, or on arrays, which are shuffled. The rest is as in ``Module.fit``.

        Args:
            eval_data: an iterator, or a pair ``(X, y)``.
        """
        train_data, eval_data = self._iterator(X, y, is_train=True), self._validation(eval_data)
        if self.num_epoch is None:
            raise MXNetTypeError("fit needs to know when to stop.", fix="give the model num_epoch")
        eval_metric, logger = as_metric(eval_metric), logger or logging
        logger.info("Start training with %s", self.ctx)
        module = self._module(
            train_data, True, logger=logger, context=self.ctx, work_load_list=work_load_list
        )
        module.bind(train_data.provide_data, train_data.provide_label)
        if monitor is not None:
            module.install_monitor(monitor)
        module.init_params(self.initializer, self.arg_params, self.aux_params, allow_missing=True)
        module.init_optimizer(kvstore, self.optimizer, self.kwargs)
        self.arg_params, self.aux_params = module.get_params()
        train_data.reset()
        for epoch in range(self.begin_epoch, self.num_epoch):
            started = time.time()
            eval_metric.reset()
            for nbatch, data_batch in enumerate(self._epoch(train_data, epoch, logger), 1):
                module._train_on(data_batch, eval_metric, monitor)
                if batch_end_callback is not None:
                    seen = {**locals(), **self._variables_for_callbacks(module)}
                    call_each(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, seen))
            logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - started)
            self.arg_params, self.aux_params = module.get_params()
            call_each(epoch_end_callback, epoch, self.symbol, self.arg_params, self.aux_params)
            if eval_data is not None:
                callbacks = eval_batch_end_callback, eval_end_callback
                module.score(eval_data, eval_metric, None, *callbacks, epoch=epoch)
                eval_data.reset()

    def _variables_for_callbacks(self, module: Any) -> dict[str, Any]:
        """What callbacks find in the ``locals`` of MXNet's loop."""
        present = _present(module)
        group = present._exec_group
        names = {x: getattr(group, x) for x in ("symbol", "arg_names", "param_names", "aux_names")}
        arrays = {x: getattr(group, x) for x in ("param_arrays", "grad_arrays", "aux_arrays")}
        manager = SimpleNamespace(execgrp=group, curr_execgrp=group, **names, **arrays)
        own = {"ctx": self.ctx, "arg_params": self.arg_params, "aux_params": self.aux_params}
        return {**names, **own, "optimizer": present._optimizer, "executor_manager": manager}

    def _epoch(self, data: Any, epoch: int, logger: Any) -> Iterator[Any]:
        """The batches of an epoch. One of ``epoch_size`` goes on where the last one stopped."""
        count, was_reset = 0, False
        while True:
            before = count
            for batch in data:
                yield batch
                if (count := count + 1) == self.epoch_size:
                    return
            if was_reset and count == before:
                raise MXNetValueError("the iterator has no batches.")
            logger.info("Epoch[%d] Resetting Data Iterator", epoch)
            data.reset()
            was_reset = True
            if self.epoch_size is None:
                return

    def save(
        self, prefix: PathLike, epoch: int | None = None, remove_amp_cast: bool = True
    ) -> None:
        """Write a checkpoint, numbered ``epoch`` or else ``num_epoch``."""
        epoch = self.num_epoch if epoch is None else epoch
        if epoch is None:
            raise MXNetAssertionError("the checkpoint needs a number.", fix="pass epoch")
        parameters = self.arg_params or {}, self.aux_params or {}
        checkpoints.save_checkpoint(prefix, epoch, self.symbol, *parameters, remove_amp_cast)

    @staticmethod
    def load(prefix: PathLike, epoch: int, ctx: Any = None, **kwargs: Any) -> FeedForward:
        """The model of a checkpoint, which goes on from that epoch."""
        symbol, arguments, states = checkpoints.load_checkpoint(prefix, epoch)
        return FeedForward(
            symbol, ctx, arg_params=arguments, aux_params=states, begin_epoch=epoch, **kwargs
        )

    @staticmethod
    def create(
        symbol: Any,
        X: Any,
        y: Any = None,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = SMALL_WEIGHTS,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Sequence[float] | None = None,
        eval_end_callback: Any = _LOG_METRICS,
        eval_batch_end_callback: Any = None,
        **kwargs: Any,
    ) -> FeedForward:
        """A new model, fitted. The arguments are those of the constructor and of ``fit``."""
        model = FeedForward(symbol, ctx, num_epoch, epoch_size, optimizer, initializer, **kwargs)
        model.fit(
            *(X, y, eval_data, eval_metric, epoch_end_callback, batch_end_callback),
            *(kvstore, logger, work_load_list, None, eval_end_callback, eval_batch_end_callback),
        )
        return model


def _is_array(x: Any) -> bool:
    return isinstance(x, Array | np.ndarray)


def _present(module: Any) -> Module:
    return module._curr_module if isinstance(module, BucketingModule) else module


def _joined(batches: Sequence[Sequence[np.ndarray]]) -> Any:
    """Each array joined over the batches: one bare, several as a list."""
    arrays = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
    return arrays[0] if len(arrays) == 1 else arrays
