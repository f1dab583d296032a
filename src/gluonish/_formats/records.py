"""RecordIO: ``.rec`` files of byte strings, their ``.idx`` files, and the header of an image record."""

from __future__ import annotations

import array
import os
import re
import struct
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.errors import MXNetError, MXNetValueError
from gluonish._core.files import PathLike
from gluonish._formats import text

_MAGIC = struct.pack("<I", 0xCED7230A)
_LENGTH_BITS = 29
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


class Reader:
    """Reads records by their offsets, from any thread. A pickle of it opens the file again."""

    def __init__(self, path: PathLike) -> None:
        self.path = os.fspath(path)
        self._file, self._lock = text.open_binary(path), threading.Lock()
        self._absolute = os.path.abspath(self._file.name)
        self.size = os.fstat(self._file.fileno()).st_size
        self.close = weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self._absolute,)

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
            if len(head) == 8 and (head[:4] != _MAGIC or flag not in expected):
                raise self._damaged(start, f"no record's mark at byte {offset}")
            if len(head) < 8 or offset + 8 + length > self.size:
                raise self._damaged(start, f"the file's end, at byte {self.size}")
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

    def offsets(self, index: PathLike | None = None) -> np.ndarray:
        """Where the records are: as an ``.idx`` file lists them, or else by walking the file."""
        if index is not None:
            entries = read_index(index, may_be_empty=not self.size)
            return np.fromiter((offset for _, offset in entries), np.int64)
        found, offset = array.array("q"), 0
        while offset < self.size:
            found.append(offset)
            offset = self._pieces(offset)[1]
        return np.array(found, np.int64)

    def offsets_by_key(self, index: PathLike | None) -> dict[int, int]:
        """Where the records are, by their keys in an ``.idx`` file or else by their headers' ids."""
        if index is not None:
            return dict(read_index(index, int))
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
        raise MXNetValueError(f"{path} lists no records.", fix="pack the record file again")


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
