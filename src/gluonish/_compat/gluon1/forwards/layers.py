"""The layers of ``gluon.nn``."""

from __future__ import annotations

import math
from typing import Any

from gluonish._compat.gluon1.builtin_forwards import forward_of
from gluonish._compat.gluon1.operands import classic, has_array, in_classic, is_np, numbered
from gluonish.gluon import nn
from gluonish.gluon.nn._containers import _Named
from gluonish.gluon.nn._normalization import _BatchNorm
from gluonish.gluon.nn._pooling import _Pooling
from gluonish.gluon.nn.conv_layers import _Conv


def _np_name(x: Any, hint: str) -> str | None:
    """An unnamed operator is called after its function, which ``npx`` spells differently."""
    return numbered(hint) if is_np(x) else None


def _activated(layer: Any, y: Any) -> Any:
    return y if layer.act is None else layer.act(y)


@forward_of(nn.HybridSequential)
def _sequential(self: Any, F: Any, x: Any, *args: Any) -> Any:
    return nn.HybridSequential.forward(self, x, *args)


@forward_of(nn.HybridConcatenate)
def _concurrent(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.concat, *self._branches(x), dim=self.axis)


@forward_of(nn.Identity)
def _identity(self: Any, F: Any, x: Any) -> Any:
    return x


@forward_of(nn.HybridLambda)
def _lambda(self: Any, F: Any, x: Any, *args: Any) -> Any:
    if isinstance(self._func, _Named):
        if is_np(x) or not self._func.find(F):
            function = self._func.find(F.np, F.npx)
            if function is not None:
                return function(x, *args)
        return in_classic(self._func.find(F), x, *args)
    return self._func(F, x, *args) if self._takes_namespace else self._func(x, *args)


@forward_of(nn.Dense)
def _dense(self: Any, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
    options = {"no_bias": bias is None, "num_hidden": self._units, "flatten": self._flatten}
    return _activated(self, in_classic(F.FullyConnected, x, weight, bias, name="fwd", **options))


@forward_of(nn.Dropout)
def _dropout(self: Any, F: Any, x: Any) -> Any:
    if self._rate > 0:
        return in_classic(F.Dropout, x, p=self._rate, axes=self._axes, cudnn_off=False, name="fwd")
    return in_classic(F.identity, x, name=_np_name(x, "copy"))


@forward_of(nn.Embedding)
def _embedding(self: Any, F: Any, x: Any, weight: Any) -> Any:
    return in_classic(F.Embedding, x, weight, name="fwd", **self._kwargs)


@forward_of(nn.Flatten)
def _flatten(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.Flatten, x, name=_np_name(x, "batch_flatten"))


@forward_of(nn.Activation)
def _activation(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.Activation, x, act_type=self._act_type, name="fwd")


@forward_of(nn.LeakyReLU)
def _leaky_relu(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.LeakyReLU, x, act_type="leaky", slope=self._alpha, name="fwd")


@forward_of(nn.PReLU)
def _prelu(self: Any, F: Any, x: Any, alpha: Any) -> Any:
    return in_classic(F.LeakyReLU, x, alpha, act_type="prelu", name="fwd")


@forward_of(nn.ELU)
def _elu(self: Any, F: Any, x: Any) -> Any:
    name = _np_name(x, "leaky_relu")
    return in_classic(F.LeakyReLU, x, act_type="elu", slope=self._alpha, name=name)


@forward_of(nn.SELU)
def _selu(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.LeakyReLU, x, act_type="selu", name="fwd")


@forward_of(nn.GELU)
def _gelu(self: Any, F: Any, x: Any) -> Any:
    if self._approximation == "tanh":
        return self._by_tanh(x, lambda x, **attrs: in_classic(F.Activation, x, **attrs))
    return in_classic(F.LeakyReLU, x, act_type="gelu", name="fwd")


@forward_of(nn.Swish)
def _swish(self: Any, F: Any, x: Any) -> Any:
    scaled = self._beta * x
    return x * (F.npx.sigmoid(scaled) if is_np(x) else F.sigmoid(scaled, name="fwd"))


@forward_of(_BatchNorm)
@classic
def _batch_norm(
    self: Any, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
) -> Any:
    normalize = F.contrib.BatchNormWithReLU if self.fuse_relu else F.BatchNorm
    return normalize(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)


@forward_of(nn.SyncBatchNorm)
@classic
def _sync_batch_norm(
    self: Any, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
) -> Any:
    options = {**self._kwargs, "key": self._prefix, "name": "fwd"}
    if has_array(x):
        options["ndev"] = self._parties()
    return F.contrib.SyncBatchNorm(x, gamma, beta, running_mean, running_var, **options)


@forward_of(nn.InstanceNorm)
@classic
def _instance_norm(self: Any, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
    def swapped(y: Any) -> Any:
        return y if self._axis == 1 else F.swapaxes(y, dim1=1, dim2=self._axis)

    return swapped(F.InstanceNorm(swapped(x), gamma, beta, eps=self._epsilon, name="fwd"))


@forward_of(nn.LayerNorm)
def _layer_norm(self: Any, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
    name = _np_name(data, "layer_norm")
    return in_classic(F.LayerNorm, data, gamma, beta, axis=self._axis, eps=self._epsilon, name=name)


@forward_of(nn.GroupNorm)
@classic
def _group_norm(self: Any, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
    return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)


@forward_of(_Conv)
def _convolution(self: Any, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
    convolve = getattr(F, self._op_name)
    return _activated(self, in_classic(convolve, x, weight, bias, name="fwd", **self._kwargs))


@forward_of(_Pooling)
def _pooling(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.Pooling, x, name="fwd", **self._kwargs)


@forward_of(nn.DeformableConvolution, nn.ModulatedDeformableConvolution)
@classic
def _deformable(
    self: Any,
    F: Any,
    x: Any,
    offset_weight: Any,
    deformable_conv_weight: Any,
    offset_bias: Any = None,
    deformable_conv_bias: Any = None,
) -> Any:
    moves = [F.Convolution(x, offset_weight, offset_bias, cudnn_off=True, **self._kwargs_offset)]
    if isinstance(self, nn.ModulatedDeformableConvolution):
        split = self._kwargs_offset["num_filter"] // 3 * 2
        offset = F.slice_axis(moves[0], axis=1, begin=0, end=split)
        moves = [offset, F.sigmoid(F.slice_axis(moves[0], axis=1, begin=split, end=None)) * 2]
    inputs = x, *moves, deformable_conv_weight, deformable_conv_bias
    convolve = getattr(F.contrib, self._op_name)
    return _activated(self, convolve(*inputs, name="fwd", **self._kwargs_deformable_conv))


@forward_of(nn.ReflectionPad2D)
def _reflection_pad(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.pad, x, mode="reflect", pad_width=self._padding)


# In a classic shape, 0 keeps an axis, -3 merges two, and -4 splits one into the next two sizes.


@forward_of(nn.PixelShuffle1D)
@classic
def _pixel_shuffle_1d(self: Any, F: Any, x: Any) -> Any:
    blocks = F.reshape(x, shape=(0, -4, -1, self._factor, 0))
    return F.reshape(F.transpose(blocks, axes=(0, 1, 3, 2)), shape=(0, 0, -3))


@forward_of(nn.PixelShuffle2D)
@classic
def _pixel_shuffle_2d(self: Any, F: Any, x: Any) -> Any:
    runs = F.reshape(x, shape=(0, -4, -1, math.prod(self._factors), 0, 0))
    blocks = F.reshape(runs, shape=(0, 0, -4, *self._factors, 0, 0))
    return F.reshape(F.transpose(blocks, axes=(0, 1, 4, 2, 5, 3)), shape=(0, 0, -3, -3))


@forward_of(nn.PixelShuffle3D)
@classic
def _pixel_shuffle_3d(self: Any, F: Any, x: Any) -> Any:
    left = math.prod(self._factors)
    x = F.reshape(x, shape=(0, -4, -1, left, 0, 0, 0))
    for done, factor in enumerate(self._factors):  # the run passes each axis, leaving one factor
        before, after, left = (0,) * (2 + done), (0,) * (2 - done), left // factor
        x = F.swapaxes(x, dim1=2 + done, dim2=3 + done)
        if after:
            x = F.reshape(x, shape=(*before, 0, -4, factor, left, *after))
        x = F.reshape(x, shape=(*before, -3, *after, *after[:1]))
    return x
