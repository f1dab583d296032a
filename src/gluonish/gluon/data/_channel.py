"""Messages between a process and its forked child: pickles, with large arrays in shared memory."""

from __future__ import annotations

import contextlib
import functools
import io
import multiprocessing.connection
import os
import pickle
import socket
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.tracing.array import Array, adopt

_BYTES_WORTH_SHARING = 4096


class Closed(Exception):
    """The other process has gone."""


class Channel:
    """One end of a conversation. The ends take turns to send, since they share one buffer."""

    def __init__(self, connection: multiprocessing.connection.Connection, buffer: Any) -> None:
        self.connection, self._buffer = connection, buffer

    def send(self, message: Any) -> None:
        sizes = []

        def stays_in_pickle(data: pickle.PickleBuffer) -> bool:
            if (rest := data.raw()).nbytes < _BYTES_WORTH_SHARING:
                return True
            sizes.append(rest.nbytes)
            while rest:
                rest = rest[self._buffer.write(rest) :]
            return False

        self._buffer.seek(0)
        pickled = dumps(message, stays_in_pickle)
        try:
            self.connection.send_bytes(pickle.dumps((pickled, sizes)))
        except OSError:
            raise Closed from None

    def receive(self) -> Any:
        try:
            pickled, sizes = pickle.loads(self.connection.recv_bytes())
        except (EOFError, OSError):
            raise Closed from None
        # Copies: the buffer is used again, which costs far less than fresh shared pages would.
        arrays = [np.empty(size, np.uint8) for size in sizes]
        self._buffer.seek(0)
        for rest in (array.data for array in arrays):
            while rest:
                if not (count := self._buffer.readinto(rest)):
                    raise Closed
                rest = rest[count:]
        return pickle.loads(pickled, buffers=arrays)

    def hang_up(self) -> None:
        """Make both ends raise ``Closed``, even if they are waiting."""
        with (
            contextlib.suppress(OSError),
            socket.socket(fileno=os.dup(self.connection.fileno())) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.connection.close()
        self._buffer.truncate(0)  # processes that were forked meanwhile hold it open
        self._buffer.close()


def pair() -> tuple[Channel, Channel]:
    """The two ends of a channel, to be made before forking."""
    buffer = _nameless_file()
    one, other = multiprocessing.connection.Pipe()
    return Channel(one, buffer), Channel(other, buffer)


def _nameless_file() -> Any:
    """Memory that the size of ``/dev/shm`` does not limit, and that cannot outlive its users."""
    with contextlib.suppress(AttributeError, OSError):  # only Linux has it
        return open(os.memfd_create("gluonish-batch"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Array) and not value._is_sparse:  # spares the copy that it would make
            dense: Any = value
            return adopt, (np.asarray(dense._host(), order="C").view(), dense.device, type(dense))
        if isinstance(value, type) and not _is_importable(value):
            return _inherited_class, (id(value), value.__qualname__)
        return NotImplemented


def dumps(message: Any, buffer_callback: Callable[[Any], bool] | None = None) -> bytes:
    """A pickle for a process on the other side of a fork, which has the same local classes."""
    stream = io.BytesIO()
    _Pickler(stream, protocol=5, buffer_callback=buffer_callback).dump(message)
    return stream.getvalue()


def _is_importable(kind: type) -> bool:
    found: Any = sys.modules.get(kind.__module__)
    for name in kind.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is kind


@functools.lru_cache(256)
def _inherited_class(address: int, name: str) -> type:
    """The class that was at ``address`` when the process forked."""
    unseen: list[type] = [object]
    while unseen:
        kind = unseen.pop()
        if id(kind) == address and kind.__qualname__ == name:
            return kind
        children: list[type] = type.__subclasses__(kind)
        unseen += [child for child in children if child.__base__ is kind]
    raise pickle.UnpicklingError(
        f"the class {name} exists only in a loader's worker; define it before making the loader"
    )
