"""Decoding and encoding pictures with OpenCV, as MXNet does."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gluonish._core.base.errors import (
    MXNetError,
    MXNetValueError,
    check_choice,
    missing_extra,
    users_stack_level,
)
from gluonish._core.base.files import PathLike
from gluonish._formats.text import open_binary

FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".ppm": "PPM",
    ".pgm": "PPM",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
# OpenCV has more decoders, which a stranger's file should not reach.
_SIGNATURE = re.compile(
    rb"(?s)\xff\xd8\xff|\x89PNG|BM|GIF8|P[1-6]\s|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP"
)
_DEEP_DTYPES = {
    "PNG": ("uint16",),
    "PPM": ("uint16",),
    "TIFF": ("int8", "uint16", "int16", "int32", "float32", "float64"),
}
_START, _JFIF, _METADATA, _SCAN, _END = (bytes([255, n]) for n in (0xD8, 0xE0, 0xE1, 0xDA, 0xD9))


@functools.cache
def opencv() -> Any:
    """The package ``cv2``."""
    try:
        import cv2
    except ModuleNotFoundError:
        feature = "Reading and writing images"
        raise missing_extra(feature, "opencv-python-headless", "image") from None
    return cv2


def is_picture(name: str) -> bool:
    """Whether a file has the extension of a picture, in either case."""
    return Path(name).suffix.lower() in FORMATS


# MXNet's readers differ in which files they turn by their EXIF orientation. Labels that were made
# for one of them fit only if we turn the same files.
def exif_jpeg(data: bytes) -> bool:
    """Whether ``ImageRecordIter`` turns a file: a JPEG whose first metadata is EXIF, and not XMP."""
    if not data.startswith(_START):
        return False
    at = len(_START)
    while at < len(data) and data[at : at + 2] not in (_METADATA, _SCAN):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return data.startswith(b"Exif", at + 4)


def camera_jpeg(data: bytes) -> bool:
    """Whether ``imdecode`` turns a file: likewise, unless it begins with a JFIF header."""
    return not (data[2:4] == _JFIF and data[6:10] == b"JFIF") and exif_jpeg(data)


def any_file(data: bytes) -> bool:
    """Whether ``unpack_img`` and ``im2rec`` turn a file: always."""
    return True


def read(path: PathLike, flag: int = 1) -> np.ndarray:
    """``decode`` for a file."""
    with open_binary(path) as file:
        return decode(file.read(), flag, str(path))


def decode(
    data: bytes,
    flag: int = 1,
    name: str = "the image",
    turns: Callable[[bytes], bool] = camera_jpeg,
) -> np.ndarray:
    """A picture as (height, width, channels).

    Args:
        flag: 1 for RGB bytes, 0 for grey ones, or -1 for the stored channels, depth and orientation.
        name: what errors call the picture.
        turns: says whether the EXIF orientation applies to ``data``.
    """
    check_choice("flag", flag, (1, 0, -1))
    if not _SIGNATURE.match(data):
        raise MXNetError(
            f"{name} is not a picture that can be read.",
            expected=", ".join(dict.fromkeys(FORMATS.values())),
            got=f"data that begins with {bytes(data[:12])!r}" if data else "no data",
        )
    cv2, data = opencv(), bytes(data)
    mode = {1: cv2.IMREAD_COLOR_RGB, 0: cv2.IMREAD_GRAYSCALE, -1: cv2.IMREAD_UNCHANGED}[flag]
    if flag >= 0 and not turns(data):
        mode |= cv2.IMREAD_IGNORE_ORIENTATION
    pixels = _pixels(data, mode, name)
    if pixels is None and data.startswith(_START):  # MXNet reads a JPEG that has lost its end
        pixels = _pixels(data + _END, mode, name)
        if pixels is not None:
            warnings.warn(
                f"{name} is cut short; any part that it lacks is filled in",
                stacklevel=users_stack_level(),
            )
    if pixels is None:
        raise MXNetError(f"{name} is damaged, or OpenCV cannot decode its kind of pixels.")
    if pixels.ndim == 2:
        return pixels[..., None]
    return swap_red_and_blue(pixels) if flag < 0 else pixels


def _pixels(data: bytes, mode: int, name: str) -> np.ndarray | None:
    cv2 = opencv()
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    except cv2.error as error:  # bad data gives None; this is a size that OpenCV refuses
        raise MXNetError(
            f"{name} is too large to decode, or its header is damaged.",
            got=str(error).strip(),
            fix="if you trust the file, raise the variable OPENCV_IO_MAX_IMAGE_PIXELS",
        ) from None


def encode(pixels: np.ndarray, extension: str, quality: int) -> bytes:
    """Grey, RGB or RGBA pixels as a file's contents. A PNG's ``quality`` is its compression, 0 to 9."""
    extension = check_choice("image format", "." + extension.lower().lstrip("."), FORMATS)
    if (
        pixels.ndim not in (2, 3)
        or pixels.shape[2:] not in ((), (1,), (3,), (4,))
        or not pixels.size
    ):
        raise MXNetValueError(
            "this is not an image.",
            expected="(height, width) and 1, 3 or 4 channels",
            got=pixels.shape,
        )
    cv2, kind = opencv(), FORMATS[extension]
    if pixels.dtype.name not in ("uint8", *_DEEP_DTYPES.get(kind, ())):
        pixels = np.rint(pixels.astype(np.float32)).clip(0, 255).astype(np.uint8)
    options = {
        "JPEG": (cv2.IMWRITE_JPEG_QUALITY, quality),
        "PNG": (cv2.IMWRITE_PNG_COMPRESSION, min(max(quality, 0), 9)),
    }.get(kind, ())
    native = swap_red_and_blue(pixels).astype(pixels.dtype.name, copy=False)
    done, data = cv2.imencode(".pnm" if kind == "PPM" else extension, native, options)
    if not done:
        raise MXNetValueError(f"a {kind} file cannot hold this image.", got=pixels.shape)
    return data.tobytes()


def high_bytes(pixels: np.ndarray) -> np.ndarray:
    """16-bit pixels as 8-bit ones, and any others as they are."""
    return (pixels >> 8).astype(np.uint8) if pixels.dtype == np.uint16 else pixels


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """From RGB or RGBA to OpenCV's order, or back."""
    is_colour = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if is_colour else pixels
