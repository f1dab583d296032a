"""Seeded random state: a seed and a counter for each device, which together make a key."""

from __future__ import annotations

import hashlib
import operator
import random
import secrets
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.state import scope, thread
from gluonish._core.runtime.device import CPU, Device
from gluonish._core.runtime.global_rng import LikePython, NumpySource, PythonSource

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
_numpy, _python = NumpySource(np.random), PythonSource(random)
_is_seeded = False  # by the program
_is_saved = False  # since then, as by a checkpoint


def seed(seed_state: int, device: Device | None = None) -> None:
    """Restart one device's stream, or give every device a different stream from one seed."""
    global _seed, _is_seeded, _is_saved
    try:
        seed_state = operator.index(seed_state)
    except TypeError:
        raise MXNetValueError("the seed must be an integer.", got=repr(seed_state)) from None
    state = thread.state
    if state.random_stream is not None:
        state.random_stream = Stream(seed_state)
        return
    if device in (None, CPU):
        _is_seeded, _is_saved = True, False
        _numpy.restart(seed_state)
        _python.restart(seed_state)
    if device is None:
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


def _may_share() -> bool:
    """Whether this thread may draw from the global generators, as a loader's own must not."""
    is_loading = thread.state.on_host and thread.state.random_stream is not None
    return not is_loading or threading.current_thread() is threading.main_thread()


def numpy_generator() -> Any:
    """What data is shuffled or augmented with, where MXNet uses ``numpy.random``."""
    return (_may_share() and _numpy.current()) or host_generator()


def python_generator() -> Any:
    """What data is shuffled or augmented with, where MXNet uses Python's ``random``."""
    return (_may_share() and _python.current()) or LikePython(host_generator())


def epoch_key() -> list[int]:
    """Entropy for an epoch's batches. Failing a seed of ours, it follows NumPy's or Python's."""
    if _is_seeded or thread.state.random_stream:
        return stream().take().tolist()  # type: ignore[no-any-return]
    if "epochs" not in _streams:
        source = _numpy if _numpy.is_seeded else _python
        _streams["epochs"] = Stream(*source.state(source.library)[1])
    return _streams["epochs"].take().tolist()  # type: ignore[no-any-return]


def root_seed() -> int:
    """The seed from which the devices' streams come."""
    return _seed


def is_seeded() -> bool:
    """Whether the program has seeded gluonish."""
    return _is_seeded


def is_saved() -> bool:
    """Whether a checkpoint may have to resume this run, whose draws must then need no other state."""
    return _is_saved


def follows_numpy_seed() -> bool:
    """Whether ``numpy_generator`` gives the numbers that a seed gave in MXNet."""
    return _numpy.is_seeded and _numpy.current() is not None


def get_state() -> dict[str, Any]:
    """All random state but NumPy's and Python's own, as JSON data."""
    global _is_saved
    _is_saved = True
    return {
        "seed": _seed,
        "streams": {name: s.position for name, s in _streams.items()},
        "data": [_is_seeded, _numpy.save(), _python.save()],
    }


def restorer(state: dict[str, Any]) -> Callable[[], None]:
    """Check what ``get_state`` returned. The result goes back to it, after NumPy and Python have."""
    new_seed = int(state["seed"])
    positions = {name: int(position) for name, position in state["streams"].items()}
    # Without this entry, as in the first release's files, data draws from the streams.
    was_seeded, *sources = state.get("data", (True, None, None))
    numpy_draws, python_draws = _numpy.restoring(sources[0]), _python.restoring(sources[1])

    def restore() -> None:
        global _seed, _is_seeded, _is_saved
        _seed, _is_seeded, _is_saved = new_seed, bool(was_seeded), True
        _numpy.restore(numpy_draws)
        _python.restore(python_draws)
        _streams.clear()
        for name, position in positions.items():
            _streams[name] = Stream()
            _streams[name].position = position

    return restore


def set_state(state: dict[str, Any]) -> None:
    """Go back to what ``get_state`` returned, once NumPy's and Python's states are back."""
    restorer(state)()
