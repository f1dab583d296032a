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
from gluonish._core.ir.registry import Op
from gluonish._kernels.common.views import View
from gluonish._kernels.sequences import attention as kernels
from gluonish._kernels.sequences.attention import Arrays, Dropout, Geometry
from gluonish._ops.common import cast
from gluonish._ops.nn import attention as plain
from gluonish._passes.tuned.operands import as_readable


class Attention(NamedTuple):
    """What is fixed about one call.

    Attributes:
        views: how the queries, keys, values and result lie in their arrays.
        scores_shape: the shape that a bias and a mask broadcast to.
        shape: that of the result's array.
        rate: that of the dropout, if there is a key.
    """

    views: Arrays
    scores_shape: Shape
    shape: Shape
    is_causal: bool = False
    rate: float = 0.0

    def geometry(self, bias: Shape | None, mask: Shape | None, lengths: Shape | None) -> Geometry:
        """With arrays of these shapes. The last axis of ``lengths`` is 1."""
        *heads, queries, _ = self.scores_shape

        def view(shape: Shape | None) -> View | None:
            if shape is None:
                return None
            whole = View.of(shape).broadcast((*heads, queries, shape[-1]))
            return whole.reshaped((math.prod(heads), queries, shape[-1]))

        return Geometry.of(Arrays(*self.views[:4], *map(view, (bias, mask, lengths))))

    def run(self, arrays: Arrays, scale: Array, key: Array | None, saves: bool) -> Any:
        geometry = self.geometry(*(None if x is None else x.shape for x in arrays[4:]))
        dropout = None if key is None else Dropout.of(key, self.rate)
        options = {"is_causal": self.is_causal, "saves": saves}
        return kernels.attend(arrays, self.shape, geometry, scale, dropout, **options)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _attended(algorithm: Attention, arrays: Arrays, scale: Array, key: Array | None) -> Array:
    return algorithm.run(arrays, scale, key, saves=False)


def _forward(algorithm: Attention, *given: Any) -> tuple[Array, Any]:
    arrays, scale, key = jax.custom_derivatives.custom_vjp_primal_tree_values(given)
    y, weights = algorithm.run(arrays, scale, key, saves=True)
    is_learnt = arrays.bias is not None and given[0].bias.perturbed
    return y, (
        Arrays(*arrays[:3])._replace(bias=arrays.bias if is_learnt else None),
        weights,
        scale,
    )


def _backward(algorithm: Attention, saved: Any, dy: Any) -> tuple[Any, ...]:
    arrays, weights, scale = saved
    if isinstance(dy, jax.custom_derivatives.SymbolicZero):
        return None, None, None
    geometry, gain = algorithm.geometry(None, None, None), Dropout.of(None, algorithm.rate).gain
    found = kernels.gradients(
        arrays._replace(result=dy),
        weights,
        geometry,
        scale,
        gain,
        to_scores=arrays.bias is not None,
    )
    to_bias = None
    if arrays.bias is not None:
        _, pull = jax.vjp(lambda x: jnp.broadcast_to(x, algorithm.scores_shape), arrays.bias)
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
    arrays = Arrays(queries, keys, values, None, bias, mask, lengths)
    return _attended(algorithm, arrays, scale, key)


def _operator(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array | None,
    valid_length: Array | None,
    key: Array | None,
    *,
    algorithm: Attention,
) -> Array:
    bias = lengths = None
    if mask is not None:
        bias = plain.score_bias(mask, np.float32) if plain.is_numeric(mask) else None
        mask = plain.shown_by(mask)
    if valid_length is not None:
        lengths = valid_length.reshape(len(queries), 1, -1)
    factor = jnp.float32(algorithm.views.queries.shape[-1] ** -0.5)
    operands = queries, keys, values, bias, mask, lengths, None, key, factor
    return _spelt_out(*operands, algorithm=algorithm, divides=(False,))


SPELT_OUT = Op("_spelt_out_attention_on_cpu", _spelt_out)
ATTENTION = Op("_attention_on_cpu", _operator)
