"""Describing the inputs of a batch, dividing it among devices, and joining their shares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import io, ndarray as nd
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.tracing.array import Array


def descriptions(shapes: Sequence[Any] | None) -> list[io.DataDesc]:
    """A ``DataDesc`` for each ``(name, shape)`` pair or ``DataDesc``."""
    found = [x if isinstance(x, io.DataDesc) else io.DataDesc(*x) for x in shapes or ()]
    if arrays := [x.name for x in found if isinstance(x.shape, Array)]:
        raise MXNetTypeError(f"the shape of {arrays[0]} is an array.", fix="pass a tuple")
    return found


def described(known: Sequence[io.DataDesc], batch: Any, field: str) -> list[io.DataDesc]:
    """``known`` with the shapes of the data or labels of a batch, or of a list of its shares."""
    shares = batch if isinstance(batch, list) else [batch]
    arrays = zip(*(getattr(x, field, None) or () for x in shares), strict=True)
    found = []
    for x, parts in zip(known, arrays, strict=False):
        shape = parts[0].shape
        if len(parts) > 1 and (axis := batch_axis(x)) >= 0:
            shape = with_length(shape, axis, sum(part.shape[axis] for part in parts))
        found.append(x if shape == x.shape else io.DataDesc(x.name, shape, x.dtype, x.layout))
    return found


def batch_axis(description: io.DataDesc) -> int:
    """The axis that counts the samples, or -1 if the layout names none."""
    return io.DataDesc.get_batch_axis(description.layout)


def with_length(shape: Sequence[int], axis: int, length: int) -> tuple[int, ...]:
    """``shape`` with this length along ``axis``, unless that is negative."""
    return tuple(length if i == axis else n for i, n in enumerate(shape))


def slices(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """Each device's samples, in proportion to its load. The last takes what rounding leaves."""
    devices, total = len(work_load_list), sum(work_load_list)
    if batch_size < devices > 1:
        raise MXNetValueError(
            "the batch is too small for each device to have a share.",
            expected=f"{devices} samples or more",
            got=batch_size,
        )
    starts = [0]
    for i, load in enumerate(work_load_list[:-1], 1):
        share = max(round(load * batch_size / total), 1)
        starts.append(min(starts[-1] + share, batch_size - (devices - i)))
    return list(map(slice, starts, [*starts[1:], batch_size]))


def share(x: Any, axis: int, part: slice) -> Any:
    """A device's share of an array. With a negative ``axis`` it is the whole."""
    if axis < 0 or not x.shape or part.stop - part.start == x.shape[axis]:
        return x
    return x[(slice(None),) * axis + (part,)] if axis else x[part]


def on_first_device(parts: Sequence[Any]) -> list[Any]:
    """All the parts, on the device of the first."""
    return [x.to_device(parts[0].device) for x in parts]


def summed(parts: Sequence[Any]) -> Any:
    """The sum of the devices' arrays, on the first device."""
    return nd.add_n(*on_first_device(parts)) if len(parts) > 1 else parts[0]


def merged(parts: Sequence[Any], axis: int) -> Any:
    """The devices' shares as one new array. With a negative ``axis``, each is the whole."""
    if len(parts) == 1 or axis < 0:
        return parts[0].copy()
    return nd.concat(*on_first_device(parts), dim=axis)
