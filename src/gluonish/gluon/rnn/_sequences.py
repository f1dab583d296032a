"""Sequences as cells take and give them: one array with an axis of steps, or a list of steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._arrays.base import filled
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.ir.array_type import DTypeLike, Shape, as_dtype, is_float
from gluonish._core.runtime.device import Device, current_device, resolve
from gluonish._core.tracing.array import default_kind
from gluonish.gluon._operands import takes_name


def is_merged(sequence: Any) -> bool:
    """Whether a sequence is one array."""
    return not isinstance(sequence, list | tuple)


def time_axis(steps: int | None, sequence: Any, layout: str) -> int:
    """The axis of the steps in ``layout``, once ``sequence`` is known to have so many."""
    if not isinstance(layout, str) or sorted(layout[:2]) != ["N", "T"]:
        expected = "'NTC' or 'TNC', with any letters for the axes of a step after the first two"
        raise MXNetAssertionError("unknown layout.", expected=expected, got=repr(layout))
    axis = layout.index("T")
    if is_merged(sequence):
        found, got = sequence.shape[axis:][:1], f"shape {sequence.shape} in layout {layout}"
    else:
        found, got = (len(sequence),), f"a list of {len(sequence)}"
    if not found or not found[0] or steps not in (None, found[0]):
        expected = f"{steps or 'one or more'} steps"
        raise MXNetAssertionError(
            "the inputs do not fit unroll's length.", expected=expected, got=got
        )
    return axis


def length(sequence: Any, layout: str) -> int:
    """The number of steps."""
    return sequence.shape[layout.index("T")] if is_merged(sequence) else len(sequence)


def as_steps(sequence: Any, axis: int) -> list[Any]:
    """The list of a sequence's steps."""
    if not is_merged(sequence):
        return list(sequence)
    # Indexing would give each step a gradient of the size of the whole sequence.
    return [np.squeeze(step, axis) for step in np.split(sequence, sequence.shape[axis], axis)]


def as_merged(sequence: Any, axis: int) -> Any:
    """A sequence as one array."""
    return sequence if is_merged(sequence) else np.stack(sequence, axis)


def arranged(sequence: Any, axis: int, merge: bool | None) -> Any:
    """A sequence as one array, as a list, or as it is if ``merge`` is None."""
    return sequence if merge is None else (as_merged if merge else as_steps)(sequence, axis)


def masked(sequence: Any, axis: int, lengths: Any) -> Any:
    """With ``lengths``, one array that is zero after each sample's last step."""
    if lengths is None:
        return sequence
    return npx.sequence_mask(as_merged(sequence, axis), lengths, True, axis=axis)


def reversed_steps(steps: list[Any], lengths: Any) -> list[Any]:
    """Each sample's real steps in reverse, with its padding left at the end."""
    if lengths is None:
        return steps[::-1]
    return as_steps(npx.sequence_reverse(as_merged(steps, 0), lengths, True), 0)


def zeros_beside(x: Any) -> Callable[..., Any]:
    """A ``func`` for ``begin_state`` that gives zeros of the class, device and floats of ``x``."""

    def zeros(shape: Shape, dtype: DTypeLike = None, **_: Any) -> Any:
        own = as_dtype(x.dtype if is_float(x.dtype) else dtype, "float32")
        return filled(type(x), tuple(shape), 0, own, x.device)

    return zeros


def _zeros(
    shape: Shape, dtype: DTypeLike, device: Device | None = None, ctx: Device | None = None
) -> Any:
    return filled(default_kind(), tuple(shape), 0, as_dtype(dtype), resolve(device, ctx))


def new_states(
    infos: list[Any],
    names: Iterable[str],
    func: Callable[..., Any] | None,
    dtype: DTypeLike,
    options: dict[str, Any],
) -> list[Any]:
    """One array from ``func`` for each entry of a ``state_info``, or one Symbol with a name."""
    if func is not None and takes_name(func):
        pairs = zip(infos, names, strict=True)
        return [func(**{"name": name, "dtype": dtype, **info, **options}) for info, name in pairs]
    if not is_legacy() and "ctx" not in options:
        options = {"device": current_device(), **options}
    return [
        (func or _zeros)(**{"shape": info["shape"], "dtype": info.get("dtype", dtype), **options})
        for info in infos
    ]
