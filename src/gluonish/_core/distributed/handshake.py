"""The handshake, in which workers check that they are about to do the same thing.

A collective whose members disagree on its size, or that one of them never enters, hangs or aborts.
So each is preceded by a handshake: an exchange of a few bytes, the same size whatever it is about.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.distributed import cluster, collectives
from gluonish._core.runtime import backend

_HEADER = np.dtype([("digest", "V16"), ("length", "<i8"), ("number", "<f8")])
_MIN_BYTES, _MAX_BYTES = 1 << 12, 1 << 26  # of one piece of a message
_MAX_REMEMBERED = 256
_LEAVING = "exit"
_SAME_MODEL = "give every worker the same model, and the same checkpoint if any"


class Proposal:
    """What a worker is about to do.

    Args:
        action: a verb phrase, such as "sum gradients".
        items: lines of text on what it is done to. These and the action must be the same for all.
        payload: JSON data of this worker's own, for all to see.
        fix: what to tell the user if the items differ.
    """

    def __init__(
        self, action: str, items: Sequence[str] = (), payload: Any = None, fix: str = _SAME_MODEL
    ) -> None:
        self.fix = fix
        self.text = json.dumps([action, list(items), payload]).encode()
        self.digest = hashlib.blake2b(self.text, digest_size=16).digest()
        self.payload = json.loads(self.text)[2]  # as the others would read it


class Replies(NamedTuple):
    """Each worker's payload and number, by rank."""

    payloads: list[Any]
    numbers: list[float]


# The payloads of proposals that were found to agree. All workers see the same handshakes, so they all
# remember the same ones.
_agreed: dict[bytes, list[Any]] = {}


def place() -> cluster.Place:
    """This worker's rank and the number of workers. The first call waits for them all."""
    cluster.join()
    backend.local_devices("cpu")
    found = cluster.place()
    if found.workers > 1:
        _hosts()
    return found


def agree(proposal: Proposal, number: float = 0) -> Replies:
    """Wait for all workers, and raise the same error in each unless they have the same plan.

    Payloads are sent only when they differ and are new, so what changes each time had better
    be the ``number``.
    """
    if place().workers == 1:
        return Replies([proposal.payload], [number])
    own = np.array([(proposal.digest, len(proposal.text), number)], _HEADER)
    headers = _exchange(collectives.all_gather, own.view(np.uint8)).view(_HEADER)
    key, numbers = headers["digest"].tobytes(), headers["number"].tolist()
    if key == proposal.digest * len(numbers):
        return Replies([proposal.payload] * len(numbers), numbers)
    if key not in _agreed:
        texts = _gather(proposal.text, headers["length"].tolist())
        actions, items, payloads = zip(*map(json.loads, texts), strict=True)
        _check(actions, items, proposal.fix)
        if len(_agreed) >= _MAX_REMEMBERED:
            _agreed.clear()
        _agreed[key] = list(payloads)
    return Replies(_agreed[key], numbers)


def gather(action: str, data: bytes) -> list[bytes]:
    """Each worker's ``data``, which may differ in length."""
    lengths = agree(Proposal(action), len(data)).numbers
    return _gather(data, list(map(int, lengths))) if len(lengths) > 1 else [data]


def from_first(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Worker 0's arrays, bit for bit. The workers have agreed on their shapes and dtypes."""
    rank, workers = place()
    if workers == 1:
        return list(arrays)
    bounds = list(itertools.accumulate((x.nbytes for x in arrays), initial=0))
    data = b"" if rank else b"".join(x.tobytes() for x in arrays)
    # The others add zeros.
    sums = [_exchange(collectives.all_reduce, x.view(np.uint32)) for x in _pieces(data, bounds[-1])]
    whole = b"".join(x.tobytes() for x in sums)
    return [
        np.frombuffer(whole, x.dtype, x.size, start).reshape(x.shape).copy()
        for x, start in zip(arrays, bounds, strict=False)
    ]


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Report a collective that fails in this block as the loss of a worker."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "gloo" not in str(error).lower():
            raise
        raise cluster.lose_contact(error) from None


def _gather(data: bytes, lengths: list[int]) -> list[bytes]:
    tables = [
        _exchange(collectives.all_gather, piece).reshape(len(lengths), -1)
        for piece in _pieces(data, max(lengths))
    ]
    return [b"".join(x[rank].tobytes() for x in tables)[:n] for rank, n in enumerate(lengths)]


def _pieces(data: bytes, length: int) -> Iterator[np.ndarray]:
    """``data`` padded to ``length`` and beyond, in the few sizes that are worth compiling for."""
    for start in range(0, length, _MAX_BYTES):
        size = 1 << (min(length - start, _MAX_BYTES) - 1).bit_length()
        piece = data[start : start + _MAX_BYTES].ljust(max(size, _MIN_BYTES), b"\0")
        yield np.frombuffer(piece, np.uint8)


def _exchange(collective: Callable[..., Any], vector: np.ndarray) -> np.ndarray:
    hosts = _hosts()
    with watching():
        return np.asarray(collective(hosts, [[vector]])[0][0])


@functools.cache
def _hosts() -> collectives.Devices:
    """One CPU device of each worker, once all of them have come."""
    cluster.assemble()
    firsts = {device.process_index: device for device in reversed(cluster.devices("cpu"))}
    hosts = tuple(firsts[rank] for rank in sorted(firsts))
    with watching():  # gloo connects now, while all are here: it would wait only half a minute
        np.asarray(collectives.all_gather(hosts, [[np.zeros(_HEADER.itemsize, np.uint8)]])[0][0])
    atexit.register(_say_goodbye)
    return hosts


def _say_goodbye() -> None:
    """Make one last handshake, so that a worker who expects more of this one is told."""
    if cluster.is_working():
        with contextlib.suppress(MXNetError):
            agree(Proposal(_LEAVING))
        cluster.shut_down(MXNetError("this worker has left its job."))


def _check(actions: Sequence[str], items: Sequence[list[str]], fix: str) -> None:
    left = [rank for rank, action in enumerate(actions) if action == _LEAVING]
    if 0 < len(left) < len(actions):
        waiting = next(action for action in actions if action != _LEAVING)
        raise cluster.shut_down(
            cluster.WorkerLostError(
                f"{cluster.named(left)} ended while the others were about to {waiting}.",
                fix="give every worker the same number of batches",
            )
        )
    for rank, (action, lines) in enumerate(zip(actions, items, strict=True)):
        if action != actions[0]:
            raise MXNetError(
                "the workers are out of step.",
                expected=f"all to {actions[0]}, like worker 0",
                got=f"worker {rank} is about to {action}",
                fix="have every worker make the same calls in the same order, and give each the "
                "same number of batches",
            )
        for first, other in itertools.zip_longest(items[0], lines, fillvalue="nothing more"):
            if first != other:
                raise MXNetError(
                    f"the workers cannot {action}, because worker {rank} differs from worker 0.",
                    expected=f"{first}, as on worker 0",
                    got=f"{other}, on worker {rank}",
                    fix=fix,
                )
