"""Metrics. ``update(labels, preds)`` adds to totals on the device, and only ``get()`` waits."""

from gluonish.gluon.metric._base import EvalMetric, alias, check_label_shapes, register
from gluonish.gluon.metric._classification import Accuracy

__all__ = ["Accuracy", "EvalMetric", "alias", "check_label_shapes", "register"]
