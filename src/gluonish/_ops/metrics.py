"""The statistics that metrics keep. Each operator adds one batch to a vector of running totals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.ir.registry import Op, op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import as_float, as_indices, broadcast_shape, cast, check_axis, widened
from gluonish._ops.losses import cosine


def _tally(name: str) -> Callable[[Callable[..., Sequence[Any]]], Op]:
    """Make an operator that adds a function's results, laid end to end, to its first input.

    The function gets that input's dtype first, as the one to compute in.
    """

    def declare(statistics: Callable[..., Sequence[Any]]) -> Op:
        def add(totals: jax.Array, *inputs: Any, **attrs: Any) -> jax.Array:
            parts = statistics(totals.dtype, *inputs, **attrs)
            return totals + jnp.concatenate([jnp.asarray(x, totals.dtype).ravel() for x in parts])

        return op(name, precision=Precision.FULL)(add)

    return declare


def _count(mask: jax.Array, axis: int | None = None) -> jax.Array:
    return mask.sum(axis, dtype=int)


def _paired(label: jax.Array, values: jax.Array, pred: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Labels and what was predicted for them, both flat."""
    if label.size != values.size:
        raise MXNetValueError(
            "the labels do not match the predictions.",
            expected=f"{values.size} of them, for predictions of shape {pred.shape}",
            got=f"shape {label.shape}",
            fix="call update(labels, preds), with the labels first",
        )
    return label.reshape(-1), values.reshape(-1)


def _best(scores: jax.Array, axis: int) -> jax.Array:
    return jax.lax.argmax(scores, check_axis(axis, scores.ndim), np.int32)


@op("_class_pairs", precision=Precision.FULL)
def class_pairs(label: jax.Array, pred: jax.Array, *, axis: int) -> tuple[jax.Array, jax.Array]:
    """The true and the predicted class of each sample."""
    is_scores = pred.shape != label.shape
    return _paired(as_indices(label), _best(pred, axis) if is_scores else as_indices(pred), pred)


@_tally("_accuracy")
def accuracy(wide: np.dtype, label: jax.Array, pred: jax.Array, *, axis: int) -> Sequence[Any]:
    label, classes = class_pairs(label, pred, axis=axis)
    return _count(label == classes), label.size


def _scores_of(label: jax.Array, pred: jax.Array, axis: int) -> tuple[jax.Array, jax.Array]:
    """Flat class numbers, and the predictions as one row of scores for each."""
    scores = jnp.moveaxis(pred, check_axis(axis, pred.ndim), -1)
    label, _ = _paired(as_indices(label), scores[..., 0], pred)
    return label, scores.reshape(-1, scores.shape[-1])


def _one_hot(label: jax.Array, classes: int) -> jax.Array:
    return label[:, None] == jnp.arange(classes, dtype=np.int32)


@_tally("_top_k_accuracy")
def top_k_accuracy(
    wide: np.dtype, label: jax.Array, pred: jax.Array, *, top_k: int
) -> Sequence[Any]:
    if pred.ndim != 2:
        raise MXNetAssertionError("bad predictions.", expected="(samples, classes)", got=pred.shape)
    label, scores = _scores_of(label, pred, 1)
    is_label = _one_hot(label, scores.shape[1])
    own = jnp.where(is_label, scores, 0).sum(1, keepdims=True)
    # Counting the classes that come first needs no sort. A tie goes to the lower class, as in argmax.
    is_lower = jnp.arange(scores.shape[1], dtype=np.int32) < label[:, None]
    ahead = (jnp.where(is_lower, scores >= own, scores > own) & ~is_label).sum(1, dtype=np.int32)
    return _count((ahead < top_k) & is_label.any(1) & ~jnp.isnan(own[:, 0])), label.size


def _exceeds(scores: jax.Array, threshold: jax.Array) -> jax.Array:
    if threshold.ndim and threshold.shape != scores.shape[-1:]:
        expected = f"a number, or one for each of {scores.shape[-1]} classes"
        raise MXNetAssertionError("bad threshold.", expected=expected, got=threshold.shape)
    scores = as_float(scores)
    return scores > cast(threshold, scores.dtype)


@_tally("_binary_accuracy")
def binary_accuracy(
    wide: np.dtype, label: jax.Array, pred: jax.Array, threshold: jax.Array
) -> Sequence[Any]:
    label, says_yes = _paired(as_indices(label), _exceeds(pred, threshold), pred)
    return _count(label == as_indices(says_yes)), label.size


@_tally("_cross_entropy")
def cross_entropy(
    wide: np.dtype,
    label: jax.Array,
    pred: jax.Array,
    eps: jax.Array,
    ignore_label: jax.Array | None,
    *,
    axis: int,
    from_logits: bool,
    adds_eps: bool,
) -> Sequence[Any]:
    """The summed loss, the number of samples, and the number of labels that name no class.

    With ``adds_eps``, 1.9's rule, ``eps`` is added to a probability and labels may count from the
    end. Otherwise ``eps`` is a floor, and labels are clipped.
    """
    label, scores = _scores_of(label, widened(as_float(pred)), axis)
    classes = scores.shape[1]
    counts = jnp.ones(label.shape, bool) if ignore_label is None else label != ignore_label
    is_stray = counts & ((label < -classes) | (label >= classes)) & adds_eps
    label = label % classes if adds_eps else jnp.clip(label, 0, classes - 1)
    scores = jax.nn.softmax(scores) if from_logits else scores
    p = cast(jnp.where(_one_hot(label, classes), scores, 0).sum(1), wide)
    log_p = jnp.log(p + eps if adds_eps else jnp.maximum(p, eps))
    return -jnp.where(counts, log_p, 0).sum(), _count(counts), _count(is_stray)


def _ratio(top: Any, bottom: Any) -> Any:
    """A quotient that is 0 for 0 / 0, on JAX and NumPy arrays alike."""
    return top / (bottom + (bottom == 0))


class Confusion(NamedTuple):
    """How often a class, or each of several, was rightly and wrongly named and not named."""

    true_positives: Any
    false_positives: Any
    false_negatives: Any
    true_negatives: Any
    beta: Any = 1

    @property
    def precision(self) -> Any:
        """The share of the predicted positives that are right."""
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> Any:
        """The share of the real positives that were found."""
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def fscore(self) -> Any:
        """The harmonic mean of precision and recall, with recall weighted by ``beta`` squared."""
        hits = (1 + self.beta**2) * self.true_positives
        return _ratio(hits, hits + self.beta**2 * self.false_negatives + self.false_positives)

    @property
    def matthewscc(self) -> Any:
        """The Matthews correlation; 0 if the labels or the predictions are all alike."""
        tp, fp, fn, tn, _ = self
        return _ratio(tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5)


def _binary_decisions(
    label: jax.Array, pred: jax.Array, threshold: jax.Array, by_argmax: bool
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Which labels are positive, negative and neither, and which predictions are positive."""
    if pred.size == label.size:
        says_yes = _exceeds(pred, threshold)
    elif by_argmax:
        says_yes = _best(pred, 1) == 1
    elif pred.shape[-1:] == (2,):
        says_yes = _exceeds(pred[..., 1], threshold)
    else:
        raise MXNetValueError(
            "the predictions are not those of a binary classifier.",
            expected=f"one or two scores for each of {label.size} labels",
            got=f"shape {pred.shape}",
            fix="for more classes, use F1(class_type='multiclass') or PCC",
        )
    label, says_yes = (x[:, None] for x in _paired(as_indices(label), says_yes, pred))
    if by_argmax:  # 1.9 takes any two labels, and calls 1 the positive one
        limits = np.iinfo(np.int32)
        is_third = (label > label.min(initial=limits.max)) & (label < label.max(initial=limits.min))
        return label == 1, label != 1, is_third, says_yes
    return label == 1, label == 0, label > 1, says_yes


@_tally("_confusion")
def confusion(
    wide: np.dtype,
    label: jax.Array,
    pred: jax.Array,
    threshold: jax.Array,
    beta: jax.Array,
    *,
    class_type: str,
    by_argmax: bool,
) -> Sequence[Any]:
    """Bad labels, updates, the update's own F-score and correlation; then ``Confusion``'s counts."""
    if class_type == "binary":
        yes, no, is_stray, says_yes = _binary_decisions(label, pred, threshold, by_argmax)
    elif class_type == "multiclass":
        label, scores = _scores_of(label, pred, -1)
        yes, says_yes = (_one_hot(x, scores.shape[1]) for x in (label, _best(scores, 1)))
        no, is_stray = ~yes, label >= scores.shape[1]
    else:
        flat = _paired(as_indices(label), _exceeds(pred, threshold), pred)
        label, says_yes = (x.reshape(-1, pred.shape[-1]) for x in flat)
        yes, no, is_stray = label == 1, label == 0, label > 1
    masks = yes & says_yes, no & says_yes, yes & ~says_yes, no & ~says_yes
    tp, fp, fn, tn = (cast(_count(mask, 0), wide) for mask in masks)
    own = Confusion(tp[0], fp[0], fn[0], tn[0], beta)
    return _count(is_stray), 1, own.fscore, own.matthewscc, tp, fp, fn, tn


def _lined_up(
    wide: np.dtype, label: jax.Array, pred: jax.Array, columns: bool = False
) -> list[jax.Array]:
    """Both in ``wide`` and in one shape, with at least one axis. ``columns`` stands vectors upright."""
    pair = [jnp.atleast_1d(cast(x, wide)) for x in (label, pred)]
    if [n for n in label.shape if n != 1] == [n for n in pred.shape if n != 1]:
        return [x.reshape(pair[0].shape) for x in pair]  # (n,) beside (n, 1) must not become (n, n)
    pair = [x[:, None] if columns and x.ndim == 1 else x for x in pair]
    shape = broadcast_shape(*(x.shape for x in pair))
    return [jnp.broadcast_to(x, shape) for x in pair]


@_tally("_mean_error")
def mean_error(
    wide: np.dtype,
    label: jax.Array,
    pred: jax.Array,
    *,
    squared: bool,
    per_update: bool,
    root: bool,
) -> Sequence[Any]:
    label, pred = _lined_up(wide, label, pred, columns=per_update)
    errors = jnp.square(label - pred) if squared else jnp.abs(label - pred)
    if per_update:
        return jnp.sqrt(errors.mean()) if root else errors.mean(), 1
    return errors.mean(tuple(range(1, errors.ndim))).sum(), errors.shape[0]


@_tally("_pairwise_distance")
def pairwise_distance(
    wide: np.dtype, label: jax.Array, pred: jax.Array, *, p: float
) -> Sequence[Any]:
    label, pred = _lined_up(wide, label, pred)
    gaps, axes = jnp.abs(label - pred), tuple(range(1, label.ndim))
    distances = gaps.max(axes) if p == np.inf else (gaps**p).sum(axes) ** (1 / p)
    return distances.sum(), label.shape[0]


@_tally("_cosine_similarity")
def cosine_similarity(
    wide: np.dtype, label: jax.Array, pred: jax.Array, eps: jax.Array
) -> Sequence[Any]:
    label, pred = _lined_up(wide, label, pred)
    similarity = cosine(label, pred, eps)
    return similarity.sum(), similarity.size


@_tally("_sum_and_count")
def sum_and_count(
    wide: np.dtype, label: None, pred: jax.Array, count: jax.Array | None
) -> Sequence[Any]:
    return cast(pred, wide).sum(), pred.size if count is None else count


def merged_moments(a: Any, b: Any) -> list[Any]:
    """``pearson``'s totals for two sets of samples together, on JAX and NumPy arrays alike.

    Sums are kept about the means, so that data far from zero loses no digits.
    """
    share = _ratio(b[2], a[2] + b[2])
    dx, dy, weight = b[3] - a[3], b[4] - a[4], a[2] * share
    spreads = [dx * dx * weight, dy * dy * weight, dx * dy * weight]
    return [
        *(a[:3] + b[:3]),
        a[3] + dx * share,
        a[4] + dy * share,
        *(a[5 + i] + b[5 + i] + spread for i, spread in enumerate(spreads)),
    ]


@op("_pearson", precision=Precision.FULL)
def pearson(totals: jax.Array, label: jax.Array, pred: jax.Array) -> jax.Array:
    """The sum of the updates' correlations, updates, samples, two means, and three centred sums."""
    if label.shape != pred.shape:
        problem = "the labels and the predictions differ in shape."
        raise MXNetValueError(problem, got=f"{label.shape} and {pred.shape}")
    x, y = cast(label, totals.dtype), cast(pred, totals.dtype)
    dx, dy = x - x.mean(), y - y.mean()
    xx, yy, xy = (dx * dx).sum(), (dy * dy).sum(), (dx * dy).sum()
    own = [xy / jnp.sqrt(xx * yy), 1, x.size, x.mean(), y.mean(), xx, yy, xy]
    return jnp.stack(merged_moments(totals, jnp.stack([jnp.asarray(v, totals.dtype) for v in own])))
