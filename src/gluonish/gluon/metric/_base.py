"""The base of metrics, which keeps totals on the device until somebody asks for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as onp

from gluonish._arrays.base import zeros_now
from gluonish._core.base.class_registry import ClassRegistry
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import scope
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import Device, current_device
from gluonish._core.tracing.array import Array, adopt
from gluonish._core.tracing.dispatch import invoke

C = TypeVar("C", bound=type)
Names = Sequence[str] | None
_FLOAT32, _FLOAT64 = onp.dtype("float32"), onp.dtype("float64")
_MOST_PENDING = 1024


def check_label_shapes(
    labels: Any, preds: Any, wrap: bool = False, shape: bool = False
) -> tuple[Any, Any]:
    """Check that labels and predictions have one length, or with ``shape`` one shape; return them.

    With ``wrap``, a bare array comes back in a list.
    """
    sizes = (labels.shape, preds.shape) if shape else (len(labels), len(preds))
    if sizes[0] != sizes[1]:
        raise MXNetValueError(
            f"the labels and the predictions differ in {'shape' if shape else 'number'}.",
            got=f"{sizes[0]} and {sizes[1]}",
        )
    return (listed(labels), listed(preds)) if wrap else (labels, preds)


def listed(arrays: Any) -> Any:
    """A bare array in a list; several as they are."""
    return [arrays] if hasattr(arrays, "shape") else arrays


def as_dense(x: Any, device: Device | None = None) -> Any:
    """A dense array on ``device``, from any array or nest of numbers."""
    if not isinstance(x, Array):
        return adopt(onp.array(x), device or current_device())
    array: Any = x._dense()
    return array if device is None or array.device is device else array.to_device(device)


def batches(labels: Any, preds: Any) -> Iterator[tuple[Any, Any]]:
    """Each array of labels with its predictions."""
    return zip(*check_label_shapes(listed(labels), listed(preds)), strict=True)


class Total:
    """An attribute that takes in what is still on the device before it is read or set."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, metric: Any, owner: type | None = None) -> Any:
        if metric is None:
            return self
        metric._settle()
        if self._name not in vars(metric):
            raise AttributeError(f"{type(metric).__name__} has no {self._name}: call reset()")
        value: Any = vars(metric)[self._name]
        if isinstance(value, Array) and value._type.size == 1:  # a subclass added an array
            value = vars(metric)[self._name] = as_dense(value)._host().item()
        return value

    def __set__(self, metric: Any, value: Any) -> None:
        metric._settle()
        vars(metric)[self._name] = value


@versioned
class EvalMetric:
    """The base of metrics. A subclass's ``update`` adds to ``sum_metric`` and ``num_inst``.

    Args:
        kwargs: a subclass's own arguments, for ``get_config``.

    Shape:
        ``update`` takes an array of labels and one of predictions, or a list of each.

    Examples:
        >>> class Misses(metric.EvalMetric):
        ...     def update(self, labels, preds):
        ...         self.sum_metric += int((labels != preds).sum())
        ...         self.num_inst += len(labels)
        >>> score = Misses("misses")
        >>> score.update(np.array([1, 2]), np.array([1, 5]))
        >>> score.get()
        ('misses', 0.5)
    """

    sum_metric, num_inst = Total(), Total()
    global_sum_metric, global_num_inst = Total(), Total()  # what ``reset_local`` leaves alone
    _pending: Any = None  # totals that have not been read yet, by device or by batch

    def __init__(
        self, name: Any, output_names: Names = None, label_names: Names = None, **kwargs: Any
    ) -> None:
        self.name = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return vars(self)

    def get_config(self) -> dict[str, Any]:
        """The arguments from which ``create(**config)`` makes this metric again."""
        return {
            **self._kwargs,
            "metric": type(self).__name__,
            "name": self.name,
            "output_names": self.output_names,
            "label_names": self.label_names,
        }

    def update(self, labels: Any, preds: Any) -> None:
        """Take in a batch: an array of labels and one of predictions, or a list of each."""
        raise NotImplementedError(f"{type(self).__name__} must define update(self, labels, preds)")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """Take in a batch whose labels and predictions have names."""
        self.update(
            list(chosen(label, self.label_names).values()),
            list(chosen(pred, self.output_names).values()),
        )

    def reset(self) -> None:
        """Forget every batch."""
        self._pending = None
        self.num_inst, self.sum_metric = 0, 0.0
        self.global_num_inst, self.global_sum_metric = 0, 0.0

    def reset_local(self) -> None:
        """Start ``get`` afresh, while ``get_global`` goes on counting."""
        self.num_inst, self.sum_metric = 0, 0.0

    def get(self) -> tuple[Any, Any]:
        """The name and the value, which is NaN before any batch. This waits for the device."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """Like ``get``, over all batches since ``reset``, whatever ``reset_local`` has cleared."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[Any, Any]]:
        """What ``get`` gives, as a list of ``(name, value)``."""
        return _zipped(*self.get())

    def get_global_name_value(self) -> list[tuple[Any, Any]]:
        """What ``get_global`` gives, as a list of ``(name, value)``."""
        return _zipped(*self.get_global())

    def _value(self, total: Any, count: Any) -> Any:
        return total / count if count else float("nan")

    def _tally(
        self, op: Op, label: Any, pred: Any, *numbers: Any, size: int = 2, **attrs: Any
    ) -> None:
        """Add a batch to the ``size`` totals on the device of ``pred``, without reading a value."""
        with scope(recording=False):
            pred = as_dense(pred)
            device = pred.device
            label = None if label is None else as_dense(label, device)
            numbers = tuple(as_dense(x, device) if isinstance(x, Array) else x for x in numbers)
            self._pending = pending = self._pending or {}
            # Accelerators are slow in float64, or lack it. In float32 each batch needs its own totals.
            is_wide = pred._type.physical.platform == "cpu" or pred.dtype == _FLOAT64
            key, dtype = (device, _FLOAT64) if is_wide else (len(pending), _FLOAT32)
            totals = pending.get(key)
            if totals is None:
                totals = zeros_now(Array._frontends["np"], (size,), dtype, device)
            pending[key] = invoke(op, totals, label, pred, *numbers, **attrs)
        if len(pending) >= _MOST_PENDING:
            self._settle()

    def _settle(self) -> None:
        if self._pending:
            for totals in self._pending.values():
                self._check(totals._host())  # a fault stays, so no later value leaves the batch out
            pending, self._pending = self._pending, None
            for totals in pending.values():
                self._absorb(totals._host().astype(_FLOAT64, copy=False))

    def _check(self, totals: onp.ndarray) -> None:
        """Raise for bad labels, which ``update`` only counts since it reads no value."""

    def _absorb(self, totals: onp.ndarray) -> None:
        """Take in the totals that were kept on one device."""
        self._add(float(totals[0]), int(totals[1]))

    def _add(self, total: Any, count: int) -> None:
        self.sum_metric += total
        self.num_inst += count
        # A subclass with a ``reset`` of its own may never have set these.
        self.global_sum_metric = getattr(self, "global_sum_metric", 0.0) + total
        self.global_num_inst = getattr(self, "global_num_inst", 0) + count


class PooledMetric(EvalMetric):
    """A metric that is a function of statistics over all batches, and not a mean of anything."""

    _local: Any = None  # the statistics since ``reset_local``, or None before any batch
    _global: Any = None

    def reset(self) -> None:
        super().reset()
        self._local = self._global = None

    def reset_local(self) -> None:
        super().reset_local()
        self._local = None

    def _absorb(self, totals: Any) -> None:
        self._local = totals if self._local is None else self._merge(self._local, totals)
        self._global = totals if self._global is None else self._merge(self._global, totals)
        self.sum_metric, self.num_inst = self._sum_and_count(self._local)
        self.global_sum_metric, self.global_num_inst = self._sum_and_count(self._global)

    def _merge(self, a: Any, b: Any) -> Any:
        return a + b

    def _sum_and_count(self, totals: Any) -> tuple[Any, int]:
        """A ``sum_metric`` and a ``num_inst`` whose quotient is the metric."""
        raise NotImplementedError


def averages_updates(average: str | None) -> bool:
    """Whether ``average`` asks for the mean of the updates' values, as None does in 1.9."""
    check_choice("average", average, ("micro", "macro", None))
    return is_legacy() if average is None else average == "macro"


def chosen(arrays: Mapping[str, Any], names: Names) -> dict[str, Any]:
    """The entries with these names, in their order; all of them for None."""
    return {name: arrays[name] for name in (arrays if names is None else names)}


def _zipped(names: Any, values: Any) -> list[tuple[Any, Any]]:
    names, values = (x if isinstance(x, list) else [x] for x in (names, values))
    return list(zip(names, values, strict=False))


REGISTRY = ClassRegistry(EvalMetric, "metric", MXNetAssertionError)


def register(klass: C, name: str | None = None) -> C:
    """Let ``create`` make a subclass of ``EvalMetric`` from its name in any case, or from ``name``."""
    return REGISTRY.register(klass, *([name] if name else []))


def alias(*aliases: str) -> Callable[[C], C]:
    """A class decorator that registers a metric under more names."""
    return lambda klass: REGISTRY.register(klass, *aliases)
