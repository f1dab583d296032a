"""Layers that end a network: they give its prediction, and start the backward pass with the
gradient of their own loss, whatever flows into them. Labels get no gradient.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.registry import Attrs, Op, op
from gluonish._core.ir.traits import Kind, PartialShape, Precision
from gluonish._ops.common import as_indices, cast, positions, widened
from gluonish._ops.nn.checks import check_float, check_layout, check_shape
from gluonish._ops.partial_shapes import Shapes, from_data, product_of

Pullback = Callable[[jax.Array, jax.Array], jax.Array]


@functools.partial(jax.custom_vjp, nondiff_argnums=[0])
def _passing(combine: Pullback, x: jax.Array, output: jax.Array, own: jax.Array) -> jax.Array:
    return output


_passing.defvjp(
    lambda combine, x, output, own: (output, own),
    lambda combine, own, head: (combine(own, head), None, None),
)


def _ending(
    x: jax.Array, output: jax.Array, own: jax.Array, combine: Pullback = lambda own, head: own
) -> jax.Array:
    """``output``; the gradient of ``x`` is ``combine(own, head gradient)``."""
    output, own = (cast(jax.lax.stop_gradient(y), x.dtype).reshape(x.shape) for y in (output, own))
    return _passing(combine, x, output, own)


def _checked(x: jax.Array) -> jax.Array:
    if not x.ndim:
        raise MXNetError("the data must have a batch axis.", got="shape ()")
    return widened(check_float(x))


def _labels(label: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """``label`` in ``shape``, which it may hold in other axes but the first."""
    if label.size != math.prod(shape) or label.shape[:1] != shape[:1]:
        raise MXNetError("bad label.", expected=f"shape {shape}", got=f"shape {label.shape}")
    return label.reshape(shape)


def _refuse_flattened(own: jax.Array, head: jax.Array) -> jax.Array:
    raise MXNetError(
        "SoftmaxOutput has one softmax for each sample here, but several labels.",
        fix="pass preserve_shape=True for a softmax along the last axis, or one label a sample",
    )


@from_data
def _class_labels(data: PartialShape, attrs: Attrs) -> Shapes:
    if attrs.get("multi_output"):
        return {"label": (data[0], product_of(data[2:]))}
    return {"label": data[:-1] or data}


@op(
    "SoftmaxOutput",
    kind=Kind.OUTPUT_LAYER,
    precision=Precision.FULL,
    aliases=("Softmax",),
    same_shape=(0,),
    input_shapes=_class_labels,
)
def softmax_output(
    x: jax.Array,
    label: jax.Array,
    *,
    grad_scale: float,
    ignore_label: float,
    multi_output: bool,
    use_ignore: bool,
    preserve_shape: bool,
    normalization: str,
    out_grad: bool,
    smooth_alpha: float,
) -> jax.Array:
    check_choice("normalization", normalization, ("null", "batch", "valid"))
    scores, axis = _checked(x), 1 if multi_output else -1
    if not multi_output and not preserve_shape:
        scores = scores.reshape(x.shape[0], math.prod(x.shape[1:]))
    chances = jax.nn.softmax(scores, axis)
    if label.shape == x.shape[:-1] and label.size != math.prod(chances.shape[:-1]) and axis < 0:
        # A graph infers this shape for the label, and must be able to predict with it.
        return _ending(x, chances, chances, _refuse_flattened)
    slope = softmax_slope(
        chances,
        label,
        is_dense=label.shape == x.shape,
        grad_scale=grad_scale,
        ignore_label=ignore_label,
        multi_output=multi_output,
        use_ignore=use_ignore,
        normalization=normalization,
        smooth_alpha=smooth_alpha,
    )
    return _ending(x, chances, slope, jnp.multiply) if out_grad else _ending(x, chances, slope)


def softmax_slope(
    chances: jax.Array,
    label: jax.Array,
    *,
    is_dense: bool,
    grad_scale: float,
    ignore_label: float,
    multi_output: bool,
    use_ignore: bool,
    normalization: str,
    smooth_alpha: float,
) -> jax.Array:
    """The gradient that ``SoftmaxOutput`` gives its data, from its result."""
    if is_dense:  # a distribution for each prediction, which nothing normalizes
        return cast((chances - label.reshape(chances.shape)) * grad_scale, chances.dtype)
    axis = 1 if multi_output else chances.ndim - 1
    shape, count = chances.shape[:axis] + chances.shape[axis + 1 :], chances.shape[axis]
    classes = jnp.expand_dims(as_indices(_labels(label, shape)), axis)
    others = smooth_alpha / (count - 1) if smooth_alpha and count != 1 else 0.0
    is_true = positions(chances.shape, axis) == classes
    slope = chances - cast(jnp.where(is_true, 1.0 - smooth_alpha, others), chances.dtype)
    is_valid = classes != int(ignore_label)
    if use_ignore:
        slope = jnp.where(is_valid, slope, 0)
    if normalization == "valid":
        slope /= jnp.maximum(is_valid.sum(dtype=slope.dtype), 1)
    elif normalization == "batch":
        slope /= classes.size
    elif multi_output:
        slope /= math.prod(shape[1:])
    return slope if grad_scale == 1 else slope * grad_scale


@from_data
def _targets(data: PartialShape, attrs: Attrs) -> Shapes:
    return {"label": data[:1] if len(data) == 2 and data[1] == 1 else data}


def _regression(
    name: str, predict: Callable[[jax.Array], jax.Array], slope: Callable[[jax.Array], jax.Array]
) -> Op:
    def apply(x: jax.Array, label: jax.Array, *, grad_scale: float) -> jax.Array:
        prediction = predict(_checked(x))
        error = prediction - _labels(label, x.shape)
        return _ending(x, prediction, slope(error) * grad_scale / math.prod(x.shape[1:]))

    return op(name, kind=Kind.OUTPUT_LAYER, precision=Precision.FULL, input_shapes=_targets)(apply)


linear_regression = _regression("LinearRegressionOutput", jnp.positive, jnp.positive)
logistic_regression = _regression("LogisticRegressionOutput", jax.nn.sigmoid, jnp.positive)
absolute_regression = _regression(
    "MAERegressionOutput", jnp.positive, lambda error: jnp.where(error == 0, -1, jnp.sign(error))
)


@op(
    "SVMOutput",
    kind=Kind.OUTPUT_LAYER,
    precision=Precision.FULL,
    input_shapes=from_data(lambda data, attrs: {"label": data[:1]}),
)
def svm_output(
    x: jax.Array,
    label: jax.Array,
    *,
    margin: float,
    regularization_coefficient: float,
    use_linear: bool,
) -> jax.Array:
    scores = _checked(x).reshape(x.shape[0], math.prod(x.shape[1:]))
    is_true = positions(scores.shape, 1) == as_indices(_labels(label, x.shape[:1]))[:, None]
    side = cast(jnp.where(is_true, 1, -1), scores.dtype)
    shortfall = jnp.maximum(margin - side * scores, 0)
    slope = -side * (shortfall > 0 if use_linear else 2 * shortfall)
    return _ending(x, x, slope * regularization_coefficient)


@op(
    "IdentityAttachKLSparseReg",
    modal=True,
    writes=lambda attrs: [1] * attrs["training"],
    precision=Precision.FULL,
    input_shapes=from_data(lambda data, attrs: {"moving_avg": (data[1],)}),
)
def sparseness_penalty(
    x: jax.Array,
    moving_avg: jax.Array,
    *,
    sparseness_target: float,
    penalty: float,
    momentum: float,
    training: bool,
) -> jax.Array | tuple[jax.Array, jax.Array]:
    """Unlike the others, this adds its own gradient to the one that flows in."""
    check_layout(x, "NC")
    check_shape("moving_avg", moving_avg, x.shape[1:])
    mean = momentum * moving_avg + (1 - momentum) * _checked(x).mean(0)
    slope = penalty * ((1 - sparseness_target) / (1 - mean) - sparseness_target / mean)
    y = _ending(x, x, jnp.broadcast_to(slope, x.shape), jnp.add)
    return (y, cast(mean, moving_avg.dtype)) if training else y
