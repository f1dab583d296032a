"""A module with a Symbol for each length of its input, all on the same parameters."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd, symbol as sym
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.base.files import PathLike
from gluonish._core.runtime.device import CPU
from gluonish._module import checkpoints, variables
from gluonish._module.loops import PLAIN_SGD, SMALL_WEIGHTS, BaseModule
from gluonish._module.module import Module
from gluonish.name import NameManager


class BucketingModule(BaseModule):
    """Runs each batch on the Symbol for its ``bucket_key``, which is made when it first occurs.

    The buckets share their parameters, their states and the optimizer. The other arguments are
    those of ``Module``.

    Args:
        sym_gen: gives ``(symbol, data_names, label_names)`` for a key.
        default_bucket_key: the key that ``bind`` has the shapes of. Its Symbol has every parameter.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], Any],
        default_bucket_key: Any = None,
        logger: Any = logging,
        context: Any = CPU,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(logger)
        if default_bucket_key is None:
            fix = "pass default_bucket_key, such as the iterator's"
            raise MXNetAssertionError("one bucket must be the default.", fix=fix)
        self._sym_gen, self._default_bucket_key = sym_gen, default_bucket_key
        self._context, self._work_load_list = context, work_load_list
        self._fixed_param_names = list(fixed_param_names or ())
        self._state_names = list(state_names or ())
        self._group2ctxs, self._compression_params = group2ctxs, compression_params
        self._monitor: Any = None
        self._grad_req: Any = None
        self._saved_symbols: dict[Any, sym.Symbol] = {}
        self._curr_bucket_key = default_bucket_key
        self._buckets: dict[Any, Any] = {}
        self._curr_module = self._buckets[default_bucket_key] = self._new_bucket(default_bucket_key)
        variables.check_input_names(
            self._default.symbol, self._fixed_param_names, "fixed_param", True
        )

    def _call_sym_gen(self, *args: Any, **kwargs: Any) -> Any:
        with NameManager():  # so that layers without a name get the same one in every bucket
            return self._sym_gen(*args, **kwargs)

    def _new_bucket(self, key: Any) -> Any:
        symbol, data_names, label_names = self._call_sym_gen(key)
        symbol = self._saved_symbols.get(key, symbol)
        arguments = set(symbol.list_arguments()) if self._fixed_param_names else ()
        return Module(
            symbol,
            data_names,
            label_names,
            self.logger,
            self._context,
            self._work_load_list,
            [name for name in self._fixed_param_names if name in arguments],
            self._state_names,
            self._group2ctxs,
            self._compression_params,
        )

    @property
    def _default(self) -> Any:
        return self._buckets[self._default_bucket_key]

    @property
    def _params_dirty(self) -> bool:
        return self._default._params_dirty

    @_params_dirty.setter
    def _params_dirty(self, is_dirty: bool) -> None:
        self._default._params_dirty = is_dirty

    @property
    def symbol(self) -> sym.Symbol:
        """The Symbol of the present bucket."""
        return self._curr_module.symbol

    @property
    def data_names(self) -> list[str]:
        """The names of the present bucket's data."""
        return self._curr_module.data_names

    @property
    def output_names(self) -> list[str]:
        """The names of the present bucket's outputs."""
        return self._curr_module.output_names

    @property
    def data_shapes(self) -> Any:
        """The descriptions of the present bucket's data."""
        return self._curr_module.data_shapes

    @property
    def label_shapes(self) -> Any:
        """The descriptions of the present bucket's labels, or None."""
        return self._curr_module.label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, Any]]:
        """The name and shape of each of the present bucket's outputs."""
        return self._curr_module.output_shapes

    def bind(
        self,
        data_shapes: Sequence[Any],
        label_shapes: Sequence[Any] | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        """Bind the default bucket to these shapes, as ``Module.bind`` does."""
        if self._stays_bound(force_rebind):
            return
        if isinstance(shared_module, BucketingModule):
            shared_module = shared_module._default
        default, key = self._default, self._default_bucket_key
        default.bind(
            data_shapes, label_shapes, for_training, inputs_need_grad, True, shared_module, grad_req
        )
        self._buckets, self._curr_module, self._curr_bucket_key = {key: default}, default, key
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.params_initialized = default.params_initialized
        self.optimizer_initialized = default.optimizer_initialized
        self._grad_req, self.binded = grad_req, True

    def _bucket(self, key: Any, data_shapes: Any, label_shapes: Any) -> Any:
        self._require(parameters=False)
        if key not in self._buckets:
            if data_shapes is None:
                problem = f"the shapes of bucket {key!r} are not known."
                raise MXNetAssertionError(problem, fix="give the batch its provide_data")
            module, modes = self._new_bucket(key), (self.for_training, self.inputs_need_grad)
            module.bind(data_shapes, label_shapes, *modes, False, self._default, self._grad_req)
            if self._monitor is not None:
                module.install_monitor(self._monitor)
            self._buckets[key] = module
        return self._buckets[key]

    def _key_and_shapes(self, batch: Any) -> tuple[Any, Any, Any]:
        key = self._default_bucket_key if batch.bucket_key is None else batch.bucket_key
        return key, batch.provide_data, batch.provide_label

    def switch_bucket(
        self, bucket_key: Any, data_shapes: Sequence[Any], label_shapes: Sequence[Any] | None = None
    ) -> None:
        """Make a bucket the present one. A new one is bound to these shapes."""
        self._curr_module = self._bucket(bucket_key, data_shapes, label_shapes)
        self._curr_bucket_key = bucket_key

    def init_params(
        self,
        initializer: Any = SMALL_WEIGHTS,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Take the given parameters, and initialize the rest, as ``Module.init_params`` does."""
        if self.params_initialized and not force_init:
            return
        self._default.init_params(initializer, arg_params, aux_params, allow_missing, True)
        for module in (self, *self._buckets.values()):
            module.params_initialized = True

    def set_params(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any],
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Take these arrays as the parameters of their names, as ``Module.set_params`` does."""
        if allow_missing and not allow_extra:
            variables.check_known(self._default.symbol, [*(arg_params or ()), *(aux_params or ())])
        super().set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)

    def get_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments and the auxiliary states, by name."""
        return self._default.get_params()

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = PLAIN_SGD,
        force_init: bool = False,
    ) -> None:
        """Choose one optimizer for all buckets, as ``Module.init_optimizer`` does."""
        if self._keeps_optimizer(force_init):
            return
        self._curr_module.init_optimizer(kvstore, optimizer, optimizer_params, force_init=True)
        for module in self._buckets.values():
            module.borrow_optimizer(self._curr_module)
        self.optimizer_initialized = True

    def install_monitor(self, mon: Any) -> None:
        """Let a ``Monitor`` watch every bucket, also those to come."""
        self._monitor = mon
        for module in self._buckets.values():
            module.install_monitor(mon)

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Bind the bucket of a batch and fetch its rows, without making it the present one."""
        self._bucket(*self._key_and_shapes(data_batch)).prepare(data_batch, sparse_row_id_fn)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Switch to the bucket of a batch, and run on it."""
        self._require()
        self.switch_bucket(*self._key_and_shapes(data_batch))
        self._curr_module.forward(data_batch, is_train=is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the latest forward pass, given those of its outputs or ones."""
        self._curr_module.backward(out_grads)

    def update(self) -> None:
        """Update the present bucket's parameters from their gradients."""
        self._curr_module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The outputs of the latest forward pass; unless merged, each is a list by device."""
        return self._curr_module.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the data, from the latest backward pass."""
        return self._curr_module.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays of ``state_names``; unless merged, each is a list by device."""
        return self._curr_module.get_states(merge_multi_context)

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Give ``state_names`` these arrays, or lists of them by device, or else one value."""
        self._curr_module.set_states(states, value)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the latest outputs and these labels, a list by device if ``pre_sliced``, to a metric."""
        self._require()
        self._curr_module.update_metric(eval_metric, labels, pre_sliced)

    def save_checkpoint(self, prefix: PathLike, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write the parameters, ``prefix-KEY-symbol.json`` for each bucket, and ``prefix.buckets``.

        The last lists the keys that are whole numbers. ``load`` makes the other buckets anew.
        """
        self.save_params(checkpoints.numbered(prefix, epoch))
        symbols = self._saved_symbols | {key: x.symbol for key, x in self._buckets.items()}
        for key, symbol in symbols.items():
            symbol.save(_symbol_file(prefix, key), remove_amp_cast)
        keys = [key for key in symbols if isinstance(key, int | np.integer)]
        nd.save(f"{os.fspath(prefix)}.buckets", nd.array(keys, dtype=np.int32))

    @staticmethod
    def load(
        prefix: PathLike,
        epoch: int,
        sym_gen: Callable[[Any], Any] | None = None,
        default_bucket_key: Any = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """The module that ``save_checkpoint`` wrote; the other arguments are the constructor's."""
        (keys,) = nd.load(f"{os.fspath(prefix)}.buckets")
        symbols = {key: sym.load(_symbol_file(prefix, key)) for key in keys.asnumpy().tolist()}
        parameters = checkpoints.load_params(prefix, epoch)
        return BucketingModule.load_dict(
            symbols, sym_gen, default_bucket_key, *parameters, **kwargs
        )

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, sym.Symbol] | None = None,
        sym_gen: Callable[[Any], Any] | None = None,
        default_bucket_key: Any = None,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """A module with these parameters, whose buckets run the Symbols that ``sym_dict`` has."""
        if sym_dict is None or sym_gen is None or arg_params is None:
            raise MXNetAssertionError("loading needs the Symbols, sym_gen and the parameters.")
        module = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        module._saved_symbols = dict(sym_dict)
        default = module._new_bucket(default_bucket_key)
        default._arg_params, default._aux_params = dict(arg_params), dict(aux_params or {})
        module._curr_module = module._buckets[default_bucket_key] = default
        module.params_initialized = default.params_initialized = True
        return module


def _symbol_file(prefix: PathLike, key: Any) -> str:
    return f"{os.fspath(prefix)}-{key}-symbol.json"
