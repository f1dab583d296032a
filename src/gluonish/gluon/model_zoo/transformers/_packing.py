"""Sparing an encoder the padding of a batch, by laying its texts end to end in fewer rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as onp

from gluonish import numpy as np
from gluonish._core.base.state import thread
from gluonish._core.runtime.device import physical
from gluonish._core.tracing.array import adopt
from gluonish.gluon.block import Block

_LONGEST = 1024  # steps; the packed rows' mask is quadratic in them


def plan_for(layers: Block, attention_mask: Any) -> Sequence[Any] | None:
    """How ``encoded`` can pack a batch, if that is possible and gains anything."""
    if attention_mask is None or not _suits(layers, attention_mask):
        return None
    found = _plan(attention_mask.asnumpy() != 0)
    return found and [adopt(x, attention_mask.device, type(attention_mask)) for x in found]


def encoded(layers: Any, x: Any, mask: Any, plan: Sequence[Any] | None) -> Any:
    """``x`` after the layers, under a ``padding_mask``. With a plan, the padding's part is void."""
    units = x.shape[2]
    if plan is not None:
        sources, texts, places = plan
        x = np.take(x.reshape(-1, units), sources, 0)
        mask = (np.expand_dims(texts, 1) == np.expand_dims(texts, 2)).astype(bool)
    for layer in layers:
        x = layer(x, mask)
    return x if plan is None else np.take(x.reshape(-1, units), places, 0)


def _suits(layers: Block, x: Any) -> bool:
    """New shapes are free only on the CPU, and whoever looks inside the layers expects the batch."""
    state = thread.state
    if state.capture is not None or state.mesh is not None or state.observers:
        return False
    is_hooked = (part._forward_hooks or part._forward_pre_hooks for _, part in layers._walk())
    is_on_cpu = physical(x.device).platform == "cpu"
    return len(x) > 1 and x.shape[1] <= _LONGEST and is_on_cpu and not any(is_hooked)


def _plan(is_real: onp.ndarray) -> Sequence[onp.ndarray] | None:
    """For each packed step its flat position in the batch and its text, and the way back.

    None if that gains nothing, or if a first step, which a head may read, is padding.
    """
    (batch, steps), lengths = is_real.shape, is_real.sum(1)
    filled, starts = onp.zeros(batch, int), onp.zeros(batch, int)
    width = int(lengths.max())
    for text in onp.argsort(-lengths, kind="stable"):  # first fit, the longest first
        row = int(onp.argmax(filled + lengths[text] <= width))
        starts[text] = row * width + filled[row]
        filled[row] += lengths[text]
    rows = onp.count_nonzero(filled)
    if not is_real[:, 0].all() or rows * width > 0.9 * batch * steps:
        return None
    places = (starts[:, None] + is_real.cumsum(1) - 1).astype("int32")
    sources, texts = onp.zeros(rows * width, "int32"), onp.full(rows * width, -1, "int32")
    sources[places[is_real]], texts[places[is_real]] = (
        onp.flatnonzero(is_real),
        is_real.nonzero()[0],
    )
    return sources.reshape(rows, width), texts.reshape(rows, width), places
