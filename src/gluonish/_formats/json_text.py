"""JSON as people save it, parsed within limits on its size and depth."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from gluonish._formats.stored import FormatError

MAX_BYTES = 1 << 28
MAX_DEPTH = 140  # a graph takes four levels for each subgraph inside another
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def decode(data: bytes) -> str:
    """The text in UTF-8, UTF-16 or UTF-32 bytes, with or without a BOM."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FormatError(f"line {line} is not UTF-8 text; save it as UTF-8") from None


def parse(text: str | bytes) -> Any:
    """The data in some JSON."""
    if len(text) > MAX_BYTES:
        raise FormatError(f"it is longer than {MAX_BYTES >> 20} MiB, the limit for JSON")
    text = (text if isinstance(text, str) else decode(text)).lstrip("\ufeff").rstrip("\x1a")
    if not text.strip():
        raise FormatError("it is empty")
    if _depth(text) > MAX_DEPTH:
        raise FormatError(f"its JSON is nested more than {MAX_DEPTH} deep")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise FormatError(f"its JSON is cut short or damaged at {place} ({error.msg})") from None
    except ValueError:
        raise FormatError("its JSON has a number with thousands of digits") from None


def _depth(text: str) -> int:
    """Measured beforehand, since the parser recurses and could overflow the stack."""
    outside_strings = "".join(text.replace("\\\\", "").replace('\\"', "").split('"')[::2])
    brackets = outside_strings.encode(errors="ignore").translate(None, _NOT_BRACKETS)
    opening = np.isin(np.frombuffer(brackets, np.uint8), (ord("["), ord("{")))
    return int(np.cumsum(2 * opening.view(np.int8) - 1, dtype=np.int32).max(initial=0))
