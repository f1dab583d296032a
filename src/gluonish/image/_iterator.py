"""``ImageIter``: batches of augmented images from a record file or a list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.images import as_image, like
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.base.files import PathLike
from gluonish._core.base.state import on_host
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import adopt
from gluonish._formats import image_list, pictures, records
from gluonish._formats.text import open_binary
from gluonish.image._augmenters import CreateAugmenter
from gluonish.io._base import DataBatch, DataIter, check_part, positive
from gluonish.io._keywords import warn_of_no_effect


class ImageIter(DataIter):
    """Batches of float32 images (batch, channels, height, width) with their labels.

    Args:
        data_shape: (channels, height, width) after augmentation, with 3 channels or 1.
        path_imgrec, path_imgidx: a ``.rec`` file, and its ``.idx`` file if it has one.
        path_imglist, imglist: a ``.lst`` file, or ``[label(s), path]`` items, with paths from
            ``path_root``. Beside a record file, a ``.lst`` file picks records and gives their labels.
        part_index, num_parts: take one of several equal parts.
        aug_list: the augmenters; by default ``CreateAugmenter(data_shape, **kwargs)``.
        dtype: that of the labels.
        last_batch_handle: ``"pad"`` a short last batch from the start, ``"discard"`` it, or
            ``"roll_over"`` its samples to the next epoch.
    """

    _default_augmenters: Any = staticmethod(CreateAugmenter)

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Callable[..., Any]] | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(positive("batch_size", batch_size))
        self.check_data_shape(data_shape)
        check_part(part_index, num_parts)
        if aug_list is not None and kwargs:
            warn_of_no_effect(f"{', '.join(kwargs)} beside aug_list=")
        self.data_shape, self.label_width = tuple(data_shape), label_width
        self.path_root, self.shuffle = path_root, shuffle
        self.auglist = (
            self._default_augmenters(data_shape, **kwargs) if aug_list is None else aug_list
        )
        self.last_batch_handle = check_choice(
            "last_batch_handle", last_batch_handle, ("pad", "discard", "roll_over")
        )
        self._label_dtype = np.dtype(dtype)
        self.provide_data = [(data_name, (batch_size, *data_shape))]
        width = (label_width,) if label_width > 1 else ()
        self.provide_label = [(label_name, (batch_size, *width))]

        self._index(path_imgrec, path_imgidx, path_imglist, imglist)
        size = len(self.seq) // num_parts
        self.seq: list[int] = self.seq[part_index * size : (part_index + 1) * size]
        self.num_image = size
        self.hard_reset()

    def _index(self, record_file: Any, index_file: Any, list_file: Any, items: Any) -> None:
        """Find the samples' keys, and for each its record's offset, its list entry, or both."""
        if not (record_file or list_file or items is not None):
            raise MXNetAssertionError("ImageIter needs path_imgrec, path_imglist or imglist.")
        if items is not None and (record_file or list_file):
            raise MXNetValueError("imglist= cannot go with path_imgrec or path_imglist.")
        self.imglist = image_list.read(list_file) if list_file else image_list.given(items or ())
        self._reader = records.Reader(record_file) if record_file else None
        self._offsets: Any = None
        if self._reader is None:
            self.seq = list(self.imglist)
        elif not self.imglist:
            self._offsets = self._reader.offsets(index_file or None)
            self.seq = list(range(len(self._offsets)))
        else:
            self._offsets = self._reader.offsets_by_key(index_file or None)
            self.seq = list(self.imglist)
            if absent := self.imglist.keys() - self._offsets.keys():
                raise MXNetValueError(
                    f"{list_file} lists {min(absent)}, which {record_file} lacks."
                )

    def reset(self) -> None:
        """Start the next epoch."""
        if self.shuffle:
            rng.python_generator().shuffle(self.seq)
        self.cur = 0

    def hard_reset(self) -> None:
        """Start the next epoch without the samples that were to roll over."""
        self._carried: list[tuple[Any, Any]] = []
        self._origin = "the image"
        self.reset()

    def next_sample(self) -> tuple[Any, bytes]:
        """The next label and encoded image."""
        if self.cur >= len(self.seq):
            raise StopIteration
        key, self.cur = self.seq[self.cur], self.cur + 1
        label = None
        if self.imglist:
            label = np.array(self.imglist[key].labels, self._label_dtype)
        if self._reader is None:
            self._origin = image_list.located(self.path_root, self.imglist[key].path)
            return label, self.read_image(self.imglist[key].path)
        header, data = self._reader.unpacked(int(self._offsets[key]))
        self._origin = self._reader.describe(self._offsets[key])
        return header.label if label is None else label, data

    def _augmented(self, image: Any, label: Any) -> tuple[Any, np.ndarray]:
        """A sample's augmented image and its row of the batch's labels."""
        labels = np.ravel(label.asnumpy() if hasattr(label, "asnumpy") else label)
        if labels.size != self.label_width:
            raise MXNetValueError(
                f"{self._origin} has {labels.size} label(s).",
                expected=f"label_width={self.label_width}",
            )
        return self.augmentation_transform(image), labels.reshape(self.provide_label[0][1][1:])

    def _fill(self, samples: list[tuple[Any, Any]]) -> None:
        while len(samples) < self.batch_size:
            try:
                label, encoded = self.next_sample()
            except StopIteration:
                return
            with on_host():
                image = self.imdecode(encoded)
                self.check_valid_image([image])
                image, label = self._augmented(image, label)
                planes = as_image(self.postprocess_data(image))._host()
            if planes.shape != self.data_shape:
                raise MXNetError(
                    f"{self._origin} does not fit data_shape after augmentation.",
                    expected=self.data_shape,
                    got=planes.shape,
                    fix="end aug_list with a crop or a resize",
                )
            samples.append((planes, label))

    def next(self) -> DataBatch:
        """The next batch."""
        if self._carried and self.cur >= len(self.seq):
            raise StopIteration
        samples, self._carried = self._carried, []
        pad = -len(samples) % self.batch_size
        self._fill(samples)
        if len(samples) < self.batch_size:
            if self.last_batch_handle == "roll_over":
                self._carried = samples
            if not samples or self.last_batch_handle != "pad":
                raise StopIteration
            pad = self.batch_size - len(samples)
            self.cur = 0
            self._fill(samples)
            self.cur = len(self.seq)
            samples = [samples[i % len(samples)] for i in range(self.batch_size)]
        images, labels = zip(*samples, strict=True)
        data = adopt(np.array(images, np.float32, order="C"))
        return DataBatch([data], [adopt(np.array(labels, np.float32))], pad=pad)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Refuse a shape that is not (channels, height, width)."""
        if len(data_shape) != 3 or data_shape[0] not in (1, 3):
            raise MXNetValueError(
                "bad data_shape.", expected="(3, height, width), or 1 for grey", got=data_shape
            )

    def check_valid_image(self, data: Sequence[Any]) -> None:
        """Refuse a decoded image, given in a list, that has no axes."""
        if not data[0].shape:
            raise MXNetError(f"{self._origin} decoded to no pixels.")

    def imdecode(self, s: bytes) -> Any:
        """Decode an image."""
        return adopt(pictures.decode(s, int(self.data_shape[0] == 3), self._origin))

    def read_image(self, fname: str) -> bytes:
        """The contents of a listed file."""
        with open_binary(image_list.located(self.path_root, fname)) as file:
            return file.read()

    def augmentation_transform(self, data: Any) -> Any:
        """Apply the augmenters."""
        for augmenter in self.auglist:
            data = augmenter(data)
        return data

    def postprocess_data(self, datum: Any) -> Any:
        """Put an augmented image's channels first."""
        datum = as_image(datum)
        return like(np.moveaxis(datum._host(), -1, 0), datum)
