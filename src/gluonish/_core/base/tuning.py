"""The one switch for tuned operators, XLA's options and the allocator."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Iterator

from gluonish._core.base.errors import check_choice

_MEANINGS = {"1": True, "on": True, "true": True, "0": False, "off": False, "false": False}
_given = os.environ.get("GLUONISH_TUNED", "").strip().lower() or "on"
_tuned = contextvars.ContextVar(
    "tuned", default=_MEANINGS[check_choice("GLUONISH_TUNED", _given, _MEANINGS)]
)
is_tuned = _tuned.get


@contextlib.contextmanager
def plain() -> Iterator[None]:
    """Leave graphs as they are, for the length of a ``with`` block."""
    token = _tuned.set(False)
    try:
        yield
    finally:
        _tuned.reset(token)
