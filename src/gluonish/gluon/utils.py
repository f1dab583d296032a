"""Helpers for training loops: splitting batches, clipping gradients, fetching files."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.dialect import default_float, np_semantics
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import Array, adopt
from gluonish._ops.common import check_axis
from gluonish._ops.nn import recurrent
from gluonish.gluon._clipping import clip_global_norm
from gluonish.gluon._download import check_sha1, download, repo_file_url, repo_url
from gluonish.gluon.block import HookHandle

__all__ = [
    "HookHandle",
    "check_sha1",
    "clip_global_norm",
    "download",
    "replace_file",
    "shape_is_known",
    "split_and_load",
    "split_data",
    "split_rnn_params",
]

_get_repo_url, _get_repo_file_url = repo_url, repo_file_url


def split_data(
    data: Any, num_slice: int, batch_axis: int = 0, even_split: bool = True
) -> list[Any]:
    """``data`` in ``num_slice`` consecutive parts along ``batch_axis``.

    Without ``even_split``, the size need not divide: the first parts are then one longer.
    """
    axis = check_axis(batch_axis, data.ndim)
    if num_slice < 1:
        raise MXNetValueError("bad number of parts.", expected="1 or more", got=num_slice)
    size, longer = divmod(data.shape[axis], num_slice)
    if even_split and longer:
        raise MXNetValueError(
            "the batch cannot be split evenly.",
            expected=f"a multiple of {num_slice} along axis {axis}",
            got=f"shape {data.shape}",
            fix="pass even_split=False, or give the loader last_batch='discard'",
        )
    bounds = [i * size + min(i, longer) for i in range(num_slice + 1)]
    before = (slice(None),) * axis
    parts = (
        data[(*before, slice(*ends)) if axis else slice(*ends)]
        for ends in itertools.pairwise(bounds)
    )
    return [part.copy() for part in parts]  # a slice may be a view, and these are not


def split_and_load(
    data: Any,
    ctx_list: Sequence[Device] | None = None,
    batch_axis: int = 0,
    even_split: bool = True,
    *,
    device_list: Sequence[Device] | None = None,
) -> list[Any]:
    """``split_data`` into one part for each device, each moved to its device."""
    given: Any = ctx_list if device_list is None else device_list
    if not given or (ctx_list is not None and device_list is not None):
        raise MXNetValueError("split_and_load needs one list of devices.", got=repr(given))
    devices = [given] if isinstance(given, Device) else list(map(resolve, given))
    if not isinstance(data, Array):
        dtype = default_float() if np_semantics().array else np.float32
        data = adopt(np.array(data, dtype), devices[0])
    parts = [data] if len(devices) == 1 else split_data(data, len(devices), batch_axis, even_split)
    return [part.to_device(device) for part, device in zip(parts, devices, strict=True)]


def replace_file(src: PathLike, dst: PathLike) -> None:
    """Rename ``src`` to ``dst`` in one step, replacing any file there."""
    os.replace(src, dst)


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Whether no size is left to infer. The mark of that is -1 under ``set_np``, and otherwise 0."""
    if shape is None:
        return False
    unknown = -1 if np_semantics().shape else 0
    if min(shape, default=0) < unknown:
        raise MXNetAssertionError("bad shape.", expected=f"sizes of {unknown} or more", got=shape)
    return unknown not in shape if len(shape) else np_semantics().shape


def split_rnn_params(
    param: Any,
    mode: str,
    num_layers: int,
    input_size: int,
    hidden_size: int,
    bidirectional: bool = False,
    projection_size: int | None = None,
) -> dict[str, Any]:
    """The matrices and biases in a recurrent layer's flat vector, as ``l0_i2h_weight`` and so on."""
    check_choice("mode", mode, recurrent.GATES)
    directions = 2 if bidirectional else 1
    layout = recurrent.Architecture(mode, hidden_size, num_layers, directions, projection_size)
    shapes = layout.shapes(input_size)
    bounds = np.cumsum([0, *map(np.prod, shapes.values())]).tolist()
    if param.shape != (bounds[-1],):
        raise MXNetValueError("bad parameter vector.", expected=(bounds[-1],), got=param.shape)
    pieces = zip(shapes.items(), itertools.pairwise(bounds), strict=True)
    return {name: param[start:stop].reshape(shape) for (name, shape), (start, stop) in pieces}


# Code that was written for MXNet may import the next two functions.
def _indent(text: str, spaces: int) -> str:
    return text.replace("\n", "\n" + " " * spaces)


def _brief_print_list(lst: Sequence[Any], limit: int = 7) -> str:
    shown = [f"'{item}'" for item in lst]
    if len(shown) > limit:
        shown[limit // 2 : -limit // 2] = ["..."]
    return ", ".join(shown)


_publish(globals())
