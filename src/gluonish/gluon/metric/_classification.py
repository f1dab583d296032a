"""Metrics of predicted classes."""

from __future__ import annotations

from typing import Any

from gluonish._ops import metrics as ops
from gluonish.gluon.metric._base import EvalMetric, Names, alias, batches


@alias("acc")
class Accuracy(EvalMetric):
    """The share of predictions that name the label's class.

    Predictions are scores along ``axis``, or class numbers if they have the labels' shape.
    """

    def __init__(
        self,
        axis: int = 1,
        name: str = "accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis, has_global_stats=True)
        self.axis = axis

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            self._tally(ops.accuracy, label, pred, axis=self.axis)
