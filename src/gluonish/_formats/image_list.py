"""``.lst`` files: on each line an index, one or more labels and a path, with tabs between."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged
from gluonish._formats import text

_FORM = "an index, one or more labels and a path, with tabs between"
# Whichever separator follows the index is that of the line.
_START = re.compile(r'\s*"?[-+]?\d+(?:\.0*)?"? *(?:([\t,;|])| )')


@tagged("gluonish.image:list entry")
class Entry(NamedTuple):
    """An image's labels, and its path from the list's root."""

    labels: tuple[float, ...]
    path: str


def read(path: PathLike) -> dict[int, Entry]:
    """A file's entries by index, in the file's order."""
    entries: dict[int, Entry] = {}
    for count, (number, line) in enumerate(text.lines(path)):
        start = _START.match(line)
        cells = _cells(line, start[1]) if start else []
        labels: list[Any] = [text.number(cell) for cell in cells[1:-1]]
        if None in labels:
            bad = text.quoted(cells[1 + labels.index(None)])
            raise text.line_error(
                path,
                number,
                f"the label {bad} is not a plain number.",
                fix="write a number with a decimal point, and a tab between labels",
            )
        if not start or not labels:
            is_heading = not start and not re.search(r"\.(jpe?g|png)\b", line, re.IGNORECASE)
            if is_heading and not entries and count < text.MAX_HEADINGS:
                continue
            raise text.line_error(path, number, "bad entry.", expected=_FORM, got=text.quoted(line))
        index: Any = text.integer(cells[0])
        if index is None or index in entries:
            raise text.line_error(path, number, f"the index {text.quoted(cells[0])} is not unique.")
        if start[1] is None and entries and len(labels) != len(next(iter(entries.values())).labels):
            raise text.line_error(
                path, number, "spaces leave it unclear where the path begins.", expected=_FORM
            )
        if re.search("[\udc80-\udcff]", cells[-1]):
            raise text.line_error(
                path, number, "the path is not UTF-8.", fix="save the file as UTF-8"
            )
        entries[index] = Entry(tuple(labels), cells[-1])
    if not entries:
        raise MXNetValueError(f"{path} lists no images.", expected=f"on each line {_FORM}")
    return entries


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is not None or '"' in line:
        return text.cells(line, separator)
    words = line.split()
    numbers = next((i for i, word in enumerate(words) if text.number(word) is None), len(words) - 1)
    return line.strip().split(None, numbers)


def given(items: Iterable[Sequence[Any]]) -> dict[int, Entry]:
    """Entries from Python items: ``[label, path]``, ``[labels, path]`` or ``[*labels, path]``."""
    entries = {}
    for index, item in enumerate(items):
        try:
            labels = np.hstack(list(item[:-1])).astype(float)
            entries[index] = Entry(tuple(labels.tolist()), os.fspath(item[-1]))
        except (TypeError, ValueError):
            raise MXNetValueError(
                f"bad item {index} in imglist.", expected="[label(s), path]", got=repr(item)[:80]
            ) from None
    return entries


def located(root: PathLike | None, path: str) -> str:
    """Where a listed file is. Lists from Windows have backslashes, and from macOS split accents."""
    root, slashed = os.path.expanduser(root or ""), path.replace("\\", "/")
    spellings = [path, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)]
    paths = [os.path.join(root, spelling) for spelling in dict.fromkeys(spellings)]
    return next(filter(os.path.exists, paths), paths[0]) if len(paths) > 1 else paths[0]


def formatted(entries: Iterable[tuple[int, Entry]]) -> bytes:
    """The contents of a file with these indices and entries."""
    rows = []
    for index, (labels, path) in entries:
        if re.search("[\t\n\r\udc80-\udcff]", path) or text.cells(path, "\t") != [path]:
            raise MXNetValueError(f"a list cannot hold the name {path!r}.", fix="rename the file")
        rows.append("\t".join([str(index), *(f"{label:f}" for label in labels), path]) + "\n")
    return "".join(rows).encode()
