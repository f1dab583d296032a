"""A module's forward and backward passes on each of its devices, and their results."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import Any

from gluonish import autograd
from gluonish import ndarray as nd
from gluonish._compat.module import batches
from gluonish._compat.module.shapes import ShapedModule
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.engine.tape import Variable
from gluonish.symbol._executor import Passes, propagate


class ExecutableModule(ShapedModule):
    """Runs a bound Symbol on batches."""

    _states: list[Any]  # the arrays of ``state_names``, which ``bind`` makes
    _misnamed_labels: Any = None  # the latest batch's unused labels, and those that it lacked
    _summed_inputs: Collection[str] = ()  # the data whose gradients add up

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_is_recorded": False}  # the tape stays behind

    @functools.cached_property
    def _passes(self) -> Passes:
        return Passes(self._symbol)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run on a batch; for training if ``is_train``, which is by default as it was bound."""
        self._require()
        self._is_train = self.for_training if is_train is None else bool(is_train)
        data = dict(zip((x.name for x in self.data_shapes), data_batch.data, strict=True))
        self.data_shapes = [batches.redescribed(x, data[x.name]) for x in self.data_shapes]
        labels = list(zip(self.label_shapes or (), getattr(data_batch, "label", None) or ()))  # noqa: B905
        self.label_shapes = [batches.redescribed(*pair) for pair in labels] or self.label_shapes
        described = [*self.data_shapes, *(self.label_shapes if labels else ())]  # type: ignore[misc]
        arrays = {**data, **{x.name: label for x, label in labels}}
        arrays |= dict(zip(self._state_names, self._states, strict=True))
        absent = [name for name in self._input_names if name not in arrays]
        unused = [x.name for x, _ in labels if x.name not in self._input_names]
        self._misnamed_labels = (unused, absent) if unused and absent else None
        for name in absent:
            shape, dtype = self._inferred(described)[name]
            arrays[name] = nd.zeros(shape, self._devices[0], dtype)
        shares = [
            self._split(k, batches.as_bound(arrays[k], described, k)) for k in self._input_names
        ]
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

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The outputs of the latest forward pass; unless merged, each is a list by device."""
        self._require()
        pairs = zip(self.output_names, zip(*self._outputs, strict=True), strict=True)
        return [
            batches.merged(x, self._axes[k]) if merge_multi_context else list(x) for k, x in pairs
        ]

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
            nd.add_n(*batches.on_first_device(x))
            if self._axes[name] < 0
            else batches.merged(x, self._axes[name])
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
            own[:] = batches.merged(new, self._axes[name]) if isinstance(new, list | tuple) else new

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
