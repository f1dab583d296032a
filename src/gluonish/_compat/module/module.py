"""The Module: binding, parameters, the optimizer and checkpoints.

Its bases add one job each: ``loops`` fits and predicts, ``shapes`` knows the Symbol's variables,
and ``execution`` runs the forward and backward passes.
"""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gluonish import gluon, model
from gluonish import initializer as initializers
from gluonish import ndarray as nd
from gluonish import optimizer as optimizers
from gluonish import symbol as sym
from gluonish._compat.module import batches
from gluonish._compat.module.execution import ExecutableModule
from gluonish._compat.module.loops import PLAIN_SGD, SMALL_WEIGHTS
from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import CPU
from gluonish.symbol._executor import check_one_device, requests_for
from gluonish.symbol._storage import with_sparse_gradients


class _Arrays(NamedTuple):
    """A module's own arrays as MXNet's executor group lists them: by parameter, then by device."""

    param_names: list[str]
    param_arrays: list[list[Any]]
    grad_arrays: list[list[Any]]
    aux_names: list[str]
    aux_arrays: list[list[Any]]


class Module(ExecutableModule):
    """Runs and trains a Symbol. Its variables are data, labels, states, or else parameters.

    Args:
        label_names: a label that a batch lacks, as at inference, is taken as zeros.
        context: a device, or a list of them between which each batch is divided evenly, along the
            ``N`` of each input's layout. An input without an ``N`` goes whole to every device.
        fixed_param_names: parameters that are not trained.
        state_names: inputs that ``set_states`` fills, and that stay from batch to batch.
    """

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
        devices = list(context) if isinstance(context, list | tuple) else [context]
        if len(set(work_load_list or ())) > 1:
            raise UnsupportedError("devices get equal shares.", fix="leave work_load_list out")
        for groups in group2ctxs if isinstance(group2ctxs, list) else [group2ctxs]:
            check_one_device(devices[0], groups)
        super().__init__(
            symbol, data_names, label_names, logger, devices, fixed_param_names, state_names
        )
        self._compression = compression_params
        self._states_file: str | None = None

    @staticmethod
    def load(
        prefix: PathLike, epoch: int, load_optimizer_states: bool = False, **kwargs: Any
    ) -> Module:
        """The module of a checkpoint; ``kwargs`` are for the constructor."""
        symbol, arguments, states = model.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._loaded, module.params_initialized = (arguments, states), True
        if load_optimizer_states:
            module._states_file = model._file(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self,
        prefix: PathLike,
        epoch: int,
        save_optimizer_states: bool = False,
        remove_amp_cast: bool = True,
    ) -> None:
        """Write the Symbol, the parameters and, if asked, ``prefix-0007.states``."""
        model.save_checkpoint(prefix, epoch, self._symbol, *self.get_params(), remove_amp_cast)
        if save_optimizer_states:
            self.save_optimizer_states(model._file(prefix, epoch, "states"))

    @property
    def _exec_group(self) -> _Arrays:
        """Private in MXNet, but how programs reach a module's gradients, to clip or zero them."""
        self._require(parameters=False)
        arguments = [self._parameters[name] for name in self._param_names]
        return _Arrays(
            self._param_names,
            [x.list_data() for x in arguments],
            [[*(x._grad or [None] * len(self._devices))] for x in arguments],
            self._aux_names,
            [self._parameters[name].list_data() for name in self._aux_names],
        )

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
            shared_module: a module whose parameters this one uses too.
        """
        if self.binded and not force_rebind:
            self.logger.warning("The module is bound already; pass force_rebind=True to bind anew.")
            return
        if shared_module is not None:
            inputs = [sym.var(name) for name in self._input_names]
            self._block = gluon.SymbolBlock(self._symbol, inputs, shared_module._block._params)
            self.params_initialized = shared_module.params_initialized
            if shared_module.optimizer_initialized:
                self.borrow_optimizer(shared_module)
        self.reshape(data_shapes, label_shapes)
        types = self._inferred([*self.data_shapes, *(self.label_shapes or ())])
        requests = requests_for(grad_req if for_training else "null", self._symbol.list_arguments())
        sparse = with_sparse_gradients(self._symbol._nodes(), {})
        for name, parameter in self._parameters.items():
            if shared_module is None:
                is_learnt = name in self._param_names and name not in self._fixed
                parameter.grad_req = requests[name] if is_learnt else "null"
            if parameter._data is None:
                parameter.shape, parameter.dtype = types[name]
                parameter._grad_stype = "row_sparse" if name in sparse else "default"
                parameter.initialize("zeros", self._devices)
        self._states = [nd.zeros(types[x][0], dtype=types[x][1]) for x in self._state_names]
        self.binded, self.for_training = True, for_training
        self.inputs_need_grad = inputs_need_grad
        self._input_grads.clear()
        self._summed_inputs = [name for name in self.data_names if requests[name] == "add"]
        if self._loaded is not None:
            self.set_params(*self._loaded)
            self._loaded = None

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
        if self.params_initialized and not force_init:
            warnings.warn("the parameters are kept; pass force_init=True to replace", stacklevel=2)
            return
        self._require(parameters=False)
        parameters, given = self._parameters, {**(arg_params or {}), **(aux_params or {})}
        given = {name: x for name, x in given.items() if name not in self._input_names}
        wanted = [
            *(self._param_names if arg_params is not None else ()),
            *(self._aux_names if aux_params is not None else ()),
        ]
        if not allow_missing and (missing := [name for name in wanted if name not in given]):
            raise MXNetError(
                "some parameters are not given.", got=missing, fix="pass allow_missing=True"
            )
        # MXNet passes over extra parameters whatever allow_extra says, and fine-tuning relies on it.
        self._block._params.load_dict(given, None, True, True, cast_dtype=True)
        attributes = self._symbol.attr_dict()
        for name in [] if initializer is None else [x for x in parameters if x not in given]:
            values = nd.zeros(parameters[name].shape, CPU, parameters[name].dtype)
            with scope(on_host=True):
                initializer(initializers.InitDesc(name, attributes.get(name)), values)
            parameters[name].set_data(values)
        self.params_initialized = True

    def get_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Copies of the arguments and of the auxiliary states, by name."""
        if self._loaded is not None:
            return self._loaded
        self._require()
        parameters = self._parameters
        arguments = {name: parameters[name]._reduce() for name in self._param_names}
        return arguments, {name: parameters[name]._reduce() for name in self._aux_names}

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = PLAIN_SGD,
        force_init: bool = False,
    ) -> None:
        """Choose the optimizer. One given by name divides gradients by the size of a batch."""
        self._require()
        if self.optimizer_initialized and not force_init:
            self.logger.warning("The module has its optimizer; pass force_init=True to replace it.")
            return
        if isinstance(kvstore, str) and kvstore.startswith("dist"):
            from gluonish import kvstore as stores

            kvstore = stores.create(kvstore)
        names = dict(enumerate(self._param_names))
        if isinstance(optimizer, str):
            first = self.data_shapes[0]
            samples = first.shape[batches.batch_axis(first)] * getattr(kvstore, "num_workers", 1)
            options = {"rescale_grad": 1 / samples, **dict(optimizer_params)}
            optimizer = optimizers.create(
                optimizer, sym=self._symbol, param_idx2name=names, **options
            )
        optimizer.idx2name = optimizer.idx2name or names
        parameters = [self._parameters[name] for name in self._param_names]
        for (index, name), parameter in zip(names.items(), parameters, strict=True):
            parameter.lr_mult = optimizer.lr_mult.get(index, optimizer.lr_mult.get(name, 1.0))
            parameter.wd_mult = optimizer.wd_mult.get(index, optimizer.wd_mult.get(name, 1.0))
        self._trainer = gluon.Trainer(
            parameters, optimizer, None, kvstore or "local", self._compression, False
        )
        self._optimizer, self.optimizer_initialized = optimizer, True
        if self._states_file is not None:
            self.load_optimizer_states(self._states_file)
            self._states_file = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Train with the optimizer of the module whose parameters this one shares."""
        shared_module._require(optimizer=True)
        self._trainer, self._optimizer = shared_module._trainer, shared_module._optimizer
        self.optimizer_initialized = True

    def save_optimizer_states(self, fname: PathLike) -> None:
        """Write what the optimizer keeps for each parameter, without its settings."""
        self._require(optimizer=True)
        with atomic_write(fname) as file:
            file.write(self._trainer._updaters[0].get_states())

    def load_optimizer_states(self, fname: PathLike) -> None:
        """Take what ``save_optimizer_states`` wrote, here or in MXNet."""
        self._require(optimizer=True)
        with open(fname, "rb") as file:
            self._trainer._updaters[0].set_states(file.read())
        del self._trainer._updaters[1:]
        self._trainer._arrays = None

    def update(self) -> None:
        """Update every parameter from what its gradient array holds now."""
        self._require(optimizer=True)
        variables = self._variables()
        for variable in variables:
            variable.is_fresh = True
        # A step leaves the sum of all devices on each, and later passes would add to that.
        sums = [x.grad for x in variables if x.grad_req == "add"] if self._devices[1:] else []
        own = [x.copy() for x in sums]
        self._trainer._scale = self._optimizer.rescale_grad
        self._trainer.step(1, ignore_stale_grad=True)
        for saved, grad in zip(own, sums, strict=True):
            saved.copyto(grad)
