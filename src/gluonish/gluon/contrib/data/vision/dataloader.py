"""Loaders of record files and lists of pictures, with the usual augmentation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.images import plain
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import adopt
from gluonish._formats import box_labels
from gluonish.gluon.block import Block
from gluonish.gluon.contrib.data.vision.transforms import bbox
from gluonish.gluon.data import DataLoader, Dataset, batchify
from gluonish.gluon.data.vision import ImageListDataset, ImageRecordDataset, transforms
from gluonish.image._augmenters import statistics
from gluonish.io._keywords import warn_of_no_effect

__all__ = [
    "BboxLabelTransform",
    "ImageBboxDataLoader",
    "ImageDataLoader",
    "create_bbox_augment",
    "create_image_augment",
]

_RANDOM_FILTER = 10


def _filter(inter_method: int) -> int:
    return int(rng.numpy_generator().choice(5)) if inter_method == _RANDOM_FILTER else inter_method


def _colour_steps(
    jitter: Sequence[float], pca_noise: float, rand_gray: float, mean: Any, std: Any, dtype: str
) -> list[Block]:
    steps: list[Block] = [transforms.RandomColorJitter(*jitter)] if any(jitter) else []
    if pca_noise > 0:
        steps.append(transforms.RandomLighting(pca_noise))
    if rand_gray > 0:
        steps.append(transforms.RandomGray(rand_gray))
    steps.append(transforms.ToTensor())
    mean, std = statistics(mean, std)
    if mean is not None or std is not None:
        steps.append(transforms.Normalize(0 if mean is None else mean, 1 if std is None else std))
    return [*steps, transforms.Cast(dtype)]


def create_image_augment(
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
    dtype: str = "float32",
) -> Block:
    """The usual transforms, from a uint8 image to a tensor of ``data_shape`` (channels first).

    Args:
        resize: the side of a square to resize to first, if not 0.
        rand_crop: crop at a random place, and not in the middle.
        rand_resize: with ``rand_crop``, crop a box of random area and aspect ratio.
        mean, std: for each channel, applied to values from 0 to 1. As in MXNet, True stands for
            ImageNet's for values up to 255.
        inter_method: the filter; 10 picks one at random, once.

    Returns:
        A hybrid block.
    """
    if rand_resize and not rand_crop:
        raise MXNetAssertionError("rand_resize needs rand_crop=True.")
    size, interp = (data_shape[2], data_shape[1]), _filter(inter_method)
    crop: Any = transforms.RandomCrop if rand_crop else transforms.CenterCrop
    steps: list[Block] = [transforms.Resize(resize, interpolation=interp)] if resize > 0 else []
    steps.append(
        (transforms.RandomResizedCrop if rand_resize else crop)(size, interpolation=interp)
    )
    if rand_mirror:
        steps.append(transforms.RandomFlipLeftRight())
    jitter = brightness, contrast, saturation, hue
    if any(jitter) or pca_noise > 0:
        steps.append(transforms.Cast())
    steps += _colour_steps(jitter, pca_noise, rand_gray, mean, std, dtype)
    return transforms.HybridCompose(steps)


def create_bbox_augment(
    data_shape: Sequence[int],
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
    max_aspect_ratio: float = 2,
    area_range: Sequence[float] = (0.3, 3.0),
    max_attempts: int = 50,
    pad_val: float | Sequence[float] = (127, 127, 127),
    dtype: str = "float32",
) -> Block:
    """Like ``create_image_augment``, for an image and its boxes.

    Args:
        rand_crop, rand_pad: the probabilities of a random crop and of a larger canvas.
        area_range: the least side of the crop and the largest of the canvas, as shares of the image's.
        max_aspect_ratio, max_attempts: those of the crop.
        pad_val: the canvas's colour.

    Returns:
        A block that takes and returns both.
    """
    steps: list[Block] = []
    interp, (least, most) = _filter(inter_method), area_range
    if rand_crop > 0:
        options = least, 1.0, max_aspect_ratio, None, max_attempts
        steps.append(bbox.ImageBboxRandomCropWithConstraints(rand_crop, *options))
    if rand_mirror:
        steps.append(bbox.ImageBboxRandomFlipLeftRight())
    if rand_pad > 0:
        steps.append(bbox.ImageBboxRandomExpand(rand_pad, most, pad_val))
    steps.append(bbox.ImageBboxResize(data_shape[2], data_shape[1], interp))
    jitter = brightness, contrast, saturation, hue
    return transforms.Compose(steps + _colour_steps(jitter, pca_noise, rand_gray, mean, std, dtype))


class BboxLabelTransform(Block):
    """Turns a stored label of ``image.ImageDetIter`` into rows of left, top, right, bottom and class.

    With ``coord_normalized``, the stored corners are shares of the image's sides, and become pixels.
    """

    def __init__(self, coord_normalized: bool = True) -> None:
        super().__init__()
        self._coord_normalized = coord_normalized

    def forward(self, img: Any, label: Any) -> tuple[Any, Any]:
        objects = box_labels.split(np.array(plain(label), np.float32), "the image")[1]
        objects[:, :5] = np.roll(objects[:, :5], -1, axis=1)
        if self._coord_normalized:
            objects[:, :4] *= img.shape[1::-1] * 2
        return img, adopt(objects, img.device, type(img))


def _part(
    record_file: Any, list_file: Any, root: Any, items: Any, index: int, count: int
) -> Dataset:
    if not (record_file or list_file or items is not None):
        raise MXNetAssertionError("the loader needs path_imgrec, path_imglist or imglist.")
    if record_file:
        dataset: Dataset = ImageRecordDataset(record_file)
    else:
        dataset = ImageListDataset(root, list_file or items)
    return dataset if (index, count) == (0, 1) else dataset.shard(count, index)


def _steps(given: Any, create: Callable[..., Block], shape: Any, options: dict[str, Any]) -> Any:
    if given is None:
        return [create(shape, **options)]
    if not isinstance(given, list | tuple | Block):
        raise MXNetValueError(
            "bad aug_list.", expected="a block or a list of them", got=repr(given)
        )
    if options:
        warn_of_no_effect(f"{', '.join(options)} beside aug_list=")
    return [given] if isinstance(given, Block) else given


class ImageDataLoader(DataLoader):
    """A ``DataLoader`` of augmented images and their labels.

    Args:
        data_shape: (channels, height, width) after augmentation.
        path_imgrec: a ``.rec`` file.
        path_imglist, imglist: a ``.lst`` file, or ``[label(s), path]`` items, under ``path_root``.
        part_index, num_parts: take one of several parts.
        aug_list: a transform or a list of them; by default
            ``create_image_augment(data_shape, **kwargs)``.
        dtype: changes nothing, as in MXNet.

    The other arguments are those of ``DataLoader``.
    """

    def __init__(
        self,
        batch_size: int | None,
        data_shape: Sequence[int],
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike = ".",
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Any = None,
        imglist: Sequence[Any] | None = None,
        dtype: str = "float32",
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        try_nopython: bool | None = None,
        **kwargs: Any,
    ) -> None:
        _check_dtype(dtype)
        dataset = _part(path_imgrec, path_imglist, path_root, imglist, part_index, num_parts)
        steps = _steps(aug_list, create_image_augment, data_shape, kwargs)
        dataset = dataset.transform_first(transforms.Compose(steps))
        batches = batch_size, shuffle, sampler, last_batch, batch_sampler, batchify_fn
        workers = num_workers, pin_memory, pin_device_id, prefetch, thread_pool, timeout
        super().__init__(dataset, *batches, *workers, try_nopython)


def _check_dtype(dtype: str) -> None:
    if np.dtype(dtype) != np.float32:
        warn_of_no_effect("a loader's dtype=")


class ImageBboxDataLoader(DataLoader):
    """``ImageDataLoader`` for detection: labels are (batch, objects, width), filled up with -1.

    Args:
        aug_list: by default ``create_bbox_augment(data_shape, **kwargs)``.
        coord_normalized: see ``BboxLabelTransform``.
    """

    def __init__(
        self,
        batch_size: int | None,
        data_shape: Sequence[int],
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike = ".",
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Any = None,
        imglist: Sequence[Any] | None = None,
        coord_normalized: bool = True,
        dtype: str = "float32",
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        try_nopython: bool | None = None,
        **kwargs: Any,
    ) -> None:
        _check_dtype(dtype)
        dataset = _part(path_imgrec, path_imglist, path_root, imglist, part_index, num_parts)
        steps = _steps(aug_list, create_bbox_augment, data_shape, kwargs)
        join = batchify_fn or batchify.Group(batchify.Stack(), batchify.Pad(-1))
        transform = transforms.Compose([BboxLabelTransform(coord_normalized), *steps])
        batches = batch_size, shuffle, sampler, last_batch, batch_sampler, join
        workers = num_workers, pin_memory, pin_device_id, prefetch, thread_pool, timeout
        super().__init__(dataset.transform(transform), *batches, *workers, try_nopython)
