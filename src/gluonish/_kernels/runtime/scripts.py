"""Python's side of a kernel: a script of launches, which runs on a tuple of NumPy's arrays.

Asking NumPy for each array's address would cost more than a small kernel, so the code reads them.
"""

from __future__ import annotations

import array
import ctypes
from collections.abc import Iterable, Sequence

from gluonish._kernels.language.control import Var, local, loop, while_
from gluonish._kernels.language.module import defining
from gluonish._kernels.language.values import Pointer, call

Runner = ctypes.CFUNCTYPE(None, ctypes.py_object, ctypes.c_char_p)
_ITEMS, _DATA = tuple.__basicsize__, object.__basicsize__  # bytes into a tuple, and into an array
_KERNEL, _BUFFER_COUNT, _NUMBER_COUNT, _BUFFERS = range(4)  # words into a launch


def script(launches: Iterable[tuple[int, Sequence[int], Sequence[int]]]) -> bytes:
    """From each kernel's address, the positions of its buffers in the tuple, and its numbers."""
    words: list[int] = []
    for address, buffers, numbers in launches:
        words += (address, len(buffers), len(numbers), *buffers, *numbers)
    return array.array("q", [*words, 0]).tobytes()


def define() -> None:
    """Write ``SELF_from_python(arrays, script)``."""
    with defining("SELF_step", ["ptr", "ptr"]):
        arrays, launch = (Pointer("%0", "i8") + _ITEMS).of("ptr"), Pointer("%1", "i64")
        buffers = local(count := launch.item(_BUFFER_COUNT), "ptr")
        for i in loop(count):
            given = arrays.item(launch.item(_BUFFERS + i)).of("i8")
            buffers.put(i, (given + _DATA).of("ptr").item())
        call("SELF_launch", launch.of("ptr").item(_KERNEL), buffers, launch + _BUFFERS + count)
    with defining("SELF_from_python", ["ptr", "ptr"]):
        words, at = Pointer("%1", "i64"), Var(0)
        with while_(lambda: words.item(at.value) != 0):
            launch = words + at.value
            call("SELF_step", Pointer("%0"), launch)
            at.value += _BUFFERS + launch.item(_BUFFER_COUNT) + launch.item(_NUMBER_COUNT)
