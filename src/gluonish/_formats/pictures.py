"""Decoding and encoding pictures with Pillow."""

from __future__ import annotations

import functools
import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gluonish._core.errors import MXNetError, MXNetValueError, check_choice, missing_extra
from gluonish._core.files import PathLike
from gluonish._formats.text import open_binary

# Pillow knows more formats, but hands some of them, such as EPS, to other programs.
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
_READABLE = tuple(dict.fromkeys(FORMATS.values()))
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
_ORIENTATION = 0x0112


@functools.cache
def pillow() -> Any:
    """The package ``PIL``, with the modules that are used here."""
    try:
        import PIL.Image
        import PIL.ImageDraw
        import PIL.ImageOps
    except ImportError:
        raise missing_extra("Reading and writing images", "pillow", "image") from None
    return PIL


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that a desktop leaves behind."""
    return name.startswith(".") or name.lower() in _CLUTTER


def is_picture(name: str) -> bool:
    """Whether a file has the extension of a picture, in either case."""
    return Path(name).suffix.lower() in FORMATS


def read(path: PathLike, flag: int = 1) -> np.ndarray:
    """``decode`` for a file."""
    with open_binary(path) as file:
        return _load(file, flag, str(path))


def decode(data: bytes, flag: int = 1, name: str = "the image") -> np.ndarray:
    """Upright (height, width, channels): RGB bytes for a ``flag`` of 1, and grey for 0.

    With -1, the channels, depth and orientation are those stored.
    """
    return _load(io.BytesIO(data), flag, name)


def _load(file: BinaryIO, flag: int, name: str) -> np.ndarray:
    check_choice("flag", flag, (1, 0, -1))
    pil = pillow()
    limit = pil.Image.MAX_IMAGE_PIXELS
    try:
        image = pil.Image.open(file, formats=_READABLE)
        if limit and image.width * image.height > limit:
            raise pil.Image.DecompressionBombError
        if flag == 0:
            image.draft("L", None)  # a JPEG holds its grey image ready
        image.load()
        if flag >= 0 and _is_turned(image):
            image = pil.ImageOps.exif_transpose(image)
        pixels = _pixels(image, flag)
    except (pil.Image.DecompressionBombError, pil.Image.DecompressionBombWarning):
        raise MXNetError(
            f"{name} is too large to decode.",
            expected=f"at most {limit} pixels",
            fix="if you trust the file, raise PIL.Image.MAX_IMAGE_PIXELS",
        ) from None
    except pil.UnidentifiedImageError:
        file.seek(0)
        raise MXNetError(
            f"{name} is not a picture that can be read.",
            expected=", ".join(_READABLE),
            got=f"data that begins with {start!r}" if (start := file.read(12)) else "no data",
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise MXNetError(f"{name} is damaged.", got=error) from None
    return pixels if pixels.ndim == 3 else pixels[..., None]


def _is_turned(image: Any) -> bool:
    try:
        return image.getexif().get(_ORIENTATION, 1) != 1
    except (SyntaxError, ValueError, struct.error):  # bad metadata does not spoil the pixels
        return False


def _pixels(image: Any, flag: int) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        deep = np.asarray(image)
        if image.mode == "F":
            deep = deep if flag < 0 else np.nan_to_num(deep).clip(0, 1) * 65535
        if flag < 0:
            return deep.astype(np.float32 if image.mode == "F" else np.uint16)
        image = pillow().Image.fromarray((deep.clip(0, 65535) // 256).astype(np.uint8))
    has_alpha = image.has_transparency_data
    if has_alpha and image.mode != "RGBA":
        image = image.convert("RGBA")
    if flag < 0:
        mode = "RGBA" if has_alpha else "L" if image.mode in ("1", "L") else "RGB"
    else:
        mode = "RGB" if flag else "L"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def encode(pixels: np.ndarray, extension: str, quality: int) -> bytes:
    """Grey, RGB or RGBA pixels as a file's contents. A PNG's ``quality`` is its compression, 0 to 9."""
    kind = FORMATS[check_choice("image format", "." + extension.lower().lstrip("."), FORMATS)]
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
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    keeps_depth = pixels.dtype == np.uint16 and pixels.ndim == 2 and kind in ("PNG", "TIFF")
    if pixels.dtype != np.uint8 and not keeps_depth:
        pixels = np.rint(pixels.astype(np.float32)).clip(0, 255).astype(np.uint8)
    image, file = pillow().Image.fromarray(pixels), io.BytesIO()
    if kind == "JPEG" and image.mode == "RGBA":
        image = image.convert("RGB")
    options = {"compress_level": min(max(quality, 0), 9)} if kind == "PNG" else {"quality": quality}
    image.save(file, kind, **(options if kind in ("PNG", "JPEG", "WEBP") else {}))
    return file.getvalue()


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """From RGB or RGBA to OpenCV's order, or back."""
    is_colour = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if is_colour else pixels
