"""Saving arrays, and loading them from files of arrays or pictures."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._arrays import saving
from gluonish._core.base.dialect import np_semantics
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.tracing.array import adopt
from gluonish.ndarray.ndarray import NDArray


def save(fname: PathLike, data: Any) -> None:
    """Write an array, or a list or dict of arrays, in MXNet's binary format."""
    saving.save_list(fname, data, np_shape=np_semantics().shape)


def load(fname: PathLike) -> Any:
    """The arrays in a file of any format: a dict if they have names, else a list."""
    return _listed(saving.load(fname, NDArray))


def load_frombuffer(buf: bytes) -> Any:
    """Like ``load``, from the bytes of such a file.

    Args:
        buf: those bytes.

    Examples:
        >>> import pathlib
        >>> nd.save("x.params", {"bias": nd.array([1, 2])})
        >>> print(nd.load_frombuffer(pathlib.Path("x.params").read_bytes())["bias"].asnumpy())
        [1. 2.]
    """
    return _listed(saving.load_from(io.BytesIO(buf), "the buffer", NDArray))


def imdecode(
    str_img: bytes,
    clip_rect: Sequence[int] = (0, 0, 0, 0),
    out: Any = None,
    index: int = 0,
    channels: int = 3,
    mean: Any = None,
) -> Any:
    """The forerunner of ``image.imdecode``: a picture file's contents, channels first.

    Args:
        str_img: the bytes of a picture file.
        clip_rect: the part (left, top, right, bottom) to keep; all zeros keep the whole.
        out: an array to write to, or a batch whose image ``index`` is written.
        index: the place in ``out``, if that is a batch.
        channels: 3 for blue, green and red, or 1 for grey.
        mean: an array to subtract.

    Returns:
        ``out``, or a float32 array (channels, height, width).

    Examples:
        >>> import cv2
        >>> contents = cv2.imencode(".png", nd.zeros((4, 6, 3), dtype="uint8").asnumpy())[
        ...     1
        ... ].tobytes()
        >>> nd.imdecode(contents).shape
        (3, 4, 6)
    """
    from gluonish._formats import pictures  # which most programs do not need

    pixels = pictures.decode(str_img, int(check_choice("channels", channels, (3, 1)) == 3))
    height, width, _ = pixels.shape
    left, top, right, bottom = clip_rect if any(clip_rect) else (0, 0, width, height)
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise MXNetValueError(
            "bad clip_rect.", expected=f"corners within {width} by {height}", got=clip_rect
        )
    planes = pixels[top:bottom, left:right, ::-1].transpose(2, 0, 1)
    image = adopt(np.ascontiguousarray(planes, np.float32), kind=NDArray)
    image = image if mean is None else image - mean
    if out is None:
        return image
    out[index if out.ndim == 4 else slice(None)] = image
    return out


def _listed(loaded: Any) -> Any:
    return loaded if isinstance(loaded, list | dict) else [loaded]
