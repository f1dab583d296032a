"""Recording computations and differentiating them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core import backward as _backward
from gluonish._core.array import Array
from gluonish._core.errors import MXNetAssertionError
from gluonish._core.queue import cut
from gluonish._core.state import thread

__all__ = [
    "backward",
    "is_recording",
    "is_training",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]


def is_recording() -> bool:
    """Whether this thread is recording operators for ``backward``."""
    return thread.state.recording


def is_training() -> bool:
    """Whether Dropout, BatchNorm and their kin are in training mode in this thread."""
    return thread.state.training


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off, and return what it was."""
    state = thread.state
    before = state.recording
    if is_recording and not before and not state.in_block:
        cut()
    state.recording = bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    """Turn training mode on or off, and return what it was."""
    state = thread.state
    before, state.training = state.training, bool(train_mode)
    return before


class _Scope:
    """Sets the two flags for a ``with`` block; None leaves one as it is."""

    __slots__ = ("_before", "_recording", "_training")

    def __init__(self, recording: bool | None, training: bool) -> None:
        self._recording, self._training = recording, training

    def __enter__(self) -> None:
        state = thread.state
        self._before = state.recording, state.training
        if self._recording is not None:
            set_recording(self._recording)
        state.training = bool(self._training)

    def __exit__(self, *exception: object) -> None:
        state = thread.state
        if self._recording is not None:
            state.recording = self._before[0]
        state.training = self._before[1]


def record(train_mode: bool = True) -> _Scope:
    """A ``with`` block whose operators are recorded for ``backward``, by default in training mode."""
    return _Scope(True, train_mode)


def pause(train_mode: bool = False) -> _Scope:
    """A ``with`` block whose operators are not recorded, by default in prediction mode."""
    return _Scope(False, train_mode)


def train_mode() -> _Scope:
    """A ``with`` block in training mode, recording or not as before."""
    return _Scope(None, True)


def predict_mode() -> _Scope:
    """A ``with`` block in prediction mode, recording or not as before."""
    return _Scope(None, False)


def _heads_and_seeds(heads: Any, head_grads: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    heads = [heads] if isinstance(heads, Array) else list(heads)
    if head_grads is None:
        head_grads = [None] * len(heads)
    seeds = [head_grads] if isinstance(head_grads, Array) else list(head_grads)
    if not heads or len(heads) != len(seeds):
        raise MXNetAssertionError(
            "there must be at least one head, and one head gradient for each.",
            got=f"{len(heads)} heads and {len(seeds)} head gradients",
        )
    return heads, seeds


def backward(
    heads: Any, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Compute, in one pass, the gradient of the heads' sum with respect to every variable.

    Args:
        heads: a recorded array, or a list of them.
        head_grads: the gradient of each head itself; ones by default.
        retain_graph: keep the recording for another backward pass.
        train_mode: the backward pass always matches the mode that its forward pass ran in.
    """
    _backward.backward(*_heads_and_seeds(heads, head_grads), retain_graph)
