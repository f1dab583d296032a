"""Losses. Each gives one value for each sample, so that ``Trainer.step(batch_size)`` averages.

A loss is worked out for each element, multiplied by ``sample_weight`` (which is broadcast) and by
``weight``, and averaged over the axes other than ``batch_axis``. Labels may have any shape that
holds the right number of elements.
"""

from __future__ import annotations

import functools
import math
import warnings
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.docstrings import complete_arguments
from gluonish._core.base.errors import MXNetAssertionError, check_choice, users_stack_level
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import losses
from gluonish.gluon import _loss_parts as parts
from gluonish.gluon._arguments import LOSSES
from gluonish.gluon._operands import as_node, classic, has_array, in_classic
from gluonish.gluon.block import HybridBlock

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]


class Loss(HybridBlock):
    """The base of losses.

    Shape:
        A subclass's ``forward`` gives one value for each sample.

    Examples:
        >>> class Cubic(gluon.loss.Loss):
        ...     def forward(self, pred, label):
        ...         return (abs(pred - label) ** 3).mean(axis=1)
        >>> print(Cubic(None, 0)(np.array([[1, 2]]), np.array([[0, 0]])))
        [4.5]
    """

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _invoke(self, op: Op, sample_weight: Any, pred: A, *others: Any, **attrs: Any) -> A:
        attrs.setdefault("batch_axis", self._batch_axis)
        return invoke(
            op, pred, sample_weight, self._weight, *others, keeps_half=is_legacy(), **attrs
        )


# Losses that were written for MXNet are built from the next four functions.
_apply_weighting, _reshape_like = parts.apply_weighting, parts.reshape_like


def _batch_sum(loss: A, batch_axis: int) -> A:
    return invoke(losses.per_sample, loss, batch_axis=batch_axis, reduce="sum")


def _batch_mean(loss: A, batch_axis: int) -> A:
    return invoke(losses.per_sample, loss, batch_axis=batch_axis, reduce="mean")


class L2Loss(Loss):
    """``(pred - label) ** 2 / 2``: half the squared difference.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.L2Loss()
        >>> print(loss(np.array([[1, 2], [3, 4]]), np.array([[1, 0], [0, 0]])))
        [1.   6.25]
    """

    def __init__(self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        return self._invoke(losses.l2, sample_weight, pred, label)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        loss = parts.namespaces(F, pred)[0].square(_reshape_like(F, label, pred) - pred)
        weight = 1 if self._weight is None else self._weight
        return parts.per_sample(self, F, loss, sample_weight, weight / 2)


class L1Loss(Loss):
    """``abs(pred - label)``: the absolute difference.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.L1Loss()
        >>> print(loss(np.array([[1, 2], [3, 4]]), np.array([[1, 0], [0, 0]])))
        [1.  3.5]
    """

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        return self._invoke(losses.l1, sample_weight, pred, label)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        loss = parts.namespaces(F, pred)[0].abs(_reshape_like(F, label, pred) - pred)
        return parts.weighted_mean(self, F, loss, sample_weight)


class HuberLoss(Loss):
    """For an absolute difference ``d``: ``d**2 / (2 * rho)`` up to ``rho``, then ``d - rho / 2``.

    Args:
        rho: where it turns from quadratic to linear.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.HuberLoss()
        >>> print(loss(np.array([0.5, 3]), np.array([0, 0])))
        [0.125 2.5  ]
    """

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        return self._invoke(losses.huber, sample_weight, pred, label, self._rho)

    @classic
    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        gap, rho = F.abs(_reshape_like(F, label, pred) - pred), self._rho
        loss = F.where(gap > rho, gap - rho / 2, F.square(gap) * (0.5 / rho))
        return parts.weighted_mean(self, F, loss, sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """Minus the log-probability that the softmax of ``pred`` gives to ``label``.

    It is ``-log(softmax(pred))[label]``, or for distributions ``-sum(label * log(softmax(pred)))``.

    Args:
        axis: the axis of the classes.
        sparse_label: whether labels are class numbers, which are clipped to the range of classes, or
            else distributions of the shape of ``pred``.
        from_logits: whether ``pred`` holds log-probabilities already.

    Shape:
        ``pred`` is ``(batch, ..., classes)``, and ``label`` lacks that last axis unless it is
        distributions. The result is ``(batch,)``: the mean over the other axes, after multiplying by
        ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.SoftmaxCrossEntropyLoss()
        >>> print(loss(np.array([[0, 0], [2, 0]]), np.array([0, 1])))
        [0.6931472 2.126928 ]
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        return invoke(  # not through ``_invoke``, since nearly every training step comes this way
            losses.softmax_cross_entropy,
            pred,
            sample_weight,
            self._weight,
            label,
            batch_axis=self._batch_axis,
            keeps_half=is_legacy(),
            axis=self._axis,
            sparse_label=self._sparse_label,
            from_logits=self._from_logits,
        )

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        along = {"axis": self._axis, "keepdims": True}
        if not self._from_logits:
            pred = in_classic(F.log_softmax, pred, axis=self._axis)
        if self._sparse_label:
            likelihood = in_classic(F.pick, pred, label, **along)
        else:
            terms = pred * _reshape_like(F, label, pred)
            likelihood = parts.namespaces(F, pred)[0].sum(terms, **along)
        return parts.weighted_mean(self, F, -likelihood, sample_weight)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross-entropy of ``sigmoid(pred)`` against labels from 0 to 1.

    ``pos_weight``, which is broadcast, multiplies the term of the positive label.

    With ``p = sigmoid(pred)`` it is ``-pos_weight * label * log(p) - (1 - label) * log(1 - p)``.

    Args:
        from_sigmoid: whether ``pred`` holds probabilities already, which is less stable.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.SigmoidBinaryCrossEntropyLoss()
        >>> print(loss(np.array([0, 2]), np.array([1, 0])))
        [0.6931472 2.126928 ]
    """

    def __init__(
        self,
        from_sigmoid: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def forward(self, pred: A, label: Any, sample_weight: Any = None, pos_weight: Any = None) -> A:
        op, from_sigmoid = losses.sigmoid_cross_entropy, self._from_sigmoid
        return self._invoke(op, sample_weight, pred, label, pos_weight, from_sigmoid=from_sigmoid)

    def hybrid_forward(
        self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None
    ) -> Any:
        (arithmetic, network), label = parts.namespaces(F, pred), _reshape_like(F, label, pred)
        if self._from_sigmoid:
            positive = arithmetic.log(pred + parts.TINY) * label
            positive = _apply_weighting(F, positive, None, pos_weight)
            loss = -(positive + arithmetic.log(1.0 - pred + parts.TINY) * (1.0 - label))
        elif pos_weight is None:
            loss = parts.logistic(F, pred, label)
        else:
            share = _apply_weighting(F, pos_weight - 1, None, label) + 1
            loss = pred - pred * label
            loss = loss + share * (parts.softplus_tail(F, pred) + network.relu(-pred))
        return parts.weighted_mean(self, F, loss, sample_weight)


SoftmaxCELoss = SoftmaxCrossEntropyLoss
SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss


def _divergence_reduction() -> str:
    return "sum" if is_legacy() else "mean"


class KLDivLoss(Loss):
    """The Kullback-Leibler divergence ``label * (log(label) - pred)``; in 1.9 summed, not averaged.

    Args:
        from_logits: whether ``pred`` holds log-probabilities, or else needs a log-softmax.
        axis: the axis of that softmax.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.KLDivLoss(from_logits=False)
        >>> print(loss(np.array([[0, 0]]), np.array([[1, 0]])))
        [0.3465736]
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        return self._invoke(
            losses.kl_div,
            sample_weight,
            pred,
            label,
            axis=self._axis,
            from_logits=self._from_logits,
            reduce=_divergence_reduction(),
        )

    @classic
    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        if not self._from_logits:
            pred = F.log_softmax(pred, axis=self._axis)
        loss = label * (F.log(label + parts.TINY) - pred)
        loss = _apply_weighting(F, loss, self._weight, sample_weight)
        return getattr(F, _divergence_reduction())(loss, axis=self._batch_axis, exclude=True)


class CTCLoss(Loss):
    """Connectionist temporal classification, for labels that are not aligned with their frames.

    ``pred`` holds scores before the softmax, and its last class is the blank. Labels are padded
    with -1, unless ``label_lengths`` is given. The loss is not divided by any length, and is 0 for
    a label that needs more frames than its sample has. ``npx.ctc_greedy_decode`` and
    ``npx.ctc_beam_decode`` turn predictions into labels.

    Args:
        layout: ``"NTC"`` or ``"TNC"``: the order of samples, frames and classes in ``pred``.
        label_layout: ``"NT"`` or ``"TN"``.

    Shape:
        ``pred`` is ``(batch, frames, classes)``, ``label`` is ``(batch, longest label)``, and
        ``pred_lengths``, ``label_lengths`` and the result are ``(batch,)``.

    Examples:
        >>> print(gluon.loss.CTCLoss()(np.zeros((1, 2, 2)), np.array([[0]])))  # 3 of 4 paths
        [0.2876821]
    """

    def __init__(
        self,
        layout: str = "NTC",
        label_layout: str = "NT",
        weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        error = MXNetAssertionError
        check_choice("CTCLoss layout", layout, ("NTC", "TNC"), error)
        check_choice("CTCLoss label_layout", label_layout, ("NT", "TN"), error)
        super().__init__(weight, label_layout.index("N"), **kwargs)
        self._layout, self._label_layout = layout, label_layout

    def forward(
        self,
        pred: A,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> A:
        frames: Any = np.swapaxes(pred, 0, 1) if self._layout == "NTC" else pred
        label = np.swapaxes(label, 0, 1) if self._label_layout == "TN" else label
        loss = npx.ctc_loss(frames, label, pred_lengths, label_lengths, blank_label="last")
        return _apply_weighting(loss, self._weight, sample_weight)

    @classic
    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        loss = F.CTCLoss(
            F.swapaxes(pred, dim1=0, dim2=1) if self._layout == "NTC" else pred,
            F.swapaxes(label, dim1=0, dim2=1) if self._label_layout == "TN" else label,
            pred_lengths,
            label_lengths,
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return _apply_weighting(F, loss, self._weight, sample_weight)


class _MarginLoss(Loss):
    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin


class HingeLoss(_MarginLoss):
    """``max(0, margin - pred * label)``, for labels of -1 and 1.

    Args:
        margin: the score beyond which a right answer costs nothing.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.HingeLoss()
        >>> print(loss(np.array([2, 0.5]), np.array([1, -1])))
        [0.  1.5]
    """

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        return self._invoke(losses.hinge, sample_weight, pred, label, self._margin, squared=False)

    @classic
    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        loss = parts.hinge(F, pred, label, self._margin)
        return parts.weighted_mean(self, F, loss, sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """``max(0, margin - pred * label) ** 2``, for labels of -1 and 1.

    Args:
        margin: the score beyond which a right answer costs nothing.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.SquaredHingeLoss()
        >>> print(loss(np.array([2, 0.5]), np.array([1, -1])))
        [0.   2.25]
    """

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        return self._invoke(losses.hinge, sample_weight, pred, label, self._margin, squared=True)

    @classic
    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        loss = parts.hinge(F, pred, label, self._margin)
        return parts.weighted_mean(self, F, F.square(loss), sample_weight)


class TripletLoss(_MarginLoss):
    """``max(0, |positive - pred|**2 - |negative - pred|**2 + margin)`` for each sample.

    Args:
        margin: how much nearer than the negative the positive should be, in squared distance.

    Shape:
        Three arrays ``(batch, ...)``, to ``(batch,)``.

    Examples:
        >>> loss = gluon.loss.TripletLoss()
        >>> print(loss(np.array([[0, 0]]), np.array([[2, 0]]), np.array([[1, 0]])))
        [4.]
    """

    def forward(self, pred: A, positive: Any, negative: Any, sample_weight: Any = None) -> A:
        inputs = pred, positive, negative, self._margin
        return self._invoke(
            losses.triplet, sample_weight, *inputs, axis=self._batch_axis, reduce="none"
        )

    @classic
    def hybrid_forward(
        self, F: Any, pred: Any, positive: Any, negative: Any, sample_weight: Any = None
    ) -> Any:
        near, far = (F.square(_reshape_like(F, x, pred) - pred) for x in (positive, negative))
        loss = F.relu(F.sum(near - far, axis=self._batch_axis, exclude=True) + self._margin)
        return _apply_weighting(F, loss, self._weight, sample_weight)


class LogisticLoss(Loss):
    """``log(1 + exp(-pred * label))``.

    Args:
        label_format: ``"signed"`` for labels of -1 and 1, ``"binary"`` for 0 and 1.

    Shape:
        ``pred`` and ``label`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.LogisticLoss()
        >>> print(loss(np.array([0, 2]), np.array([1, -1])))
        [0.6931472 2.126928 ]
    """

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        label_format: str = "signed",
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = check_choice("label_format", label_format, ("signed", "binary"))

    def forward(self, pred: A, label: Any, sample_weight: Any = None) -> A:
        signed = self._label_format == "signed"
        return self._invoke(losses.logistic, sample_weight, pred, label, signed=signed)

    @classic
    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        label = _reshape_like(F, label, pred)
        share = (label + 1.0) / 2.0 if self._label_format == "signed" else label
        return parts.weighted_mean(self, F, parts.logistic(F, pred, share), sample_weight)


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts under a Poisson rate; in 1.9, one mean over the batch.

    It is ``exp(pred) - target * pred``; without ``from_logits``,
    ``pred - target * log(pred + epsilon)``.

    Args:
        from_logits: whether ``pred`` is the logarithm of the rate, or else the rate.
        compute_full: add Stirling's approximation of ``log(target!)`` where the target exceeds 1.

    Shape:
        ``pred`` and ``target`` have the same number of elements. The result is ``(batch,)``: the mean
        over the other axes, after multiplying by ``sample_weight``, a third argument that is broadcast.

    Examples:
        >>> loss = gluon.loss.PoissonNLLLoss()
        >>> print(loss(np.array([[0], [1]]), np.array([[2], [2]])))
        [1.       0.718282]
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def forward(self, pred: A, target: Any, sample_weight: Any = None, epsilon: float = 1e-8) -> A:
        attrs = {"from_logits": self._from_logits, "compute_full": self._compute_full}
        loss: Any = self._invoke(losses.poisson_nll, sample_weight, pred, target, epsilon, **attrs)
        return loss.mean() if is_legacy() else loss

    @classic
    def hybrid_forward(
        self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
    ) -> Any:
        target = _reshape_like(F, target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        loss = rate - target * log_rate
        if self._compute_full:
            n = F.clip(target, a_min=1, a_max=math.inf)
            loss = loss + (n * F.log(n) - n + 0.5 * F.log(2 * math.pi * n)) * (target > 1)
        if is_legacy():
            return F.mean(_apply_weighting(F, loss, self._weight, sample_weight))
        return parts.weighted_mean(self, F, loss, sample_weight)


class CosineEmbeddingLoss(Loss):
    """``1 - cos`` for a pair of vectors labelled 1, and ``max(0, cos - margin)`` for one labelled -1.

    In 1.9 the result has shape ``(pairs, 1)``.

    Args:
        margin: the cosine below which an unlike pair costs nothing.

    Shape:
        Two arrays ``(pairs, features)`` and labels ``(pairs,)``, to ``(pairs,)``.

    Examples:
        >>> loss = gluon.loss.CosineEmbeddingLoss()
        >>> print(loss(np.array([[1, 0], [1, 0]]), np.array([[0, 1], [1, 1]]), np.array([1, -1])))
        [1.         0.70710677]
    """

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def forward(self, input1: A, input2: Any, label: Any, sample_weight: Any = None) -> A:
        inputs, reduce = (input1, input2, label, self._margin), "none" if is_legacy() else "mean"
        return self._invoke(
            losses.cosine_embedding, sample_weight, *inputs, signed=is_legacy(), reduce=reduce
        )

    @classic
    def hybrid_forward(
        self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None
    ) -> Any:
        column = functools.partial(F.reshape, shape=(-1, 1))
        input1, label = _reshape_like(F, input1, input2), column(label)
        lengths = [column(F.norm(x, axis=-1)) for x in (input1, input2)]
        product = column(F.sum(input1 * input2, axis=-1))
        like = {"dtype": product.dtype, "ctx": product.device} if has_array(product) else {}
        floor = F.full((1, 1), parts.TINY, **like)
        cosine = product / F.broadcast_maximum(lengths[0] * lengths[1], floor)
        alike = (1 - cosine) * (label == 1)
        unlike = F.broadcast_maximum(
            F.zeros((1, 1), **like), (label == -1) * (cosine - self._margin)
        )
        if is_legacy():
            return _apply_weighting(F, alike + unlike, self._weight, sample_weight)
        return parts.weighted_mean(self, F, alike + unlike, sample_weight)


class SDMLLoss(Loss):
    """Smoothed deep metric learning: each row of ``x1`` should be nearest to the same row of ``x2``.

    This is ``KLDivLoss`` between the softmax of minus the squared distances and a label that
    spreads ``smoothing_parameter`` over the other rows.

    Args:
        smoothing_parameter: the share of a label that goes to the other rows.

    Shape:
        Two arrays ``(batch, features)``, to ``(batch,)``.

    Examples:
        >>> loss = gluon.loss.SDMLLoss()
        >>> print(loss(np.array([[0, 0], [1, 1]]), np.array([[0, 0], [1, 1]])))
        [0.05803188 0.05803188]
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float | None = 1.0,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        if batch_axis != 0:
            message = "SDMLLoss takes a sample in each row, whatever batch_axis is"
            warnings.warn(message, stacklevel=users_stack_level())
        self.smoothing_parameter = smoothing_parameter

    def forward(self, x1: A, x2: Any) -> A:
        inputs = x1, x2, self.smoothing_parameter
        reduce = _divergence_reduction()
        return self._invoke(losses.smoothed_metric, None, *inputs, batch_axis=0, reduce=reduce)

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:
        # Its labels depend on the batch size, which no classic operator can read.
        return as_node(functools.partial(SDMLLoss.forward, self), "sdml", x1, x2)


complete_arguments(globals(), LOSSES)
