"""Which import statement a frame is running, since Python tells a module's ``__getattr__`` nothing."""

from __future__ import annotations

import dis
from types import FrameType


def _operation(frame: FrameType) -> str:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def imports_a_name(frame: FrameType) -> bool:
    """Whether it is at ``from module import name``."""
    return _operation(frame) == "IMPORT_FROM"


def starred_module(frame: FrameType) -> str | None:
    """The module as it is spelt, if the frame is at ``from module import *``."""
    if _operation(frame) not in ("IMPORT_STAR", "CALL_INTRINSIC_1"):  # the latter since Python 3.12
        return None
    before = (x for x in dis.get_instructions(frame.f_code) if x.offset <= frame.f_lasti)
    return [x.argval for x in before if x.opname == "IMPORT_NAME"][-1]
