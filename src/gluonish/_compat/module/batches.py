"""Describing the inputs of a batch, and joining the devices' shares of one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish import io
from gluonish import ndarray as nd


def descriptions(shapes: Sequence[Any] | None) -> list[io.DataDesc]:
    """A ``DataDesc`` for each ``(name, shape)`` pair or ``DataDesc``."""
    return [x if isinstance(x, io.DataDesc) else io.DataDesc(*x) for x in shapes or ()]


def redescribed(description: io.DataDesc, array: Any) -> io.DataDesc:
    """``description`` with the shape of ``array``."""
    return io.DataDesc(description.name, array.shape, description.dtype, description.layout)


def as_bound(array: Any, described: Sequence[io.DataDesc], name: str) -> Any:
    """An input in the dtype that the module was bound with."""
    dtype = next((x.dtype for x in described if x.name == name), array.dtype)
    return array if np.dtype(dtype) == np.dtype(array.dtype) else array.astype(dtype)


def batch_axis(description: io.DataDesc) -> int:
    """The axis that counts the samples, or 0 if the layout names none."""
    return max(io.DataDesc.get_batch_axis(description.layout), 0)


def first_share(description: io.DataDesc, axis: int, devices: int) -> io.DataDesc:
    """The first device's share of an input."""
    shape = tuple(-(-n // devices) if i == axis else n for i, n in enumerate(description.shape))
    return io.DataDesc(description.name, shape, description.dtype, description.layout)


def on_first_device(parts: Sequence[Any]) -> list[Any]:
    """All the parts, on the device of the first."""
    return [x.to_device(parts[0].device) for x in parts]


def merged(parts: Sequence[Any], axis: int) -> Any:
    """The devices' shares as one array. With a negative ``axis``, each is the whole."""
    if len(parts) == 1 or axis < 0:
        return parts[0]
    return nd.concatenate(on_first_device(parts), axis)
