"""Checking and reading the metrics that an ``Estimator`` and its handlers are given."""

from __future__ import annotations

import math
import numbers
import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetValueError, users_stack_level
from gluonish.gluon import metric as metrics

__all__: list[str] = []

_RISING = re.compile(
    r"acc|f1|fbeta|mcc|pcc|pearson|cos_sim|precision|recall|score|bleu|psnr|ssim|dice"
    r"|(?<![a-z])(auc|m?ap|m?iou|r2)(?![a-z])"
)


def _check_metrics(given: Any) -> list[metrics.EvalMetric]:
    """A flat list from None, a metric, a composite one, or a list of those."""
    if isinstance(given, metrics.CompositeEvalMetric):
        given = given.metrics
    if isinstance(given, list | tuple):
        return [metric for item in given for metric in _check_metrics(item)]
    if not isinstance(given, metrics.EvalMetric | None):
        raise MXNetValueError(
            "bad metrics.",
            expected="a metric or a list of them",
            got=repr(given),
            fix="pass instances, such as gluon.metric.Accuracy()",
        )
    return [] if given is None else [given]


def _without_phase(name: str) -> str:
    """A metric's name without the first word that an Estimator gives it."""
    return name.removeprefix("training ").removeprefix("validation ")


def _readings(given: Iterable[metrics.EvalMetric]) -> list[tuple[str, Any]]:
    """Each name with its value. This waits for the device."""
    pairs = (pair for metric in given for pair in metric.get_name_value())
    return [(name, x.item() if getattr(x, "size", 0) == 1 else x) for name, x in pairs]


def _numbers(given: Iterable[metrics.EvalMetric]) -> list[tuple[str, float]]:
    """The readings that are single numbers."""
    return [(name, float(x)) for name, x in _readings(given) if isinstance(x, numbers.Real)]


def _direction(monitor: Any, mode: str) -> np.ufunc:
    """The comparison that holds when its first argument is the better value of ``monitor``."""
    if not isinstance(monitor, metrics.EvalMetric) or isinstance(monitor.get()[0], list):
        raise MXNetValueError(
            "bad monitor.",
            expected="a metric with one value",
            got=repr(monitor),
            fix="pass one of estimator.val_metrics or estimator.train_metrics",
        )
    if mode in ("min", "max"):
        return np.greater if mode == "max" else np.less
    if mode != "auto":
        message = f"the mode {mode!r} is none of 'min', 'max' and 'auto', and is taken for 'auto'"
        warnings.warn(message, RuntimeWarning, stacklevel=users_stack_level())
    name = f"{type(monitor).__name__} {monitor.name}".lower()
    falls = isinstance(monitor, metrics.Loss) or "loss" in name or "error" in name
    return np.greater if _RISING.search(name) and not falls else np.less


def _worst(is_better: np.ufunc) -> float:
    return -math.inf if is_better is np.greater else math.inf


def _monitored(monitor: metrics.EvalMetric) -> float:
    """The value of ``monitor``, with a warning if that is NaN."""
    name, value = monitor.get()
    if math.isnan(value := float(value)):
        warnings.warn(
            f"{name} is NaN, so it cannot be compared. Monitor one of estimator.train_metrics, or "
            "one of estimator.val_metrics and pass val_data; else the training has diverged.",
            RuntimeWarning,
            stacklevel=2,
        )
    return value
