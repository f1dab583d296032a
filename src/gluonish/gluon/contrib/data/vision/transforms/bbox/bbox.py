"""Transforms that take an image (height, width, channels) and its boxes, and keep the boxes right.

Boxes are rows of left, top, right and bottom in pixels, and perhaps more, such as a class.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._arrays.images import apply
from gluonish._core.base.errors import MXNetAssertionError, UnsupportedError
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import adopt
from gluonish._ops.image import geometry
from gluonish.gluon.block import Block
from gluonish.gluon.contrib.data.vision.transforms.bbox import utils

__all__ = [
    "ImageBboxCrop",
    "ImageBboxRandomCropWithConstraints",
    "ImageBboxRandomExpand",
    "ImageBboxRandomFlipLeftRight",
    "ImageBboxResize",
]

_Sample = tuple[Any, Any]


def _size(img: Any, bbox: Any) -> tuple[int, int]:
    """The image's width and height, once the sample has been checked."""
    utils._check_bbox_shape(bbox)
    if len(img.shape) != 3:
        raise UnsupportedError(
            "boxes go with one image.", expected="(height, width, channels)", got=img.shape
        )
    return img.shape[1], img.shape[0]


def _sample(img: Any, boxes: Any) -> _Sample:
    return img, adopt(utils._values(boxes).astype(np.float32), img.device, type(img))


def _cropped(img: Any, crop: Sequence[int]) -> Any:
    x, y, width, height = crop
    return apply(geometry.crop, img, x=x, y=y, width=width, height=height)


class ImageBboxRandomFlipLeftRight(Block):
    """Mirrors left to right with probability ``p``."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def forward(self, img: Any, bbox: Any) -> _Sample:
        size = _size(img, bbox)
        if self.p <= 0 or (self.p < 1 and rng.python_generator().random() > self.p):
            return img, bbox
        return apply(geometry.flip_left_right, img), utils.bbox_flip(bbox, size, flip_x=True)


class ImageBboxCrop(Block):
    """Takes the part ``crop``: (left, top, width, height). An image that is too small is left whole.

    A box whose centre is outside it is dropped, unless ``allow_outside_center``.
    """

    def __init__(self, crop: Sequence[int], allow_outside_center: bool = False) -> None:
        super().__init__()
        if len(crop) != 4 or min(crop[:2]) < 0 or min(crop[2:]) <= 0:
            raise MXNetAssertionError("bad crop.", expected="(left, top, width, height)", got=crop)
        self._crop, self._allow_outside_center = tuple(crop), allow_outside_center

    def forward(self, img: Any, bbox: Any) -> _Sample:
        if (np.add(self._crop[:2], self._crop[2:]) > _size(img, bbox)).any():
            return img, bbox
        boxes = utils.bbox_crop(bbox, self._crop, self._allow_outside_center)
        return _sample(_cropped(img, self._crop), boxes)


class ImageBboxRandomCropWithConstraints(Block):
    """With probability ``p``, a crop as ``utils.bbox_random_crop_with_constraints`` picks it."""

    def __init__(
        self,
        p: float = 0.5,
        min_scale: float = 0.3,
        max_scale: float = 1,
        max_aspect_ratio: float = 2,
        constraints: Sequence[tuple[float | None, float | None]] | None = None,
        max_trial: int = 50,
    ) -> None:
        super().__init__()
        self.p, self._options = p, (min_scale, max_scale, max_aspect_ratio, constraints, max_trial)

    def forward(self, img: Any, bbox: Any) -> _Sample:
        size = _size(img, bbox)
        if rng.python_generator().random() > self.p:
            return img, bbox
        boxes, crop = utils.bbox_random_crop_with_constraints(bbox, size, *self._options)
        return (img, bbox) if crop == (0, 0, *size) else _sample(_cropped(img, crop), boxes)


class ImageBboxRandomExpand(Block):
    """With probability ``p``, puts the image at a random place on a larger canvas.

    Args:
        max_ratio: the most that a side grows, as a factor.
        fill: the canvas's value, or one for each channel.
        keep_ratio: both sides grow by one factor.
    """

    def __init__(
        self,
        p: float = 0.5,
        max_ratio: float = 4,
        fill: float | Sequence[float] = 0,
        keep_ratio: bool = True,
    ) -> None:
        super().__init__()
        self.p, self._max_ratio, self._fill, self._keep_ratio = p, max_ratio, fill, keep_ratio

    def forward(self, img: Any, bbox: Any) -> _Sample:
        (width, height), random = _size(img, bbox), rng.python_generator()
        if self._max_ratio <= 1 or random.random() > self.p:
            return img, bbox
        across = random.uniform(1, self._max_ratio)
        down = across if self._keep_ratio else random.uniform(1, self._max_ratio)
        rows, columns = int(height * down) - height, int(width * across) - width
        top, left = random.randint(0, rows), random.randint(0, columns)
        sides = {"top": top, "bot": rows - top, "left": left, "right": columns - left}
        canvas = apply(geometry.border, img, **sides, values=self._fill)
        return _sample(canvas, utils.bbox_translate(bbox, left, top))


class ImageBboxResize(Block):
    """Resizes to ``width`` and ``height``. ``interp`` is a filter from 0 to 4, or -1 for a random one."""

    def __init__(self, width: int, height: int, interp: int = 1) -> None:
        super().__init__()
        self._size, self._interp = (width, height), interp

    def forward(self, img: Any, bbox: Any) -> _Sample:
        boxes = utils.bbox_resize(utils._values(bbox), _size(img, bbox), self._size)
        interp = rng.python_generator().randint(0, 4) if self._interp == -1 else self._interp
        return _sample(apply(geometry.resize, img, size=self._size, interp=interp), boxes)
