"""Stochastic variance-reduced gradient (Johnson and Zhang, 2013)."""

from __future__ import annotations

import logging
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from gluonish import ndarray as nd, symbol as sym
from gluonish._core.base.errors import MXNetAssertionError, MXNetTypeError, MXNetValueError
from gluonish._core.runtime.device import CPU
from gluonish._module.module import Module

__all__ = ["SVRGModule"]


class SVRGModule(Module):
    """A Module that corrects each batch's gradient by those at a snapshot of the weights.

    It updates from ``g(w) - g(snapshot) + mean of g(snapshot) over all batches``. The other
    arguments are those of ``Module``.

    Args:
        update_freq: how many epochs of ``fit`` pass between snapshots.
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
        update_freq: int | None = None,
    ) -> None:
        is_whole = isinstance(update_freq, numbers.Integral)
        if not is_whole or update_freq <= 0:  # type: ignore[operator]
            error = MXNetValueError if is_whole else MXNetTypeError
            raise error(
                "bad update_freq.", expected="a whole number above 0", got=repr(update_freq)
            )
        inputs = symbol, data_names, label_names, logger, context, work_load_list
        options = fixed_param_names, state_names, group2ctxs, compression_params
        super().__init__(*inputs, *options)
        self.update_freq: Any = update_freq
        self._mod_aux = Module(*inputs, *options)  # runs on the snapshot
        self._param_dict: list[dict[str, Any]] = []  # each device's mean gradients there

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
        """Bind as ``Module`` does, and for training once more, for the snapshot."""
        arguments = data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind
        super().bind(*arguments, shared_module, grad_req)
        if for_training:
            self._mod_aux.bind(*arguments, None, grad_req)

    def reshape(
        self, data_shapes: Sequence[Any], label_shapes: Sequence[Any] | None = None
    ) -> None:
        """Take batches of these shapes from now on, also for the snapshot."""
        super().reshape(data_shapes, label_shapes)
        if self._mod_aux.binded:
            self._mod_aux.reshape(data_shapes, label_shapes)

    def update_full_grads(self, train_data: Any) -> None:
        """Take a snapshot of the weights, and the mean of its gradients over an iterator."""
        snapshot, count = self._mod_aux, 0.0
        snapshot.set_params(*self.get_params())
        totals = [
            {name: nd.zeros(x.shape, x.device, x.dtype) for name, x in grads.items()}
            for grads in _gradients(snapshot)
        ]
        train_data.reset()
        for batch in train_data:
            snapshot.forward_backward(batch)
            for total, grads in zip(totals, _gradients(snapshot), strict=True):
                for name, grad in grads.items():
                    total[name] += grad
            count += 1 - (batch.pad or 0) / snapshot._exec_group.batch_size
        if not count:
            raise MXNetValueError("the iterator has no batches.")
        self._param_dict = [{name: x / count for name, x in total.items()} for total in totals]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run on a batch; for training, on the snapshot too."""
        super().forward(data_batch, is_train)
        if self._param_dict and (self.for_training if is_train is None else is_train):
            self._mod_aux.forward(data_batch, is_train=True)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients at the weights and at the snapshot."""
        super().backward(out_grads)
        if self._param_dict:
            self._mod_aux.backward(out_grads)

    def update(self) -> None:
        """Correct the gradients, and update from them."""
        if not self._param_dict:
            raise MXNetAssertionError("there is no snapshot.", fix="call update_full_grads() first")
        self._update_svrg_gradients()
        super().update()

    def _update_svrg_gradients(self) -> None:
        by_device = zip(_gradients(self), _gradients(self._mod_aux), self._param_dict, strict=True)
        for grads, at_snapshot, means in by_device:
            for name, grad in grads.items():
                self._svrg_grads_update_rule(grad, at_snapshot[name], means[name]).copyto(grad)

    def _svrg_grads_update_rule(self, grad: Any, at_snapshot: Any, mean: Any) -> Any:
        return grad - at_snapshot + mean

    def _begin_epoch(self, epoch: int, train_data: Any) -> None:
        if epoch % self.update_freq == 0 or not self._param_dict:
            self.update_full_grads(train_data)
            train_data.reset()


def _gradients(module: Module) -> list[dict[str, Any]]:
    """Each device's gradients of the learnt parameters, by name."""
    group = module._exec_group
    pairs = list(zip(group.param_names, group.grad_arrays, strict=True))
    devices = range(len(group.execs))
    return [{name: x[i] for name, x in pairs if x[i] is not None} for i in devices]
