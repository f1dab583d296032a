"""Activations, softmax and dropout."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.errors import check_choice
from gluonish._core.registry import Attrs, op
from gluonish._ops.common import as_float, cast, check_axes, check_axis, widened

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": jax.nn.relu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "softrelu": jax.nn.softplus,
    "softsign": jax.nn.soft_sign,
    "log_sigmoid": jax.nn.log_sigmoid,
    "mish": jax.nn.mish,
}


@op("Activation")
def activation(x: jax.Array, *, act_type: str) -> jax.Array:
    return ACTIVATIONS[check_choice("activation", act_type, ACTIVATIONS)](as_float(x))


@op("softmax")
def softmax(x: jax.Array, *, axis: int = -1) -> jax.Array:
    return cast(jax.nn.softmax(widened(x), check_axis(axis, x.ndim)), x.dtype)


@op("log_softmax")
def log_softmax(x: jax.Array, *, axis: int = -1) -> jax.Array:
    return cast(jax.nn.log_softmax(widened(x), check_axis(axis, x.ndim)), x.dtype)


def _drops(attrs: Attrs) -> int:
    return int(attrs["p"] > 0 and (attrs["training"] or attrs["mode"] == "always"))


@op("Dropout", modal=True, draws=_drops)
def dropout(
    x: jax.Array,
    *,
    p: float,
    mode: str,
    axes: Sequence[int],
    training: bool,
    key: jax.Array | None = None,
) -> jax.Array:
    check_choice("mode", mode, ("training", "always"))
    if key is None:
        return x
    shared = check_axes(axes, x.ndim)
    shape = [1 if axis in shared else size for axis, size in enumerate(x.shape)]
    kept = jax.random.uniform(key, shape, np.float32) >= p
    return jnp.where(kept, x * (1 / (1 - p) if p < 1 else 0), 0)
