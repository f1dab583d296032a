"""Metrics of predicted classes."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as onp

from gluonish._core.base.dialect import is_legacy, legacy_order
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetIndexError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import metrics as ops
from gluonish.gluon.metric._base import (
    EvalMetric,
    Names,
    PooledMetric,
    alias,
    as_dense,
    averages_updates,
    batches,
    register,
)
from gluonish.numpy import concatenate

_NAMES = ("name", "output_names", "label_names")
# The totals of ``ops.confusion``: four numbers, and from ``_COUNTS`` on, four counts for each class.
_BAD_LABELS, _UPDATES, _SUMMED_FSCORES, _SUMMED_CORRELATIONS, _COUNTS = range(5)

_ARGUMENTS = """
class_type: ``"binary"`` for 0/1 labels with one or two scores each, ``"multiclass"`` for class numbers,
    or ``"multilabel"`` for a 0/1 label beside every score.
threshold: the score above which a binary or multilabel prediction is positive.
average: ``"micro"`` pools the classes, ``"macro"`` averages their scores, and None gives them all. For
    two classes in 1.9, ``"macro"`` is the mean of the updates' scores.
ignore_label: samples with this label are left out.
axis: that of the classes.
from_logits: whether the predictions need a softmax first.
"""


@alias("acc")
class Accuracy(EvalMetric):
    """The share of predictions that name the label's class.

    Predictions are scores along ``axis``, or class numbers if they have the labels' shape.

    Args:
        axis: that of the classes.

    Shape:
        Labels ``(batch,)``, and scores ``(batch, classes)``.

    Examples:
        >>> score = metric.Accuracy()
        >>> score.update(np.array([0, 1, 1]), np.array([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]]))
        >>> score.get()
        ('accuracy', 0.6666666666666666)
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


@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(EvalMetric):
    """The share of samples whose label is among the ``top_k`` classes with the highest scores.

    Args:
        top_k: how many guesses count.

    Shape:
        Labels ``(batch,)``, and scores ``(batch, classes)``.

    Examples:
        >>> score = metric.TopKAccuracy(2)
        >>> score.update(np.array([0, 1]), np.array([[0.3, 0.1, 0.6], [0.3, 0.1, 0.6]]))
        >>> score.get()
        ('top_k_accuracy_2', 0.5)
    """

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if top_k <= 1:
            raise MXNetAssertionError(
                "bad top_k.", expected="2 or more", got=top_k, fix="use Accuracy for the top class"
            )
        name = f"{name.removesuffix(f'_{top_k}')}_{top_k}"  # a config has the suffix already
        super().__init__(name, output_names, label_names, top_k=top_k, has_global_stats=True)
        self.top_k = top_k

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            self._tally(ops.top_k_accuracy, label, pred, top_k=self.top_k)


@register
class BinaryAccuracy(EvalMetric):
    """The share of 0/1 labels that agree with ``pred > threshold``, which may be set for each class.

    Args:
        threshold: a number, or an array with one for each class.

    Shape:
        Labels and predictions ``(batch, ...)``, of one shape.

    Examples:
        >>> score = metric.BinaryAccuracy()
        >>> score.update(np.array([0, 1, 1]), np.array([0.2, 0.7, 0.4]))
        >>> score.get()
        ('binary_accuracy', 0.6666666666666666)
    """

    def __init__(
        self,
        name: str = "binary_accuracy",
        output_names: Names = None,
        label_names: Names = None,
        threshold: Any = 0.5,
    ) -> None:
        super().__init__(
            name, output_names, label_names, threshold=threshold, has_global_stats=True
        )
        self.threshold = threshold

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            self._tally(ops.binary_accuracy, label, pred, self.threshold)


@alias("ce")
class CrossEntropy(EvalMetric):
    """The mean of minus the log of the probability given to the label.

    Args:
        eps: the least probability; in 1.9 it is added instead.

    Shape:
        Labels ``(batch, ...)``, and probabilities ``(batch, ..., classes)``.

    Examples:
        >>> score = metric.CrossEntropy()
        >>> score.update(np.array([0]), np.array([[0.5, 0.5]]))
        >>> score.get()
        ('cross-entropy', 0.6931471805599453)
    """

    @legacy_order("eps", *_NAMES)
    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        config = {
            "eps": eps,
            "ignore_label": ignore_label,
            "axis": axis,
            "from_logits": from_logits,
        }
        super().__init__(name, output_names, label_names, **config, has_global_stats=True)
        self.eps, self.ignore_label = eps, ignore_label
        self.axis, self.from_logits = axis, from_logits
        self._adds_eps = is_legacy()

    def update(self, labels: Any, preds: Any) -> None:
        numbers = self.eps, self.ignore_label
        attrs = {"axis": self.axis, "from_logits": self.from_logits, "adds_eps": self._adds_eps}
        for label, pred in batches(labels, preds):
            self._tally(ops.cross_entropy, label, pred, *numbers, size=3, **attrs)

    def _check(self, totals: onp.ndarray) -> None:
        if totals[2]:
            raise MXNetIndexError(
                f"{self.name}: update() was given {totals[2]:.0f} label(s) out of range.",
                expected="class numbers below the number of predicted probabilities",
                fix="correct the labels, or pass ignore_label=; then call reset()",
            )


@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """The mean of ``-log(p + eps)``, where ``p`` is the probability given to the label.

    Args:
        eps: keeps the logarithm finite.

    Shape:
        Labels ``(batch, ...)``, and probabilities ``(batch, ..., classes)``.

    Examples:
        >>> score = metric.NegativeLogLikelihood()
        >>> score.update(np.array([0]), np.array([[0.5, 0.5]]))
        >>> score.get()
        ('nll-loss', 0.6931471805579453)
    """

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name=name, output_names=output_names, label_names=label_names)
        self._kwargs, self._adds_eps = {"eps": eps}, True


@register
class Perplexity(CrossEntropy):
    """The exponential of ``CrossEntropy``.

    Args:
        eps: the least probability; by default 1e-12, or 1e-10 in 1.9.

    Shape:
        Labels ``(batch, ...)``, and probabilities ``(batch, ..., classes)``.

    Examples:
        >>> score = metric.Perplexity()
        >>> score.update(np.array([0]), np.array([[0.25, 0.75]]))
        >>> score.get()
        ('perplexity', 4.0)
    """

    @legacy_order("ignore_label", "axis", *_NAMES)
    def __init__(
        self,
        eps: float | None = None,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(
            (1e-10 if is_legacy() else 1e-12) if eps is None else eps,
            ignore_label=ignore_label,
            axis=axis,
            from_logits=from_logits,
            name=name,
            output_names=output_names,
            label_names=label_names,
        )
        self._adds_eps = False

    def _value(self, total: Any, count: Any) -> Any:
        return math.exp(super()._value(total, count))


def _joined(pairs: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """The parts of one batch, which may be on several devices, as one pair of arrays."""
    with scope(recording=False):
        device = as_dense(pairs[0][1]).device
        labels, preds = ([as_dense(x, device) for x in side] for side in zip(*pairs, strict=True))
        return concatenate(labels, None), concatenate(preds)


class _ConfusionMetric(PooledMetric):
    """A metric of the counts of right and wrong decisions for each class."""

    _class_type = "binary"
    _threshold: Any = 0.5
    _beta: float = 1
    _by_argmax = _per_update = False
    _classes: int | None = None

    def reset(self) -> None:
        super().reset()
        self._classes = None

    def update(self, labels: Any, preds: Any) -> None:
        numbers = self._threshold, self._beta
        attrs = {"class_type": self._class_type, "by_argmax": self._by_argmax}
        pairs = list(batches(labels, preds))
        for label, pred in [_joined(pairs)] if self._per_update and len(pairs) > 1 else pairs:
            classes = 1 if self._class_type == "binary" else as_dense(pred).shape[-1]
            if self._classes not in (None, classes):
                problem = f"{self.name}: the number of classes has changed."
                raise MXNetAssertionError(problem, expected=self._classes, got=classes)
            self._tally(ops.confusion, label, pred, *numbers, size=_COUNTS + 4 * classes, **attrs)
            self._classes = classes

    def _check(self, totals: onp.ndarray) -> None:
        if totals[_BAD_LABELS]:
            is_multiclass = self._class_type == "multiclass"
            raise (MXNetAssertionError if is_multiclass else MXNetValueError)(
                f"{self.name}: update() was given {totals[_BAD_LABELS]:.0f} label(s) out of range.",
                expected=f"0 to {self._classes - 1}"
                if is_multiclass and self._classes
                else "0 or 1",
                fix="correct the labels, or use F1(class_type='multiclass') or PCC; then call reset()",
            )

    def _confusion(self, totals: onp.ndarray, pool_classes: bool) -> ops.Confusion:
        counts = totals[_COUNTS:].reshape(4, -1).astype(onp.int64)
        tp, fp, fn, tn = counts.sum(1).tolist() if pool_classes else counts
        return ops.Confusion(tp, fp, fn, tn, self._beta)

    @staticmethod
    def _samples(totals: onp.ndarray) -> int:
        return int(totals[_COUNTS:].reshape(4, -1)[:, 0].sum())


@register
class Fbeta(_ConfusionMetric):
    """The harmonic mean of precision and recall, in which recall counts ``beta`` times as much.

    It is ``(1 + beta**2) * precision * recall / (beta**2 * precision + recall)``.

    Args:
        beta: the weight of recall.

    Shape:
        Labels ``(batch,)`` of 0 and 1, and scores ``(batch,)`` or ``(batch, 2)``. Other class types
        take ``(batch, classes)``.

    Examples:
        >>> score = metric.Fbeta(beta=2)
        >>> score.update(np.array([0, 1, 1]), np.array([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]]))
        >>> score.get()
        ('fbeta', 0.5555555555555556)
    """

    def __init__(
        self,
        name: str = "fbeta",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        beta: float = 1,
        threshold: Any = 0.5,
        average: str | None = "micro",
    ) -> None:
        choices = ("binary", "multiclass", "multilabel")
        self._class_type = check_choice("class_type", class_type, choices)
        self.average = check_choice("average", average, ("micro", "macro", None))
        self._beta, self._threshold = beta, threshold
        is_legacy_binary = is_legacy() and class_type == "binary"
        self._per_update = is_legacy_binary and average == "macro"
        self._by_argmax = is_legacy_binary and isinstance(threshold, float) and threshold == 0.5
        config = {
            "class_type": class_type,
            "beta": beta,
            "threshold": threshold,
            "average": average,
        }
        super().__init__(name, output_names, label_names, **config, has_global_stats=True)

    @property
    def metrics(self) -> ops.Confusion:
        """The counts so far, with their ``precision``, ``recall`` and ``fscore``."""
        self._settle()
        totals = onp.zeros(_COUNTS + 4) if self._local is None else self._local
        return self._confusion(totals, pool_classes=self._class_type == "binary")

    def _sum_and_count(self, totals: onp.ndarray) -> tuple[Any, int]:
        if self._per_update:
            return float(totals[_SUMMED_FSCORES]), int(totals[_UPDATES])
        samples = self._samples(totals)
        scores = self._confusion(totals, pool_classes=self.average == "micro").fscore
        return (scores if self.average is None else float(onp.mean(scores))) * samples, samples

    def _value(self, total: Any, count: Any) -> Any:
        value = super()._value(total, count)
        return adopt(value, CPU) if isinstance(value, onp.ndarray) else value


@register
class F1(Fbeta):
    """``Fbeta`` with ``beta=1``. ``average`` is ``"micro"`` by default, and ``"macro"`` in 1.9.

    It is ``2 * precision * recall / (precision + recall)``.

    Shape:
        Labels ``(batch,)`` of 0 and 1, and scores ``(batch,)`` or ``(batch, 2)``. Other class types
        take ``(batch, classes)``.

    Examples:
        >>> score = metric.F1()
        >>> score.update(np.array([0, 1, 1]), np.array([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]]))
        >>> score.get()
        ('f1', 0.6666666666666666)
    """

    @legacy_order(*_NAMES, "average")
    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        threshold: Any = 0.5,
        average: str | None = "default",
    ) -> None:
        if average == "default":
            average = "macro" if is_legacy() and class_type == "binary" else "micro"
        super().__init__(name, output_names, label_names, class_type, 1, threshold, average)
        del self._kwargs["beta"]


@register
class MCC(_ConfusionMetric):
    """The Matthews correlation of a binary classifier, from -1 to 1.

    From the true and false positives and negatives, it is ``(tp * tn - fp * fn) / sqrt((tp + fp) * (tp
    + fn) * (tn + fp) * (tn + fn))``.

    Args:
        average: ``"micro"`` pools all samples; ``"macro"``, 1.9's default, averages the updates.

    Shape:
        Labels ``(batch,)`` of 0 and 1, and scores ``(batch,)`` or ``(batch, 2)``.

    Examples:
        >>> score = metric.MCC()
        >>> score.update(np.array([0, 1, 1]), np.array([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]]))
        >>> score.get()
        ('mcc', 0.5)
    """

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str | None = None,
    ) -> None:
        super().__init__(name, output_names, label_names, average=average, has_global_stats=True)
        self._per_update, self._by_argmax = averages_updates(average), is_legacy()

    def _sum_and_count(self, totals: onp.ndarray) -> tuple[Any, int]:
        if self._per_update:
            return float(totals[_SUMMED_CORRELATIONS]), int(totals[_UPDATES])
        samples = self._samples(totals)
        return self._confusion(totals, pool_classes=True).matthewscc * samples, samples


@register
class PCC(PooledMetric):
    """The Matthews correlation for any number of classes. Predictions are read as by ``Accuracy``.

    Args:
        has_global_stats: whether ``get_global`` outlasts ``reset_local``.

    Shape:
        Labels ``(batch,)``, and scores ``(batch, classes)``.

    Examples:
        >>> score = metric.PCC()
        >>> score.update(np.array([0, 1, 1]), np.array([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]]))
        >>> score.get()
        ('pcc', 0.5)
    """

    # The classes are known only from the labels' values, so whole batches wait on the device.
    _MAX_BATCHES, _MAX_SAMPLES = 1 << 10, 1 << 22
    _samples_waiting = 0

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=has_global_stats)

    def update(self, labels: Any, preds: Any) -> None:
        waiting = self._pending
        if waiting and (
            len(waiting) >= self._MAX_BATCHES or self._samples_waiting >= self._MAX_SAMPLES
        ):
            self._settle()
        if not self._pending:
            self._pending, self._samples_waiting = [], 0
        update = []
        with scope(recording=False):
            for label, pred in batches(labels, preds):
                pred = as_dense(pred)
                update.append(invoke(ops.class_pairs, as_dense(label, pred.device), pred, axis=1))
                self._samples_waiting += update[-1][0].size
        self._pending.append(update)

    def _settle(self) -> None:
        if not self._pending:
            return
        updates, self._pending = self._pending, None
        totals: Any = Counter(updates=len(updates))
        for pair in (pair for update in updates for pair in update):
            label, pred = (x._host() for x in pair)
            totals.update(samples=label.size, right=int((label == pred).sum()))
            for side, classes in (("label", label), ("pred", pred)):
                found, counts = (x.tolist() for x in onp.unique(classes, return_counts=True))
                totals.update({(side, k): n for k, n in zip(found, counts, strict=True)})
        self._absorb(totals)

    def _sum_and_count(self, totals: Counter[Any]) -> tuple[Any, int]:
        classes = {key[1] for key in totals if isinstance(key, tuple)}

        def by_chance(a: str, b: str) -> int:
            return sum(totals[a, k] * totals[b, k] for k in classes)

        n, updates = totals["samples"], totals["updates"]
        covariance = totals["right"] * n - by_chance("label", "pred")
        variances = (n * n - by_chance("label", "label")) * (n * n - by_chance("pred", "pred"))
        return (covariance / math.sqrt(variances) if variances else math.nan) * updates, updates


def predict_with_threshold(pred: Any, threshold: Any = 0.5) -> Any:
    """Where scores exceed ``threshold``, which is a number or has one for each class."""
    if getattr(threshold, "shape", ()) not in ((), pred.shape[-1:]):
        raise MXNetAssertionError(
            "bad threshold.", expected=f"shape {pred.shape[-1:]}", got=f"shape {threshold.shape}"
        )
    return pred > threshold


def one_hot(idx: Any, num: int) -> Any:
    """An ``np`` vector of classes below ``num``, as rows of int32 with a one at the class."""
    return (idx[:, None] == onp.arange(num, dtype=idx.dtype)).astype("int32")
