"""A Symbol with its parameters and optimizer, and the single steps of running and training it."""

from __future__ import annotations

import collections
import functools
import logging
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish import autograd, gluon, io, model
from gluonish import initializer as initializers
from gluonish import ndarray as nd
from gluonish import optimizer as optimizers
from gluonish import symbol as sym
from gluonish._compat.module.loops import PLAIN_SGD, SMALL_WEIGHTS, BaseModule
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetValueError,
    UnsupportedError,
)
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.base.state import scope
from gluonish._core.engine.tape import Variable
from gluonish._core.ir.graph import Port
from gluonish._core.runtime.device import CPU
from gluonish.symbol._executor import Passes, check_one_device, propagate, requests_for
from gluonish.symbol._nodes import node_of
from gluonish.symbol._operators import Operator

_PARAMETER_ROLES = ("weight", "bias", "gamma", "beta")


class _Arrays(NamedTuple):
    """A module's own arrays as MXNet's executor group lists them: by parameter, then by device."""

    param_names: list[str]
    param_arrays: list[list[Any]]
    grad_arrays: list[list[Any]]
    aux_names: list[str]
    aux_arrays: list[list[Any]]


class Module(BaseModule):
    """Runs and trains a Symbol. Its variables are data, labels, states, or else parameters.

    Args:
        label_names: a label that a batch lacks, as at inference, is taken as zeros.
        context: a device, or a list of them between which each batch is divided evenly, along the
            ``N`` of each input's layout. An input without an ``N`` goes whole to every device.
        fixed_param_names: parameters that are not trained.
        state_names: inputs that ``set_states`` fills, and that stay from batch to batch.
    """

    __module__ = "gluonish.module"
    _misnamed_labels: Any = None  # the latest batch's unused labels, and those that it lacked
    _summed_inputs: Collection[str] = ()  # the data whose gradients add up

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
        self._symbol, self._compression = symbol, compression_params
        self._devices = list(context) if isinstance(context, list | tuple) else [context]
        if len(set(work_load_list or ())) > 1:
            raise UnsupportedError("devices get equal shares.", fix="leave work_load_list out")
        for groups in group2ctxs if isinstance(group2ctxs, list) else [group2ctxs]:
            check_one_device(self._devices[0], groups)
        arguments = symbol.list_arguments()
        self.data_names, self.label_names = list(data_names or ()), list(label_names or ())
        self._state_names, self._fixed = list(state_names or ()), list(fixed_param_names or ())
        for name in (*self.data_names, *self._state_names, *self._fixed):
            if name not in arguments:
                likely = [x for x in arguments if not x.endswith(_PARAMETER_ROLES)]
                raise MXNetValueError(f"the Symbol has no argument {name!r}.", expected=likely)
        given = [*self.data_names, *self._state_names]
        unlisted = {x for x in arguments if x.endswith("_label")} - _weights_of(symbol)
        labels = [x for x in arguments if x in self.label_names or x in unlisted]
        self._input_names = list(dict.fromkeys([*given, *labels]))
        self._param_names = [name for name in arguments if name not in self._input_names]
        self._aux_names, self.output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        self._block = gluon.SymbolBlock(symbol, [sym.var(name) for name in self._input_names])
        self._loaded: Any = None  # the parameters of a checkpoint, until there are shapes to check
        self._states_file: str | None = None
        self._types: dict[Any, dict[str, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_is_recorded": False}  # the tape stays behind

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
    def _parameters(self) -> dict[str, gluon.Parameter]:
        return self._block._parameters()

    @functools.cached_property
    def _passes(self) -> Passes:
        return Passes(self._symbol)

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
        for name, parameter in self._parameters.items():
            if shared_module is None:
                is_learnt = name in self._param_names and name not in self._fixed
                parameter.grad_req = requests[name] if is_learnt else "null"
            if parameter._data is None:
                parameter.shape, parameter.dtype = types[name]
                parameter.initialize("zeros", self._devices)
        self._states = [nd.zeros(types[x][0], dtype=types[x][1]) for x in self._state_names]
        self.binded, self.for_training = True, for_training
        self.inputs_need_grad = inputs_need_grad
        self._input_grads.clear()
        self._summed_inputs = [name for name in self.data_names if requests[name] == "add"]
        if self._loaded is not None:
            self.set_params(*self._loaded)
            self._loaded = None

    def reshape(
        self, data_shapes: Sequence[Any], label_shapes: Sequence[Any] | None = None
    ) -> None:
        """Note the shapes of the batches to come, which ``forward`` also does by itself."""
        described = _descriptions(data_shapes)
        if sorted(x.name for x in described) != sorted(self.data_names):
            raise MXNetValueError(
                "the data are not those that the module was made for.",
                expected=self.data_names,
                got=[x.name for x in described],
                fix="pass data_names= to Module",
            )
        self.data_shapes, self.label_shapes = described, _descriptions(label_shapes) or None
        vars(self).pop("_axes", None)

    def _inferred(self, inputs: Sequence[io.DataDesc]) -> dict[str, Any]:
        """The shape and dtype of each variable and output, given those of some inputs."""
        key = tuple((x.name, tuple(x.shape), np.dtype(x.dtype)) for x in inputs)
        if key not in self._types:
            symbol = self._symbol
            given = symbol._by_port((), {x.name: x for x in inputs if x.name in self._input_names})
            loaded = {**self._loaded[0], **self._loaded[1]} if self._loaded else {}
            known = {k: loaded.get(k, p._data and p._data[0]) for k, p in self._parameters.items()}
            given |= symbol._by_port((), known)
            inference = symbol._infer(
                {port: x.shape for port, x in given.items()},
                {port: x.dtype for port, x in given.items()},
            )
            ports = self._named_ports()
            if unknown := inference.unresolved(
                [x for x in ports.values() if node_of(x).is_variable]
            ):
                raise MXNetError("these shapes do not follow from the data's.", got=unknown)
            self._types[key] = {
                k: (inference.shape(p), inference.dtype(p)) for k, p in ports.items()
            }
        return self._types[key]

    @functools.cached_property
    def _axes(self) -> dict[str, int]:
        """Where each input and output counts its samples, or -1 if every device has all of it.

        Without a layout, that is the axis that is shorter for one device's share of the batch.
        """
        if len(self._devices) == 1:
            return collections.defaultdict(int)
        given, ports = [*self.data_shapes, *(self.label_shapes or ())], self._named_ports()
        axes = {x.name: io.DataDesc.get_batch_axis(x.layout) for x in given}
        shares = [_share_of(x, axes[x.name], len(self._devices)) for x in given]
        whole, part = self._inferred(given), self._inferred(shares)
        for name in {*self._input_names, *self.output_names} - axes.keys():
            sizes = zip(whole[name][0], part[name][0], strict=False)
            shorter = [axis for axis, (a, b) in enumerate(sizes) if a != b]
            layout = node_of(ports[name]).user_attrs.get("__layout__")
            axes[name] = io.DataDesc.get_batch_axis(layout) if layout else next(iter(shorter), 0)
        return collections.defaultdict(int, axes)

    def _named_ports(self) -> dict[str, Port]:
        variables = {node.name: Port(node) for node in self._symbol._nodes() if node.is_variable}
        return variables | dict(zip(self.output_names, self._symbol._ports, strict=True))

    def _split(self, name: str, x: Any) -> list[Any]:
        """Each device's share of an input, or of an output's gradient."""
        if self._axes[name] < 0:
            return [x.copyto(device) for device in self._devices]
        return gluon.utils.split_and_load(x, self._devices, self._axes[name], False)

    @property
    def output_shapes(self) -> list[tuple[str, Any]]:
        """The name and shape of each output."""
        self._require(parameters=False)
        types = self._inferred([*self.data_shapes, *(self.label_shapes or ())])
        return [(name, types[name][0]) for name in self.output_names]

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
            samples = first.shape[_batch_axis(first)] * getattr(kvstore, "num_workers", 1)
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
        self._trainer._roster = None

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run on a batch; for training if ``is_train``, which is by default as it was bound."""
        self._require()
        self._is_train = self.for_training if is_train is None else bool(is_train)
        data = dict(zip((x.name for x in self.data_shapes), data_batch.data, strict=True))
        self.data_shapes = [_like(x, data[x.name]) for x in self.data_shapes]
        labels = list(zip(self.label_shapes or (), getattr(data_batch, "label", None) or ()))  # noqa: B905
        self.label_shapes = [_like(*pair) for pair in labels] or self.label_shapes
        described = [*self.data_shapes, *(self.label_shapes if labels else ())]  # type: ignore[misc]
        arrays = {**data, **{x.name: label for x, label in labels}}
        arrays |= dict(zip(self._state_names, self._states, strict=True))
        absent = [name for name in self._input_names if name not in arrays]
        unused = [x.name for x, _ in labels if x.name not in self._input_names]
        self._misnamed_labels = (unused, absent) if unused and absent else None
        for name in absent:
            shape, dtype = self._inferred(described)[name]
            arrays[name] = nd.zeros(shape, self._devices[0], dtype)
        shares = [self._split(k, _as_bound(arrays[k], described, k)) for k in self._input_names]
        self._inputs = [list(inputs) for inputs in zip(*shares, strict=True)]
        self._passes.begin(self._devices[0])
        self._is_recorded = self.for_training and (self._is_train or not self._passes.can_repeat)
        self._outputs = self._run(self._is_recorded)

    def _run(self, recording: bool) -> list[list[Any]]:
        if recording and self.inputs_need_grad:
            self._attach_input_grads()
        modes = autograd.record(self._is_train) if recording else autograd.pause(self._is_train)
        with modes, self._passes.running():
            results = [self._block(*inputs) for inputs in self._inputs]
        return [x if isinstance(x, list) else [x] for x in results]

    @functools.cached_property
    def _input_grads(self) -> dict[tuple[str, int], Any]:
        """The gradients of the data, by name and by the device's position."""
        return {}

    def _attach_input_grads(self) -> None:
        for copy, inputs in enumerate(self._inputs):
            for position, name in enumerate(self.data_names):
                x = inputs[position] = inputs[position].copy()
                grad = self._input_grads.get((name, copy))
                if name in self._summed_inputs and grad is not None and grad._type is x._type:
                    x._attach(grad, "add")
                else:
                    x.attach_grad()
                    self._input_grads[name, copy] = x.grad

    def _repeated(self) -> list[list[Any]]:
        """The latest forward pass once more, recorded, and without moving any statistics again."""
        states = [x for name in self._aux_names for x in self._parameters[name].list_data()]
        with autograd.pause():
            before = [x.copy() for x in states]
            outputs = self._run(True)
            for saved, state in zip(before, states, strict=True):
                saved.copyto(state)
        return outputs

    def _variables(self) -> list[Variable]:
        """Where the gradient of each copy of each learnt parameter goes."""
        learnt = (x for x in self._block._reg_params.values() if x._grad is not None)
        return [array._variable for parameter in learnt for array in parameter._data]

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the latest forward pass, given those of its outputs or ones."""
        self._require()
        if not self.for_training:
            raise MXNetAssertionError("there are no gradients.", fix="bind with for_training=True")
        if self._misnamed_labels:
            given, wanted = self._misnamed_labels
            raise MXNetValueError(
                "the batch's labels are not the Symbol's, so it would be trained on zeros.",
                expected=wanted,
                got=given,
                fix=f"name them alike, as with label_name={wanted[0]!r} of the iterator",
            )
        by_device = self._outputs if self._is_recorded else self._repeated()
        heads = [y for outputs in by_device for y in outputs]
        seeds: list[Any] = [None] * len(heads)
        if out_grads is not None:
            given = out_grads if isinstance(out_grads, list | tuple) else [out_grads]
            if len(given) != len(self.output_names):
                problem = "wrong number of out_grads."
                raise MXNetValueError(problem, expected=len(self.output_names), got=len(given))
            shares = map(self._split, self.output_names, given)
            seeds = [seed for for_device in zip(*shares, strict=True) for seed in for_device]
        propagate(heads, seeds, retain_graph=False)
        self._is_recorded = False
        with autograd.pause():
            for variable in self._variables():  # one that the pass does not reach has no gradient
                if variable.is_fresh is not True and variable.grad_req == "write":
                    variable.grad[...] = 0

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

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The outputs of the latest forward pass; unless merged, each is a list by device."""
        self._require()
        pairs = zip(self.output_names, zip(*self._outputs, strict=True), strict=True)
        return [_merged(x, self._axes[k]) if merge_multi_context else list(x) for k, x in pairs]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the data, from the latest backward pass."""
        if not self.inputs_need_grad:
            raise MXNetAssertionError(
                "the data have no gradients.", fix="bind with inputs_need_grad"
            )
        copies = range(len(self._devices))
        names = [x.name for x in self.data_shapes]
        grads = {name: [self._input_grads.get((name, i)) for i in copies] for name in names}
        if not merge_multi_context:
            return list(grads.values())
        # An input that every device reads whole has a part of its gradient on each.
        return [
            nd.add_n(*_beside_first(x)) if self._axes[name] < 0 else _merged(x, self._axes[name])
            for name, x in grads.items()
        ]

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays of ``state_names``."""
        self._require()
        if merge_multi_context:
            return list(self._states)
        return list(map(self._split, self._state_names, self._states))

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Give ``state_names`` these arrays, or lists of them by device, or else one value."""
        self._require()
        if (states is None) == (value is None):
            raise MXNetAssertionError("set_states takes either states or a value.")
        given = states or [value] * len(self._states)
        for name, own, new in zip(self._state_names, self._states, given, strict=True):
            own[:] = _merged(new, self._axes[name]) if isinstance(new, list | tuple) else new

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the latest outputs and these labels, a list by device if ``pre_sliced``, to a metric."""
        names = [x.name for x in self.label_shapes or ()] or self.label_names
        if not pre_sliced and len(self._devices) > 1:
            # An output may have folded the batch into another axis, so shares are compared apart.
            labels = list(zip(*map(self._split, names, labels or ()), strict=True))
        elif not pre_sliced:
            labels = [labels]
        for share, outputs in zip(labels or [()] * len(self._outputs), self._outputs, strict=True):
            eval_metric.update_dict(
                dict(zip(names, share or (), strict=False)),
                dict(zip(self.output_names, outputs, strict=True)),
            )


def _weights_of(symbol: sym.Symbol) -> set[str]:
    """The variables that have an initializer, or that a layer takes as one of its parameters."""
    found = {node.name for node in symbol._nodes() if "__init__" in node.user_attrs}
    for node in symbol._nodes():
        if isinstance(node.op, Operator) and not node.op.is_variadic:
            pairs = zip(node.op.input_names(node.attrs), node.inputs, strict=False)
            found.update(node_of(x).name for role, x in pairs if role in _PARAMETER_ROLES)
    return found


def _descriptions(shapes: Sequence[Any] | None) -> list[io.DataDesc]:
    return [x if isinstance(x, io.DataDesc) else io.DataDesc(*x) for x in shapes or ()]


def _like(description: io.DataDesc, array: Any) -> io.DataDesc:
    return io.DataDesc(description.name, array.shape, description.dtype, description.layout)


def _as_bound(array: Any, described: Sequence[io.DataDesc], name: str) -> Any:
    """An input in the dtype that the module was bound with."""
    dtype = next((x.dtype for x in described if x.name == name), array.dtype)
    return array if np.dtype(dtype) == np.dtype(array.dtype) else array.astype(dtype)


def _batch_axis(description: io.DataDesc) -> int:
    return max(io.DataDesc.get_batch_axis(description.layout), 0)


def _share_of(description: io.DataDesc, axis: int, devices: int) -> io.DataDesc:
    """The first device's share of an input."""
    shape = tuple(-(-n // devices) if i == axis else n for i, n in enumerate(description.shape))
    return io.DataDesc(description.name, shape, description.dtype, description.layout)


def _beside_first(parts: Sequence[Any]) -> list[Any]:
    return [x.to_device(parts[0].device) for x in parts]


def _merged(parts: Sequence[Any], axis: int) -> Any:
    if len(parts) == 1 or axis < 0:
        return parts[0]
    return nd.concatenate(_beside_first(parts), axis)
