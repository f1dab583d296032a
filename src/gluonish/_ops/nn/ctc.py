"""Connectionist temporal classification: the loss, and the best single path."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision, numbered_outputs
from gluonish._ops.common import as_float, as_indices, cast, widened
from gluonish._ops.sequences import real_steps

NEVER = -1e30  # the logarithm of 0; with -inf, gradients would be NaN


def conventions(blank_label: str, classes: int) -> tuple[int, int]:
    """The class of the blank, and the number that pads labels."""
    is_first = check_choice("blank_label", blank_label, ("first", "last")) == "first"
    return (0, 0) if is_first else (classes - 1, -1)


def _real_frames(data: jax.Array, lengths: jax.Array | None) -> jax.Array:
    if data.ndim != 3 or data.shape[2] == 0:
        expected = "three axes, for the frames, the samples and the classes"
        raise MXNetError("bad predictions.", expected=expected, got=f"shape {data.shape}")
    return (
        jnp.ones(data.shape[:2], bool) if lengths is None else real_steps(lengths, *data.shape[:2])
    )


@op("_ctc_log_probabilities", precision=Precision.FULL, indices=(1,))
def log_probabilities(data: jax.Array, lengths: jax.Array | None) -> tuple[jax.Array, jax.Array]:
    """The log-softmax of each frame, whatever the padding holds; and which frames are real."""
    is_real = _real_frames(data, lengths)
    return jax.nn.log_softmax(jnp.where(is_real[..., None], widened(as_float(data)), 0)), is_real


@op(
    "CTCLoss",
    keeps_residuals=True,
    precision=Precision.FULL,
    indices=(2, 3),
    aliases=("ctc_loss", "_contrib_ctc_loss", "_contrib_CTCLoss"),
    outputs=numbered_outputs(1),
)
def ctc_loss(
    data: jax.Array,
    label: jax.Array,
    data_lengths: jax.Array | None,
    label_lengths: jax.Array | None,
    *,
    blank_label: str = "first",
) -> jax.Array:
    log_p, is_frame = log_probabilities(data, data_lengths)
    frames, samples, classes = data.shape
    if label.ndim != 2 or label.shape[0] != samples or label.shape[1] > frames:
        raise MXNetError(
            "the labels do not match the predictions.",
            expected=f"{samples} labels, padded to a length of at most the {frames} frames",
            got=f"shape {label.shape}",
            fix="check the layouts of the predictions and the labels",
        )
    blank, padding = conventions(blank_label, classes)
    label = as_indices(label)
    if label_lengths is None:
        is_symbol = jnp.cumsum(label == padding, 1, np.int32) == 0
    else:
        is_symbol = real_steps(label_lengths, label.shape[1], samples).T
    repeats = (label == jnp.pad(label, ((0, 0), (1, 0)), constant_values=-1)[:, :-1]) & is_symbol
    length = is_symbol.sum(1, np.int32)

    of_symbols = jnp.take_along_axis(log_p, jnp.clip(label, 0, classes - 1)[None], 2, mode="clip")
    of_symbols = jnp.where(is_symbol, _floored(of_symbols), NEVER)
    of_blank = _floored(jax.lax.slice_in_dim(log_p, blank, blank + 1, axis=2))
    needs_blank = repeats | (label == blank)  # as MXNet reads a blank that is inside a label
    loss = -_log_likelihood(of_blank, of_symbols, is_frame, needs_blank, length)

    loss = jnp.where(loss > -NEVER / 2, jnp.inf, loss)
    fits = length + repeats.sum(1, np.int32) <= is_frame.sum(0, np.int32)
    is_stray = (is_symbol & ((label < 0) | (label >= classes))).any(1)
    return cast(jnp.where(is_stray, jnp.nan, jnp.where(fits, loss, 0)), as_float(data).dtype)


def _floored(log_p: jax.Array) -> jax.Array:
    """Not ``jnp.maximum``, whose gradient is lost if XLA rounds its operand in two ways."""
    return jnp.where(log_p < NEVER, NEVER, log_p)


def _log_likelihood(
    of_blank: jax.Array, of_symbols: jax.Array, is_frame: jax.Array, needs_blank: Any, length: Any
) -> jax.Array:
    """The sum over all alignments, by the forward algorithm.

    ``in_symbol[k]`` covers the paths that are emitting symbol k, and ``in_blank[k]`` those that
    are in the blanks before it. Both are rescaled at each frame, because float32 logarithms in the
    thousands have too few digits left for the gradient.
    """

    def finished(in_blank: jax.Array, in_symbol: jax.Array) -> jax.Array:
        """The paths that have emitted k symbols."""
        return jnp.logaddexp(in_blank, jnp.pad(in_symbol, ((0, 0), (1, 0)), constant_values=NEVER))

    def step(paths: Any, frame: Any) -> tuple[Any, jax.Array]:
        (in_blank, in_symbol), (of_blank, of_symbols, is_real) = paths, frame
        ready = finished(in_blank, in_symbol)
        entering = jnp.where(needs_blank, in_blank[:, :-1], ready[:, :-1])
        new = ready + of_blank, jnp.logaddexp(in_symbol, entering) + of_symbols
        scale = jax.lax.stop_gradient(jnp.concatenate(new, 1)).max(1, keepdims=True)
        paths = tuple(jnp.where(is_real, a - scale, b) for a, b in zip(new, paths, strict=True))
        return paths, jnp.where(is_real, scale, 0)

    never = jnp.full(needs_blank.shape, NEVER, of_blank.dtype)
    start = jnp.pad(never, ((0, 0), (1, 0))), never
    paths, scales = jax.lax.scan(step, start, (of_blank, of_symbols, is_frame[..., None]))
    whole = jnp.take_along_axis(finished(*paths), length[:, None], 1, mode="clip")
    return (whole + scales.sum(0))[:, 0]


@op("_ctc_greedy_decode", indices=(1,))
def greedy_decode(
    data: jax.Array, lengths: jax.Array | None, *, blank_label: str
) -> tuple[jax.Array, jax.Array]:
    is_real = _real_frames(data, lengths).T
    blank, padding = conventions(blank_label, data.shape[2])
    best = jax.lax.argmax(data, 2, np.int32).T
    before = jnp.pad(best, ((0, 0), (1, 0)), constant_values=blank)[:, :-1]
    is_kept = is_real & (best != blank) & (best != before)
    _, labels = jax.lax.sort((~is_kept, jnp.where(is_kept, best, padding)), num_keys=1)
    return labels, is_kept.sum(1, np.int32)
