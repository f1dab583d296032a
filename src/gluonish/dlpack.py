"""DLPack, the protocol by which array libraries hand each other memory.

Arrays implement ``__dlpack__``, so another library's ``from_dlpack`` takes them as they are.
"""

from __future__ import annotations

import enum
from typing import Any

from gluonish._arrays import interchange as _interchange
from gluonish._arrays.interchange import to_dlpack_for_read, to_dlpack_for_write
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.tracing.array import default_kind as _default_kind

__all__ = ["DLDeviceType", "from_dlpack", "to_dlpack_for_read", "to_dlpack_for_write"]


class DLDeviceType(enum.IntEnum):
    """The codes that ``__dlpack_device__`` gives."""

    DLCPU = 1
    DLGPU = 2
    DLCPUPINNED = 3


def from_dlpack(dlpack: Any) -> Any:
    """A copy of another library's array, or of a capsule: ``np`` under ``set_np``, else ``nd``."""
    return _interchange.from_dlpack(dlpack, _default_kind())


_publish(globals())
