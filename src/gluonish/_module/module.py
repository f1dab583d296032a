"""The Module: a Symbol with its executors, its parameters and its optimizer."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gluonish import io, optimizer as optimizers, symbol as sym
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.engine.queue import flush
from gluonish._core.runtime.device import CPU
from gluonish._module import batches, checkpoints, first_release, updates, variables
from gluonish._module.group import DataParallelExecutorGroup
from gluonish._module.loops import PLAIN_SGD, SMALL_WEIGHTS, BaseModule
from gluonish._module.parameters import Parameters


def _of_parameters(name: str) -> Any:
    """An attribute that modules with the same parameters have in common."""
    return property(
        lambda self: getattr(self._parameters, name),
        lambda self, value: setattr(self._parameters, name, value),
    )


class Module(BaseModule):
    """Runs and trains a Symbol. Its variables are data, labels, states, or else parameters.

    Args:
        label_names: a label that a batch lacks, as at inference, is taken as zeros.
        context: a device, or a list of them between which each batch is divided, along the ``N``
            of each input's layout. An input without an ``N`` goes whole to every device.
        work_load_list: how much of a batch each device gets, in proportion to the others.
        fixed_param_names: parameters that are not trained.
        state_names: inputs that ``set_states`` fills, and that stay from batch to batch.
        group2ctxs: the device of each ``ctx_group`` attribute, or a list of one for each of
            ``context``; or a list of such dicts.
        compression_params: see ``KVStore.set_gradient_compression``.
    """

    # The private attributes have MXNet's names, since subclasses and training scripts use them.
    _arg_params = _of_parameters("arguments")
    _aux_params = _of_parameters("states")
    _params_dirty = _of_parameters("is_stale")
    _optimizer: Any
    _kvstore: Any
    _update_on_kvstore: Any
    _updater: Any
    _data_shapes: Any
    _label_shapes: Any

    def __init__(
        self,
        symbol: sym.Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Any = CPU,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(logger)
        self._symbol = symbol
        self._context = list(context) if isinstance(context, list | tuple) else [context]
        self._work_load_list = list(work_load_list or [1] * len(self._context))
        if len(self._work_load_list) != len(self._context):
            expected = f"a number for each of {len(self._context)} devices"
            raise MXNetAssertionError("bad work_load_list.", expected=expected, got=work_load_list)
        self._group2ctxs, self._compression_params = group2ctxs, compression_params
        self._data_names, self._label_names = list(data_names or ()), list(label_names or ())
        self._state_names = list(state_names or ())
        self._fixed_param_names = list(fixed_param_names or ())
        variables.check_input_names(symbol, self._data_names, "data", True)
        variables.check_input_names(symbol, self._state_names, "state", True)
        variables.check_input_names(symbol, self._fixed_param_names, "fixed_param", True)
        self._param_names = self._parameter_names(())
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        self._parameters = Parameters()
        self._optimizer = self._kvstore = self._update_on_kvstore = self._updater = None
        self._preload_opt_states: str | None = None
        self._grad_req: Any = None
        self._exec_group = self._data_shapes = self._label_shapes = None

    def _parameter_names(self, given: Iterable[str]) -> list[str]:
        inputs = [*self._data_names, *self._label_names, *self._state_names]
        return variables.parameter_names(self._symbol, inputs, given)

    @property
    def _exec_group(self) -> Any:
        return self._group

    @_exec_group.setter
    def _exec_group(self, group: Any) -> None:
        """A subclass's own ``bind`` sets this, and the parameters then live in that group."""
        self._group = group
        if group is not None and not self._parameters.lie_in(group):
            self._parameters = self._parameters.moved_to(group)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_block" in state:
            first_release.restore(self, state, Module)
        else:
            super().__setstate__(state)

    @staticmethod
    def load(
        prefix: PathLike, epoch: int, load_optimizer_states: bool = False, **kwargs: Any
    ) -> Module:
        """The module of a checkpoint; ``kwargs`` are for the constructor."""
        symbol, arguments, states = checkpoints.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._arg_params, module._aux_params, module.params_initialized = arguments, states, True
        if load_optimizer_states:
            module._preload_opt_states = checkpoints.numbered(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self,
        prefix: PathLike,
        epoch: int,
        save_optimizer_states: bool = False,
        remove_amp_cast: bool = True,
    ) -> None:
        """Write the Symbol, the parameters and, if asked, ``prefix-0007.states``."""
        checkpoints.save_checkpoint(
            prefix, epoch, self._symbol, *self.get_params(), remove_amp_cast
        )
        if save_optimizer_states:
            self.save_optimizer_states(checkpoints.numbered(prefix, epoch, "states"))

    @property
    def data_names(self) -> list[str]:
        """The names of the data."""
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        """The names of the labels."""
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        return self._output_names

    @property
    def data_shapes(self) -> list[io.DataDesc]:
        """The descriptions of the latest data."""
        self._require(parameters=False)
        return self._data_shapes

    @property
    def label_shapes(self) -> list[io.DataDesc] | None:
        """The descriptions of the latest labels, or None if it was bound without any."""
        self._require(parameters=False)
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, Any]]:
        """The name and shape of each output."""
        self._require(parameters=False)
        return self._exec_group.get_output_shapes()

    def _reset_bind(self) -> None:
        if self.params_initialized and self._params_dirty:
            self._sync_params_from_devices()
        self.binded = False
        self._exec_group = self._data_shapes = self._label_shapes = None

    def bind(
        self,
        data_shapes: Sequence[Any],
        label_shapes: Sequence[Any] | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: Any = "write",
    ) -> None:
        """Settle the parameters' shapes from those of a batch. Later batches may have other sizes.

        Args:
            data_shapes, label_shapes: ``(name, shape)`` pairs or ``DataDesc``.
            inputs_need_grad: let ``get_input_grads`` work.
            shared_module: a bound module whose parameters and optimizer this one uses too.
            grad_req: ``"write"``, ``"add"`` or ``"null"``; or a list or dict of them by argument.
        """
        if self._stays_bound(force_rebind):
            return
        if inputs_need_grad and not for_training:
            problem = "only a module for training has gradients."
            raise MXNetAssertionError(problem, fix="pass for_training=True")
        if shared_module is not None:
            shared_module._require(parameters=False)
        shapes = variables.parse_data_desc(
            self._data_names, self._label_names, data_shapes, label_shapes
        )
        given = shared_module._param_names if shared_module else self._arg_params or ()
        if any(name.endswith("_label") for name in given):
            self._param_names = self._parameter_names(given)
        group = DataParallelExecutorGroup(
            self._symbol,
            self._context,
            self._work_load_list,
            *shapes,
            self._param_names,
            for_training,
            inputs_need_grad,
            shared_module._exec_group if shared_module else None,
            self.logger,
            self._fixed_param_names,
            grad_req,
            self._state_names,
            self._group2ctxs,
        )
        self._reset_bind()
        if shared_module is not None:
            self._parameters = shared_module._parameters
            self.params_initialized = shared_module.params_initialized
            if shared_module.optimizer_initialized:
                self.borrow_optimizer(shared_module)
        else:
            args, aux = self._arg_params, self._aux_params
            parameters = self._parameters.moved_to(group)
            if not self.params_initialized:
                args = aux = None
            parameters.initialize(None, {}, args, aux, allow_missing=False)
            self._parameters = parameters
        self._exec_group, (self._data_shapes, self._label_shapes) = group, shapes
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self._grad_req, self.binded = grad_req, True

    def reshape(
        self, data_shapes: Sequence[Any], label_shapes: Sequence[Any] | None = None
    ) -> None:
        """Take batches of these shapes from now on, which ``forward`` also does by itself."""
        self._require(parameters=False)
        shapes = variables.parse_data_desc(
            self._data_names, self._label_names, data_shapes, label_shapes
        )
        self._exec_group.reshape(*shapes)
        self._data_shapes, self._label_shapes = shapes

    def init_params(
        self,
        initializer: Any = SMALL_WEIGHTS,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Take the given parameters, and initialize the rest by the ends of their names.

        If anything does not fit, the error lists all of it and nothing is changed.
        """
        if self._keeps_params(force_init):
            return
        self._require(parameters=False)
        if arg_params and not self.params_initialized:
            self._bind_given_labels(arg_params)
        attributes = {} if initializer is None else self._symbol.attr_dict()
        # Here MXNet passes over extra parameters whatever allow_extra says. Fine-tuning relies on it.
        self._parameters.initialize(initializer, attributes, arg_params, aux_params, allow_missing)
        self.params_initialized = True
        if self._update_on_kvstore:
            updates.replace_stored(self._kvstore, self._arg_params)

    def _bind_given_labels(self, arg_params: Mapping[str, Any]) -> None:
        """Bind again if a variable that was taken for a label turns out to be a parameter."""
        group = self._exec_group
        given = [x for x in arg_params if x.endswith("_label") and x not in group.label_names]
        if given and (names := self._parameter_names(given)) != self._param_names:
            self._param_names, self._arg_params = names, None
            shapes, modes = (self._data_shapes, self._label_shapes), group.for_training
            Module.bind(self, *shapes, modes, self.inputs_need_grad, True, None, self._grad_req)
            if group._monitor is not None:
                group._hand_over(group._monitor, [])
                self.install_monitor(group._monitor)

    def set_params(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any],
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Take these arrays as the parameters of their names.

        With ``allow_missing`` a misspelt name would go unnoticed, so unknown ones need ``allow_extra``.
        """
        if allow_missing and not allow_extra:
            variables.check_known(self._symbol, [*(arg_params or ()), *(aux_params or ())])
        super().set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)

    def get_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Copies of the arguments and of the auxiliary states, by name."""
        if self.binded or not self.params_initialized:
            self._require()
        if self._params_dirty:
            self._sync_params_from_devices()
        return self._arg_params, self._aux_params

    def _sync_params_from_devices(self) -> None:
        self._parameters.fetch()

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = PLAIN_SGD,
        force_init: bool = False,
    ) -> None:
        """Choose the optimizer. One given by name divides gradients by the size of a batch.

        Args:
            kvstore: a store or its name, which sums the gradients of devices and workers. None
                leaves each device to its own.
        """
        if self._keeps_optimizer(force_init):
            return
        group, names, arguments = self._exec_group, self._parameters.names, self.get_params()[0]
        store, updates_there = updates.create_kvstore(kvstore, len(self._context), arguments)
        copies = 1 if updates_there else len(self._context)
        by_index = dict(enumerate(name for name in names for _ in range(copies)))
        if isinstance(optimizer, str):
            samples = group.batch_size * (store.num_workers if store else 1)
            options = {"rescale_grad": 1 / samples, **dict(optimizer_params)}
            optimizer = optimizers.create(
                optimizer, sym=self._symbol, param_idx2name=by_index, **options
            )
        elif not isinstance(optimizer, optimizers.Optimizer):
            raise MXNetAssertionError("bad optimizer.", expected="an Optimizer or its name")
        optimizer.idx2name = optimizer.idx2name or by_index
        if store:
            if self._compression_params:
                store.set_gradient_compression(self._compression_params)
            if updates_there:
                store.set_optimizer(optimizer)
            if store is not self._kvstore:
                arrays = [self._parameters.copies[name] for name in names]
                updates.initialize_kvstore(store, arrays, arguments, names, updates_there)
                self._params_dirty = True
        self._optimizer, self._kvstore, self._update_on_kvstore = optimizer, store, updates_there
        self._updater = None if updates_there else optimizers.get_updater(optimizer)
        self.optimizer_initialized = True
        if self._preload_opt_states is not None:
            self.load_optimizer_states(self._preload_opt_states)
            self._preload_opt_states = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Train with the optimizer of the module whose parameters this one shares."""
        shared_module._require(optimizer=True)
        self._optimizer, self._updater = shared_module._optimizer, shared_module._updater
        self._kvstore = shared_module._kvstore
        self._update_on_kvstore = shared_module._update_on_kvstore
        self.optimizer_initialized = True

    def save_optimizer_states(self, fname: PathLike) -> None:
        """Write what the optimizer keeps for each parameter, without its settings."""
        self._require(optimizer=True)
        if self._update_on_kvstore:
            self._kvstore.save_optimizer_states(fname)
            return
        with atomic_write(fname) as file:
            file.write(self._updater.get_states())

    def load_optimizer_states(self, fname: PathLike) -> None:
        """Take what ``save_optimizer_states`` wrote, here or in MXNet."""
        self._require(optimizer=True)
        if self._update_on_kvstore:
            self._kvstore.load_optimizer_states(fname)
        else:
            self._updater.set_states(Path(fname).expanduser().read_bytes())
        self._rekey_states()

    def _rekey_states(self) -> None:
        updater: Any = self._updater or getattr(self._kvstore, "_updater", None)
        if isinstance(getattr(updater, "states", None), dict):
            copies = None if self._update_on_kvstore else len(self._context)
            updater.states = updates.rekeyed(updater.states, self._parameters.names, copies)

    def install_monitor(self, mon: Any) -> None:
        """Let a ``Monitor`` watch the executors."""
        self._require(parameters=False)
        self._exec_group.install_monitor(mon)

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Fetch the rows of sparse weights that a batch needs, if a store updates those.

        Args:
            sparse_row_id_fn: gives, for a batch, an array of rows for each weight's name. Without
                it, ``forward`` fetches all rows.
        """
        self._require(parameters=False)
        if sparse_row_id_fn is None or not self._update_on_kvstore:
            return
        for name, rows in sparse_row_id_fn(data_batch).items():
            self._parameters.pull_rows(name, self._kvstore, rows)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run on a batch; for training if ``is_train``, which is by default as it was bound.

        The batch may be a list of one for each device.
        """
        self._require()
        group = self._exec_group
        data = batches.described(self._data_shapes, data_batch, "data")
        if len(data) != len(self._data_shapes):
            raise MXNetValueError("wrong number of data.", expected=self._data_names, got=len(data))
        labels = batches.described(self._label_shapes or (), data_batch, "label") or None
        if data != group.data_shapes or (labels and labels != group.label_shapes):
            group.reshape(data, labels)
            self._data_shapes, self._label_shapes = data, labels or self._label_shapes
        self._parameters.pull_absent()
        group.forward(data_batch, is_train)
        if self._aux_names and (self.for_training if is_train is None else is_train):
            self._params_dirty = True

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the latest forward pass, given those of its outputs or ones."""
        self._require()
        self._exec_group.check_labels()
        self._exec_group.backward(out_grads)

    def update(self) -> None:
        """Update every parameter from what its gradient array holds now."""
        self._require(optimizer=True)
        group, store, parameters = self._exec_group, self._kvstore, self._parameters
        arrays = group.param_arrays, group.grad_arrays or ()
        if self._update_on_kvstore:
            updates.update_params_on_kvstore(*arrays, store, group.param_names)
            parameters.leave_in(store, group.param_names)
        else:
            updates.update_params(
                *arrays,
                self._updater,
                len(self._context),
                store,
                group.param_names,
                parameters.positions(group.param_names),
            )
        parameters.is_stale = True
        flush()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The outputs of the latest forward pass; unless merged, each is a list by device."""
        self._require()
        return self._exec_group.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the data, from the latest backward pass."""
        self._require()
        return self._exec_group.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays of ``state_names``; unless merged, each is a list by device."""
        self._require()
        return self._exec_group.get_states(merge_multi_context)

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Give ``state_names`` these arrays, or lists of them by device, or else one value."""
        self._require()
        self._exec_group.set_states(states, value)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the latest outputs and these labels, a list by device if ``pre_sliced``, to a metric."""
        self._exec_group.update_metric(eval_metric, labels, pre_sliced)
