"""Rules for the layers' operators. They become MXNet's own, which can also be trained there."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._export.errors import InexpressibleError
from gluonish._export.mxnet import arithmetic
from gluonish._export.mxnet.builder import BOOL, FLOAT32, INT32, Builder, known
from gluonish._export.mxnet.nodes import is_parameter
from gluonish._export.mxnet.rules import Types, direct, is_fixed_number, rule, same
from gluonish._export.tensor import Tensor
from gluonish._ops.detection import boxes, multibox, proposals, regions
from gluonish._ops.nn import (
    activations,
    attention,
    convolution,
    ctc,
    deformable,
    dense,
    dropping,
    interleaved_attention,
    normalization,
    output_layers,
    pooling,
    recurrent,
    resampling,
    resizing,
    softmaxes,
)
from gluonish._ops.nn.recurrent import Architecture
from gluonish._ops.reshaping import resized

_SAME = (
    *(output_layers.linear_regression, output_layers.logistic_regression),
    *(output_layers.absolute_regression, output_layers.svm_output),
    output_layers.softmax_output,
    *(resizing.adaptive_average, resizing.bilinear_resize),
    *(resampling.bilinear_sampler, resampling.correlation, resampling.grid_generator),
    resampling.spatial_transformer,
    *(normalization.instance_norm, normalization.l2_normalization),
    *(normalization.local_response_norm, normalization.layer_norm),
    *(regions.roi_pooling, regions.deformable_ps_roi_pooling, regions.ps_roi_pooling),
    *(regions.roi_align, regions.rotated_roi_align),
    *(softmaxes.softmax_activation, softmaxes.softmax_cross_entropy),
    *(multibox.detection, multibox.prior, multibox.target),
    *(proposals.multi_proposal, proposals.proposal),
    *(boxes.bipartite_matching, boxes.box_decode, boxes.box_encode, boxes.box_iou),
    boxes.box_nms,
    *(interleaved_attention.cross_scores, interleaved_attention.cross_context),
    *(interleaved_attention.self_scores, interleaved_attention.self_context),
)
for _operator in _SAME:
    same(_operator)


@rule(activations.activation)
def _activation(b: Builder, out: Types, x: Tensor, *, act_type: str) -> Any:
    if act_type in ("log_sigmoid", "mish"):
        return getattr(arithmetic, act_type)(b, out, x)
    return b.unary("Activation", x, act_type=act_type)


@rule(activations.leaky_relu)
def _rectifier(
    b: Builder, out: Types, x: Tensor, slope: Any, *, training: bool, **attrs: Any
) -> Any:
    attrs = {"act_type": attrs["act_type"]}  # the bounds are only for rrelu
    if attrs["act_type"] == "prelu":
        suits = slope.ndim == 1 and x.ndim > 1 and slope.dtype == x.dtype
        return direct(b, out, "LeakyReLU", [x, slope], **attrs) if suits else None
    if attrs["act_type"] == "rrelu":
        return None  # MXNet's draws its slopes in inference too
    return direct(b, out, "LeakyReLU", [x], slope=slope, **attrs) if x.ndim else None


@rule(dropping.dropout)
def _dropout(
    b: Builder, out: Types, x: Tensor, *, p: float, mode: str, axes: Any, training: bool
) -> Any:
    if x.dtype.kind != "f":
        return None
    return b.call("Dropout", [x], x.shape, x.dtype, p=p, mode=mode, axes=[i % x.ndim for i in axes])


@rule(dense.fully_connected)
def _dense(b: Builder, out: Types, x: Tensor, weight: Tensor, bias: Any, **attrs: Any) -> Any:
    flatten = attrs.get("flatten", True)
    if x.dtype.kind != "f" or (x.ndim < 2 and not flatten):
        return None
    attrs = {"num_hidden": weight.shape[0], "no_bias": bias is None, "flatten": flatten}
    return direct(b, out, "FullyConnected", [x, weight, bias], **attrs)


@rule(dense.embedding)
def _embedding(b: Builder, out: Types, ids: Any, weight: Tensor, **checks: Any) -> Any:
    ids = ids if isinstance(ids, Tensor) else b.tensor(ids, INT32)
    rows, columns = weight.shape
    attrs = {"input_dim": rows, "output_dim": columns, "dtype": weight.dtype}
    shape = (*(ids.shape or (1,)), columns)
    return b.reshape(b.call("Embedding", [ids, weight], shape, weight.dtype, **attrs), out[0].shape)


def _channels_first(
    b: Builder, out: Types, op: str, inputs: list[Any], layout: str, **attrs: Any
) -> Tensor:
    """An operator on images in the one layout that all builds of MXNet have."""
    channels = layout.index("C")
    order = [0, channels, *(i for i in range(1, len(layout)) if i != channels)]
    arrays = [b.transpose(x, order) if x.ndim > 1 else x for x in inputs if x is not None]
    y = b.call(op, arrays, [out[0].shape[i] for i in order], out[0].dtype, **attrs)
    return b.transpose(y, [order.index(i) for i in range(len(order))])


def _filters(out: Types, inputs: Sequence[Any], layout: str) -> dict[str, Any]:
    weight, bias = inputs[-2:]
    return {
        "kernel": [n for n, axis in zip(weight.shape, layout, strict=True) if axis not in "NC"],
        "num_filter": out[0].shape[layout.index("C")],
        "no_bias": bias is None,
    }


def _convolution(op: str, b: Builder, out: Types, *inputs: Any, layout: str, **attrs: Any) -> Any:
    attrs.update(_filters(out, inputs, layout))
    if not any(attrs.get("target_shape", [1])):
        del attrs["target_shape"]
    return _channels_first(b, out, op, list(inputs), layout, **attrs)


for _operator in (convolution.convolution, convolution.deconvolution):
    rule(_operator)(functools.partial(_convolution, _operator.name))


def _deformable(names: dict[str, str], b: Builder, out: Types, *inputs: Any, **attrs: Any) -> Any:
    attrs.update(_filters(out, inputs, "NCHW"), layout=None)
    return direct(b, out, names[b.version], inputs, **attrs)


for _operator, _modern in (
    (deformable.deformable_convolution, "_npx_deformable_convolution"),
    (deformable.modulated_deformable_convolution, "_npx_modulated_deformable_convolution"),
):
    _names = {"1.9": f"_contrib_{_operator.name}", "2.0": _modern}
    rule(_operator)(functools.partial(_deformable, _names))


@rule(pooling.pooling)
def _pooling(b: Builder, out: Types, x: Tensor, *, layout: str, **attrs: Any) -> Any:
    if attrs.get("global_pool"):
        attrs.update(kernel=[1] * (x.ndim - 2), stride=None, pad=None, pooling_convention=None)
    elif attrs.get("pooling_convention") == "same" and (x.ndim, attrs["pool_type"]) != (3, "max"):
        raise InexpressibleError("it has the 'same' convention only for 1-D max pooling")
    return _channels_first(b, out, "Pooling", [x], layout, **attrs)


@rule(resampling.up_sampling)
def _up_sampling(b: Builder, out: Types, *inputs: Tensor, **attrs: Any) -> Any:
    return direct(b, out, "UpSampling", inputs, num_args=len(inputs), **attrs)


@rule(normalization.batch_norm)
def _batch_norm(b: Builder, out: Types, *inputs: Tensor, training: bool, **attrs: Any) -> Any:
    x, *parameters = inputs
    wanted = np.promote_types(x.dtype, FLOAT32)
    if len(out) > 1 or b.depth or x.ndim < 2 or any(p.dtype != wanted for p in parameters):
        return None
    if not all(is_parameter(p.compact.source) for p in parameters[2:]):
        return None  # MXNet updates the statistics in place
    return direct(b, out, "BatchNorm", inputs, **{**attrs, "axis": attrs["axis"] % x.ndim})


@rule(normalization.group_norm)
def _group_norm(
    b: Builder, out: Types, x: Tensor, gamma: Tensor, beta: Tensor, **attrs: Any
) -> Any:
    if gamma.shape != (attrs["num_groups"] if b.version == "1.9" else x.shape[1],):
        return None
    return direct(b, out, "GroupNorm", [x, gamma, beta], **attrs)


@rule(normalization.rms_norm)
def _rms_norm(b: Builder, out: Types, x: Tensor, gamma: Tensor, *, axis: int, eps: float) -> Any:
    if not x.dtype == gamma.dtype == FLOAT32:
        return None
    axis %= x.ndim
    mean_square = b.reduce("mean", b.unary("square", x), [axis], keepdims=True)
    unit = b.binary("mul", x, b.unary("rsqrt", b.binary("add", mean_square, eps)))
    return b.binary("mul", unit, b.reshape(gamma, gamma.shape + (1,) * (x.ndim - axis - 1)))


def _masked_softmax(
    b: Builder, x: Tensor, mask: Tensor | None, axis: int, log: bool = False
) -> Tensor:
    op = "log_softmax" if log else "softmax"
    if mask is None:
        return b.call(op, [x], x.shape, x.dtype, axis=axis)
    # A finite filler keeps a row that is masked throughout free of NaN.
    scores = b.where(mask, x, known(np.finfo(x.dtype).min, x.dtype))
    kept = b.call(op, [scores], x.shape, x.dtype, axis=axis)
    return b.where(mask, kept, known(-np.inf if log else 0, x.dtype))


def _positions_in(b: Builder, x: Tensor, axis: int) -> Tensor:
    return b.reshape(b.positions(x, axis), (x.shape[axis], *[1] * (x.ndim - axis - 1)))


def _softmax(
    op: str,
    b: Builder,
    out: Types,
    x: Tensor,
    limits: Any = None,
    temperature: Any = None,
    *,
    axis: int = -1,
    dtype: Any = None,
) -> Any:
    x, axis = b.cast(x, np.promote_types(x.dtype, out[0].dtype)), axis % x.ndim
    if temperature is not None and not (is_fixed_number(temperature) and temperature == 1):
        x = b.binary("div", x, temperature)
    if limits is not None and op.startswith("masked"):
        limits = b.tensor(limits, BOOL)
    elif limits is not None:
        lengths = b.reshape(b.cast(b.cast(limits, INT32), FLOAT32), resized(x.shape, axis, 1))
        limits = b.binary("lt", _positions_in(b, x, axis), lengths)
    x = b.unary("negative", x) if op == "softmin" else x
    return b.cast(_masked_softmax(b, x, limits, axis, "log" in op), out[0].dtype)


for _operator in (
    softmaxes.softmax,
    softmaxes.log_softmax,
    softmaxes.softmin,
    softmaxes.masked_softmax,
    softmaxes.masked_log_softmax,
):
    rule(_operator)(functools.partial(_softmax, _operator.name))


def _read_mask(b: Builder, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The keys that a numeric mask lets be seen, and what it adds to their scores."""
    low, high = (b.reduce(op, mask, range(mask.ndim)) for op in ("min", "max"))
    is_additive = b.binary("max", b.binary("lt", low, 0), b.binary("le", high, 0))
    is_finite = b.binary("gt", mask, attention.HIDDEN_BELOW)
    bias = b.where(b.binary("min", is_additive, is_finite), mask, known(0, mask.dtype))
    return b.where(is_additive, is_finite, b.cast(mask, BOOL)), bias


@rule(attention.attention)
def _attention(
    b: Builder,
    out: Types,
    *inputs: Any,
    num_heads: int,
    causal: bool,
    window: int | None,
    dropout: float,
    training: bool,
) -> Any:
    *arrays, mask, valid_length, added, past = inputs
    if past is not None:
        return None
    depth, dtype = arrays[0].shape[2] // num_heads, out[0].dtype

    def by_head(x: Tensor) -> Tensor:
        shape = (*x.shape[:2], num_heads, depth)
        x = b.reshape(x, resized(shape, 2, own := x.shape[2] // depth))
        if own != num_heads:
            x = b.call("repeat", [x], shape, dtype, repeats=num_heads // own, axis=2)
        return b.transpose(x, (0, 2, 1, 3))

    queries, keys, values = map(by_head, arrays)
    shape = (*queries.shape[:3], keys.shape[2])
    scores = b.call("batch_dot", [queries, keys], shape, dtype, transpose_b=True)
    scores, conditions = b.binary("mul", scores, depth**-0.5), []

    def within(comparison: str, distance: int) -> Tensor:
        bound, offset = _positions_in(b, scores, 2), shape[3] - shape[2] + distance
        bound = bound if offset == 0 else b.binary("add", bound, offset)
        return b.binary(comparison, _positions_in(b, scores, 3), bound)

    if causal or window:
        conditions.append(within("le", window - 1 if window and not causal else 0))
    if window:
        conditions.append(within("gt", -window))
    if added is not None:
        added = b.reshape(added, (*[1] * (4 - added.ndim), *added.shape))
        scores = b.binary("add", scores, b.cast(added, dtype))
    if mask is not None:
        sizes = resized(mask.shape, 0, mask.shape[0], 1) if mask.ndim == 3 else mask.shape
        if attention.is_numeric(mask):
            mask, bias = _read_mask(b, b.cast(mask, np.promote_types(dtype, FLOAT32)))
            scores = b.binary("add", b.cast(scores, bias.dtype), b.reshape(bias, sizes))
        conditions.append(b.reshape(mask, sizes))
    if valid_length is not None:
        limit = b.cast(b.cast(valid_length, INT32), FLOAT32)
        limit = b.reshape(limit, (shape[0], 1, (*limit.shape, 1)[1], 1))
        conditions.append(b.binary("lt", _positions_in(b, scores, 3), limit))
    visible = (
        functools.reduce(functools.partial(b.binary, "min"), conditions) if conditions else None
    )
    weights = b.cast(_masked_softmax(b, scores, visible, 3), dtype)
    if dropout:
        weights = b.call("Dropout", [weights], shape, dtype, p=dropout)
    heads = b.call("batch_dot", [weights, values], queries.shape, dtype)
    return b.reshape(b.transpose(heads, (0, 2, 1, 3)), out[0].shape)


@rule(recurrent.rnn)
def _rnn(b: Builder, out: Types, *inputs: Any, training: bool, **attrs: Any) -> Any:
    data, parameters, *states, lengths = inputs
    # On a CPU, MXNet's RNN ignores these or cannot train with them; the primitives give a loop.
    extras = ("lstm_state_clip_min", "lstm_state_clip_max", "projection_size")
    if lengths is not None or any(attrs.get(key) is not None for key in extras):
        return None
    if all(state is None for state in states):
        directions = 2 if attrs.get("bidirectional") else 1
        sizes = attrs["state_size"], attrs["num_layers"], directions, None
        states = [
            _zero_state(b, data, x) for x in Architecture(attrs["mode"], *sizes).state_shapes(1)
        ]
    return direct(b, out, "RNN", [data, parameters, *states], **attrs)


def _zero_state(b: Builder, data: Tensor, shape: Any) -> Tensor:
    zeros = b.call("_zeros", [], shape, data.dtype, shape=shape, dtype=data.dtype)
    wanted = resized(shape, 1, data.shape[1])
    return b.call("broadcast_like", [zeros, data], wanted, data.dtype, lhs_axes=[1], rhs_axes=[1])


@rule(ctc.ctc_loss)
def _ctc_loss(
    b: Builder, out: Types, data: Tensor, *others: Any, blank_label: str = "first"
) -> Any:
    _, data_lengths, label_lengths = others
    flags = {
        "use_data_lengths": data_lengths is not None,
        "use_label_lengths": label_lengths is not None,
    }
    others = tuple(None if x is None else b.cast(x, data.dtype) for x in others)
    return direct(b, out, "CTCLoss", [data, *others], blank_label=blank_label, **flags)
