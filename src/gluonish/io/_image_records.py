"""``ImageRecordIter``: batches of a record file, decoded and augmented by threads."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged
from gluonish._core.base.threads import map_ahead
from gluonish._core.ir.array_type import DTypeLike, as_dtype, as_shape
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._formats import image_list, pictures, records
from gluonish._ops.image.common import saturated
from gluonish.io._augmentation import Augmentation
from gluonish.io._base import DataBatch, MXDataIter, Plan, check_part, positive
from gluonish.io._keywords import lenient, warn_of_no_effect


@tagged("gluonish.io:decoder")
@dataclasses.dataclass
class Decoder:
    """From records' offsets to a batch in NumPy."""

    shards: records.Shards
    listed: dict[int, image_list.Entry] | None
    label_width: int
    shape: tuple[int, ...]
    dtype: np.dtype
    augment: Any
    mean: np.ndarray
    factor: np.ndarray  # scale / std
    contrast: float = 0
    illumination: float = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "reader" in state:  # the first release read one file
            vars(self)["shards"] = records.Shards(vars(self).pop("reader").path)

    def record(self, offset: int) -> tuple[records.IRHeader, bytes, str]:
        """A record's header, its encoded image, and its place for a message."""
        reader, offset = self.shards.locate(offset)
        return *reader.unpacked(offset), reader.describe(offset)

    def labels(self, header: records.IRHeader, place: str) -> np.ndarray:
        """A record's labels, from the list if there is one."""
        if self.listed is not None and header.id not in self.listed:
            raise MXNetValueError(f"path_imglist lacks the id {header.id} of {place}.")
        labels = header.label if self.listed is None else self.listed[header.id].labels
        return np.array(labels, np.float32, ndmin=1)

    def pixels(self, data: bytes, place: str) -> np.ndarray:
        """A record's uint8 image."""
        flag = {1: 0, 3: 1, 4: -1}[self.shape[0]]
        pixels = pictures.decode(data, flag, f"the image in {place}", pictures.exif_jpeg)
        if pixels.shape[2] != self.shape[0]:
            raise MXNetValueError(f"the image in {place} has no alpha channel.")
        return pictures.high_bytes(pixels)

    def sample(self, offset: int, random: np.random.Generator) -> tuple[np.ndarray, Any, int]:
        """A record's augmented uint8 image, channels first, its labels and its id."""
        header, data, place = self.record(offset)
        pixels = self.augment(self.pixels(data, place), self.shape[:0:-1], random)
        if len(labels := self.labels(header, place)) != self.label_width:
            raise MXNetValueError(
                f"{place} has {len(labels)} label(s).", expected=f"label_width={self.label_width}"
            )
        return pixels.transpose(2, 0, 1), labels, header.id

    def __call__(self, offsets: np.ndarray, pad: int, seed: Sequence[int]) -> tuple[Any, ...]:
        random = np.random.default_rng(seed)
        images = np.empty((len(offsets), *self.shape), self.dtype)
        labels = np.empty((len(offsets), self.label_width), np.float32)
        ids = np.empty(len(offsets), np.uint64)
        for i, offset in enumerate(offsets.tolist()):
            planes, labels[i], ids[i] = self.sample(offset, random)
            values = np.subtract(planes, self.mean, dtype=np.float32, order="C")
            if self.contrast or self.illumination:
                values *= 1 + random.uniform(-self.contrast, self.contrast)
                values += random.uniform(-self.illumination, self.illumination)
            values *= self.factor
            images[i] = saturated(values, self.dtype, rounding=True)
        return images, labels[:, 0] if self.label_width == 1 else labels, pad, ids


def _generator(seed: int | None) -> np.random.Generator:
    if seed is None and rng.is_seeded():
        return rng.host_generator()
    return np.random.default_rng((seed or 0) % 2**64)


def _without_scaling(dtype: np.dtype, mean: np.ndarray, factor: np.ndarray) -> tuple[Any, Any]:
    """As in MXNet, 8-bit pixels are not scaled, and only signed ones lose their mean."""
    kept = mean * (dtype == np.int8)
    if (kept != mean).any() or (factor != 1).any():
        options = "scale or std" if dtype == np.int8 else "mean, scale or std"
        warn_of_no_effect(f"a {options} of {dtype} images")
    return kept, np.ones_like(factor)


def image_shape(data_shape: Sequence[int]) -> tuple[int, ...]:
    """A user's ``data_shape``, checked."""
    shape = as_shape(data_shape)
    if len(shape) != 3 or shape[0] not in (1, 3, 4):
        raise MXNetValueError(
            "bad data_shape.", expected="(1, 3 or 4 channels, height, width)", got=data_shape
        )
    return shape


def by_channel(shape: Sequence[int], *values: float) -> np.ndarray:
    """The numbers for red, green, blue and alpha, as they broadcast over an image of ``shape``."""
    return np.array(values, np.float32)[: shape[0], None, None]


def part_of(shards: records.Shards, index: Any, part_index: int, num_parts: int) -> np.ndarray:
    """The offsets of one part's records."""
    check_part(part_index, num_parts)
    offsets = shards.offsets(index or None)
    if index:
        parts = np.arange(len(offsets)) // max(math.ceil(len(offsets) / num_parts), 1)
    else:
        parts = offsets // max(4 * math.ceil(shards.size / num_parts / 4), 1)
    if not len(offsets := offsets[parts == part_index]):
        raise MXNetValueError(f"part {part_index} of {shards.path} has no records.")
    return offsets


class RecordIter(MXDataIter):
    """The batches that threads make with a ``Decoder``, which a subclass sets."""

    _decoder: Decoder

    def __init__(self, batch_size: int, threads: int, ahead: int) -> None:
        super().__init__(batch_size)
        self._threads = min(positive("preprocess_threads", threads), os.cpu_count() or 1)
        self._ahead = max(ahead, self._threads)

    def _arrange(
        self, offsets: np.ndarray, shuffle: bool, rounds: bool, seed: Any, seed_aug: Any
    ) -> None:
        self._random = _generator(seed_aug)
        mixed = _generator(seed).permutation if shuffle else None
        self._plan = Plan(offsets, self.batch_size, "round" if rounds else "pad", mixed)

    def _name(self, data_name: str, label_name: str) -> None:
        width = self._decoder.label_width
        self.provide_data = self._describe(data_name, self._decoder.shape, self._decoder.dtype)
        self.provide_label = self._describe(label_name, (width,) if width > 1 else (), "float32")

    def _subtract_mean_image(self, path: PathLike | None, offsets: np.ndarray) -> None:
        if not path:
            return
        if self._decoder.mean.any():
            warn_of_no_effect("a channel's mean beside mean_img=")
        if not os.path.exists(os.path.expanduser(path)):
            total, random = np.zeros(self._decoder.shape), np.random.default_rng(0)
            for offset in offsets.tolist():
                total += self._decoder.sample(offset, random)[0]
            mean = adopt((total / len(offsets)).astype(np.float32), CPU, nd.NDArray)
            nd.save(path, {"mean_img": mean})
        saved = nd.load(path)
        arrays = list(saved.values() if isinstance(saved, dict) else saved)
        if (shapes := [array.shape for array in arrays]) != [self._decoder.shape]:
            raise MXNetValueError(
                f"{path} is not the mean of such images.", expected=self._decoder.shape, got=shapes
            )
        self._decoder.mean = arrays[0].asnumpy()

    def _epoch(self) -> Generator[DataBatch, None, None]:
        epoch = int(self._random.integers(2**63))
        jobs = ((*batch, (epoch, number)) for number, batch in enumerate(self._plan.epoch()))
        return _as_batches(map_ahead(self._decoder, jobs, self._threads, self._ahead))


def _as_batches(decoded: Generator[Any, None, None]) -> Generator[DataBatch, None, None]:
    with contextlib.closing(decoded):
        for images, labels, pad, ids in decoded:
            yield DataBatch([adopt(images, CPU)], [adopt(labels, CPU)], pad, ids)


class ImageRecordIter(RecordIter):
    """Batches of the augmented images (batch, channels, height, width) of a ``.rec`` file.

    Args:
        path_imgrec: a file, a folder of them, or several of either between semicolons.
        data_shape: (channels, height, width), with 1, 3 or 4 channels.
        path_imgidx: a single file's index, which spares walking through it once at the start.
        part_index, num_parts: take one of several consecutive parts. With an index, all but the last
            have the same number of records; without one, about the same number of bytes.
        path_imglist: a ``.lst`` file whose labels replace those in the records.
        seed, seed_aug: fix the order and the augmentation; by default both follow ``random.seed``,
            and are 0 if that was not called.
        round_batch: the samples that fill the last batch are skipped in the next epoch.
        mean_img: a file with the mean image. If it is not there, it is computed and saved.
        mean_r, std_r, scale, ...: each pixel becomes ``(pixel - mean) * scale / std``.
        augmentation: ``resize``, ``rand_crop``, ``rand_mirror`` and the rest, as in ``docs/data.md``.
        shuffle_chunk_size, shuffle_chunk_seed, verbose, ctx, device_id: tuned MXNet, and change
            nothing here. Shuffling always mixes the whole file.
    """

    _dtype = "float32"

    @lenient(Augmentation)
    def __init__(
        self,
        *,
        path_imgrec: PathLike,
        data_shape: Sequence[int],
        batch_size: int,
        path_imgidx: PathLike | None = None,
        path_imglist: PathLike | None = None,
        label_width: int = 1,
        shuffle: bool = False,
        seed: int | None = None,
        seed_aug: int | None = None,
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        preprocess_threads: int = 4,
        prefetch_buffer: int = 4,
        dtype: DTypeLike = None,
        mean_img: PathLike | None = None,
        mean_r: float = 0,
        mean_g: float = 0,
        mean_b: float = 0,
        mean_a: float = 0,
        std_r: float = 1,
        std_g: float = 1,
        std_b: float = 1,
        std_a: float = 1,
        scale: float = 1,
        max_random_contrast: float = 0,
        max_random_illumination: float = 0,
        aug_seq: str = "aug_default",
        data_name: str = "data",
        label_name: str = "softmax_label",
        shuffle_chunk_size: int = 0,
        shuffle_chunk_seed: int = 0,
        verbose: bool = True,
        ctx: Any = None,
        device_id: int = 0,
        **augmentation: Any,
    ) -> None:
        super().__init__(batch_size, preprocess_threads, prefetch_buffer)
        check_choice("aug_seq", aug_seq, ["aug_default"])
        shape, shards = image_shape(data_shape), records.Shards(path_imgrec)
        offsets = part_of(shards, path_imgidx, part_index, num_parts)
        mean = by_channel(shape, mean_r, mean_g, mean_b, mean_a)
        factor = scale / by_channel(shape, std_r, std_g, std_b, std_a)
        if (dtype := as_dtype(dtype, self._dtype)).itemsize == 1:
            mean, factor = _without_scaling(dtype, mean, factor)
        self._decoder = Decoder(
            shards,
            image_list.read(path_imglist) if path_imglist else None,
            positive("label_width", label_width),
            shape,
            dtype,
            Augmentation(**augmentation),
            mean,
            factor,
            max_random_contrast,
            max_random_illumination,
        )
        self._subtract_mean_image(mean_img, offsets)
        self._arrange(offsets, shuffle, round_batch, seed, seed if seed_aug is None else seed_aug)
        self._name(data_name, label_name)


class ImageRecordUInt8Iter(ImageRecordIter):
    """``ImageRecordIter`` with uint8 images."""

    _dtype = "uint8"


class ImageRecordInt8Iter(ImageRecordIter):
    """``ImageRecordIter`` with int8 images."""

    _dtype = "int8"
