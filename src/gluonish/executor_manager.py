"""Executors on several devices, as programs from before ``Module`` drove them."""

from __future__ import annotations

import collections
import logging
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._module import batches, group

__all__ = ["DataParallelExecutorGroup", "DataParallelExecutorManager"]

_split_input_slice = batches.slices


def _check_arguments(symbol: sym.Symbol) -> None:
    names = collections.Counter([*symbol.list_arguments(), *symbol.list_auxiliary_states()])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise MXNetValueError("some variables have the same name.", got=repeated)


def _load_general(data: Sequence[Any], targets: Sequence[Any]) -> None:
    for source, target in zip(data, targets, strict=False):
        for part, array in target if isinstance(target, list) else [(slice(None), target)]:
            source[part].copyto(array)


def _load_data(batch: Any, targets: Sequence[Any]) -> None:
    _load_general(batch.data, targets)


def _load_label(batch: Any, targets: Sequence[Any]) -> None:
    _load_general(batch.label, targets)


class DataParallelExecutorGroup(group.DataParallelExecutorGroup):
    """An executor for training on each device, which is given a batch before it runs.

    Args:
        slices: each device's samples.
        train_data: an iterator or a batch, for its ``provide_data`` and ``provide_label``.
        shared_group: a group whose parameters this one uses too.
    """

    def __init__(
        self,
        sym: sym.Symbol,
        arg_names: Sequence[str],
        param_names: Sequence[str],
        ctx: Sequence[Any],
        slices: Sequence[slice],
        train_data: Any,
        shared_group: DataParallelExecutorGroup | None = None,
    ) -> None:
        _check_arguments(sym)
        loads = [part.stop - part.start for part in slices]
        shapes = train_data.provide_data, train_data.provide_label
        names = [name for name in arg_names if name in param_names]
        super().__init__(sym, ctx, loads, *shapes, names, True, False, shared_group)

    def load_data_batch(self, data_batch: Any) -> None:
        """Copy each device's share of a batch into its executor."""
        self.load(data_batch)

    def forward(self, is_train: bool = False) -> None:  # type: ignore[override]
        """Run on the batch that was loaded."""
        for executor in self.execs:
            executor.forward(is_train=is_train)

    def update_metric(self, metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the latest outputs and these labels, a list by device if ``pre_sliced``, to a metric."""
        super().update_metric(metric, labels, pre_sliced)


@versioned
class DataParallelExecutorManager:
    """Divides batches among devices, and runs a Symbol forward and backward on each.

    Args:
        train_data: an iterator, for its shapes.
        work_load_list: how much of a batch each device gets, in proportion to the others.
        sym_gen: gives the Symbol for a batch's ``bucket_key``. ``symbol`` is the default bucket's.
    """

    def __init__(
        self,
        symbol: sym.Symbol,
        ctx: Sequence[Any],
        train_data: Any,
        arg_names: Sequence[str],
        param_names: Sequence[str],
        aux_names: Sequence[str],
        work_load_list: Sequence[float] | None = None,
        logger: Any = None,
        sym_gen: Callable[[Any], sym.Symbol] | None = None,
    ) -> None:
        (logger or logging).info("Start training with %s", ctx)
        loads = work_load_list or [1] * len(ctx)
        if len(loads) != len(ctx):
            expected = f"a number for each of {len(ctx)} devices"
            raise MXNetAssertionError("bad work_load_list.", expected=expected, got=loads)
        self.symbol, self.sym_gen, self.ctx = symbol, sym_gen, ctx
        self.arg_names, self.param_names, self.aux_names = arg_names, param_names, aux_names
        self.slices = batches.slices(train_data.batch_size, loads)
        self.execgrp = self.curr_execgrp = self._bound(symbol, train_data, None)
        self.execgrp_bucket = {getattr(train_data, "default_bucket_key", None): self.execgrp}
        self._monitor: Any = None

    def _bound(self, symbol: sym.Symbol, shapes: Any, shared: Any) -> DataParallelExecutorGroup:
        names = symbol.list_arguments(), self.param_names
        return DataParallelExecutorGroup(symbol, *names, self.ctx, self.slices, shapes, shared)

    @property
    def param_arrays(self) -> list[list[Any]]:
        """Each parameter's arrays, by device."""
        return self.execgrp.param_arrays

    @property
    def grad_arrays(self) -> list[list[Any]]:
        """Each parameter's gradients, by device."""
        return self.execgrp.grad_arrays

    @property
    def aux_arrays(self) -> list[list[Any]]:
        """Each auxiliary state's arrays, by device."""
        return self.execgrp.aux_arrays

    def install_monitor(self, monitor: Any) -> None:
        """Let a ``Monitor`` watch every executor."""
        self._monitor = monitor
        for executors in self.execgrp_bucket.values():
            executors.install_monitor(monitor)

    def set_params(self, arg_params: Mapping[str, Any], aux_params: Mapping[str, Any]) -> None:
        """Copy these arrays to every device."""
        self.execgrp.set_params(arg_params, aux_params)

    def copy_to(
        self, arg_params: MutableMapping[str, Any], aux_params: MutableMapping[str, Any]
    ) -> None:
        """Write the mean of each parameter's copies into the array of its name."""
        self.execgrp.get_params(arg_params, aux_params)

    def load_data_batch(self, data_batch: Any) -> None:
        """Copy a batch into the executors of its bucket."""
        if self.sym_gen is not None:
            buckets, key = self.execgrp_bucket, data_batch.bucket_key
            if key not in buckets:
                buckets[key] = self._bound(self.sym_gen(key), data_batch, self.execgrp)
                if self._monitor is not None:
                    buckets[key].install_monitor(self._monitor)
            self.curr_execgrp = buckets[key]
        self.curr_execgrp.load_data_batch(data_batch)

    def forward(self, is_train: bool = False) -> None:
        """Run on the batch that was loaded."""
        self.curr_execgrp.forward(is_train)

    def backward(self) -> None:
        """Compute the gradients of the latest forward pass."""
        self.curr_execgrp.backward()

    def update_metric(self, metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the latest outputs and these labels, a list by device if ``pre_sliced``, to a metric."""
        self.curr_execgrp.update_metric(metric, labels, pre_sliced)
