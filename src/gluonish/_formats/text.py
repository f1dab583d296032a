"""Text files as people save them: any BOM, any line ending, blank lines, rows of bare separators."""

from __future__ import annotations

import codecs
import csv
import io
import os
import re
from collections.abc import Collection, Generator, Iterator
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged

MAX_LINE = 1 << 26  # characters
MAX_HEADINGS = 20  # lines of titles and column names before the data
# A spreadsheet writes #N/A, #DIV/0! or ### for a cell that has gone wrong.
SPOILT_CELL = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+(?=[,;\t]))")
_COMMENT = re.compile(rf"\s*(?!{SPOILT_CELL.pattern})#")
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}


@tagged("gluonish.recordio:missing file error")
class MissingFileError(MXNetValueError, FileNotFoundError):
    """A file or folder that is not there. MXNet raises one or another of its bases for that."""


def open_binary(path: PathLike) -> io.BufferedReader:
    """Open a file to read. A missing one is an ``MXNetError`` too, as in MXNet."""
    try:
        return Path(path).expanduser().open("rb")
    except FileNotFoundError:
        raise MissingFileError(f"there is no file {path}.") from None


def line_error(path: PathLike, number: int, problem: str, **details: str) -> MXNetError:
    """An error that names a line."""
    return MXNetValueError(f"{path}, line {number}: {problem}", **details)


def quoted(text: str) -> str:
    """The start of a line or cell, for a message."""
    return repr(text if len(text) < 70 else f"{text[:66]}...")


def lines(path: PathLike, one_column: bool = False) -> Generator[tuple[int, str], None, None]:
    """The lines that hold something and are not ``#`` comments, with their numbers.

    Bytes that are not UTF-8 come through as surrogates, since they are harmless in a heading. With
    ``one_column``, ``""`` is kept: that is how CSV writers tell an empty cell from a blank line.
    """
    with open_binary(path) as file:
        for number, line in _decoded(file, path, "utf-8", "surrogateescape"):
            has_cell = line.strip(',;|" \t\f\xa0') or (one_column and line == '""')
            if has_cell and not _COMMENT.match(line):
                yield number, line


def prose(file: Any, path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """The numbered lines of an open file that are not blank, where any character may be data."""
    return (found for found in _decoded(file, path, encoding, "strict") if found[1].strip())


def _decoded(file: Any, path: PathLike, encoding: str, errors: str) -> Iterator[tuple[int, str]]:
    is_default = codecs.lookup(encoding).name == "utf-8"
    wide = is_default and file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with io.TextIOWrapper(file, "utf-16" if wide else encoding, errors) as text:
        number = 0
        try:
            while line := text.readline(MAX_LINE + 1):
                number += 1
                if "\0" in line:
                    raise UnicodeError
                if len(line) > MAX_LINE:
                    raise line_error(path, number, f"it has over {MAX_LINE} characters.")
                yield number, line.lstrip("\ufeff").rstrip("\n\x1a")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError) and not wide:  # found ahead of its line
                number += 1 + error.object[: error.start].count(b"\n")
            problem = "this is not text." if errors != "strict" else f"this is not {encoding} text."
            raise line_error(
                path, max(number, 1), problem, fix="unpack it, or save it as UTF-8"
            ) from None


def cells(line: str, separator: str | None) -> list[str]:
    """A line's cells, without quotes, surrounding space, or empty ones at the end."""
    parts = line.split(separator)
    if '"' in line:
        try:
            parts = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
        except csv.Error:  # a cell past the module's limit, which is no number or name anyway
            return parts
    parts = [part.strip() for part in parts]
    while parts and not parts[-1]:
        parts.pop()
    return parts


def number(cell: str) -> float | None:
    """The value of a cell, if it is a number."""
    try:
        return None if "_" in cell else float(cell.replace("−", "-"))
    except ValueError:
        return None


def integer(cell: str) -> int | None:
    """The value of a cell, if it is a whole number. Spreadsheets write some as ``3.0``."""
    value = number(cell)
    if value is None or not value.is_integer():
        return None
    return int(cell) if cell.lstrip("+-").isdecimal() and len(cell) < 100 else int(value)


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that a desktop leaves behind."""
    return name.startswith(".") or name.lower() in _CLUTTER


def files_of(path: PathLike, unless: Collection[str] = ()) -> list[Path]:
    """The files of a path that names a file, a folder, or several of either between semicolons.

    A folder's come in order of name, without clutter and those with an extension in ``unless``.
    """
    whole, found = os.path.expanduser(path), []
    for name in [whole] if os.path.exists(whole) else filter(None, whole.split(";")):
        if not (given := Path(name).expanduser()).is_dir():
            found.append(given)
            continue
        visible = (file for file in given.iterdir() if file.is_file() and not is_clutter(file.name))
        found += sorted(file for file in visible if file.suffix.lower() not in unless)
    if not found:
        raise MissingFileError(f"there are no files in {whole!r}.")
    return found
