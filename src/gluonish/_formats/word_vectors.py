"""Text files with a token and its vector on each line, as GloVe, fastText and word2vec write them."""

from __future__ import annotations

import array
import warnings
from collections.abc import Iterable

import numpy as np

from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, users_stack_level
from gluonish._core.base.files import PathLike
from gluonish._formats import text


def read(
    lines: Iterable[tuple[int, str]], path: PathLike, separator: str
) -> tuple[list[str], np.ndarray]:
    """The distinct tokens of numbered lines, and a float32 row for each. The first of a token counts.

    A line with one number is a header, which fastText fills with the counts of rows and columns.
    """
    first_lines: dict[str, int] = {}
    values, width = array.array("f"), 0
    skipped: dict[str, list[int]] = {"only one number": [], "a token that came before": []}
    headers, repeats = skipped.values()
    for number, line in lines:
        token, *cells = line.rstrip().split(separator)
        if len(cells) == 1:
            if first_lines or not (token + cells[0]).isdecimal():
                headers.append(number)
            continue
        width = width or len(cells)
        if not cells or len(cells) != width:
            raise MXNetAssertionError(
                f"{path}, line {number}: the vector has {len(cells)} number(s).",
                expected=f"a token and {width or 'its'} numbers, with {separator!r} between them",
                got=text.quoted(line),
            )
        if first_lines.setdefault(token, number) != number:
            repeats.append(number)
            continue
        try:
            values.extend(map(float, cells))
        except ValueError:
            cell = next(cell for cell in cells if text.number(cell) is None or "−" in cell)
            raise text.line_error(path, number, f"{text.quoted(cell)} is not a number.") from None
    if not first_lines:
        raise MXNetValueError(f"{path} has no vector of two or more numbers.")
    for why, numbers in skipped.items():
        if numbers:
            message = (
                f"{path}: skipped {len(numbers)} line(s) with {why}, from line {numbers[0]} on"
            )
            warnings.warn(message, stacklevel=users_stack_level())
    return list(first_lines), np.frombuffer(values, np.float32).reshape(-1, width)
