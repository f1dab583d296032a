"""Seeded random state: a seed and a counter for each device, which together make a key."""

from __future__ import annotations

import hashlib
import operator
import secrets
import threading
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.state import scope, thread
from gluonish._core.runtime.device import CPU, Device

lock = threading.Lock()


class Stream:
    """A sequence of keys. Threefry is a cipher, so keys that merely count are independent."""

    def __init__(self, *entropy: int | str) -> None:
        digest = hashlib.blake2b(repr(entropy).encode(), digest_size=8).digest()
        self.position = int.from_bytes(digest, "little")

    def take(self, draws: int = 1) -> np.ndarray:
        """The data of the next key. The ``draws - 1`` keys after it count up in its last word."""
        with lock:
            position, self.position = self.position, (self.position + draws) % 2**64
        return np.array(divmod(position, 2**32), np.uint32)


_seed = secrets.randbits(63)
_streams: dict[str, Stream] = {}


def seed(seed_state: int, device: Device | None = None) -> None:
    """Restart one device's stream, or give every device a different stream from one seed."""
    global _seed
    try:
        seed_state = operator.index(seed_state)
    except TypeError:
        raise MXNetValueError("the seed must be an integer.", got=repr(seed_state)) from None
    state = thread.state
    if state.random_stream is not None:
        state.random_stream = Stream(seed_state)
    elif device is None:
        _seed = seed_state
        _streams.clear()
    else:
        _streams[repr(device)] = Stream(seed_state)


def stream(device: Device = CPU) -> Stream:
    """The stream that this thread draws from for ``device``."""
    name = repr(device)
    found = thread.state.random_stream or _streams.get(name)
    return found or _streams.setdefault(name, Stream(_seed, name))


def private_stream(*entropy: int | str) -> scope:
    """Draw from a stream of one's own, so that other threads' draws cannot change the results."""
    return scope(random_stream=Stream(*entropy))


def host_generator() -> np.random.Generator:
    """A NumPy generator that follows the seed, for sampling that belongs on the host."""
    return np.random.default_rng(stream().take())


def get_state() -> dict[str, Any]:
    """All random state, as JSON data."""
    return {"seed": _seed, "streams": {name: s.position for name, s in _streams.items()}}


def set_state(state: dict[str, Any]) -> None:
    """Go back to what ``get_state`` returned."""
    seed(state["seed"])
    for name, position in state["streams"].items():
        _streams[name] = Stream()
        _streams[name].position = position
