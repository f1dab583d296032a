"""Pooling."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish import ndarray as nd
from gluonish._ops.common import positions
from gluonish._ops.nn.windows import extents
from gluonish.symbol._onnx.layers import AUTO_PADS, edges_of
from gluonish.symbol._onnx.rules import in_jax, rule


def _pooled(
    kind: str,
    x: Any,
    /,
    *,
    outputs: int,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Any = None,
    pads: Any = None,
    strides: Any = None,
    **own: int,
) -> Any:
    sizes, ones = x.shape[2:], (1,) * (x.ndim - 2)
    strides, dilations = strides or ones, dilations or ones
    reach = extents(kernel_shape, dilations)
    edges, counts = edges_of(sizes, reach, strides, auto_pad, pads), []
    for n, k, s, (before, after) in zip(sizes, reach, strides, edges, strict=True):
        # With ceil_mode, a last window may overhang, but must not start in the padding after.
        last = min(after - k + s - 1, -1) if ceil_mode and auto_pad == "NOTSET" else after - k
        counts.append((n + before + last) // s + 1)
    is_usual = x._type.is_float and dilations == ones and outputs == 1 and not ceil_mode
    if is_usual and kind != "lp" and all(a == b for a, b in edges) and x.ndim <= 5:
        pad, counted = [a for a, _ in edges], bool(own.get("count_include_pad"))
        return nd.Pooling(x, kernel_shape, kind, stride=strides, pad=pad, count_include_pad=counted)
    windows = tuple(zip(kernel_shape, strides, dilations, edges, counts, strict=True))
    return _by_taps(x, pool=kind, windows=windows, outputs=outputs, **own)


def _taps(x: jax.Array, windows: Any, value: Any, outside: Any = None) -> list[jax.Array]:
    """For each position in a window, the elements there. ``outside`` lies beyond the padding."""
    x = jax.lax.pad(
        x, jnp.asarray(value, x.dtype), [(0, 0, 0)] * 2 + [(w[3][0], w[3][1], 0) for w in windows]
    )
    overhang = [(0, w[1], 0) for w in windows]
    x = jax.lax.pad(
        x, jnp.asarray(value if outside is None else outside, x.dtype), [(0, 0, 0)] * 2 + overhang
    )
    each = [
        [slice(i * d, i * d + (count - 1) * s + 1, s) for i in range(k)]
        for k, s, d, _, count in windows
    ]
    return [x[..., *cuts] for cuts in itertools.product(*each)]


@in_jax
def _by_taps(
    x: jax.Array,
    *,
    pool: str,
    windows: Any,
    outputs: int,
    count_include_pad: int = 0,
    p: int = 2,
    storage_order: int = 0,
) -> Any:
    if pool == "lp":
        return sum(_taps(jnp.abs(x) ** p, windows, 0)) ** (1 / p)
    if pool == "avg":
        # ONNX's tests count what a dilated window overhangs, and its runtimes nothing that others do.
        beyond = count_include_pad and any(window[2] > 1 for window in windows)
        counts = sum(_taps(jnp.ones_like(x[:1, :1]), windows, count_include_pad, beyond))
        return sum(_taps(x, windows, 0)) / counts
    taps = jnp.stack(
        _taps(x, windows, jnp.iinfo(x.dtype).min if x.dtype.kind in "iu" else -jnp.inf)
    )
    if outputs == 1:
        return taps.max(0)
    order = [0, 1, *(range(x.ndim - 1, 1, -1) if storage_order else range(2, x.ndim))]
    places = positions((x.size,)).reshape([x.shape[i] for i in order]).transpose(order)
    places = jnp.stack(_taps(places, windows, -1))
    best = ((taps == taps.max(0)) & (places >= 0)).argmax(0, keepdims=True)
    return taps.max(0), jnp.take_along_axis(places, best, 0)[0].astype("int64")


for _name, _kind in {"MaxPool": "max", "AveragePool": "avg", "LpPool": "lp"}.items():
    rule(_name, auto_pad=AUTO_PADS)(functools.partial(_pooled, _kind))


def _whole(function: Any) -> Any:
    return in_jax(lambda x, **attrs: function(x, tuple(range(2, x.ndim)), keepdims=True, **attrs))


rule("GlobalAveragePool")(_whole(jnp.mean))
rule("GlobalMaxPool")(_whole(jnp.max))


@rule("GlobalLpPool")
@in_jax
def _whole_norm(x: jax.Array, *, p: int = 2) -> jax.Array:
    return (jnp.abs(x) ** p).sum(range(2, x.ndim), keepdims=True) ** (1 / p)
