"""A chain of modules, each of which takes the outputs of the one before."""

from __future__ import annotations

import copy
import logging
from collections.abc import Mapping, Sequence
from typing import Any, Self

from gluonish import io
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._module.loops import PLAIN_SGD, SMALL_WEIGHTS, BaseModule


class SequentialModule(BaseModule):
    """Runs modules one after another, and passes the gradients back. Each has its own optimizer."""

    META_TAKE_LABELS = "take_labels"
    META_AUTO_WIRING = "auto_wiring"

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._modules: list[Any] = []
        self._metas: list[dict[str, bool]] = []
        self._label_shapes: Any = None

    def add(self, module: BaseModule, **kwargs: bool) -> Self:
        """Append a module, after which the chain must be bound again, and return the chain.

        Args:
            kwargs: ``take_labels=True`` gives it the batch's labels, and ``auto_wiring=True`` the
                earlier module's outputs under the names of its own data.
        """
        known = [self.META_TAKE_LABELS, self.META_AUTO_WIRING]
        if unknown := [name for name in kwargs if name not in known]:
            raise MXNetAssertionError("add() got an unknown option.", expected=known, got=unknown)
        self._modules.append(module)
        self._metas.append(kwargs)
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    def _takers(self) -> list[Any]:
        pairs = zip(self._modules, self._metas, strict=True)
        return [module for module, options in pairs if options.get(self.META_TAKE_LABELS)]

    @property
    def data_names(self) -> list[str]:
        """The names of the first module's data."""
        return self._modules[0].data_names if self._modules else []

    @property
    def output_names(self) -> list[str]:
        """The names of the last module's outputs."""
        return self._modules[-1].output_names if self._modules else []

    @property
    def data_shapes(self) -> Any:
        """The descriptions of the first module's data."""
        self._require(parameters=False)
        return self._modules[0].data_shapes

    @property
    def label_shapes(self) -> Any:
        """The descriptions of the labels, or None if no module takes them."""
        self._require(parameters=False)
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, Any]]:
        """The name and shape of each of the last module's outputs."""
        self._require(parameters=False)
        return self._modules[-1].output_shapes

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
        """Bind the first module to these shapes, and each other to the outputs before it."""
        if self._stays_bound(force_rebind):
            return
        if not self._modules:
            raise MXNetAssertionError("the chain is empty.", fix="call add() first")
        if shared_module is not None:
            problem = "a chain cannot share parameters."
            raise MXNetAssertionError(problem, fix="bind its modules with shared_module")
        for position, (module, options) in enumerate(zip(self._modules, self._metas, strict=True)):
            if options.get(self.META_AUTO_WIRING):
                data_shapes = _renamed(data_shapes, module.data_names)
            module.bind(
                data_shapes=data_shapes,
                label_shapes=label_shapes if options.get(self.META_TAKE_LABELS) else None,
                for_training=for_training,
                inputs_need_grad=inputs_need_grad or (for_training and position > 0),
                force_rebind=force_rebind,
                shared_module=None,
                grad_req=grad_req,
            )
            data_shapes = module.output_shapes
        self._label_shapes = label_shapes if self._takers() else None
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def init_params(
        self,
        initializer: Any = SMALL_WEIGHTS,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Initialize every module's parameters. No two may have the same name."""
        if self.params_initialized and not force_init:
            return
        self._require(parameters=False)
        owners: dict[str, int] = {}
        for position, module in enumerate(self._modules):
            module.init_params(
                initializer=initializer,
                arg_params=arg_params,
                aux_params=aux_params,
                allow_missing=allow_missing,
                force_init=force_init,
                allow_extra=allow_extra,
            )
            for name in (name for part in module.get_params() for name in part):
                if owners.setdefault(name, position) != position:
                    problem = f"modules {owners[name]} and {position} both have a parameter {name}."
                    raise MXNetAssertionError(problem, fix="name their layers differently")
        self.params_initialized = True

    def get_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments and the auxiliary states of all modules, by name."""
        self._require()
        arguments, states = {}, {}
        for own_arguments, own_states in (module.get_params() for module in self._modules):
            arguments.update(own_arguments)
            states.update(own_states)
        return arguments, states

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = PLAIN_SGD,
        force_init: bool = False,
    ) -> None:
        """Give every module an optimizer, as ``Module.init_optimizer`` does."""
        if self._keeps_optimizer(force_init):
            return
        for module in self._modules:
            module.init_optimizer(
                kvstore=kvstore,
                optimizer=optimizer,
                optimizer_params=optimizer_params,
                force_init=force_init,
            )
        self.optimizer_initialized = True

    def install_monitor(self, mon: Any) -> None:
        """Let a ``Monitor`` watch every module."""
        for module in self._modules:
            module.install_monitor(mon)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run each module on the outputs of the one before, and on the batch's labels."""
        self._require()
        batch, earlier = copy.copy(data_batch), None
        for module in self._modules:
            if earlier is not None:
                batch.data = earlier.get_outputs()
                shapes = [x.shape for x in batch.data]
                batch.provide_data = list(map(io.DataDesc, module.data_names, shapes))
            module.forward(batch, is_train=is_train)
            earlier = module

    def backward(self, out_grads: Any = None) -> None:
        """Compute every module's gradients, from the last to the first."""
        self._require()
        for module in self._modules[:0:-1]:
            module.backward(out_grads=out_grads)
            out_grads = module.get_input_grads()
        self._modules[0].backward(out_grads=out_grads)

    def update(self) -> None:
        """Update every module's parameters."""
        self._require(optimizer=True)
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The outputs of the last module."""
        self._require()
        return self._modules[-1].get_outputs(merge_multi_context=merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the first module's data."""
        self._require()
        return self._modules[0].get_input_grads(merge_multi_context=merge_multi_context)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the outputs of each module that takes labels to a metric."""
        self._require()
        for module in self._takers():
            module.update_metric(eval_metric, labels, pre_sliced)


def _renamed(shapes: Sequence[Any], names: Sequence[str]) -> list[tuple[str, Any]]:
    if len(shapes) != len(names):
        raise MXNetAssertionError(
            "auto_wiring needs an output for each of a module's data.",
            expected=list(names),
            got=[x[0] for x in shapes],
        )
    return [(name, x[1]) for name, x in zip(names, shapes, strict=True)]
