"""The built-in store."""

from __future__ import annotations

import logging
import operator
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.base.state import scope
from gluonish._core.distributed import handshake
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import Array
from gluonish.kvstore._compression import Compression
from gluonish.kvstore._exchange import Exchange, copy_to_all
from gluonish.kvstore.base import KVStoreBase
from gluonish.optimizer import Optimizer, Updater, get_updater
from gluonish.optimizer._protocol import as_nd

__all__ = ["KVStore"]

Key = int | str
_UNCOMPRESSED = ("local", "local_update_cpu", "local_allreduce_cpu")
_LOCAL = ("device", "nccl", "local_allreduce_device", *_UNCOMPRESSED)
_DISTRIBUTED = ("dist", "dist_sync", "dist_device_sync", "dist_sync_device", "dist_device")
_log = logging.getLogger("gluonish")


class KVStore(KVStoreBase):
    """Arrays by key, to which devices and workers push what is to be summed. ``create`` makes one.

    Keys are all integers or all strings. Each method takes one key with an array or a list of
    arrays, or a list of keys with one of those for each. ``priority`` is a hint with no effect.

    With several workers, each keeps the whole store. They must all call ``init``, ``push``,
    ``pushpull``, ``broadcast``, ``set_optimizer`` and ``barrier`` in the same order, with the same
    keys.
    """

    def __init__(self, name: str = "local") -> None:
        self._type = _checked_name(name.lower())
        self._rank, self._workers = handshake.place() if self._type in _DISTRIBUTED else (0, 1)
        self._exchange = Exchange(spans_workers=self._workers > 1)
        self._values: dict[Key, Any] = {}
        self._updater: Any = None
        self._seed: int | None = None  # worker 0's, for updates that draw random numbers
        self._pushes = 0

    @property
    def type(self) -> str:
        """The name that it was made with, in lower case."""
        return self._type

    @property
    def rank(self) -> int:
        """This worker's number, from 0."""
        return self._rank

    @property
    def num_workers(self) -> int:
        """How many workers share the store."""
        return self._workers

    def is_capable(self, capability: str) -> bool:
        """True for ``"optimizer"``, the only capability that there is."""
        return bool(check_choice("capability", str(capability).lower(), [self.OPTIMIZER]))

    def init(self, key: Any, value: Any) -> None:
        """Store a copy of ``value``, that of worker 0, under a new key."""
        entries = self._entries(key, value, "value")
        for name, arrays in entries.items():
            if name in self._values or len(arrays) > 1:
                raise MXNetError(
                    f"key {name!r} is initialized twice.",
                    fix="call init() or broadcast() once for each key, with one array",
                )
        with scope(recording=False):
            given = [first for (first,) in entries.values()]
            copies = self._exchange.from_first_worker("initialize keys", list(entries), given)
            self._values.update(zip(entries, map(as_nd, copies), strict=True))

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Sum the values of each key, over all workers. The sum replaces what is stored.

        After ``set_optimizer`` it is the gradient by which that is updated.
        """
        entries = self._known(key, value, "value")
        keys = sorted(entries)
        # An updater of the user's own may take pushes of any shape.
        any_shape = not isinstance(self._updater, Updater | None)
        for name, arrays in entries.items():
            _check_shapes(name, arrays, (arrays[0] if any_shape else self._values[name]).shape)
        with scope(recording=False):
            sums = self._exchange.sum(keys, [_one_dtype(entries[name]) for name in keys])
            stored = [self._values[name] for name in keys]
            sums = [_beside(total, x) for total, x in zip(sums, stored, strict=True)]
            if self._updater is None:
                self._values.update(zip(keys, sums, strict=True))
            else:
                self._update(keys, sums, stored)

    def _update(self, keys: list[Key], sums: list[Any], stored: list[Any]) -> None:
        self._pushes += 1
        with scope() if self._seed is None else rng.private_stream(self._seed, self._pushes):
            if isinstance(self._updater, Updater) and len({x.device for x in stored}) == 1:
                self._updater(keys, sums, stored)  # one operator for all
            else:
                for arguments in zip(keys, sums, stored, strict=True):
                    self._updater(*arguments)

    def pull(
        self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        """Copy each key's value into its ``out``; into a sparse one only without ``ignore_sparse``."""
        entries = self._outs(key, out)
        if ignore_sparse and any(x._is_sparse for outs in entries.values() for x in outs):
            _log.warning(
                "pull() skips sparse arrays: use row_sparse_pull(), or ignore_sparse=False"
            )
            entries = {k: [x for x in outs if not x._is_sparse] for k, outs in entries.items()}
        with scope(recording=False):
            copy_to_all([self._values[name] for name in entries], list(entries.values()))

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """``push``, and then ``pull`` into ``out``, or else into the values themselves."""
        out = value if out is None else out
        self._outs(key, out)  # a mistake in it changes nothing
        self.push(key, value, priority)
        self.pull(key, out, priority, ignore_sparse=False)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """``init``, and then ``pull`` into ``out``."""
        values = self._entries(key, value, "value")
        for name, outs in self._entries(key, out, "out").items():
            _check_shapes(name, outs, values[name][0].shape)
        self.init(key, value)
        self.pull(key, out, priority, ignore_sparse=False)

    def row_sparse_pull(
        self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None
    ) -> None:
        """Give each ``row_sparse`` array of ``out`` only the rows ``row_ids`` of the stored one.

        ``row_ids`` is one array for all, or a list with one for each ``out``.
        """
        self._outs(key, out)
        pairs = _pairs(key, out, "out")
        wanted = _arrays(row_ids, "row_ids")
        wanted = wanted * len(pairs) if len(wanted) == 1 else wanted
        if len(wanted) != len(pairs):
            raise MXNetAssertionError(
                "bad row_ids.", expected=f"1 or {len(pairs)} arrays", got=len(wanted)
            )
        for name, target in pairs:
            if {self._values[name].stype, target.stype} != {"row_sparse"}:
                raise MXNetError(
                    f"row_sparse_pull() needs row_sparse arrays for key {name!r}.",
                    got=f"a {self._values[name].stype} value and a {target.stype} out",
                )
        with scope(recording=False):
            for (name, target), rows in zip(pairs, wanted, strict=True):
                self._values[name].retain(rows).copyto(target)

    def set_gradient_compression(self, compression_params: Mapping[str, Any]) -> None:
        """Round what is pushed to a few levels, and carry the error over to the next push.

        Args:
            compression_params: ``{"type": "2bit", "threshold": t}`` sends ``t`` for ``t`` or more,
                ``-t`` for ``-t`` or less, and else 0. ``"1bit"`` sends 1 above ``t``, and else -1.
                The threshold is 0.5 by default.
        """
        if self._type in _UNCOMPRESSED:
            raise UnsupportedError(
                f"a {self._type!r} store has no gradient compression.",
                fix="use 'device' or 'dist_sync'",
            )
        self._exchange.compression = Compression(compression_params)

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """Have ``push`` update the stored value, with the sum as gradient and the key as index."""
        if not isinstance(optimizer, Optimizer):
            raise MXNetTypeError(
                "bad optimizer.",
                expected="an Optimizer, as from optimizer.create('sgd')",
                got=repr(optimizer),
            )
        if self._workers > 1:
            proposal = handshake.Proposal(
                "set an optimizer", [optimizer._identity()], rng.root_seed()
            )
            self._seed = handshake.agree(proposal).payloads[0]
        self._set_updater(get_updater(optimizer))

    def _set_updater(self, updater: Callable[[Key, Any, Any], None]) -> None:
        """Have ``push`` call ``updater(key, summed, stored)``, which changes ``stored`` in place."""
        if not callable(updater):
            raise MXNetTypeError("bad updater.", expected="a function", got=repr(updater))
        self._updater = updater

    def save_optimizer_states(self, fname: PathLike, dump_optimizer: bool = False) -> None:
        """Write the optimizer's states, and its settings if ``dump_optimizer``, atomically."""
        states = self._optimizing().get_states(dump_optimizer)
        with atomic_write(fname) as file:
            file.write(states)

    def load_optimizer_states(self, fname: PathLike) -> None:
        """Go on from what ``save_optimizer_states`` wrote. No code is run from the file."""
        self._optimizing().set_states(Path(fname).expanduser().read_bytes())

    def _optimizing(self) -> Any:
        if not hasattr(self._updater, "get_states"):
            raise MXNetAssertionError(
                "this store has no optimizer, and so no states.",
                fix="call set_optimizer() first; a Trainer has its own save_states()",
            )
        return self._updater

    def barrier(self) -> None:
        """Wait until every worker has called this."""
        if self._workers > 1:
            handshake.agree(handshake.Proposal("wait at a barrier"))

    _barrier = barrier

    def _entries(self, key: Any, given: Any, what: str) -> dict[Key, list[Any]]:
        entries: dict[Key, list[Any]] = {}
        for name, array in _pairs(key, given, what):
            entries.setdefault(name, []).append(array)
        keys = [*entries, *([next(iter(self._values))] if self._values else [])]
        if len({isinstance(name, str) for name in keys}) > 1:
            raise MXNetError("a store's keys are all integers or all strings.", got=repr(key))
        return entries

    def _known(self, key: Any, given: Any, what: str) -> dict[Key, list[Any]]:
        entries = self._entries(key, given, what)
        for name in entries:
            if name not in self._values:
                raise MXNetError(f"key {name!r} is not in the store.", fix="call init() first")
        return entries

    def _outs(self, key: Any, out: Any) -> dict[Key, list[Any]]:
        entries = self._known(key, out, "out")
        for name, outs in entries.items():
            _check_shapes(name, outs, self._values[name].shape)
        return entries


def _checked_name(name: str) -> str:
    if name.startswith("dist") and "async" in name:
        raise UnsupportedError(
            f"{name} is not supported: it needs a parameter server to apply each worker's gradient "
            "as it comes, and these distributed stores sum all of them at once, without a server.",
            fix="use 'dist_sync'",
        )
    if name in ("horovod", "byteps"):
        raise UnsupportedError(
            f"{name} is not supported: it is built on MXNet's C++ engine.",
            fix="use 'dist_sync', which also sums by all-reduce",
        )
    others = [each for each in KVStoreBase.kv_registry if each != name]
    return check_choice("kvstore", name, [*_LOCAL, *_DISTRIBUTED, *others])


def _pairs(key: Any, given: Any, what: str) -> list[tuple[Key, Any]]:
    """Each array with its key."""
    if isinstance(key, list | tuple | range):
        if not isinstance(given, list | tuple) or len(given) != len(key):
            raise MXNetAssertionError(
                f"a list of keys needs a list as {what}.",
                expected=f"{len(key)} items",
                got=len(given) if isinstance(given, list | tuple) else type(given).__name__,
            )
        return [pair for each in zip(key, given, strict=True) for pair in _pairs(*each, what)]
    if not isinstance(key, str):
        try:
            key = operator.index(key)
        except TypeError:
            raise MXNetAssertionError(
                "bad key.", expected="an integer or a string", got=repr(key)
            ) from None
    return [(key, array) for array in _arrays(given, what)]


def _arrays(given: Any, what: str) -> list[Any]:
    arrays = list(given) if isinstance(given, list | tuple) and given else [given]
    for x in arrays:
        if not isinstance(x, Array):
            raise MXNetAssertionError(
                f"bad {what}.",
                expected="an np or nd array, or a list of them",
                got=f"{type(x).__module__}.{type(x).__name__}",
            )
    return arrays


def _check_shapes(key: Key, arrays: list[Any], shape: tuple[int, ...]) -> None:
    for x in arrays:
        if x.shape != shape:
            raise MXNetValueError(f"wrong shape for key {key!r}.", expected=shape, got=x.shape)


def _one_dtype(arrays: list[Any]) -> list[Any]:
    dtype = arrays[0].dtype
    return [x if x.dtype == dtype else x.astype(dtype) for x in arrays]


def _beside(total: Any, stored: Any) -> Any:
    """A sum as a classic array with the stored value's dtype and device."""
    return as_nd(total).astype(stored.dtype, copy=False).to_device(stored.device)
