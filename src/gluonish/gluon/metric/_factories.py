"""Metrics made from names, functions and other metrics."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, UnsupportedError
from gluonish._core.base.state import scope
from gluonish._core.tracing.array import Array
from gluonish._ops import metrics as ops
from gluonish.gluon.metric._base import (
    REGISTRY,
    EvalMetric,
    Names,
    alias,
    as_dense,
    batches,
    chosen,
    listed,
    register,
)


def create(metric: Any, *args: Any, **kwargs: Any) -> EvalMetric:
    """A metric from its name, a function, a ``get_config()`` or its JSON, or a list of these.

    Other arguments go to its constructor. A metric is returned as it is.
    """
    if isinstance(metric, str) and metric.startswith("{"):
        metric = json.loads(metric)
    if isinstance(metric, Mapping):
        return create(*args, **{**metric, **kwargs})
    if isinstance(metric, list | tuple):
        return CompositeEvalMetric([create(part, *args, **kwargs) for part in metric])
    if isinstance(metric, type) and issubclass(metric, EvalMetric):
        return metric(*args, **kwargs)
    if callable(metric) and not isinstance(metric, EvalMetric):
        return CustomMetric(metric, *args, **kwargs)
    if not isinstance(metric, str | EvalMetric):
        expected = "a metric, its name, a function of (label, pred), or a list of these"
        raise MXNetAssertionError("bad metric.", expected=expected, got=repr(metric))
    return REGISTRY.create(metric, *args, **kwargs)


@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together. ``get`` gives a list of names and one of values.

    Args:
        metrics: a list of metrics or of their names; ``add`` appends more.

    Shape:
        As its metrics have it.

    Examples:
        >>> score = metric.CompositeEvalMetric(["mae", "mse"])
        >>> score.update(np.array([1, 2]), np.array([2, 5]))
        >>> score.get()
        (['mae', 'mse'], [2.0, 5.0])
    """

    def __init__(
        self,
        metrics: Iterable[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []  # filled afterwards, so that they keep their totals
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics += map(create, metrics or ())

    def add(self, metric: Any) -> None:
        """Append a metric, given as for ``create``."""
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        """The metric at ``index``."""
        if not -len(self.metrics) <= index < len(self.metrics):
            expected = f"an index below {len(self.metrics)}"
            raise MXNetValueError("there is no such metric.", expected=expected, got=index)
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        labels, preds = _among(labels, self.label_names), _among(preds, self.output_names)
        for metric in self.metrics:
            metric.update_dict(labels, preds)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[list[Any], list[Any]]:
        return _unzipped([pair for metric in self.metrics for pair in metric.get_name_value()])

    def get_global(self) -> tuple[list[Any], list[Any]]:
        return _unzipped([pair for part in self.metrics for pair in part.get_global_name_value()])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "metrics": [part.get_config() for part in self.metrics]}


def _among(arrays: Mapping[str, Any], names: Names) -> dict[str, Any]:
    return chosen(arrays, None if names is None else [name for name in arrays if name in names])


def _unzipped(pairs: list[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    return [name for name, _ in pairs], [value for _, value in pairs]


@register
class CustomMetric(EvalMetric):
    """The mean of ``feval(label, pred)``, which returns a value or a ``(sum, count)``.

    ``feval`` gets ``np`` arrays, or NumPy's in 1.9.

    Args:
        feval: that function.
        name: by default the function's.
        allow_extra_outputs: let there be more arrays of predictions than of labels.

    Shape:
        As the function has it.

    Examples:
        >>> score = metric.CustomMetric(lambda label, pred: abs(label - pred).max(), "worst")
        >>> score.update(np.array([1, 2]), np.array([2, 5]))
        >>> score.get()
        ('worst', 3.0)
    """

    def __init__(
        self,
        feval: Callable[[Any, Any], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({name})" if "<" in name else name
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs
        self._in_numpy = is_legacy()

    def update(self, labels: Any, preds: Any) -> None:
        if self._allow_extra_outputs:
            preds = listed(preds)[: len(listed(labels))]
        with scope(recording=False):
            for label, pred in batches(labels, preds):
                pred = as_dense(pred)
                pair = as_dense(label, pred.device), pred
                result = self._feval(
                    *(x.asnumpy() if self._in_numpy else x.as_np_ndarray() for x in pair)
                )
                total, count = result if isinstance(result, tuple) else (result, 1)
                if isinstance(total, Array) and total._type.size == 1 and isinstance(count, int):
                    self._tally(ops.sum_and_count, None, total, count)
                else:
                    self._add(total, count)

    def get_config(self) -> dict[str, Any]:
        raise UnsupportedError("a CustomMetric holds a function, so it has no config.")


def np(
    numpy_feval: Callable[[Any, Any], Any],
    name: str | None = None,
    allow_extra_outputs: bool = False,
) -> CustomMetric:
    """A ``CustomMetric`` whose function gets NumPy arrays, so that each update waits for them."""
    metric = CustomMetric(numpy_feval, name, allow_extra_outputs)
    metric._in_numpy = True
    return metric
