"""CSV files of numbers."""

from __future__ import annotations

import contextlib
import itertools
import re
from pathlib import Path

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._formats import text

_CELLS_AT_A_TIME = 1 << 18
_MISSING = {"na", "n/a", "null", "none", "?", "-"}
_SPOILT_NUMBER = re.compile(r'""|"?(\w+ )?\W?\d+\.\d+"?')  # nothing, $1.50 or about 1.5
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 1,234 may be a thousand times 1.234


def read(path: PathLike, width: int, dtype: np.dtype) -> np.ndarray:
    """The rows of the files that ``text.files_of`` finds. Each has ``width`` numbers."""
    files = text.files_of(path)
    parts = [part for file in files for part in _Table(file, width, dtype).read()]
    if not parts:
        raise MXNetValueError(f"{path} has no rows of numbers.")
    return np.concatenate(parts)


def _is_heading(line: str, width: int) -> bool:
    """Whether a line is a title or column names, as opposed to a row with a fault."""
    if re.match(r'[\s"]*[-+−]?\.?\d', line) or text.SPOILT_CELL.search(line):
        return False
    if width == 1 and _SPOILT_NUMBER.fullmatch(line):
        return False
    words = [word for cell in re.split(r"[,;\t|]", line) if (word := cell.strip(' "'))]
    values = [text.number(word) is not None or word.lower() in _MISSING for word in words]
    if len(words) == 1 < width:  # a title, or a row with spaces between its cells
        values = [text.number(word) is not None for word in line.split()]
    return 2 * sum(values) <= len(values) and not (any(values) and len(values) == width)


class _Table:
    def __init__(self, path: Path, width: int, dtype: np.dtype) -> None:
        self._path, self._width, self._dtype = path, width, dtype
        self._separator: str | None = None
        self._doubt: MXNetError | None = None  # the first comma that may not be a decimal one
        self._comma_is_decimal = self._has_points = False

    def read(self) -> list[np.ndarray]:
        with contextlib.closing(text.lines(self._path, self._width == 1)) as lines:
            for count, first in enumerate(lines):
                if count == text.MAX_HEADINGS or not _is_heading(first[1], self._width):
                    break
            else:
                return []
            self._separator = self._separator_of(first[1])
            rows, parts = itertools.chain([first], lines), []
            while chunk := list(itertools.islice(rows, 1 + _CELLS_AT_A_TIME // self._width)):
                parts.append(self._parse(chunk))
        if self._doubt and (self._has_points or not self._comma_is_decimal):
            raise self._doubt
        return parts

    def _separator_of(self, line: str) -> str | None:
        """The separator that gives the right number of cells, or else the likeliest."""
        if self._width == 1:
            return next((mark for mark in ";\t|" if mark in line), ",")
        present = [mark for mark in ";\t|," if mark in line]
        for mark in [*present, None]:
            if len(text.cells(line, mark)) == self._width:
                return mark
        return present[0] if present else None

    def _parse(self, chunk: list[tuple[int, str]]) -> np.ndarray:
        lines = [line for _, line in chunk]
        self._has_points = self._has_points or any("." in line for line in lines)
        with contextlib.suppress(ValueError):  # the slow way knows more forms, and names the fault
            wide = np.int64 if self._dtype.kind in "iu" else np.float64
            rows = np.loadtxt(lines, wide, comments=None, delimiter=self._separator, ndmin=2)
            if rows.shape[1] == self._width and self._fits(rows):
                return rows.astype(self._dtype)
        return np.array([self._row(*numbered) for numbered in chunk], self._dtype)

    def _fits(self, values: np.ndarray) -> bool:
        limits = (np.iinfo if self._dtype.kind in "iu" else np.finfo)(self._dtype)
        return not ((values < limits.min) | (values > limits.max)).any()

    def _row(self, number: int, line: str) -> list[float]:
        cells = text.cells(line, self._separator)
        if self._separator:  # so that an empty last cell is named as that
            cells += [""] * (min(line.count(self._separator) + 1, self._width) - len(cells))
        if len(cells) != self._width:
            raise text.line_error(
                self._path,
                number,
                "wrong number of values.",
                expected=f"{self._width}, to fill the shape",
                got=f"{len(cells)}, in {text.quoted(line)}",
            )
        return [self._value(number, column, cell) for column, cell in enumerate(cells, 1)]

    def _value(self, number: int, column: int, cell: str) -> float:
        value = (text.integer if self._dtype.kind in "iu" else text.number)(cell.replace(",", "."))
        if value is None or not (abs(value) == np.inf or self._fits(np.array(value))):
            raise text.line_error(
                self._path,
                number,
                f"column {column} is not a number of type {self._dtype}.",
                got=text.quoted(cell) if cell else "an empty cell",
                fix="write plain numbers, and nan for a missing one",
            )
        if "," in cell:
            self._comma_is_decimal |= not _GROUPED.fullmatch(cell)
            self._doubt = self._doubt or text.line_error(
                self._path,
                number,
                f"the comma in {text.quoted(cell)} may mark decimals or thousands.",
                fix="write numbers with a decimal point and no grouping",
            )
        return value
