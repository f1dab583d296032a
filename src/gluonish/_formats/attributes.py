"""The strings that hold an operator's arguments in a saved graph. They are never evaluated."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

MAX_NESTING = 8
_WORDS = {"None": None, "True": True, "true": True, "False": False, "false": False}
_INTEGER = re.compile(r"([+-]?[0-9]{1,40})L?")  # Python 2 wrote 1L
_REAL = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?|nan)", re.I)
_TOKEN = re.compile(r"[()\[\],]|[^()\[\],\s]+")
_CLOSERS = {"(": ")", "[": "]"}


def parse(text: str) -> Any:
    """None, a bool, a number or a tuple of those; any other text is returned as it is.

    The text alone cannot tell the number 1 from ``True`` or from the shape ``(1,)``: that is
    for whoever knows the operator.
    """
    stripped = text.strip()
    try:
        return _tuple(stripped) if stripped[:1] in _CLOSERS else _scalar(stripped)
    except ValueError:
        return text


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1])
    if _REAL.fullmatch(text):
        return float(text)
    raise ValueError


def _tuple(text: str) -> tuple[Any, ...]:
    whole: list[Any] = []
    unclosed = [("", whole)]
    after_value = False
    for match in _TOKEN.finditer(text):
        token, (closer, items) = match[0], unclosed[-1]
        if token == closer:
            unclosed.pop()
            unclosed[-1][1].append(tuple(items))
        elif (token == ",") != after_value or whole or len(unclosed) > MAX_NESTING:
            raise ValueError
        elif token in _CLOSERS:
            unclosed.append((_CLOSERS[token], []))
        elif token != ",":
            items.append(_scalar(token))
        after_value = token != "," and token not in _CLOSERS
    if not whole:
        raise ValueError
    return whole[0]  # type: ignore[no-any-return]


def show(value: Any) -> str:
    """The text of a value, in a form that every MXNet parses."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, tuple | list):
        return f"({', '.join(map(show, value))}{',' * (len(value) == 1)})"
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if value is None or isinstance(value, str | int | float):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be an attribute in a saved graph")
