"""Augmenters: the steps that ``ImageIter`` applies to each image. They run on the host."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.images import apply, as_image, like, plain
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.runtime import rng
from gluonish._ops.image import color, geometry
from gluonish._ops.image.common import working
from gluonish.image import _draws, _functions

__all__ = [
    "Augmenter",
    "BrightnessJitterAug",
    "CastAug",
    "CenterCropAug",
    "ColorJitterAug",
    "ColorNormalizeAug",
    "ContrastJitterAug",
    "CreateAugmenter",
    "ForceResizeAug",
    "HorizontalFlipAug",
    "HueJitterAug",
    "LightingAug",
    "RandomCropAug",
    "RandomGrayAug",
    "RandomOrderAug",
    "RandomSizedCropAug",
    "ResizeAug",
    "SaturationJitterAug",
    "SequentialAug",
]

_Size = tuple[int, int]
_IMAGENET_MEAN, _IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)
# NTSC's colour space, in which a change of hue is a rotation, and back, to three decimals.
_TO_YIQ = np.array([color.LUMA, (0.596, -0.274, -0.321), (0.211, -0.523, 0.311)])
_FROM_YIQ = np.array([(1, 0.956, 0.621), (1, -0.272, -0.647), (1, -1.107, 1.705)])


def _in_floats(change: Callable[[np.ndarray], np.ndarray], src: Any) -> Any:
    src = as_image(src)
    pixels = working(src._host())
    return like(change(pixels).astype(pixels.dtype, copy=False), src)


def _within(reach: float) -> float:
    return rng.python_generator().uniform(-reach, reach)  # type: ignore[no-any-return]


@versioned
class Described:
    """Keeps its settings for ``dumps``."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> Any:
        """The class's name and the settings, as JSON."""
        settings = {name: plain(value) for name, value in self._kwargs.items()}
        return json.dumps([type(self).__name__.lower(), settings], default=str)


class Augmenter(Described):
    """The base of augmenters. A subclass defines ``__call__(src)``."""

    def __call__(self, src: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class SequentialAug(Augmenter):
    """Applies the augmenters ``ts`` in order."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__()
        self.ts = list(ts)

    def dumps(self) -> list[Any]:
        """The class's name and the dumps of its augmenters."""
        return [type(self).__name__.lower(), [step.dumps() for step in self.ts]]

    def _order(self) -> list[Augmenter]:
        return self.ts

    def __call__(self, src: Any) -> Any:
        for step in self._order():
            src = step(src)
        return src


class RandomOrderAug(SequentialAug):
    """Applies the augmenters ``ts`` in a random order."""

    _last: Sequence[int] = ()

    def _order(self) -> list[Augmenter]:
        self._last = order = _draws.shuffled(self._last, len(self.ts), rng.python_generator())
        return [self.ts[i] for i in order]


class _Sized(Augmenter):
    def __init__(self, size: Any, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp


class ResizeAug(_Sized):
    """Makes ``size`` the shorter side."""

    def __call__(self, src: Any) -> Any:
        return _functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(_Sized):
    """Resizes to (width, height), whatever the proportions."""

    def __call__(self, src: Any) -> Any:
        return _functions.imresize(src, self.size[0], self.size[1], self.interp)


class RandomCropAug(_Sized):
    """See ``random_crop``."""

    def __call__(self, src: Any) -> Any:
        return _functions.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_Sized):
    """See ``center_crop``."""

    def __call__(self, src: Any) -> Any:
        return _functions.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """See ``random_size_crop``."""

    def __init__(
        self,
        size: _Size,
        area: float | Sequence[float],
        ratio: Sequence[float],
        interp: int = 2,
        *,
        min_area: float | None = None,
    ) -> None:
        area = area if min_area is None else min_area
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)
        self.size, self.area, self.ratio, self.interp = size, area, ratio, interp

    def __call__(self, src: Any) -> Any:
        return _functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


class BrightnessJitterAug(Augmenter):
    """Scales the brightness by a factor within ``brightness`` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)
        self.brightness = brightness

    def __call__(self, src: Any) -> Any:
        return _in_floats(lambda x: color.brightness(x, 1 + _within(self.brightness)), src)


class ContrastJitterAug(Augmenter):
    """Scales the contrast by a factor within ``contrast`` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)
        self.contrast = contrast

    def __call__(self, src: Any) -> Any:
        return _in_floats(lambda x: color.contrast(x, 1 + _within(self.contrast)), src)


class SaturationJitterAug(Augmenter):
    """Scales the saturation by a factor within ``saturation`` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)
        self.saturation = saturation

    def __call__(self, src: Any) -> Any:
        return _in_floats(lambda x: color.saturation(x, 1 + _within(self.saturation)), src)


class HueJitterAug(Augmenter):
    """Turns the hue by up to ``hue`` of a half turn, either way."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)
        self.hue = hue

    def __call__(self, src: Any) -> Any:
        angle = np.pi * _within(self.hue)
        turn = [(1, 0, 0), (0, np.cos(angle), -np.sin(angle)), (0, np.sin(angle), np.cos(angle))]
        mix = (_FROM_YIQ @ turn @ _TO_YIQ).T
        return _in_floats(lambda x: x @ mix.astype(x.dtype) if color.is_colour(x) else x, src)


class ColorJitterAug(RandomOrderAug):
    """Random changes of brightness, contrast and saturation, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        amounts = zip(kinds, (brightness, contrast, saturation), strict=True)
        super().__init__([kind(amount) for kind, amount in amounts if amount > 0])


class LightingAug(Augmenter):
    """Adds noise of deviation ``alphastd`` along the given principal components of colour."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)
        self.alphastd, self.eigval, self.eigvec = alphastd, eigval, eigvec

    def __call__(self, src: Any) -> Any:
        alpha = rng.numpy_generator().normal(0, self.alphastd, 3)
        shift = np.dot(plain(self.eigvec), alpha * plain(self.eigval))
        return _in_floats(lambda x: x + shift.astype(x.dtype) if color.is_colour(x) else x, src)


class ColorNormalizeAug(Augmenter):
    """See ``color_normalize``."""

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)
        self.mean, self.std = mean, std

    def __call__(self, src: Any) -> Any:
        return _functions.color_normalize(src, self.mean, self.std)


class RandomGrayAug(Augmenter):
    """Makes all three channels grey with probability ``p``."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: Any) -> Any:
        if rng.python_generator().random() >= self.p:
            return src
        return _in_floats(lambda x: color.gray(x, (0.21, 0.72, 0.07)).repeat(x.shape[-1], -1), src)


class HorizontalFlipAug(Augmenter):
    """Mirrors left to right with probability ``p``."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: Any) -> Any:
        if thread.state.capture is not None:  # a trace must draw at each call
            return apply(geometry.random_flip_left_right, src, p=self.p)
        flips = rng.python_generator().random() < self.p
        return apply(geometry.flip_left_right, src) if flips else as_image(src)


class CastAug(Augmenter):
    """Converts to the dtype ``typ``."""

    def __init__(self, typ: DTypeLike = "float32") -> None:
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: Any) -> Any:
        src = as_image(src)
        return like(src._host().astype(as_dtype(self.typ)), src)


def _statistic(name: str, given: Any, imagenet: Sequence[float]) -> Any:
    if given is None or given is False:
        return None
    if given is True:
        return np.array(imagenet, np.float32)
    if np.shape(plain(given))[:1] not in ((), (1,), (3,)):
        raise MXNetAssertionError(f"bad {name}.", expected="True, or 1 or 3 numbers", got=given)
    return given


def statistics(mean: Any, std: Any) -> tuple[Any, Any]:
    """A user's ``mean=`` and ``std=``, where True stands for those of ImageNet."""
    return _statistic("mean", mean, _IMAGENET_MEAN), _statistic("std", std, _IMAGENET_STD)


def colour_steps(
    mean: Any,
    std: Any,
    jitter: tuple[float, float, float],
    hue: float,
    pca_noise: float,
    rand_gray: float,
) -> list[Augmenter]:
    """The end of a standard list of augmenters, from the conversion to float on."""
    steps: list[Augmenter] = [CastAug()]
    if any(jitter):
        steps.append(ColorJitterAug(*jitter))
    if hue:
        steps.append(HueJitterAug(hue))
    if pca_noise > 0:
        steps.append(
            LightingAug(pca_noise, np.array(color.EIGENVALUES), np.array(color.EIGENVECTORS))
        )
    if rand_gray > 0:
        steps.append(RandomGrayAug(rand_gray))
    mean, std = statistics(mean, std)
    if mean is not None or std is not None:
        steps.append(ColorNormalizeAug(mean, std))
    return steps


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """The usual augmenters, which end in float32 images that fit ``data_shape`` (channels first).

    Args:
        resize: the shorter side to resize to first, if not 0.
        rand_crop: crop at a random place, and not in the middle.
        rand_resize: with ``rand_crop``, crop a box of random area and aspect ratio.
        mean, std: for each channel, to normalize by; True for those of ImageNet.
    """
    if rand_resize and not rand_crop:
        raise MXNetAssertionError("rand_resize needs rand_crop=True.")
    size = data_shape[2], data_shape[1]
    steps: list[Augmenter] = [ResizeAug(resize, inter_method)] if resize > 0 else []
    if rand_resize:
        steps.append(RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        steps.append((RandomCropAug if rand_crop else CenterCropAug)(size, inter_method))
    if rand_mirror:
        steps.append(HorizontalFlipAug(0.5))
    return steps + colour_steps(
        mean, std, (brightness, contrast, saturation), hue, pca_noise, rand_gray
    )
