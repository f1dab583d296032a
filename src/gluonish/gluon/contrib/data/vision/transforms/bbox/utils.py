"""The arithmetic of boxes, in NumPy.

Boxes are a matrix with a row for each: left, top, right, bottom in pixels, and perhaps more, which
is kept. A size is (width, height). Results are new arrays, of the class that was given.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetAssertionError, MXNetIndexError, MXNetValueError
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import Array, adopt

__all__ = [
    "bbox_clip_xyxy",
    "bbox_crop",
    "bbox_flip",
    "bbox_iou",
    "bbox_random_crop_with_constraints",
    "bbox_resize",
    "bbox_translate",
    "bbox_xywh_to_xyxy",
    "bbox_xyxy_to_xywh",
]

_Limits = Sequence[tuple[float | None, float | None]]
_SSD_LIMITS: _Limits = (*((least, None) for least in (0.1, 0.3, 0.5, 0.7, 0.9)), (None, 1))


def _values(boxes: Any) -> np.ndarray:
    return boxes.asnumpy() if hasattr(boxes, "asnumpy") else np.array(boxes)


def _rows(boxes: Any) -> np.ndarray:
    """A copy of the boxes in NumPy."""
    if (rows := _values(boxes)).ndim != 2 or rows.shape[1] < 4:
        raise MXNetIndexError("bad boxes.", expected="the shape (boxes, 4 or more)", got=rows.shape)
    return rows


def _like(rows: np.ndarray, boxes: Any) -> Any:
    return adopt(rows, boxes._type.device, type(boxes)) if isinstance(boxes, Array) else rows


def _check_bbox_shape(bbox: Any) -> None:
    if len(bbox.shape) != 2 or bbox.shape[1] < 4:
        raise MXNetAssertionError(
            "bad boxes.", expected="the shape (boxes, 4 or more)", got=bbox.shape
        )


def _sized(name: str, given: Sequence[Any], length: int) -> Sequence[Any]:
    if len(given) != length:
        raise MXNetValueError(f"bad {name}.", expected=f"{length} numbers", got=given)
    return given


def bbox_crop(
    bbox: Any, crop_box: Sequence[Any] | None = None, allow_outside_center: bool = True
) -> Any:
    """The boxes that a crop still shows, cut to it and counted from its corner.

    Args:
        crop_box: (left, top, width, height), where None or 0 sets no limit.
        allow_outside_center: also keep a box whose centre is outside the crop.
    """
    rows = _rows(bbox)
    if crop_box is None or all(side is None for side in _sized("crop_box", crop_box, 4)):
        return _like(rows, bbox)
    near = np.array([side or 0 for side in crop_box[:2]])
    far = near + np.array([side or math.inf for side in crop_box[2:]])
    centres = (rows[:, :2] + rows[:, 2:4]) / 2
    is_kept = ((near <= centres) & (centres < far)).all(axis=1) | allow_outside_center
    rows[:, :2] = np.maximum(rows[:, :2], near) - near
    rows[:, 2:4] = np.minimum(rows[:, 2:4], far).clip(near) - near
    return _like(rows[is_kept & (rows[:, :2] < rows[:, 2:4]).all(axis=1)], bbox)


def bbox_flip(bbox: Any, size: Sequence[int], flip_x: bool = False, flip_y: bool = False) -> Any:
    """The boxes of an image of ``size`` that is mirrored left to right, top to bottom, or both."""
    rows = _rows(bbox)
    for axis, (side, flips) in enumerate(
        zip(_sized("size", size, 2), (flip_x, flip_y), strict=True)
    ):
        if flips:
            rows[:, [axis, axis + 2]] = side - rows[:, [axis + 2, axis]]
    return _like(rows, bbox)


def bbox_resize(bbox: Any, in_size: Sequence[int], out_size: Sequence[int]) -> Any:
    """The float64 boxes of an image that is resized from ``in_size`` to ``out_size``."""
    rows = _rows(bbox).astype(np.float64)
    factors = np.divide(_sized("out_size", out_size, 2), _sized("in_size", in_size, 2))
    rows[:, :4] *= np.tile(factors, 2)
    return _like(rows, bbox)


def bbox_translate(bbox: Any, x_offset: float = 0, y_offset: float = 0) -> Any:
    """The boxes, moved right and down by these offsets."""
    rows = _rows(bbox)
    rows[:, :4] += (x_offset, y_offset) * 2
    return _like(rows, bbox)


def bbox_iou(bbox_a: Any, bbox_b: Any, offset: float = 0) -> Any:
    """The intersection over union of each pair, as a matrix with a row for each of ``bbox_a``.

    ``offset`` is added to each side's length: 1 counts the last pixel too.
    """
    a, b = _rows(bbox_a)[:, None], _rows(bbox_b)
    sides = np.minimum(a[..., 2:4], b[:, 2:4]) - np.maximum(a[..., :2], b[:, :2])
    shared = (sides + offset).prod(-1) * (sides > 0).all(-1)
    area_a, area_b = ((x[..., 2:4] - x[..., :2] + offset).prod(-1) for x in (a, b))
    return _like(shared / (area_a + area_b - shared), bbox_a)


def _fours(boxes: Any) -> np.ndarray:
    if (rows := _values(boxes)).shape[-1:] != (4,):
        raise MXNetIndexError("bad boxes.", expected="4 numbers for each", got=rows.shape)
    return rows


def _as_given(rows: np.ndarray, boxes: Any) -> Any:
    return tuple(rows.tolist()) if isinstance(boxes, list | tuple) else _like(rows, boxes)


def bbox_xywh_to_xyxy(xywh: Any) -> Any:
    """Corners, the last pixel included, from (left, top, width, height): one tuple, or rows."""
    rows = _fours(xywh)
    rows[..., 2:] = rows[..., :2] + np.maximum(rows[..., 2:], 1) - 1
    return _as_given(rows, xywh)


def bbox_xyxy_to_xywh(xyxy: Any) -> Any:
    """(left, top, width, height) from corners that include the last pixel: one tuple, or rows."""
    rows = _fours(xyxy)
    rows[..., 2:] -= rows[..., :2] - 1
    return _as_given(rows, xyxy)


def bbox_clip_xyxy(xyxy: Any, width: int, height: int) -> Any:
    """The corners, moved onto the nearest pixels of an image: one tuple, or rows."""
    rows = _fours(xyxy)
    return _as_given(rows.clip(0, (width - 1, height - 1) * 2).astype(rows.dtype), xyxy)


def bbox_random_crop_with_constraints(
    bbox: Any,
    size: Sequence[int],
    min_scale: float = 0.3,
    max_scale: float = 1,
    max_aspect_ratio: float = 2,
    constraints: _Limits | None = None,
    max_trial: int = 50,
) -> tuple[Any, tuple[int, ...]]:
    """SSD's random crop (Liu and others), which keeps the centre of at least one box.

    It is one of the whole image and, for each constraint, the first crop that meets it.

    Args:
        min_scale, max_scale: the range of the crop's side, as a share of the image's.
        max_aspect_ratio: how far its proportions may differ from the image's.
        constraints: pairs of the least and the most intersection over union that the crop may have
            with any box; None is no limit. By default at least 0.1, 0.3, 0.5, 0.7, 0.9, and anything.
        max_trial: how many crops to try for each.

    Returns:
        The boxes that are left, and the crop as (left, top, width, height).
    """
    rows, random = _rows(bbox), rng.python_generator()
    whole = (0, 0, *_sized("size", size, 2))
    crops, corners = [whole], rows[:, :4].tolist()
    for least, most in _SSD_LIMITS if constraints is None else constraints:
        least, most = least or 0, math.inf if most is None else most
        for _ in range(max_trial):
            crop = _random_crop(
                size, random.uniform(min_scale, max_scale), max_aspect_ratio, random
            )
            if not corners:
                return bbox, crop
            if all(least <= _iou(box, crop) <= most for box in corners):
                crops.append(crop)
                break
    while crops:
        crop = crops.pop(rng.numpy_generator().choice(len(crops)))
        if len(kept := bbox_crop(rows, crop, allow_outside_center=False)):
            return _like(kept, bbox), crop
    return bbox, whole


def _random_crop(size: Sequence[int], scale: float, most: float, random: Any) -> tuple[int, ...]:
    stretch = math.sqrt(random.uniform(max(1 / most, scale**2), min(most, 1 / scale**2)))
    width = min(max(int(size[0] * scale * stretch), 1), size[0])
    height = min(max(int(size[1] * scale / stretch), 1), size[1])
    top, left = (
        random.randint(0, max(room - 1, 0)) for room in (size[1] - height, size[0] - width)
    )
    return left, top, width, height


def _iou(box: Sequence[float], crop: Sequence[int]) -> float:
    """``bbox_iou`` for one pair, which is ten times as quick without NumPy."""
    left, top, width, height = crop
    across = min(box[2], left + width) - max(box[0], left)
    down = min(box[3], top + height) - max(box[1], top)
    shared = max(across, 0) * max(down, 0)
    return shared and shared / ((box[2] - box[0]) * (box[3] - box[1]) + width * height - shared)
