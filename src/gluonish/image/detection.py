"""Augmenters and an iterator for object detection.

A label is a NumPy matrix with a row for each object: class, left, top, right, bottom, and perhaps
more. The corners are shares of the image's width and height.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.images import apply, as_image, plain
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetValueError,
)
from gluonish._core.base.files import PathLike
from gluonish._core.runtime import rng
from gluonish._formats import box_labels, pictures
from gluonish._ops.image import geometry
from gluonish.image import _augmenters, _draws, _functions
from gluonish.image._iterator import ImageIter

__all__ = [
    "CreateDetAugmenter",
    "CreateMultiRandCropAugmenter",
    "DetAugmenter",
    "DetBorrowAug",
    "DetHorizontalFlipAug",
    "DetRandomCropAug",
    "DetRandomPadAug",
    "DetRandomSelectAug",
    "ImageDetIter",
]

_Range = float | Sequence[float]
_Sample = tuple[Any, np.ndarray]


class DetAugmenter(_augmenters.Described):
    """The base of augmenters that keep boxes right. A subclass defines ``__call__(src, label)``."""

    def __call__(self, src: Any, label: np.ndarray) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class DetBorrowAug(DetAugmenter):
    """Applies an ordinary augmenter that moves no box."""

    def __init__(self, augmenter: _augmenters.Augmenter) -> None:
        if not isinstance(augmenter, _augmenters.Augmenter):
            raise MXNetValueError("bad augmenter.", expected="an Augmenter", got=repr(augmenter))
        super().__init__()
        self.augmenter = augmenter

    def dumps(self) -> list[Any]:
        """The class's name and the dump of its augmenter."""
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: Any, label: np.ndarray) -> _Sample:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Applies one of the augmenters, or with probability ``skip_prob`` none."""

    _last: Sequence[int] = ()

    def __init__(
        self, aug_list: DetAugmenter | Sequence[DetAugmenter], skip_prob: float = 0
    ) -> None:
        super().__init__()
        self.aug_list = list(aug_list) if isinstance(aug_list, Sequence) else [aug_list]
        self.skip_prob = skip_prob

    def dumps(self) -> list[Any]:
        """The class's name and the dumps of its augmenters."""
        return [type(self).__name__.lower(), [step.dumps() for step in self.aug_list]]

    def __call__(self, src: Any, label: np.ndarray) -> _Sample:
        random = rng.python_generator()
        if not self.aug_list or random.random() < self.skip_prob:
            return src, label
        if not _draws.is_mxnets(random):
            return self.aug_list[random.randint(0, len(self.aug_list) - 1)](src, label)
        self._last = order = _draws.shuffled(self._last, len(self.aug_list), random)
        return self.aug_list[order[0]](src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """Mirrors left to right with probability ``p``."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: Any, label: np.ndarray) -> _Sample:
        if rng.python_generator().random() >= self.p:
            return src, label
        flipped = label.copy()
        flipped[:, [1, 3]] = 1 - label[:, [3, 1]]
        return apply(geometry.flip_left_right, src), flipped


def _range(name: str, given: Any) -> tuple[float, float]:
    low, high = given if np.ndim(given) else (given, given)
    if not 0 <= low <= high or not high:
        raise MXNetValueError(f"bad {name}.", expected="positive (low, high)", got=given)
    return low, high


def _areas(label: np.ndarray) -> np.ndarray:
    return np.maximum(label[:, 3:5] - label[:, 1:3], 0).prod(axis=1)


def _seen_through(window: Sequence[int], size: Sequence[int], label: np.ndarray) -> np.ndarray:
    """Boxes in shares of a window (left, top, width, height) on an image of ``size``, cut to it."""
    seen = label.copy()
    corners = label[:, 1:5] * np.tile(size, 2) - np.tile(window[:2], 2)
    seen[:, 1:5] = np.clip(corners / np.tile(window[2:], 2), 0, 1)
    return seen


class _RandomWindow(DetAugmenter):
    """Shows the image through a random window: a smaller one crops it, and a larger one pads it."""

    def _windows(self, size: np.ndarray, inside: bool) -> Iterator[list[int]]:
        random, settings = rng.python_generator(), self._kwargs
        low, high = settings["area_range"]
        for _ in range(settings["max_attempts"]):
            ratio = random.uniform(*settings["aspect_ratio_range"])
            if _draws.is_mxnets(random):
                if box := _draws.window(plain(size), (low, high), ratio, inside, random):
                    yield list(box)
                continue
            # The areas at which a window of this ratio just fits in the image, and just covers it.
            fits, covers = sorted([size[0] / size[1] / ratio, ratio * size[1] / size[0]])
            least, most = (low, min(high, fits)) if inside else (max(low, covers), high)
            if least <= most:
                height = math.sqrt(size.prod() / ratio) * random.uniform(least**0.5, most**0.5)
                sides = np.maximum(np.rint([height * ratio, height]), 1).astype(int)
                slack = size - sides
                corner = np.sign(slack) * [random.randint(0, int(room)) for room in abs(slack)]
                yield [*corner.tolist(), *sides.tolist()]


class DetRandomCropAug(_RandomWindow):
    """A random crop that keeps objects, or the whole image if ``max_attempts`` find none.

    Args:
        min_object_covered: the least share that the crop must hold of each object that it touches.
        area_range: the crop's share of the image.
        min_eject_coverage: objects that keep no more than this share are dropped from the label.
    """

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: _Range = (0.75, 1.33),
        area_range: _Range = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        super().__init__(
            min_object_covered=min_object_covered,
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            min_eject_coverage=min_eject_coverage,
            max_attempts=max_attempts,
        )

    def __call__(self, src: Any, label: np.ndarray) -> _Sample:
        size = np.array(src.shape[1::-1])
        for left, top, width, height in self._windows(size, inside=True):
            seen = _seen_through((left, top, width, height), plain(size), label)
            covered = _areas(seen) * width * height / np.maximum(_areas(label) * size.prod(), 1e-12)
            kept = covered > self._kwargs["min_eject_coverage"]
            if kept.any() and covered[covered > 0].min() > self._kwargs["min_object_covered"]:
                return _functions.fixed_crop(src, left, top, width, height), seen[kept]
        return src, label


class DetRandomPadAug(_RandomWindow):
    """Puts the image at a random place on a canvas of ``area_range`` times its area."""

    def __init__(
        self,
        aspect_ratio_range: _Range = (0.75, 1.33),
        area_range: _Range = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: _Range = (128, 128, 128),
    ) -> None:
        super().__init__(
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            max_attempts=max_attempts,
            pad_val=pad_val,
        )

    def __call__(self, src: Any, label: np.ndarray) -> _Sample:
        size = np.array(src.shape[1::-1])
        if (window := next(self._windows(size, inside=False), None)) is None:
            return src, label
        right, bottom = plain(np.add(window[:2], window[2:]) - size)
        fill = plain(np.ravel(self._kwargs["pad_val"])[: src.shape[2]])
        padded = _functions.copyMakeBorder(src, -window[1], bottom, -window[0], right, values=fill)
        return padded, _seen_through(window, plain(size), label)


def CreateMultiRandCropAugmenter(
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 1.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """A choice among ``DetRandomCropAug``s. A setting that is a list has a value for each."""
    settings = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    lists = [given if isinstance(given, list) else [given] for given in settings]
    count = max(map(len, lists))
    if any(len(values) not in (1, count) for values in lists):
        raise MXNetAssertionError("the lists of settings differ in length.", got=settings)
    crops = [DetRandomCropAug(*(values[i % len(values)] for values in lists)) for i in range(count)]
    return DetRandomSelectAug(crops, skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 3.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    pad_val: _Range = (127, 127, 127),
) -> list[DetAugmenter]:
    """Like ``CreateAugmenter``, for detection. ``rand_crop`` and ``rand_pad`` are probabilities."""
    steps: list[DetAugmenter] = []
    if resize > 0:
        steps.append(DetBorrowAug(_augmenters.ResizeAug(resize, inter_method)))
    if rand_crop > 0:
        settings = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage
        steps.append(CreateMultiRandCropAugmenter(*settings, max_attempts, 1 - rand_crop))
    if rand_mirror:
        steps.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        pad = DetRandomPadAug(aspect_ratio_range, (1.0, area_range[1]), max_attempts, pad_val)
        steps.append(DetRandomSelectAug(pad, 1 - rand_pad))
    jitter = brightness, contrast, saturation
    borrowed = [
        _augmenters.ForceResizeAug((data_shape[2], data_shape[1]), inter_method),
        *_augmenters.colour_steps(mean, std, jitter, hue, pca_noise, rand_gray),
    ]
    return [*steps, *map(DetBorrowAug, borrowed)]


class ImageDetIter(ImageIter):
    """``ImageIter`` for detection: labels are (batch, objects, width), filled up with -1.

    A stored label is flat: the length of its header, the width of an object, the rest of the
    header, and the objects. ``aug_list`` is by default ``CreateDetAugmenter(data_shape, **kwargs)``.
    """

    _default_augmenters = staticmethod(CreateDetAugmenter)

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[DetAugmenter] | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            batch_size,
            data_shape,
            label_width=1,
            path_imgrec=path_imgrec,
            path_imglist=path_imglist,
            path_root=path_root,
            path_imgidx=path_imgidx,
            shuffle=shuffle,
            part_index=part_index,
            num_parts=num_parts,
            aug_list=aug_list,
            imglist=imglist,
            data_name=data_name,
            label_name=label_name,
            dtype="float32",
            last_batch_handle=last_batch_handle,
            **kwargs,
        )
        shapes = [self._parse_label(self.next_sample()[0]).shape for _ in self.seq]
        if len({width for _, width in shapes}) != 1:
            raise MXNetError("ImageDetIter needs samples whose objects all have one width.")
        self.label_shape = max(shapes)
        for _ in range(2):  # MXNet shuffles before and after its look at the labels
            ImageIter.reset(self)
        self.reshape(label_shape=self.label_shape)

    def _parse_label(self, label: Any) -> np.ndarray:
        """A stored label as a matrix, without boxes that have no area."""
        objects = box_labels.with_area(box_labels.split(label, self._origin)[1])
        if not len(objects):
            raise MXNetError(f"{self._origin} has no box with left < right and top < bottom.")
        return objects

    def _augmented(self, image: Any, label: Any) -> _Sample:
        image, objects = self.augmentation_transform(image, self._parse_label(label))
        rows = np.full(self.label_shape, -1, np.float32)
        rows[: len(objects)] = objects
        return image, rows

    def augmentation_transform(self, data: Any, label: np.ndarray) -> _Sample:  # type: ignore[override]
        """Apply the augmenters."""
        for augmenter in self.auglist:
            data, label = augmenter(data, label)
        return data, label

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        """Refuse a shape that cannot hold the labels."""
        objects, width = self.label_shape
        if len(label_shape) != 2 or label_shape[0] < objects or label_shape[1] != width:
            raise MXNetValueError(
                "bad label_shape.", expected=f"({objects} or more, {width})", got=label_shape
            )

    def reshape(
        self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None
    ) -> None:
        """Change the size of the images, or make room for more objects."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            for step in self.auglist:
                inner = getattr(step, "augmenter", None)
                if isinstance(inner, _augmenters.ForceResizeAug):
                    inner.size = data_shape[2], data_shape[1]
            self.data_shape = tuple(data_shape)
            self.provide_data = [(self.provide_data[0][0], (self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            self.provide_label = [(self.provide_label[0][0], (self.batch_size, *label_shape))]

    def sync_label_shape(self, it: ImageDetIter, verbose: bool = False) -> ImageDetIter:
        """Give this iterator and ``it`` room for the same number of objects, and return ``it``."""
        shape = max(self.label_shape, it.label_shape)
        self.reshape(label_shape=shape)
        it.reshape(label_shape=shape)
        if verbose:
            print(f"Labels now have the shape {shape}.")
        return it

    def draw_next(
        self,
        color: Sequence[int] | None = None,
        thickness: int = 2,
        mean: Any = None,
        std: Any = None,
        clip: bool = True,
        waitKey: int | None = None,
        window_name: str = "draw_next",
        id2labels: dict[int, str] | None = None,
    ) -> Iterator[np.ndarray]:
        """The epoch's remaining images, augmented, with their boxes drawn; in blue, green, red.

        ``mean`` and ``std`` undo a normalization. ``color`` is by default random for each box.
        With ``waitKey``, each is also shown for that many milliseconds, or for 0 until a key is
        pressed; that needs ``opencv-python`` in place of its headless build.
        """
        cv2, (mean, std) = pictures.opencv(), _augmenters.statistics(mean, std)
        while self.cur < len(self.seq):
            label, encoded = self.next_sample()
            image, rows = self._augmented(self.imdecode(encoded), label)
            pixels = as_image(image)._host() * plain(1.0 if std is None else std)
            pixels = pixels + plain(0 if mean is None else mean)
            pixels = (pixels.clip(0, 255) if clip else pixels).astype(np.uint8)
            height, width = pixels.shape[:2]
            canvas = np.broadcast_to(pixels, (height, width, 3))[..., ::-1].copy()
            for kind, *corners in rows[_areas(rows) > 0, :5].tolist():
                left, top, *far = np.multiply(corners, (width, height) * 2).astype(int).tolist()
                ink = plain(rng.numpy_generator().choice(256, 3) if color is None else color)
                cv2.rectangle(canvas, (left, top), far, ink, thickness)
                if id2labels and int(kind) in id2labels:
                    place = left + thickness, top + thickness + 10  # of the text's baseline
                    cv2.putText(canvas, id2labels[int(kind)], place, cv2.FONT_HERSHEY_PLAIN, 1, ink)
            if waitKey is not None:
                cv2.imshow(window_name, canvas)
                cv2.waitKey(waitKey)
            yield canvas
