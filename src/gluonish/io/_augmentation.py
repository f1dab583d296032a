"""The augmentation options of ``ImageRecordIter``, and what they do to one image in NumPy."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.pickling import tagged
from gluonish._formats import pictures
from gluonish._ops.image import color, geometry
from gluonish._ops.image.common import saturated
from gluonish._ops.image.resampling import Size, resized, resized_box, sampled
from gluonish.io._keywords import warn_of_no_effect

_Random = np.random.Generator


@tagged("gluonish.io:augmentation")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Augmentation:
    """The options, in the order in which they apply. ``docs/data.md`` describes them."""

    inter_method: int = 1
    resize: int = -1

    rotate: float = -1
    rotate_list: str = ""
    max_rotate_angle: int = 0
    max_shear_ratio: float = 0
    min_random_scale: float = 1
    max_random_scale: float = 1
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0
    min_img_size: float = 0
    max_img_size: float = 1e10
    fill_value: int = 255
    pad: int = 0

    rand_crop: bool = False
    random_resized_crop: bool = False
    min_random_area: float = 1
    max_random_area: float = 1
    min_crop_size: int = -1
    max_crop_size: int = -1

    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    pca_noise: float = 0

    mirror: bool = False
    rand_mirror: bool = False

    def __post_init__(self) -> None:
        check_choice("inter_method", self.inter_method, (*range(5), 9, 10))
        varies_area = (self.min_random_area, self.max_random_area) != (1, 1)
        if (self.min_crop_size, self.max_crop_size) != (-1, -1):
            if self.random_resized_crop or not 0 < self.min_crop_size <= self.max_crop_size:
                raise MXNetValueError(
                    "bad crop sizes.",
                    expected="0 < min_crop_size <= max_crop_size, and no random_resized_crop",
                    got=f"{self.min_crop_size} and {self.max_crop_size}",
                )
        elif varies_area and not self.random_resized_crop:
            warn_of_no_effect("a random area without random_resized_crop=True")

    def __call__(self, x: np.ndarray, size: Size, random: _Random) -> np.ndarray:
        """A uint8 image, augmented and of ``size``."""
        interp = int(random.integers(5)) if self.inter_method == 10 else self.inter_method
        if self.resize > 0:
            x = geometry.resize(x, size=self.resize, keep_ratio=True, interp=interp)
        x = self._warped(x, random)
        if pad := self.pad:
            x = geometry.border(x, top=pad, bot=pad, left=pad, right=pad, values=self.fill_value)
        x = self._recoloured(self._cropped(x, size, interp, random), random)
        return x[:, ::-1] if self.mirror or (self.rand_mirror and random.random() < 0.5) else x

    @property
    def _ratios(self) -> tuple[float, float]:
        if self.min_aspect_ratio is None:
            return 1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio
        return self.min_aspect_ratio, self.max_aspect_ratio

    def _angle(self, random: _Random) -> float:
        if self.rotate_list:
            return float(random.choice(self.rotate_list.split(",")))
        if self.rotate > 0:
            return self.rotate
        return int(random.integers(-self.max_rotate_angle, self.max_rotate_angle + 1))

    def _warped(self, x: np.ndarray, random: _Random) -> np.ndarray:
        """The image scaled, stretched, sheared and turned about its middle."""
        angle = math.radians(self._angle(random))
        shear = random.uniform(-self.max_shear_ratio, self.max_shear_ratio)
        scale = random.uniform(self.min_random_scale, self.max_random_scale)
        ratio = 1 if self.random_resized_crop else random.uniform(*self._ratios)
        old = np.array([x.shape[1], x.shape[0]])
        new = np.clip(scale * old, max(self.min_img_size, 1), self.max_img_size)
        if not (angle or shear) and scale == ratio == 1 and (new == old).all():
            return x
        turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        stretch = 2 * scale / (1 + ratio) * np.array([[1, shear * ratio], [0, ratio]])
        targets = np.indices(new[::-1].astype(int), np.float32)[::-1] - new[:, None, None] / 2
        sources = np.tensordot(np.linalg.inv(stretch @ turn), targets, 1) + old[:, None, None] / 2
        columns, rows = sources.astype(np.float32)[:, None]
        planes = sampled(
            x.transpose(2, 0, 1)[None].astype(np.float32), rows, columns, self.fill_value
        )
        return saturated(planes[0], x.dtype, rounding=True).transpose(1, 2, 0)

    def _cropped(self, x: np.ndarray, size: Size, interp: int, random: _Random) -> np.ndarray:
        height, width, _ = x.shape
        if self.random_resized_crop:
            area = self.min_random_area, self.max_random_area
            box = geometry.random_box((width, height), size, area, self._ratios, 10, random)
            return resized_box(x, box, size, interp)
        if self.max_crop_size > 0:
            side = min(random.integers(self.min_crop_size, self.max_crop_size + 1), width, height)
            sides = np.array([side, side])
        else:
            if height < size[1]:
                x = resized(x, (width * size[1] // height, size[1]), interp)
            if x.shape[1] < size[0]:
                x = resized(x, (size[0], x.shape[0] * size[0] // x.shape[1]), interp)
            sides = np.array(size)
        slack = x.shape[1::-1] - sides
        corner = random.integers(slack + 1) if self.rand_crop else slack // 2
        return resized_box(x, np.concatenate([corner, sides]), size, interp)

    def _recoloured(self, x: np.ndarray, random: _Random) -> np.ndarray:
        jitter = {name: getattr(self, name) for name in ("brightness", "contrast", "saturation")}
        if any(jitter.values()):
            x = color.random_color_jitter(x, **jitter, hue=0, key=random)
        if any(reach := (self.random_h, self.random_s, self.random_l)):
            x = shifted_hsl(x, *(random.uniform(-1, 1, 3) * reach).tolist())
        if self.pca_noise:
            x = color.random_lighting(x, alpha_std=self.pca_noise, key=random)
        return x


def shifted_hsl(x: np.ndarray, hue: float, saturation: float, lightness: float) -> np.ndarray:
    """A uint8 image with amounts added to its hue (of 180), saturation and lightness (of 255)."""
    cv2, levels = pictures.opencv(), np.arange(256)[:, None] + np.rint([hue, lightness, saturation])
    levels[:, 0] %= 180
    table = levels.clip(0, 255).astype(np.uint8)
    if x.shape[2] == 1:
        return table[x, 1]
    hls = cv2.LUT(cv2.cvtColor(x[..., :3], cv2.COLOR_RGB2HLS), table[:, None])
    rgb = cv2.cvtColor(hls, cv2.COLOR_HLS2RGB)
    return rgb if x.shape[2] == 3 else np.dstack([rgb, x[..., 3]])  # type: ignore[no-any-return]
