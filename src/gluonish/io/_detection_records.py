"""``ImageDetRecordIter``: batches of a record file whose labels are boxes."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._formats import box_labels, image_list, records
from gluonish.io._box_augmentation import BoxAugmentation
from gluonish.io._image_records import Decoder, RecordIter, by_channel, image_shape, part_of
from gluonish.io._keywords import lenient, warn_of_no_effect

_PREFIX = 4  # the channels, rows and columns of the image, and the length of the label


@tagged("gluonish.io:box decoder")
@dataclasses.dataclass
class _BoxDecoder(Decoder):
    filler: float = -1

    def sample(self, offset: int, random: np.random.Generator) -> tuple[np.ndarray, Any, int]:
        header, data, place = self.record(offset)
        head, objects = box_labels.split(self.labels(header, place), place)
        objects = box_labels.with_area(objects)
        channels, height, width = self.shape
        pixels, objects = self.augment(self.pixels(data, place), objects, (width, height), random)
        rows, columns, _ = pixels.shape
        planes = np.zeros(self.shape, np.uint8)
        planes[:, :rows, :columns] = pixels.transpose(2, 0, 1)
        label = np.full(self.label_width, self.filler, np.float32)
        length = len(head) + objects.size
        label[: _PREFIX + length] = channels, rows, columns, length, *head, *objects.ravel()
        return planes, label, header.id


class ImageDetRecordIter(RecordIter):
    """Batches of the augmented images of a ``.rec`` file, with their boxes.

    A stored label is that of ``image.ImageDetIter``. A batch's row has the image's channels, rows
    and columns, the length of the augmented label, that label, and filling.

    Args:
        label_width: the length that every stored label must have, if it is positive.
        label_pad_width: the room for a label; by default as much as the longest needs.
        label_pad_value: the filling.
        std_r, ...: a channel is divided by this, unless it is 0.
        augmentation: ``rand_crop_prob``, ``resize_mode`` and the rest, as in ``docs/data.md``.

    The other arguments are those of ``ImageRecordIter``.
    """

    @lenient(BoxAugmentation)
    def __init__(
        self,
        *,
        data_shape: Sequence[int],
        batch_size: int,
        path_imgrec: PathLike = "./data/imgrec.rec",
        path_imglist: PathLike | None = None,
        label_width: int = -1,
        label_pad_width: int = 0,
        label_pad_value: float = -1,
        shuffle: bool = False,
        seed: int | None = None,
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
        std_r: float = 0,
        std_g: float = 0,
        std_b: float = 0,
        std_a: float = 0,
        scale: float = 1,
        aug_seq: str = "det_aug_default",
        data_name: str = "data",
        label_name: str = "softmax_label",
        shuffle_chunk_size: int = 0,
        shuffle_chunk_seed: int = 0,
        verbose: bool = True,
        ctx: Any = None,
        **augmentation: Any,
    ) -> None:
        super().__init__(batch_size, preprocess_threads, prefetch_buffer)
        check_choice("aug_seq", aug_seq, ["det_aug_default"])
        shape, shards = image_shape(data_shape), records.Shards(path_imgrec)
        offsets = part_of(shards, None, part_index, num_parts)
        self._decoder = _BoxDecoder(
            shards,
            image_list.read(path_imglist) if path_imglist else None,
            0,
            shape,
            as_dtype(dtype, np.float32),
            BoxAugmentation(**augmentation),
            by_channel(shape, mean_r, mean_g, mean_b, mean_a),
            scale / by_channel(shape, *(std or 1 for std in (std_r, std_g, std_b, std_a))),
            filler=label_pad_value,
        )
        self._decoder.label_width = _PREFIX + self._room(offsets, label_width, label_pad_width)
        if mean_img and self._decoder.mean.any():
            warn_of_no_effect("mean_img= beside a channel's mean")
        else:
            self._subtract_mean_image(mean_img, offsets)
        self._arrange(offsets, shuffle, round_batch, seed, seed)
        self._name(data_name, label_name)

    def _room(self, offsets: np.ndarray, exactly: int, at_most: int) -> int:
        """How many numbers a label may have, after a look at them all."""
        room = at_most
        for offset in offsets.tolist():
            header, _, place = self._decoder.record(offset)
            length = len(self._decoder.labels(header, place))
            if 0 < exactly != length or 0 < at_most < length:
                limit = f"label_width={exactly}" if exactly > 0 else f"label_pad_width={at_most}"
                raise MXNetValueError(f"{place} has {length} label(s).", expected=limit)
            room = max(room, length)
        return room
