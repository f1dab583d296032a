"""RecordIO: ``.rec`` files of byte strings, their ``.idx`` files, and the header of an image record."""

from __future__ import annotations

import array
import bisect
import contextlib
import functools
import itertools
import os
import re
import struct
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, users_stack_level
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged, versioned
from gluonish._formats import text

_MAGIC = struct.pack("<I", 0xCED7230A)
_LENGTH_BITS = 29
_OPEN_SHARDS = 32
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_HEADER = struct.Struct("<IfQQ")
_INDEX_LINE = re.compile(r'(.*[^\s,;|])[\s,;|]+"?(\d{1,18})(?:\.0*)?"?')


def encoded(payload: bytes) -> bytes:
    """One record. It is cut wherever it holds the magic word at a multiple of 4."""
    if len(payload) >> _LENGTH_BITS:
        raise MXNetValueError("the record is too long.", expected="under 512 MiB", got=len(payload))
    cuts = [
        found.start() for found in re.finditer(re.escape(_MAGIC), payload) if not found.start() % 4
    ]
    starts = [0, *(cut + 4 for cut in cuts)]
    flags = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
    parts: list[bytes] = []
    for flag, start, stop in zip(flags, starts, [*cuts, len(payload)], strict=True):
        parts += _MAGIC, struct.pack("<I", flag << _LENGTH_BITS | stop - start), payload[start:stop]
    return b"".join([*parts, bytes(-len(payload) % 4)])


@tagged("gluonish.recordio:cut record error")
class _Cut(MXNetError):
    """A record that runs past the end of its file."""


@tagged("gluonish.recordio:reader")
class Reader:
    """Reads records by their offsets, from any thread or forked process.

    A pickle of it opens the file again.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = os.fspath(path)
        self._file, self._lock = text.open_binary(path), threading.Lock()
        self._absolute = os.path.abspath(self._file.name)
        self.close = weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self._absolute,)

    @property
    def size(self) -> int:
        """The file's size now. A writer may still be adding to it."""
        return os.fstat(self._file.fileno()).st_size

    def _bytes(self, offset: int, count: int) -> bytes:
        if hasattr(os, "pread"):  # which also leaves alone a position that forked processes share
            return os.pread(self._file.fileno(), count, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def _pieces(self, start: int) -> tuple[list[tuple[int, int]], int]:
        """The offset and length of each piece of a record, and the offset of the next record."""
        pieces: list[tuple[int, int]] = []
        offset, flag = start, _FIRST
        while flag not in (_WHOLE, _LAST):
            head = self._bytes(offset, 8)
            flag, length = divmod(int.from_bytes(head[4:], "little"), 1 << _LENGTH_BITS)
            expected = (_MIDDLE, _LAST) if pieces else (_WHOLE, _FIRST)
            if not _MAGIC.startswith(head[:4]) or (len(head) == 8 and flag not in expected):
                raise self._damaged(start, f"no record's mark at byte {offset}")
            if len(head) < 8 or offset + 8 + length > self.size:
                raise _Cut(
                    f"{self.path} is cut short.",
                    expected=f"a whole record at byte {start}",
                    got=f"the file's end, at byte {self.size}",
                    fix="copy or pack the file again",
                )
            pieces.append((offset + 8, length))
            offset += 8 + length + -length % 4
        return pieces, offset

    def _damaged(self, start: int, found: str) -> MXNetError:
        return MXNetError(
            f"{self.path}: the record at byte {start} is damaged.",
            got=found,
            fix="copy or pack the file again, and check that its .idx file belongs to it",
        )

    def read(self, offset: int) -> tuple[bytes, int]:
        """The record at ``offset``, and the offset of the next."""
        pieces, end = self._pieces(offset)
        return _MAGIC.join([self._bytes(*piece) for piece in pieces]), end

    def _walk(self, offset: int) -> tuple[np.ndarray, int]:
        """The offsets of the whole records from ``offset`` on, and where those records end."""
        found, size = array.array("q"), self.size
        with contextlib.suppress(_Cut):
            while offset < size:
                end = self._pieces(offset)[1]
                found.append(offset)
                offset = end
        return np.array(found, np.int64), offset

    def _end_of(self, listed: np.ndarray) -> int:
        """Where the whole records end, given an index's offsets. It warns if the file is cut."""
        end = size = self.size
        with contextlib.suppress(MXNetError):  # damage is reported when its record is read
            end = self._walk(int(listed[listed < size].max(initial=0)))[1]
        if end < size or listed.max(initial=-1) >= size:
            self._warn_of_cut(end, int((listed < end).sum()))
        return end

    def _warn_of_cut(self, end: int, count: int) -> None:
        warnings.warn(
            f"{self.path} is cut short: it has no whole record from byte {end} on, and {self.size} "
            f"bytes in all. Only {count} record(s) are read.",
            stacklevel=users_stack_level(),
        )

    def offsets(self, index: PathLike | None = None) -> np.ndarray:
        """Where the whole records are: as an ``.idx`` file lists them, or else by walking the file."""
        if index is not None:
            entries = read_index(index, may_be_empty=not self.size)
            listed = np.fromiter((offset for _, offset in entries), np.int64)
            return listed[listed < self._end_of(listed)]
        found, end = self._walk(0)
        if end < self.size:
            self._warn_of_cut(end, len(found))
        return found

    def entries(self, index: PathLike, key_type: Callable[[str], Any]) -> list[tuple[Any, int]]:
        """The keys and offsets in an ``.idx`` file, of the records that are whole."""
        listed = list(read_index(index, key_type, may_be_empty=not self.size))
        end = self._end_of(np.array([offset for _, offset in listed], np.int64))
        return [entry for entry in listed if entry[1] < end]

    def offsets_by_key(self, index: PathLike | None) -> dict[int, int]:
        """Where the records are, by their keys in an ``.idx`` file or else by their headers' ids."""
        if index is not None:
            return dict(self.entries(index, int))
        return {self.unpacked(offset)[0].id: offset for offset in self.offsets().tolist()}

    def unpacked(self, offset: int) -> tuple[IRHeader, bytes]:
        """The header and the data of the record at ``offset``."""
        record = self.read(offset)[0]
        try:
            return unpack(record)
        except MXNetError:
            raise self._damaged(offset, f"{len(record)} bytes without a whole header") from None

    def describe(self, offset: int) -> str:
        """A record's place, for a message."""
        return f"the record at byte {offset} of {self.path}"


@tagged("gluonish.recordio:shards")
class Shards:
    """Record files that are read as one. An offset counts the bytes of the earlier files too.

    Args:
        path: a file, a folder of them, or several of either between semicolons.
    """

    def __init__(self, path: PathLike) -> None:
        files = text.files_of(path, unless=(".idx", ".lst"))
        self.path, self._files = path, [os.path.abspath(file) for file in files]
        # There may be more files than a process can hold open.
        self._reader = functools.lru_cache(_OPEN_SHARDS)(functools.partial(Reader))
        sizes = (self._reader(file).size for file in self._files)
        *self._starts, self.size = itertools.accumulate(sizes, initial=0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shards, (self.path,)

    def offsets(self, index: PathLike | None) -> np.ndarray:
        """Where the whole records are, in order: all, or those that an ``.idx`` file lists."""
        if index is not None and len(self._files) > 1:
            message = (
                f"{index} cannot be the index of all the files in {self.path}, and is not used"
            )
            warnings.warn(message, stacklevel=users_stack_level())
            index = None
        pairs = zip(self._files, self._starts, strict=True)
        return np.sort(
            np.concatenate([self._reader(file).offsets(index) + at for file, at in pairs])
        )

    def locate(self, offset: int) -> tuple[Reader, int]:
        """The file that holds a record, and its offset there."""
        which = bisect.bisect(self._starts, offset) - 1
        return self._reader(self._files[which]), offset - self._starts[which]


def index_beside(path: PathLike) -> Path | None:
    """The ``.idx`` file that goes with a ``.rec`` file, if there is one."""
    candidates = (Path(path).expanduser().with_suffix(suffix) for suffix in (".idx", ".IDX"))
    return next(filter(Path.is_file, candidates), None)


def is_key(key: str) -> bool:
    """Whether a key would be read back from an ``.idx`` file as it was written."""
    return 0 < len(key) < 1000 and key.isprintable() and key == key.strip(' ,;|"').lstrip("#")


def read_index(
    path: PathLike, key_type: Callable[[str], Any] = str, may_be_empty: bool = False
) -> Iterator[tuple[Any, int]]:
    """The keys and offsets in an ``.idx`` file."""
    begun = False
    for count, (number, line) in enumerate(text.lines(path)):
        match = _INDEX_LINE.fullmatch(line.strip(" \t,;|\xa0")) if len(line) < 2000 else None
        # Offsets are multiples of 4. A title may end in such a number, but has no tab before it.
        fits = match and not int(match[2]) % 4
        if match and fits and (begun or "\t" in line or " " not in match[1].strip()):
            cell = match[1].strip('"')
            try:
                key = text.integer(cell) if key_type is int else key_type(cell)
            except ValueError:
                key = None
            if key is not None:
                begun = True
                yield key, int(match[2])
                continue
        if (
            begun
            or count >= text.MAX_HEADINGS
            or re.match(r'[\s"]*\d', line)
            or (fits and "\t" in line)
        ):
            raise text.line_error(
                path,
                number,
                "bad entry.",
                expected="a key of key_type, a tab, and a byte offset that is a multiple of 4",
                got=text.quoted(line),
            )
    if not begun and not may_be_empty:
        raise MXNetValueError(
            f"{path} lists no records.",
            fix="pack the record file again, or read it without an index",
        )


@versioned
class IRHeader(NamedTuple):
    """What precedes an image in a record. ``flag`` counts the labels if there is an array of them."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Any, s: bytes) -> bytes:
    """A record of an ``IRHeader``, whose label is a number or a sequence, and the bytes ``s``."""
    _, label, *ids = header
    labels = np.asarray(label.asnumpy() if hasattr(label, "asnumpy") else label, "<f4")
    try:
        if not labels.ndim:
            return _HEADER.pack(0, labels, *ids) + s
        return _HEADER.pack(labels.size, 0, *ids) + labels.tobytes() + s
    except struct.error:
        raise MXNetValueError(
            "bad header.", expected="(flag, label, id, id2), with ids of 0 or more", got=header
        ) from None


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The ``IRHeader`` and the bytes that ``pack`` put in a record."""
    end = _HEADER.size + 4 * int.from_bytes(s[:4], "little")
    if len(s) < end:
        raise MXNetValueError(
            "the record is damaged, or was not made by pack().",
            expected=f"a header of {end} bytes",
            got=f"{len(s)} bytes in all",
        )
    header = IRHeader(*_HEADER.unpack_from(s))
    if header.flag:
        header = header._replace(label=np.frombuffer(s, "<f4", header.flag, _HEADER.size).copy())
    return header, s[end:]
