"""Metrics of predicted quantities."""

from __future__ import annotations

import math
from typing import Any

import numpy as onp

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetValueError
from gluonish._ops import metrics as ops
from gluonish.gluon.metric._base import (
    EvalMetric,
    Names,
    PooledMetric,
    alias,
    as_dense,
    averages_updates,
    batches,
    listed,
    register,
)


class _MeanError(EvalMetric):
    _squared = _root = False

    def __init__(self, name: str, output_names: Names, label_names: Names) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._per_update = is_legacy()

    def update(self, labels: Any, preds: Any) -> None:
        attrs: Any = {"squared": self._squared, "root": self._root, "per_update": self._per_update}
        for label, pred in batches(labels, preds):
            self._tally(ops.mean_error, label, pred, **attrs)


@register
class MAE(_MeanError):
    """The mean absolute error over all samples; in 1.9, the mean of the updates' values.

    It is ``mean(abs(label - pred))``.

    Shape:
        Labels and predictions ``(batch, ...)``, of one shape.

    Examples:
        >>> score = metric.MAE()
        >>> score.update(np.array([1, 2]), np.array([2, 5]))
        >>> score.get()
        ('mae', 2.0)
    """

    def __init__(
        self, name: str = "mae", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@register
class MSE(_MeanError):
    """The mean squared error over all samples; in 1.9, the mean of the updates' values.

    It is ``mean((label - pred) ** 2)``.

    Shape:
        Labels and predictions ``(batch, ...)``, of one shape.

    Examples:
        >>> score = metric.MSE()
        >>> score.update(np.array([1, 2]), np.array([2, 5]))
        >>> score.get()
        ('mse', 5.0)
    """

    _squared = True

    def __init__(
        self, name: str = "mse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@register
class RMSE(MSE):
    """The root of the mean squared error over all samples; in 1.9, the mean of the updates' roots.

    It is ``sqrt(mean((label - pred) ** 2))``.

    Shape:
        Labels and predictions ``(batch, ...)``, of one shape.

    Examples:
        >>> score = metric.RMSE()
        >>> score.update(np.array([1, 2]), np.array([2, 5]))
        >>> score.get()
        ('rmse', 2.23606797749979)
    """

    _root = True

    def __init__(
        self, name: str = "rmse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _value(self, total: Any, count: Any) -> Any:
        mean = super()._value(total, count)
        return mean if self._per_update else math.sqrt(mean)


@register
class MeanPairwiseDistance(EvalMetric):
    """The mean ``p``-norm of the difference between a sample's label and its prediction.

    Args:
        p: the power of the norm.

    Shape:
        Labels and predictions ``(batch, ...)``, of one shape.

    Examples:
        >>> score = metric.MeanPairwiseDistance()
        >>> score.update(np.array([[0, 0]]), np.array([[3, 4]]))
        >>> score.get()
        ('mpd', 5.0)
    """

    def __init__(
        self, name: str = "mpd", output_names: Names = None, label_names: Names = None, p: float = 2
    ) -> None:
        if not p > 0:
            raise MXNetValueError("bad p.", expected="a positive number", got=p)
        super().__init__(name, output_names, label_names, p=p, has_global_stats=True)
        self.p = p

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            self._tally(ops.pairwise_distance, label, pred, p=self.p)


@register
class MeanCosineSimilarity(EvalMetric):
    """The mean cosine between label and prediction, as vectors along the last axis.

    Args:
        eps: the least product of their lengths.

    Shape:
        Labels and predictions ``(batch, ...)``, of one shape.

    Examples:
        >>> score = metric.MeanCosineSimilarity()
        >>> score.update(np.array([[1, 0]]), np.array([[3, 4]]))
        >>> score.get()
        ('cos_sim', 0.6)
    """

    def __init__(
        self,
        name: str = "cos_sim",
        output_names: Names = None,
        label_names: Names = None,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps, has_global_stats=True)
        self.eps = eps

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            self._tally(ops.cosine_similarity, label, pred, self.eps)


@alias("pearsonr")
class PearsonCorrelation(PooledMetric):
    """Pearson's correlation between all labels and all predictions.

    Args:
        average: ``"micro"`` pools all samples; ``"macro"``, 1.9's default, averages the updates.

    Shape:
        Labels and predictions ``(batch, ...)``, of one shape.

    Examples:
        >>> score = metric.PearsonCorrelation()
        >>> score.update(np.array([1, 2, 3]), np.array([1, 3, 2]))
        >>> score.get()
        ('pearsonr', 0.5)
    """

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str | None = None,
    ) -> None:
        super().__init__(name, output_names, label_names, average=average, has_global_stats=True)
        self._per_update = averages_updates(average)
        self.average = "macro" if self._per_update else "micro"

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            if as_dense(pred).size:  # the mean of nothing would spoil the totals
                self._tally(ops.pearson, label, pred, size=8)

    def _merge(self, a: Any, b: Any) -> Any:
        return onp.array(ops.merged_moments(a, b))

    def _sum_and_count(self, totals: onp.ndarray) -> tuple[Any, int]:
        summed, updates, *_, xx, yy, xy = totals.tolist()
        pooled = xy / math.sqrt(xx * yy) if xx * yy else math.nan
        return summed if self._per_update else pooled * updates, int(updates)


@register
class Loss(EvalMetric):
    """The mean of all elements of the predictions, which are losses. The labels may be None.

    Shape:
        Predictions of any shape.

    Examples:
        >>> score = metric.Loss()
        >>> score.update(None, np.array([1, 2]))
        >>> score.get()
        ('loss', 1.5)
    """

    def __init__(
        self, name: str = "loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, _: Any, preds: Any) -> None:
        for pred in listed(preds):
            self._tally(ops.sum_and_count, None, pred, None)


@register
class Torch(Loss):
    """``Loss`` under another name.

    Shape:
        Predictions of any shape.

    Examples:
        >>> score = metric.Torch()
        >>> score.update(None, np.array([1, 2]))
        >>> score.get()
        ('torch', 1.5)
    """

    def __init__(
        self, name: str = "torch", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """``Loss`` under another name.

    Shape:
        Predictions of any shape.

    Examples:
        >>> score = metric.Caffe()
        >>> score.update(None, np.array([1, 2]))
        >>> score.get()
        ('caffe', 1.5)
    """

    def __init__(
        self, name: str = "caffe", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)
