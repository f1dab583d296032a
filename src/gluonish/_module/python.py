"""Modules whose passes are Python code, for a ``SequentialModule``."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, UnsupportedError
from gluonish._core.tracing.array import Array
from gluonish._module.loops import PLAIN_SGD, SMALL_WEIGHTS, BaseModule


class PythonModule(BaseModule):
    """A base for modules without parameters.

    A subclass defines ``_compute_output_shapes``, ``forward``, ``backward``, ``get_outputs`` and
    ``get_input_grads``. One with parameters also overrides the methods that here do nothing.
    """

    def __init__(
        self,
        data_names: Sequence[str],
        label_names: Sequence[str] | None,
        output_names: Sequence[str],
        logger: Any = logging,
    ) -> None:
        super().__init__(logger)
        self._data_names, self._output_names = list(data_names), output_names
        self._label_names = None if label_names is None else list(label_names)
        self._data_shapes: Any = None
        self._label_shapes: Any = None
        self._output_shapes: Any = None

    @property
    def data_names(self) -> list[str]:
        """The names of the data."""
        return self._data_names

    @property
    def output_names(self) -> Sequence[str]:
        """The names of the outputs."""
        return self._output_names

    @property
    def data_shapes(self) -> Any:
        """The shapes of the data that it was bound to."""
        return self._data_shapes

    @property
    def label_shapes(self) -> Any:
        """The shapes of the labels that it was bound to, or None."""
        return self._label_shapes

    @property
    def output_shapes(self) -> Any:
        """The name and shape of each output."""
        return self._output_shapes

    def _compute_output_shapes(self) -> Any:
        """The ``(name, shape)`` of each output, from ``_data_shapes`` and ``_label_shapes``."""
        return self._left_to_subclasses()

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
        """Note the shapes of the inputs, and work out those of the outputs."""
        if self._stays_bound(force_rebind):
            return
        if grad_req != "write":
            raise MXNetAssertionError("bad grad_req.", expected="'write'", got=repr(grad_req))
        for names, shapes in (self._data_names, data_shapes), (self._label_names, label_shapes):
            if shapes is not None and (given := [x[0] for x in shapes]) != (names or []):
                problem = "the inputs are not those that the module was made for."
                raise MXNetAssertionError(problem, expected=names, got=given)
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self._data_shapes, self._label_shapes = data_shapes, label_shapes
        self._output_shapes = self._compute_output_shapes()

    def _require(self, *, parameters: bool = True, optimizer: bool = False) -> None:
        # As in MXNet, its flags stay False, so that a chain can bind it again without force.
        if self._data_shapes is None and not self.binded:
            super()._require()

    def init_params(
        self,
        initializer: Any = SMALL_WEIGHTS,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """There are no parameters to initialize."""

    def get_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """No arguments, and no auxiliary states."""
        return {}, {}

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = PLAIN_SGD,
        force_init: bool = False,
    ) -> None:
        """There are no parameters to optimize."""

    def update(self) -> None:
        """There are no parameters to update."""

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the outputs and these labels to a metric, if it was bound with labels."""
        if self._label_shapes is None:
            return
        if pre_sliced:
            raise UnsupportedError("a PythonModule takes whole batches, not a list by device.")
        eval_metric.update(labels, self.get_outputs())


class PythonLossModule(PythonModule):
    """A loss that is known by its gradient. Its output is its input, the scores.

    Args:
        grad_func: gives the gradient of the scores, as any array, for ``(scores, labels)``. A
            subclass may instead set ``_scores_grad`` in ``_backward_impl``.
    """

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Sequence[str] = ("data",),
        label_names: Sequence[str] = ("softmax_label",),
        logger: Any = logging,
        grad_func: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        if len(data_names) != 1 or len(label_names) != 1:
            got = [*data_names, *label_names]
            raise MXNetAssertionError("a loss takes one array of scores and one label.", got=got)
        if not (grad_func is None or callable(grad_func)):
            raise MXNetAssertionError("bad grad_func.", expected="a function", got=repr(grad_func))
        self._name, self._grad_func = name, grad_func
        self._scores: Any = None
        self._labels: Any = None
        self._scores_grad: Any = None

    def _compute_output_shapes(self) -> Any:
        return [(self._output_names[0], self._data_shapes[0][1])]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Keep the scores and, for training, the labels."""
        self._scores = data_batch.data[0]
        if self.for_training if is_train is None else is_train:
            self._labels = data_batch.label[0]

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradient of the scores."""
        if out_grads is not None:
            raise MXNetAssertionError("a loss takes no out_grads.", fix="put it last in the chain")
        if not self.for_training:
            raise MXNetAssertionError("there are no gradients.", fix="bind with for_training=True")
        self._backward_impl()

    def _backward_impl(self) -> None:
        if self._grad_func is None:
            raise UnsupportedError("the loss has no gradient.", fix="pass grad_func")
        grad = self._grad_func(self._scores, self._labels)
        self._scores_grad = grad if isinstance(grad, Array) else nd.array(grad)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The scores."""
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradient of the scores."""
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]

    def install_monitor(self, mon: Any) -> None:
        """There is no executor for a monitor to watch."""
