"""Operators on batches of sequences that are padded to one length."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape
from gluonish._ops.common import as_indices, cast, positions
from gluonish._ops.partial_shapes import Shapes, from_data


def real_steps(lengths: jax.Array, steps: Any, samples: Any) -> jax.Array:
    """For each step and sample, whether the step is within the sample's length."""
    if lengths.size != samples:
        raise MXNetError(
            "bad lengths.",
            expected=f"one for each of {samples} samples",
            got=f"shape {lengths.shape}",
        )
    return positions((steps, 1)) < as_indices(lengths, steps).reshape(-1)


def _steps_and_lengths(
    x: jax.Array, lengths: jax.Array | None, axis: int
) -> tuple[jax.Array, jax.Array]:
    """The time steps and the sequences' lengths, each shaped to broadcast against ``x``."""
    check_choice("time axis", axis, (0, 1))
    if x.ndim < 2:
        raise MXNetError(
            "too few axes.", expected="time, batch and any more", got=f"shape {x.shape}"
        )
    ones = (1,) * (x.ndim - 2)
    time, batch = x.shape[axis], x.shape[1 - axis]
    steps = positions((1, time, *ones) if axis else (time, 1, *ones), axis)
    if lengths is None:
        return steps, cast(jnp.asarray(time), steps.dtype)
    if lengths.size != batch:
        raise MXNetError(
            "there must be one length for each sequence.",
            expected=f"shape ({batch},), for data of shape {x.shape} with time on axis {axis}",
            got=f"shape {lengths.shape}",
            fix=f"if time is on axis {1 - axis}, pass axis={1 - axis}",
        )
    return steps, as_indices(lengths, time).reshape(
        (batch, 1, *ones) if axis else (1, batch, *ones)
    )


@from_data
def _one_per_sample(data: PartialShape, attrs: Attrs) -> Shapes:
    return {"sequence_length": (data[1 - attrs.get("axis", 0)],)}


@op("SequenceMask", indices=(1,), same_shape=(0,), input_shapes=_one_per_sample)
def sequence_mask(
    x: jax.Array, lengths: jax.Array | None, value: jax.Array, *, axis: int = 0
) -> jax.Array:
    steps, ends = _steps_and_lengths(x, lengths, axis)
    return x if lengths is None else jnp.where(steps < ends, x, cast(value, x.dtype))


@op("SequenceLast", indices=(1,), input_shapes=_one_per_sample)
def sequence_last(x: jax.Array, lengths: jax.Array | None, *, axis: int = 0) -> jax.Array:
    _, ends = _steps_and_lengths(x, lengths, axis)
    if lengths is None:
        return x[:, -1] if axis else x[-1]
    return jnp.take_along_axis(x, jnp.maximum(ends - 1, 0), axis, mode="clip").squeeze(axis)


@op("SequenceReverse", indices=(1,), same_shape=(0,), input_shapes=_one_per_sample)
def sequence_reverse(x: jax.Array, lengths: jax.Array | None, *, axis: int = 0) -> jax.Array:
    steps, ends = _steps_and_lengths(x, lengths, axis)
    if lengths is None:
        return jnp.flip(x, axis)
    ends = jnp.minimum(ends, cast(jnp.asarray(x.shape[axis]), ends.dtype))
    sources = jnp.where(steps < ends, ends - 1 - steps, steps)
    return jnp.take_along_axis(x, sources, axis, mode="promise_in_bounds")
