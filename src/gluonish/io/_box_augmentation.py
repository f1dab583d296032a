"""The augmentation options of ``ImageDetRecordIter``, and what they do to an image and its boxes.

Objects are rows of class, left, top, right, bottom and perhaps more. Their corners, and those of a
window, are shares of the image's width and height.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.pickling import tagged
from gluonish._ops.image import geometry
from gluonish._ops.image.common import saturated
from gluonish._ops.image.resampling import Size, resized
from gluonish.io._augmentation import shifted_hsl

_Random = np.random.Generator
_Sample = tuple[np.ndarray, np.ndarray]
_LEAST_PAD_SCALE = 1.05
_CROP_RANGES = ("scales", "aspect_ratios", "overlaps", "sample_coverages", "object_coverages")


@tagged("gluonish.io:box augmentation")
@dataclasses.dataclass(frozen=True, kw_only=True)
class BoxAugmentation:
    """The options, in the order in which they apply. ``docs/data.md`` describes them."""

    inter_method: int = 1
    resize: int = -1

    max_random_hue: int = 0
    random_hue_prob: float = 0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0
    max_random_contrast: float = 0
    random_contrast_prob: float = 0

    rand_mirror_prob: float = 0

    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    fill_value: int = 127

    rand_crop_prob: float = 0
    num_crop_sampler: int = 1
    min_crop_scales: Sequence[float] = (0,)
    max_crop_scales: Sequence[float] = (1,)
    min_crop_aspect_ratios: Sequence[float] = (1,)
    max_crop_aspect_ratios: Sequence[float] = (1,)
    min_crop_overlaps: Sequence[float] = (0,)
    max_crop_overlaps: Sequence[float] = (1,)
    min_crop_sample_coverages: Sequence[float] = (0,)
    max_crop_sample_coverages: Sequence[float] = (1,)
    min_crop_object_coverages: Sequence[float] = (0,)
    max_crop_object_coverages: Sequence[float] = (1,)
    max_crop_trials: Sequence[int] = (25,)
    crop_emit_mode: str = "center"
    emit_overlap_thresh: float = 0.3

    resize_mode: str = "force"

    def __post_init__(self) -> None:
        check_choice("inter_method", self.inter_method, (*range(5), 9, 10))
        check_choice("crop_emit_mode", self.crop_emit_mode, ("center", "overlap"))
        check_choice("resize_mode", self.resize_mode, ("force", "shrink", "fit"))
        ranges = [[self._each(f"{end}_crop_{x}") for end in ("min", "max")] for x in _CROP_RANGES]
        for name, (low, high) in zip(_CROP_RANGES, ranges, strict=True):
            if not (np.all(low >= 0) and np.all(low <= high) and np.all(high > 0)):
                raise MXNetValueError(
                    f"bad min_crop_{name} and max_crop_{name}.",
                    expected="0 <= min <= max, and max above 0",
                    got=f"{low.tolist()} and {high.tolist()}",
                )
        # For each sampler: its number of trials, and a (low, high) row for each of the ranges.
        samplers = zip(self._each("max_crop_trials"), np.transpose(ranges, (2, 0, 1)), strict=True)
        vars(self)["_samplers"] = list(samplers)

    def _each(self, name: str) -> np.ndarray:
        if len(values := np.ravel(getattr(self, name))) not in (1, self.num_crop_sampler):
            raise MXNetValueError(
                f"bad {name}.",
                expected=f"one value, or num_crop_sampler={self.num_crop_sampler}",
                got=getattr(self, name),
            )
        return np.resize(values, self.num_crop_sampler)

    def __call__(self, x: np.ndarray, objects: np.ndarray, size: Size, random: _Random) -> _Sample:
        """A uint8 image, augmented and of at most ``size``, and the objects that it still shows."""
        interp = int(random.integers(5)) if self.inter_method == 10 else self.inter_method
        if self.resize > 0:
            x = geometry.resize(x, size=self.resize, keep_ratio=True, interp=interp)
        x = self._recoloured(x, random)
        if random.random() < self.rand_mirror_prob:
            x, objects = x[:, ::-1], objects.copy()
            objects[:, [1, 3]] = 1 - objects[:, [3, 1]]
        if random.random() < self.rand_pad_prob:
            x, objects = self._padded(x, objects, random)
        if random.random() < self.rand_crop_prob:
            x, objects = self._cropped(x, objects, random)
        return resized(x, self._final_size(x, size), interp), objects

    def _recoloured(self, x: np.ndarray, random: _Random) -> np.ndarray:
        hue, saturation, lightness, contrast = (
            random.uniform(-reach, reach) if reach and random.random() < chance else 0
            for reach, chance in (
                (self.max_random_hue, self.random_hue_prob),
                (self.max_random_saturation, self.random_saturation_prob),
                (self.max_random_illumination, self.random_illumination_prob),
                (self.max_random_contrast, self.random_contrast_prob),
            )
        )
        if hue or saturation or lightness:
            x = shifted_hsl(x, hue, saturation, lightness)
        return saturated(x * np.float32(1 + contrast), x.dtype, rounding=True) if contrast else x

    def _padded(self, x: np.ndarray, objects: np.ndarray, random: _Random) -> _Sample:
        if (scale := 1 + (self.max_pad_scale - 1) * random.random()) < _LEAST_PAD_SCALE:
            return x, objects
        size = np.array(x.shape[1::-1])
        room = (size * (scale - 1)).astype(int)
        (left, top), (right, bot) = (corner := random.integers(room + 1)), room - corner
        x = geometry.border(x, top=top, bot=bot, left=left, right=right, values=self.fill_value)
        return x, _seen_through(
            np.concatenate([-corner / size, 1 + (room - corner) / size]), objects
        )

    def _cropped(self, x: np.ndarray, objects: np.ndarray, random: _Random) -> _Sample:
        """The first fit crop of the first sampler, in a random order, that finds one."""
        size, samplers = np.array(x.shape[1::-1]), vars(self)["_samplers"]
        for i in random.permutation(len(samplers)):
            trials, (scales, ratios, *limits) = samplers[i]
            corners = _random_crops(size, scales, ratios, int(trials), random)
            windows = corners / np.tile(size, 2)
            kept = self._kept(windows, objects[:, 1:5], np.array(limits))
            for trial in np.flatnonzero(kept.any(axis=1) | (not len(objects)))[:1]:
                left, top, right, bottom = corners[trial]
                return x[top:bottom, left:right], _seen_through(
                    windows[trial], objects[kept[trial]]
                )
        return x, objects

    def _kept(self, windows: np.ndarray, boxes: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Which boxes each window keeps: none, unless one of them is within all the ``limits``."""
        near, far = windows[:, None, :2], windows[:, None, 2:]
        shared = (np.minimum(far, boxes[:, 2:]) - np.maximum(near, boxes[:, :2])).clip(0).prod(-1)
        seen, whole = (far - near).prod(-1), (boxes[:, 2:] - boxes[:, :2]).prod(-1)
        shares = [shared / (seen + whole - shared), shared / seen, shared / whole]
        measures = np.stack(shares, -1).clip(0, 1)
        is_within = (limits[:, 0] <= measures) & (measures <= limits[:, 1])
        is_fit = is_within.all(-1).any(-1, keepdims=True)
        if self.crop_emit_mode == "overlap":
            return is_fit & (shares[2] > self.emit_overlap_thresh)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        return is_fit & ((near <= centres) & (centres < far)).all(-1)

    def _final_size(self, x: np.ndarray, size: Size) -> Size:
        height, width, _ = x.shape
        if self.resize_mode == "force":
            return size
        if self.resize_mode == "shrink" and width <= size[0] and height <= size[1]:
            return width, height
        new = min(size[0], width * size[1] // height), min(size[1], height * size[0] // width)
        return max(new[0], 1), max(new[1], 1)


def _random_crops(
    size: np.ndarray, scales: np.ndarray, ratios: np.ndarray, count: int, random: _Random
) -> np.ndarray:
    """Rows of left, top, right and bottom in pixels. The aspect ratio gives way where it cannot fit."""
    scale = random.uniform(scales[0], scales[1], count).clip(1e-6, 1)
    low, high = np.clip(ratios[:, None] * size[1] / size[0], scale**2, scale**-2)
    stretch = np.sqrt(random.uniform(low, high))
    sides = (np.stack([scale * stretch, scale / stretch], -1) * size).astype(int).clip(1, size)
    corner = random.integers(size - sides + 1)
    return np.concatenate([corner, corner + sides], -1)


def _seen_through(window: np.ndarray, objects: np.ndarray) -> np.ndarray:
    seen, near = objects.copy(), np.tile(window[:2], 2)
    seen[:, 1:5] = ((objects[:, 1:5] - near) / (np.tile(window[2:], 2) - near)).clip(0, 1)
    return seen
