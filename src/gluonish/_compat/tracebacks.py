"""Tracebacks that end on the user's line, as they do where MXNet's operators are C++."""

from __future__ import annotations

import dis
import sys
from types import TracebackType

from gluonish._core.base.errors import MXNetError

_NOT_THE_USERS = {"gluonish", "jax", "contextlib", "functools", "importlib"}


def shorten_uncaught() -> None:
    """Leave gluonish's frames out of the report of a mistake, except under ``python -X dev``."""
    if sys.excepthook is sys.__excepthook__ and not sys.flags.dev_mode:
        sys.excepthook = _report


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    entries = []
    while trace is not None:
        entries.append(trace)
        trace = trace.tb_next
    # An accident inside gluonish keeps its frames, without which its message would say nothing.
    if entries and (isinstance(error, MXNetError) or _is_deliberate(entries[-1])):
        while entries and _package(entries[-1]) in _NOT_THE_USERS:
            entries.pop()
        shown = None
        for entry in reversed(entries):
            if _package(entry) != "gluonish":
                shown = TracebackType(shown, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        error = error.with_traceback(shown or error.__traceback__)
    sys.__excepthook__(kind, error, error.__traceback__)


def _package(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0]


def _is_deliberate(last: TracebackType) -> bool:
    instruction = last.tb_frame.f_code.co_code[last.tb_lasti]
    return _package(last) == "gluonish" and dis.opname[instruction] == "RAISE_VARARGS"
