"""XLA's side of a kernel: the handler that reads a call frame of its foreign function interface."""

from __future__ import annotations

from gluonish._kernels.language.control import Var, local, loop
from gluonish._kernels.language.module import defining
from gluonish._kernels.language.values import Pointer, call, when

# Positions in the structures of XLA's c_api.h, in words. They hold throughout its major version 0.
_EXTENSION, _API, _ARGUMENTS, _RESULTS, _ATTRIBUTES = 1, 2, 5, 10, 15  # of a frame
_COUNT, _ITEMS, _ATTRIBUTE_ITEMS = 2, 4, 5  # of those three lists
_BUFFER_DATA, _ARRAY_DATA = 3, 2
_EXTENSION_TYPE, _METADATA, _IS_METADATA = 1, 3, 1
_METADATA_VERSION, _API_VERSION = 3, 4


def define() -> None:
    """Write ``SELF_from_xla(frame, kernel)``.

    The call's one attribute is the kernel's numbers. The first is the position of a buffer whose
    first integer must be nonzero for the kernel to run, or else -1.
    """
    with defining("SELF_from_xla", ["ptr", "ptr"]):
        frame, asks_for_version = Pointer("%0", "ptr"), Var(False)
        extension = _follow(frame, _EXTENSION)
        with when(extension.address != 0):
            asks_for_version.value = (extension + _EXTENSION_TYPE).of("i32").item() == _IS_METADATA
        with when(asks_for_version.value):
            minor = (_follow(frame, _API) + _API_VERSION).of("i32").item(1)
            version = (_follow(extension, _METADATA) + _METADATA_VERSION).of("i32")
            version.put(0, 0)
            version.put(1, minor)
        with when(~asks_for_version.value):
            _launch(frame, Pointer("%1"))


def _launch(frame: Pointer, kernel: Pointer) -> None:
    inputs, outputs = (frame.of("i64").item(part + _COUNT) for part in (_ARGUMENTS, _RESULTS))
    buffers = local(inputs + outputs, "ptr")
    for part, first, count in ((_ARGUMENTS, 0, inputs), (_RESULTS, inputs, outputs)):
        for i in loop(count):
            buffers.put(first + i, _follow(frame, part + _ITEMS, i, _BUFFER_DATA))
    numbers = _follow(frame, _ATTRIBUTES + _ATTRIBUTE_ITEMS, 0, _ARRAY_DATA).of("i64")
    is_wanted = Var(True)
    with when(numbers.item() >= 0):
        is_wanted.value = buffers.item(numbers.item()).of("i32").item() != 0
    with when(is_wanted.value):
        call("SELF_launch", kernel, buffers, numbers)


def _follow(structure: Pointer, *fields: object) -> Pointer:
    for field in fields:
        structure = structure.item(field).of("ptr")
    return structure
