"""Which import statement a frame is running, since Python tells a module's ``__getattr__`` nothing."""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType, FrameType


def _operation(frame: FrameType) -> str:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def imports_a_name(frame: FrameType) -> bool:
    """Whether it is at ``from module import name``."""
    return _operation(frame) == "IMPORT_FROM"


def imported_module(frame: FrameType) -> str:
    """The module as it is spelt, if the frame is at ``from module import ...``; else nothing."""
    # Since Python 3.12, a star is an intrinsic.
    if _operation(frame) not in ("IMPORT_FROM", "IMPORT_STAR", "CALL_INTRINSIC_1"):
        return ""
    return _last_import(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=1)  # a star asks for each of its names
def _last_import(code: CodeType, offset: int) -> str:
    before = itertools.takewhile(lambda x: x.offset <= offset, dis.get_instructions(code))
    return ["", *(x.argval for x in before if x.opname == "IMPORT_NAME")][-1]
