"""Attention on its kernels, for ``DotProductAttention`` and for the same spelt out in operators."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.call import Call
from gluonish._core.ir.registry import Op
from gluonish._kernels.common.views import View
from gluonish._kernels.sequences import attention as kernels
from gluonish._kernels.sequences.attention import Arrays, Dropout, Geometry
from gluonish._ops.common import cast
from gluonish._ops.nn import attention as plain
from gluonish._ops.nn.attention import Limits
from gluonish._passes.tuned.operands import as_readable


class Attention(NamedTuple):
    """What is fixed about one call.

    Attributes:
        views: how the queries, keys, values and result lie in their arrays.
        scores_shape: the shape that a bias and a mask broadcast to.
        shape: that of the result's array.
        rate: that of the dropout, if there is a key.
        group: how many heads share their keys and values.
    """

    views: Arrays
    scores_shape: Shape
    shape: Shape
    rate: float = 0.0
    group: int = 1

    @classmethod
    def of(cls, call: Call) -> Attention:
        """That of a call of ``DotProductAttention``."""
        queries, keys = (x.shape for x in call.inputs[:2])
        (batch, steps, units), heads = queries, call.attrs["num_heads"]
        depth, group = units // heads, plain.group_of(queries, keys)

        def by_heads(length: int, own: int) -> View:
            split = View.of((batch, length, heads // group, own, depth)).transposed((0, 2, 3, 1, 4))
            whole = split.broadcast((batch, heads // group, group, length, depth))
            return whole.reshaped((batch * heads, length, depth))

        own, shared = by_heads(steps, group), by_heads(keys[1], 1)
        rate = call.attrs["dropout"] if call.draws else 0.0
        views = Arrays(own, shared, shared, own)
        return cls(views, (batch, heads, steps, keys[1]), queries, rate, group)

    def geometry(self, *limits: Shape | None) -> Geometry:
        """With a bias, a mask, starts and stops of these shapes. The last two have a last axis of 1."""
        *heads, queries, _ = self.scores_shape

        def view(shape: Shape | None) -> View | None:
            if shape is None:
                return None
            whole = View.of(shape).broadcast((*heads, queries, shape[-1]))
            return whole.reshaped((math.prod(heads), queries, shape[-1]))

        return Geometry.of(Arrays(*self.views[:4], *map(view, limits)), self.group)

    def _settings(self, arrays: Arrays, scale: Any, key: Any) -> tuple[Any, ...]:
        geometry = self.geometry(*(None if x is None else x.shape for x in arrays[4:]))
        return geometry, scale, None if key is None else Dropout.of(key, self.rate)

    def run(self, arrays: Arrays, scale: Any, key: Any, saves: bool) -> tuple[Any, Any]:
        """The result, and what ``gradients`` needs of it."""
        return kernels.attend(arrays, self.shape, *self._settings(arrays, scale, key), saves=saves)

    def gradients(self, arrays: Arrays, scale: Any, key: Any, saved: Any, to_scores: bool) -> Any:
        """Those of the queries, keys, values and scores, where ``arrays.result`` is the result's."""
        settings = self._settings(arrays, scale, key)
        return kernels.gradients(arrays, saved, *settings, to_scores=to_scores)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _attended(algorithm: Attention, arrays: Arrays, scale: Array, key: Array | None) -> Array:
    return algorithm.run(arrays, scale, key, saves=False)[0]


def _forward(algorithm: Attention, *given: Any) -> tuple[Array, Any]:
    arrays, scale, key = jax.custom_derivatives.custom_vjp_primal_tree_values(given)
    y, weights = algorithm.run(arrays, scale, key, saves=True)
    is_learnt = arrays.bias is not None and given[0].bias.perturbed
    return y, (arrays, scale, key, weights, arrays.bias if is_learnt else None)


def _backward(algorithm: Attention, saved: Any, dy: Any) -> tuple[Any, ...]:
    arrays, *others, learnt = saved
    if isinstance(dy, jax.custom_derivatives.SymbolicZero):
        return None, None, None
    found = algorithm.gradients(arrays._replace(result=dy), *others, learnt is not None)  # type: ignore[call-arg]
    to_bias = None
    if learnt is not None:
        _, pull = jax.vjp(lambda x: jnp.broadcast_to(x, algorithm.scores_shape), learnt)
        (to_bias,) = pull(found[3].reshape(algorithm.scores_shape))
    return Arrays(*found[:3])._replace(bias=to_bias), None, None


_attended.defvjp(_forward, _backward, symbolic_zeros=True)


def for_each_key(shape: Shape, algorithm: Attention) -> Shape:
    """The shape in which the kernel takes a bias or a mask of this one."""
    return *shape[:-1], algorithm.scores_shape[-1]


def _spelt_out(
    queries: Array,
    keys: Array,
    values: Array,
    bias: Array | None,
    mask: Array | None,
    lengths: Array | None,
    temperature: Array | None,
    key: Array | None,
    *numbers: Array,
    algorithm: Attention,
    divides: tuple[bool, ...],
) -> Array:
    """The scores are ``(queries @ keys.T * scale + bias) / temperature``.

    The scale is the product of the numbers, or of the reciprocal of each that ``divides``.
    """
    scale = jnp.float32(1)
    for number, is_divisor in zip(numbers, divides, strict=True):
        scale = (jnp.divide if is_divisor else jnp.multiply)(scale, cast(number, np.float32))
    if temperature is not None:
        scale = scale / cast(temperature, np.float32)
        bias = None if bias is None else bias / cast(temperature, np.float32)
    if mask is not None and mask.dtype != bool:
        mask = mask != 0
    bias, mask = (
        None if x is None else jnp.broadcast_to(x, for_each_key(x.shape, algorithm))
        for x in (bias, mask)
    )
    lengths = None if lengths is None else as_readable(lengths)[..., None]
    arrays = Arrays(queries, keys, values, None, bias, mask, None, lengths)
    return _attended(algorithm, arrays, scale, key)


def readable_limits(*operands: Any, shape: Shape, **attrs: Any) -> Limits:
    """The limits of ``DotProductAttention`` as the kernels take them."""
    bias, mask, *ends = Limits.of(*operands, shape=shape, **attrs)
    bias = None if bias is None else cast(bias, np.float32)
    wide = (
        None if x is None else jnp.broadcast_to(x, (*x.shape[:3], shape[3])) for x in (bias, mask)
    )
    return Limits(*wide, *ends)  # type: ignore[call-arg]


def _operator(*operands: Any, algorithm: Attention, causal: bool, window: int | None) -> Array:
    *others, key = operands[3:]
    limits = readable_limits(*others, causal=causal, window=window, shape=algorithm.scores_shape)
    factor = jnp.float32(algorithm.views.queries.shape[-1] ** -0.5)
    return _attended(algorithm, Arrays(*operands[:3], None, *limits), factor, key)  # type: ignore[call-arg]


SPELT_OUT = Op("_spelt_out_attention_on_cpu", _spelt_out)
ATTENTION = Op("_attention_on_cpu", _operator)
