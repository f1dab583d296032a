"""RecordIO files: many byte strings, such as images with their labels, in one file."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.base.files import GrowingFile, PathLike
from gluonish._core.base.pickling import publish as _publish, tagged, versioned
from gluonish._formats import pictures, records
from gluonish._formats.records import IRHeader, pack, unpack

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]


@tagged("gluonish.recordio:unknown key error")
class _UnknownKey(MXNetError, KeyError):
    """A key that the index does not have."""


@versioned
class MXRecordIO:
    """Reads (``flag="r"``) or writes (``"w"``) a ``.rec`` file from start to end.

    A writer empties the file, and each record is in it as soon as ``write`` returns. A forked
    process may go on reading by itself, but may not write.
    """

    def __init__(self, uri: PathLike, flag: str) -> None:
        self.uri, self.flag = os.fspath(uri), check_choice("flag", flag, ("r", "w"))
        self.writable, self.is_open = flag == "w", False
        self.open()

    def open(self) -> None:
        """Open the file at its start."""
        if self.writable and self.is_open:
            self._require("w")
        self.close()
        with contextlib.ExitStack() as files:
            self._open(files)
            self._files = files.pop_all()
        self._finish = weakref.finalize(self, self._files.close)
        self._position, self._process, self.is_open = 0, os.getpid(), True

    def _open(self, files: contextlib.ExitStack) -> None:
        if self.writable:
            self._writer = files.enter_context(GrowingFile(self.uri))
            self._writer.cut_to(0)
        else:
            self._reader = records.Reader(self.uri)
            files.callback(self._reader.close)

    def close(self) -> None:
        """Close the file."""
        if self.is_open:
            self.is_open = False
            self._finish()

    def reset(self) -> None:
        """Go back to the start. A file that is being written starts again, empty."""
        self.open()

    def _require(self, flag: str) -> None:
        if not self.is_open or flag != self.flag:
            raise MXNetAssertionError(
                f"{self.uri} is not open for {'writing' if flag == 'w' else 'reading'}.",
                fix=f"open it with flag={flag!r}",
            )
        if self.writable and self._process != os.getpid():
            raise MXNetError(
                f"{self.uri} is being written by another process, from which this one was forked.",
                fix="give each process a file of its own, or send the records to the parent",
            )

    def write(self, buf: bytes | str) -> None:
        """Append a record. Text is written as UTF-8."""
        self._require("w")
        payload = buf.encode() if isinstance(buf, str) else bytes(memoryview(buf))
        self._position += self._writer.append(records.encoded(payload))

    def read(self) -> bytes | None:
        """The next record, or None at the end. A record that is cut short is an error."""
        self._require("r")
        if self._position >= self._reader.size:
            return None
        record, self._position = self._reader.read(self._position)
        return record

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable:
            raise MXNetError(f"{self.uri} is for writing, so it cannot be copied or pickled.")
        handles = ("_files", "_finish", "_reader")
        return {name: value for name, value in vars(self).items() if name not in handles}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, is_open=False)
        if state["is_open"]:
            self.open()
            self._position = state["_position"]


class MXIndexedRecordIO(MXRecordIO):
    """A ``.rec`` file with an ``.idx`` file, which finds each record by a key of ``key_type``.

    Attributes:
        keys: the keys, in the file's order. Those of records that a cut file has lost are left out.
        idx: the byte offset for each key.
    """

    def __init__(
        self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[[Any], Any] = int
    ) -> None:
        self.idx_path, self.key_type = os.fspath(idx_path), key_type
        self.keys: list[Any] = []
        self.idx: dict[Any, int] = {}
        super().__init__(uri, flag)

    def _open(self, files: contextlib.ExitStack) -> None:
        if self.writable:
            self._index_writer = files.enter_context(GrowingFile(self.idx_path))
        super()._open(files)
        entries: list[tuple[Any, int]] = []
        if self.writable:
            self._index_writer.cut_to(0)  # only now, so that one bad path empties neither file
        else:
            entries = self._reader.entries(self.idx_path, self.key_type)
        self.keys, self.idx = [key for key, _ in entries], dict(entries)

    def _offset(self, idx: Any) -> int:
        self._require("r")
        if idx not in self.idx:
            raise _UnknownKey(f"{self.idx_path} has no key {idx!r}.")
        return self.idx[idx]

    def seek(self, idx: Any) -> None:
        """Make the record with the key ``idx`` the next to be read."""
        self._position = self._offset(idx)

    def tell(self) -> int:
        """The byte offset of the next record."""
        return self._position

    def read_idx(self, idx: Any) -> bytes:
        """The record with the key ``idx``. Several threads may call this at once."""
        offset = self._offset(idx)
        record, self._position = self._reader.read(offset)
        return record

    def write_idx(self, idx: Any, buf: bytes | str) -> None:
        """Append a record under the key ``idx``."""
        key, offset = self.key_type(idx), self._position
        if not records.is_key(str(key)):
            raise MXNetValueError(f"an .idx file cannot hold the key {key!r}.")
        self.write(buf)
        self._index_writer.append(f"{key}\t{offset}\n".encode())
        self.keys.append(key)
        self.idx[key] = offset


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """A record of a header and an encoded image, given in OpenCV's order: blue, green, red.

    ``quality`` is 1 to 100 for JPEG, and the compression from 0 to 9 for PNG. The other formats
    have none. PNG, PPM and TIFF keep uint16 pixels; values that a format cannot hold are clipped.
    """
    pixels = img.asnumpy() if hasattr(img, "asnumpy") else np.asarray(img)
    return pack(header, pictures.encode(pictures.swap_red_and_blue(pixels), img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray]:
    """A record's header and its image in NumPy: blue, green and red, or a matrix if it is grey.

    ``iscolor`` is 1 for colour, 0 for grey, or -1 for the image as it is stored.
    """
    header, data = unpack(s)
    pixels = pictures.swap_red_and_blue(
        pictures.decode(data, iscolor, f"the image of record {header.id}", pictures.any_file)
    )
    return header, np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels, order="C")


_publish(globals())
