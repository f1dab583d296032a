"""The losses. The first four use ``np``'s operators on its Symbols, as 1.9 does."""

from __future__ import annotations

import functools
import math
from typing import Any

from gluonish._compat.gluon1.builtin_forwards import forward_of
from gluonish._compat.gluon1.loss_parts import apply_weighting, reshape_like
from gluonish._compat.gluon1.operands import (
    as_step,
    classic,
    has_array,
    in_classic,
    is_np,
    is_symbol,
)
from gluonish._core.base.dialect import is_legacy
from gluonish.gluon import loss as losses

_TINY = 1e-12


def _faces(F: Any, x: Any) -> tuple[Any, Any]:
    """Where to find arithmetic for ``x``, and where the operators of networks."""
    return (F.np, F.npx) if is_np(x) else (F, F)


def _per_sample(self: Any, F: Any, loss: Any, sample_weight: Any, weight: Any) -> Any:
    loss = apply_weighting(F, loss, weight, sample_weight)
    if is_symbol(loss) and is_np(loss) and self._batch_axis == 0:
        return F.np.mean(F.npx.batch_flatten(loss), axis=1)
    return in_classic(F.mean, loss, axis=self._batch_axis, exclude=True)


def _mean(self: Any, F: Any, loss: Any, sample_weight: Any) -> Any:
    return _per_sample(self, F, loss, sample_weight, self._weight)


def _softplus_tail(F: Any, x: Any) -> Any:
    """``softplus(x) - relu(x)``, which cannot overflow."""
    return in_classic(F.Activation, -_faces(F, x)[0].abs(x), act_type="softrelu")


def _logistic(F: Any, pred: Any, label: Any) -> Any:
    return _faces(F, pred)[1].relu(pred) - pred * label + _softplus_tail(F, pred)


@forward_of(losses.L2Loss)
def _l2(self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
    loss = _faces(F, pred)[0].square(reshape_like(F, label, pred) - pred)
    return _per_sample(
        self, F, loss, sample_weight, (1 if self._weight is None else self._weight) / 2
    )


@forward_of(losses.L1Loss)
def _l1(self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
    loss = _faces(F, pred)[0].abs(reshape_like(F, label, pred) - pred)
    return _mean(self, F, loss, sample_weight)


@forward_of(losses.SigmoidBinaryCrossEntropyLoss)
def _sigmoid_cross_entropy(
    self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None
) -> Any:
    (arithmetic, network), label = _faces(F, pred), reshape_like(F, label, pred)
    if self._from_sigmoid:
        positive = apply_weighting(F, arithmetic.log(pred + _TINY) * label, None, pos_weight)
        loss = -(positive + arithmetic.log(1.0 - pred + _TINY) * (1.0 - label))
    elif pos_weight is None:
        loss = _logistic(F, pred, label)
    else:
        share = apply_weighting(F, pos_weight - 1, None, label) + 1
        loss = pred - pred * label + share * (_softplus_tail(F, pred) + network.relu(-pred))
    return _mean(self, F, loss, sample_weight)


@forward_of(losses.SoftmaxCrossEntropyLoss)
def _softmax_cross_entropy(
    self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None
) -> Any:
    along = {"axis": self._axis, "keepdims": True}
    if not self._from_logits:
        pred = in_classic(F.log_softmax, pred, axis=self._axis)
    if self._sparse_label:
        likelihood = in_classic(F.pick, pred, label, **along)
    else:
        likelihood = _faces(F, pred)[0].sum(pred * reshape_like(F, label, pred), **along)
    return _mean(self, F, -likelihood, sample_weight)


@forward_of(losses.KLDivLoss)
@classic
def _divergence(self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
    if not self._from_logits:
        pred = F.log_softmax(pred, axis=self._axis)
    loss = apply_weighting(F, label * (F.log(label + _TINY) - pred), self._weight, sample_weight)
    return getattr(F, losses._divergence_reduction())(loss, axis=self._batch_axis, exclude=True)


@forward_of(losses.CTCLoss)
@classic
def _ctc(
    self: Any,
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
    return apply_weighting(F, loss, self._weight, sample_weight)


@forward_of(losses.HuberLoss)
@classic
def _huber(self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
    gap, rho = F.abs(reshape_like(F, label, pred) - pred), self._rho
    loss = F.where(gap > rho, gap - rho / 2, F.square(gap) * (0.5 / rho))
    return _mean(self, F, loss, sample_weight)


@forward_of(losses.HingeLoss, losses.SquaredHingeLoss)
@classic
def _hinge(self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
    loss = F.relu(self._margin - pred * reshape_like(F, label, pred))
    is_squared = isinstance(self, losses.SquaredHingeLoss)
    return _mean(self, F, F.square(loss) if is_squared else loss, sample_weight)


@forward_of(losses.LogisticLoss)
@classic
def _signed_logistic(self: Any, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
    label = reshape_like(F, label, pred)
    share = (label + 1.0) / 2.0 if self._label_format == "signed" else label
    return _mean(self, F, _logistic(F, pred, share), sample_weight)


@forward_of(losses.TripletLoss)
@classic
def _triplet(
    self: Any, F: Any, pred: Any, positive: Any, negative: Any, sample_weight: Any = None
) -> Any:
    near, far = (F.square(reshape_like(F, x, pred) - pred) for x in (positive, negative))
    loss = F.relu(F.sum(near - far, axis=self._batch_axis, exclude=True) + self._margin)
    return apply_weighting(F, loss, self._weight, sample_weight)


@forward_of(losses.PoissonNLLLoss)
@classic
def _poisson(
    self: Any, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
) -> Any:
    target = reshape_like(F, target, pred)
    rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
    loss = rate - target * log_rate
    if self._compute_full:
        n = F.clip(target, a_min=1, a_max=math.inf)
        loss = loss + (n * F.log(n) - n + 0.5 * F.log(2 * math.pi * n)) * (target > 1)
    if is_legacy():
        return F.mean(apply_weighting(F, loss, self._weight, sample_weight))
    return _mean(self, F, loss, sample_weight)


@forward_of(losses.CosineEmbeddingLoss)
@classic
def _cosine(
    self: Any, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None
) -> Any:
    column = functools.partial(F.reshape, shape=(-1, 1))
    input1, label = reshape_like(F, input1, input2), column(label)
    lengths = [column(F.norm(x, axis=-1)) for x in (input1, input2)]
    product = column(F.sum(input1 * input2, axis=-1))
    like = {"dtype": product.dtype, "ctx": product.device} if has_array(product) else {}
    floor = F.full((1, 1), _TINY, **like)
    cosine = product / F.broadcast_maximum(lengths[0] * lengths[1], floor)
    alike = (1 - cosine) * (label == 1)
    unlike = F.broadcast_maximum(F.zeros((1, 1), **like), (label == -1) * (cosine - self._margin))
    if is_legacy():
        return apply_weighting(F, alike + unlike, self._weight, sample_weight)
    return _mean(self, F, alike + unlike, sample_weight)


@forward_of(losses.SDMLLoss)
def _smoothed_metric(self: Any, F: Any, x1: Any, x2: Any) -> Any:
    # Its labels depend on the batch size, which no classic operator can read.
    return as_step(functools.partial(losses.SDMLLoss.forward, self), "sdml", x1, x2)
