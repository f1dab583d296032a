"""A call over a batch of inputs, and its forward derivative: what the transforms are made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.ir import checks
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions, differentiable_outputs
from gluonish._core.ir.jaxprs import primitives_of
from gluonish._core.ir.registry import Op


def _with(inputs: Sequence[Any], positions: Positions, others: Sequence[Any]) -> list[Any]:
    return list((dict(enumerate(inputs)) | dict(zip(positions, others, strict=True))).values())


def _batched(*inputs: Any, inner: Call, mapped: Positions) -> list[jax.Array]:
    """The outputs of a call for each slice of the inputs at ``mapped``, along a new first axis."""

    def one(slices: Sequence[Any]) -> Any:
        return checks.nested(inner.stage, *_with(inputs, mapped, slices))

    batches = [inputs[i] for i in mapped]
    outputs, status = jax.lax.map(one, batches) if inner.calls_back else jax.vmap(one)(batches)
    if status is not None and status.number.size:
        first = jnp.argmax(status.number != 0)
        checks.merge(checks.Status(status.number[first], status.value[first]))
    return list(outputs)


def _pushforward(*operands: Any, inner: Call, wrt: Positions) -> list[jax.Array]:
    """The tangents of a call's outputs, from its inputs and then the tangents of those at ``wrt``."""
    inputs, tangents = operands[: len(inner.inputs)], operands[len(inner.inputs) :]
    primals = tuple(inputs[i] for i in wrt)

    def forward(*varied: Any) -> list[jax.Array]:
        outputs, _ = checks.collected(None, inner.stage, *_with(inputs, wrt, varied))
        return [outputs[i] for i in differentiable_outputs(inner)]

    if not any("custom_vjp" in name for name in primitives_of(inner.jaxpr.jaxpr)):
        return jax.jvp(forward, primals, tangents)[1]
    # It has only a pullback. That is linear, so its own pullback is the pushforward.
    outputs, pull = jax.vjp(forward, *primals)
    return jax.vjp(pull, list(map(jnp.zeros_like, outputs)))[1](tangents)[0]


def _keys(*, samples: int, each: int, key: Any) -> jax.Array:
    """For each sample, the key that a loop would have come to if each took so many."""
    later = jnp.arange(samples, dtype=np.uint32)[:, None] * np.array([0, each], np.uint32)
    return jax.random.key_data(key) + later


BATCHED = Op("_batched", _batched)
PUSHFORWARD = Op("_pushforward", _pushforward)
KEYS = Op("_keys", _keys, draws=lambda attrs: max(attrs["samples"], 1) * attrs["each"])
BASIS = Op(
    "_basis", lambda *, like: jnp.eye(like.size, dtype=like.dtype).reshape(like.size, *like.shape)
)
# Unlike users' reshapes, it gives no size a special meaning.
RESHAPE = Op("_plain_reshape", lambda x, *, shape: x.reshape(shape))
REPEAT = Op("_repeated", lambda x, *, count: jnp.broadcast_to(x, (count, *x.shape)))
