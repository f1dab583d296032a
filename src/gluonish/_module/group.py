"""A Symbol bound once on each device, with each batch divided among those executors."""

from __future__ import annotations

import logging
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from gluonish import io, symbol as sym
from gluonish._core.base.errors import MXNetAssertionError, MXNetError, MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import scope
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import twin
from gluonish._module import batches
from gluonish.symbol._executor import requests_for
from gluonish.symbol._nodes import node_of

_KEPT_SHAPES = 4  # enough for the full and the last batches of training and validation


@versioned
class DataParallelExecutorGroup:
    """One executor for each device. A ``Module`` has one as ``_exec_group``.

    Args:
        workload: how much of each batch a device gets, in proportion to the others.
        param_names: the arguments that are parameters. The others are inputs.
        shared_group: a group whose parameters, gradients and states this one uses too.

    Attributes:
        execs: the executors for the present shapes.
        slices: each device's samples.
        param_arrays, grad_arrays, aux_arrays, state_arrays, input_grad_arrays: by name, and then
            by device.
        data_arrays, label_arrays: likewise, each paired with its slice.
    """

    _total_exec_bytes = 0  # as in MXNet, which never counted them

    def __init__(
        self,
        symbol: sym.Symbol,
        contexts: Sequence[Any],
        workload: Sequence[float] | None,
        data_shapes: Sequence[Any],
        label_shapes: Sequence[Any] | None,
        param_names: Sequence[str],
        for_training: bool,
        inputs_need_grad: bool,
        shared_group: DataParallelExecutorGroup | None = None,
        logger: Any = logging,
        fixed_param_names: Sequence[str] | None = None,
        grad_req: Any = "write",
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
    ) -> None:
        self.symbol, self.contexts = symbol, list(contexts)
        self.workload = list(workload or [1] * len(contexts))
        self.group2ctxs = _placements(group2ctxs, len(contexts))
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.param_names, self.state_names = list(param_names), list(state_names or ())
        self.fixed_param_names = list(fixed_param_names or ())
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.output_names = symbol.list_outputs()
        self.num_outputs = len(self.output_names)
        self.grad_req = self._requests(grad_req, [x[0] for x in data_shapes])
        self.execs: list[Any] = []
        self._by_shapes: dict[Any, tuple[list[Any], list[int]]] = {}
        self._monitor: Any = None
        self.bind_exec(data_shapes, label_shapes, shared_group)

    def _requests(self, grad_req: Any, data_names: list[str]) -> dict[str, str]:
        learnt = set(self.param_names) - set(self.fixed_param_names)
        learnt.update(data_names if self.inputs_need_grad else ())
        usual = grad_req if isinstance(grad_req, str) else "write"
        requests = {name: usual if name in learnt else "null" for name in self.arg_names}
        if isinstance(grad_req, list | tuple):
            requests = requests_for(grad_req, self.arg_names)
        elif isinstance(grad_req, Mapping):
            requests |= grad_req
        elif not isinstance(grad_req, str):
            raise MXNetValueError("bad grad_req.", expected="a string, list or dict", got=grad_req)
        return requests_for(requests if self.for_training else "null", self.arg_names)

    def bind_exec(
        self,
        data_shapes: Sequence[Any],
        label_shapes: Sequence[Any] | None,
        shared_group: DataParallelExecutorGroup | None = None,
        reshape: bool = False,
    ) -> None:
        """Make executors for these shapes; with ``reshape``, on the present parameters."""
        data, labels = batches.descriptions(data_shapes), batches.descriptions(label_shapes)
        key = tuple((x.name, tuple(x.shape), x.dtype, x.layout) for x in (*data, *labels))
        if not reshape:
            self._by_shapes.clear()
        inputs = [x for x in (*data, *labels) if x.name in self.arg_names]
        bound = self._by_shapes.pop(key, None)
        bound = bound or self._executors(inputs, self if reshape else shared_group)
        if self._monitor is not None:
            self._hand_over(self._monitor, bound[0])
        self.execs, self.output_layouts = self._by_shapes[key] = bound
        if len(self._by_shapes) > _KEPT_SHAPES:
            del self._by_shapes[next(iter(self._by_shapes))]
        self.data_shapes, self.label_shapes = data, labels or None
        self.data_names, self.label_names = [x.name for x in data], [x.name for x in labels]
        self.data_layouts = self.decide_slices(data)
        self.label_layouts = list(map(batches.batch_axis, labels))
        self._collect_arrays()

    def _hand_over(self, monitor: Any, executors: list[Any]) -> None:
        """Let a monitor watch these in the place of the present executors."""
        if isinstance(watched := getattr(monitor, "exes", None), list):
            watched[:] = [x for x in watched if x not in self.execs]
        for executor in executors:
            monitor.install(executor)

    def reshape(self, data_shapes: Sequence[Any], label_shapes: Sequence[Any] | None) -> None:
        """Take batches of these shapes from now on."""
        self.bind_exec(data_shapes, label_shapes, reshape=True)

    def decide_slices(self, data_shapes: Sequence[io.DataDesc]) -> list[int]:
        """Set ``batch_size`` and ``slices``, and give the axis of each input that they divide."""
        axes = list(map(batches.batch_axis, data_shapes))
        sizes = [x.shape[i] for x, i in zip(data_shapes, axes, strict=True) if i >= 0 and x.shape]
        self.batch_size = sizes[0] if sizes else len(self.contexts)
        self.slices = batches.slices(self.batch_size, self.workload)
        return axes

    def _slices(self, shape: Sequence[int], axis: int) -> list[slice]:
        """Where an input is divided. It may count something other than samples."""
        return batches.slices(
            shape[axis] if axis >= 0 and shape else len(self.contexts), self.workload
        )

    def _shares(self, x: Any, axis: int) -> list[Any]:
        if len(self.contexts) == 1:
            return [x]
        return [batches.share(x, axis, part) for part in self._slices(x.shape, axis)]

    def _executors(
        self, inputs: list[io.DataDesc], other: DataParallelExecutorGroup | None
    ) -> tuple[list[Any], list[int]]:
        """Executors that share the arrays of ``other``, and the batch axis of each output."""
        if other is not None and other.contexts != self.contexts:
            problem = "modules that share parameters need the same devices."
            raise MXNetValueError(problem, expected=other.contexts, got=self.contexts)
        executors = []
        for i, device in enumerate(self.contexts):
            shapes: dict[str, Any] = {}
            for x in inputs:
                part = self._slices(x.shape, axis := batches.batch_axis(x))[i]
                shapes[x.name] = batches.with_length(x.shape, axis, part.stop - part.start)
            executor = self.symbol.simple_bind(
                device,
                self.grad_req,
                {x.name: x.dtype for x in inputs},
                group2ctx=self.group2ctxs[i],
                shared_arg_names=[*self.param_names, *self.state_names],
                shared_exec=other and other.execs[i],
                **shapes,
            )
            if other is not None:
                self._check_shared(executor, other.execs[i])
                if other.symbol is self.symbol:  # its traces serve other sizes
                    executor._function = other.execs[i]._function
            else:
                self._attach_gradients(executor)
            executors.append(executor)
        return executors, self._output_axes(inputs, executors[0])

    def _attach_gradients(self, executor: Any) -> None:
        """Make the parameters variables for good, which spares each pass that work."""
        arguments, grads = executor.arg_dict, executor.grad_dict
        for name in self.param_names:
            if grads.get(name) is not None:
                arguments[name]._attach(grads[name], self.grad_req[name])

    def _check_shared(self, executor: Any, other: Any) -> None:
        own, theirs = ({**x.arg_dict, **x.aux_dict} for x in (executor, other))
        for name in (*self.param_names, *self.aux_names):
            if (x := theirs.get(name)) is not own[name]:
                raise MXNetError(
                    f"the parameter {name} does not fit those that the module has or shares.",
                    expected="no such parameter" if x is None else f"{x.shape}, {x._type.dtype}",
                    got=f"{own[name].shape}, {own[name]._type.dtype}",
                    fix="let the parameters' names and shapes be the same for every batch",
                )

    def _output_axes(self, inputs: list[io.DataDesc], first: Any) -> list[int]:
        """Without a layout, that is the axis that is shorter for one device than for the batch."""
        axes = [0] * self.num_outputs
        if len(self.contexts) > 1:
            wholes = self.symbol.infer_shape_partial(**{x.name: x.shape for x in inputs})[1]
            for i, (whole, part) in enumerate(zip(wholes, first.outputs, strict=True)):
                sizes = enumerate(zip(whole or (), part.shape, strict=False))
                axes[i] = next((axis for axis, (a, b) in sizes if a != b), 0)
        layouts = [node_of(port).user_attrs.get("__layout__") for port in self.symbol._ports]
        pairs = zip(layouts, axes, strict=True)
        return [io.DataDesc.get_batch_axis(layout) if layout else axis for layout, axis in pairs]

    def _collect_arrays(self) -> None:
        values = [{**x.arg_dict, **x.aux_dict} for x in self.execs]
        grads = [x.grad_dict for x in self.execs]

        def by_name(tables: list[dict[str, Any]], names: Sequence[str]) -> Any:
            return [[table[name] for table in tables] for name in names if name in tables[0]]

        def sliced(names: Sequence[str]) -> Any:
            return [list(zip(self.slices, x, strict=True)) for x in by_name(values, names)]

        self.param_arrays = by_name(values, self.param_names)
        self.aux_arrays = by_name(values, self.aux_names)
        self.state_arrays = by_name(values, self.state_names)
        self.grad_arrays: Any = by_name(grads, self.param_names) if self.for_training else None
        input_grads = by_name(grads, self.data_names)
        self.input_grad_arrays: Any = input_grads if self.inputs_need_grad else None
        self.data_arrays = sliced(self.data_names)
        self.label_arrays = sliced(self.label_names) if self.label_shapes else None
        kept = {*self.param_names, *self.state_names}
        inputs = [name for name in self.arg_names if name not in kept]
        self._inputs = dict(zip(inputs, by_name(values, inputs), strict=True))
        self._loaded: set[str] = set(inputs)  # those that may not be zeros

    @property
    def train_execs(self) -> list[Any]:
        """An older name of ``execs``."""
        return self.execs

    @property
    def shared_data_arrays(self) -> list[dict[str, Any]]:
        """Each executor's arrays of data and labels, by name."""
        return [{name: x[i] for name, x in self._inputs.items()} for i in range(len(self.execs))]

    def _copies(self) -> dict[str, list[Any]]:
        """The arrays of each parameter and auxiliary state."""
        names, arrays = (*self.param_names, *self.aux_names), (*self.param_arrays, *self.aux_arrays)
        return dict(zip(names, arrays, strict=True))

    def set_params(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any] | None,
        allow_extra: bool = False,
    ) -> None:
        """Copy these arrays to every device."""
        for executor in self.execs:
            executor.copy_params_from(arg_params, aux_params, allow_extra)

    def get_params(
        self, arg_params: MutableMapping[str, Any], aux_params: MutableMapping[str, Any]
    ) -> None:
        """Write the mean of each parameter's copies into the array of its name."""
        targets = {**arg_params, **aux_params}
        for name, copies in self._copies().items():
            mean_of(copies).copyto(targets[name])

    def load(self, data_batch: Any) -> None:
        """Copy a batch, or a list of one for each device, into the executors' inputs."""
        is_divided = isinstance(data_batch, list)
        parts = data_batch if is_divided else [data_batch]
        loaded = set()
        for field, names, axes in (
            ("data", self.data_names, self.data_layouts),
            ("label", self.label_names, self.label_layouts),
        ):
            given = zip(*(getattr(x, field, None) or () for x in parts), strict=True)
            for name, axis, arrays in zip(names, axes, given, strict=False):
                if name in self._inputs:
                    shares = arrays if is_divided else self._shares(arrays[0], axis)
                    _copy_all(name, shares, self._inputs[name])
                    loaded.add(name)
        for name in self._loaded - loaded:
            if name in self.label_names:
                _fill(self._inputs[name], 0)
        self._loaded = loaded

    def check_labels(self) -> None:
        """Refuse to train if the batch had labels under other names than the Symbol's."""
        unused = [name for name in self.label_names if name not in self._inputs]
        if unused and (absent := [name for name in self._inputs if name not in self._loaded]):
            raise MXNetValueError(
                "the batch's labels are not the Symbol's, so it would be trained on zeros.",
                expected=absent,
                got=unused,
                fix=f"name them alike, as with label_name={absent[0]!r} of the iterator",
            )

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run on a batch; for training if ``is_train``, which is by default as it was bound."""
        self.load(data_batch)
        for executor in self.execs:
            executor.forward(is_train=self.for_training if is_train is None else is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the latest forward pass, given those of its outputs or ones."""
        if not self.for_training:
            raise MXNetAssertionError("there are no gradients.", fix="bind with for_training=True")
        given = [out_grads] if isinstance(out_grads, Array) else list(out_grads or ())
        axes = [*self.output_layouts, *[0] * len(given)]
        shares = list(map(self._seeds, given, axes, range(len(given))))
        for i, (executor, device) in enumerate(zip(self.execs, self.contexts, strict=True)):
            executor.backward([x[i].to_device(device) for x in shares] or None)

    def _seeds(self, grad: Any, axis: int, output: int) -> list[Any]:
        """Each device's share of an output's gradient, which is as long as its share of that."""
        if len(self.execs) == 1 or axis < 0 or output >= self.num_outputs:
            return [grad] * len(self.execs)
        lengths = [x.outputs[output].shape[axis] for x in self.execs]
        return [batches.share(grad, axis, x) for x in batches.slices(sum(lengths), lengths)]

    def _outputs(self) -> list[list[Any]]:
        return list(map(list, zip(*(x.outputs for x in self.execs), strict=True)))

    def get_output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """The name and shape of each output, for the whole batch."""
        shapes = []
        for parts, axis in zip(self._outputs(), self.output_layouts, strict=True):
            length = sum(x.shape[axis] for x in parts if x.shape)
            shapes.append(batches.with_length(parts[0].shape, axis, length))
        return list(zip(self.output_names, shapes, strict=True))

    def get_outputs(
        self, merge_multi_context: bool = True, begin: int = 0, end: int | None = None
    ) -> list[Any]:
        """The outputs from ``begin`` up to ``end``; unless merged, each is a list by device."""
        outputs = self._outputs()[begin:end]
        if not merge_multi_context:
            return outputs
        return list(map(batches.merged, outputs, self.output_layouts[begin:end]))

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the data, from the latest backward pass."""
        if not self.inputs_need_grad:
            problem = "the data have no gradients."
            raise MXNetAssertionError(problem, fix="bind with inputs_need_grad")
        if not merge_multi_context:
            return self.input_grad_arrays
        # An input that every device reads whole has a part of its gradient on each.
        return [
            batches.merged([batches.summed(parts)] if axis < 0 else parts, axis)
            for parts, axis in zip(self.input_grad_arrays, self.data_layouts, strict=True)
        ]

    def _state_axes(self) -> list[int]:
        if len(self.execs) == 1:
            return [0] * len(self.state_names)
        given = {x.name: x.shape for x in self.data_shapes}
        wholes = dict(zip(self.arg_names, self.symbol.infer_shape_partial(**given)[0], strict=True))
        return [
            next((i for i, n in enumerate(wholes[name] or ()) if n != parts[0].shape[i]), -1)
            for name, parts in zip(self.state_names, self.state_arrays, strict=True)
        ]

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays of ``state_names``; unless merged, each is a list by device."""
        if merge_multi_context and len(self.execs) > 1:
            return list(map(batches.merged, self.state_arrays, self._state_axes()))
        return [x[0] for x in self.state_arrays] if merge_multi_context else self.state_arrays

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Give ``state_names`` these arrays, or lists of them by device, or else one value."""
        if (states is None) == (value is None):
            raise MXNetAssertionError("set_states takes either states or a value.")
        for i, (name, copies) in enumerate(zip(self.state_names, self.state_arrays, strict=True)):
            if states is None:
                _fill(copies, value)
            elif isinstance(states[i], list | tuple):
                _copy_all(name, states[i], copies)
            else:
                _copy_all(name, self._shares(states[i], self._state_axes()[i]), copies)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the latest outputs and these labels, a list by device if ``pre_sliced``, to a metric."""
        if not pre_sliced:
            # An output may have folded the batch into another axis, so shares are compared apart.
            labels = labels or ()
            shares = list(map(self._shares, labels, self.label_layouts or [0] * len(labels)))
            labels = [[x[i] for x in shares] for i in range(len(self.execs))]
        names = self.label_names or [x for x in self._inputs if x not in self.data_names]
        for share, executor in zip(labels, self.execs, strict=True):
            eval_metric.update_dict(
                dict(zip(names, share or (), strict=False)),
                dict(zip(self.output_names, executor.outputs, strict=True)),
            )

    def install_monitor(self, mon: Any) -> None:
        """Let a ``Monitor`` watch every executor, also those of later shapes."""
        self._monitor = mon
        self._hand_over(mon, self.execs)


def mean_of(copies: Sequence[Any]) -> Any:
    """The mean of a parameter's copies on all devices."""
    if len(copies) == 1:
        return copies[0]
    with scope(recording=False):
        return (batches.summed(copies) / len(copies)).astype(copies[0].dtype, copy=False)


def _placements(group2ctxs: Any, copies: int) -> list[Any]:
    """The ``group2ctx`` of each executor, from a list of those or a dict of lists of devices."""

    def for_each(given: Any) -> list[Any]:
        given = list(given) if isinstance(given, list | tuple) else [given]
        if len(given) not in (1, copies):
            expected = f"one, or one for each of {copies} devices"
            raise MXNetAssertionError("bad group2ctxs.", expected=expected, got=len(given))
        return given * (copies // len(given))

    if not isinstance(group2ctxs, Mapping):
        return for_each(group2ctxs)
    devices = {group: for_each(given) for group, given in group2ctxs.items()}
    return [{group: x[i] for group, x in devices.items()} for i in range(copies)]


def _fill(arrays: Sequence[Any], value: Any) -> None:
    with scope(recording=False):
        for x in arrays:
            x[:] = value


def _copy_all(name: str, sources: Sequence[Any], targets: Sequence[Any]) -> None:
    for source, target in zip(sources, targets, strict=True):
        if not isinstance(source, Array):
            got = type(source).__name__
            raise MXNetAssertionError(f"{name} must be an array.", got=got, fix="use nd.array")
        if source._type is target._type and not (source._is_sparse or target._is_sparse):
            target._write(twin(source._read()))  # the usual case, in a quarter of the time
        elif (shape := source._type.shape) != target.shape:
            problem = f"{name} has the wrong shape."
            raise MXNetValueError(problem, expected=target.shape, got=shape)
        else:
            with scope(recording=False):
                source.copyto(target)  # type: ignore[attr-defined]
