"""What a Trainer needs of a store, so that another library's collectives can be used."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from gluonish._core.base.class_registry import ClassRegistry
from gluonish._core.base.errors import UnsupportedError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned
from gluonish.base import _as_list

__all__ = ["KVStoreBase", "TestStore"]

C = TypeVar("C", bound=type)


@versioned
class KVStoreBase:
    """The base of stores. A subclass defines ``broadcast``, ``pushpull`` and ``is_capable``."""

    OPTIMIZER = "optimizer"
    kv_registry: ClassVar[dict[str, Any]]

    @staticmethod
    def register(klass: C) -> C:
        """Let ``create`` and ``Trainer`` know a subclass by its name, in any case."""
        return _registry.register(klass)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Copy worker 0's ``value`` into ``out``, an array or a list of them, on every worker."""
        raise self._undefined("broadcast")

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Sum ``value`` over devices and workers, into ``out`` or else into ``value`` itself."""
        raise self._undefined("pushpull")

    def is_capable(self, capability: str) -> bool:
        """Whether the store can run an optimizer (``KVStoreBase.OPTIMIZER``)."""
        raise self._undefined("is_capable")

    def set_optimizer(self, optimizer: Any) -> None:
        """Treat what is pushed as gradients of the stored values."""
        raise self._undefined("set_optimizer")

    def save_optimizer_states(self, fname: PathLike, dump_optimizer: bool = False) -> None:
        """Write the optimizer's states to a file, and its settings if ``dump_optimizer``."""
        raise self._undefined("save_optimizer_states")

    def load_optimizer_states(self, fname: PathLike) -> None:
        """Go on from what ``save_optimizer_states`` wrote."""
        raise self._undefined("load_optimizer_states")

    @property
    def type(self) -> str:
        """The name of this kind of store."""
        raise self._undefined("type")

    @property
    def rank(self) -> int:
        """This worker's number, from 0."""
        raise self._undefined("rank")

    @property
    def num_workers(self) -> int:
        """How many workers there are."""
        raise self._undefined("num_workers")

    def _undefined(self, name: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} does not define {name}.")


_registry = ClassRegistry(KVStoreBase, "kvstore")
KVStoreBase.kv_registry = _registry.classes


@KVStoreBase.register
class TestStore(KVStoreBase):
    """The least that a store can be, for tests: it sums over the devices of one worker."""

    __test__ = False  # for pytest, in a file that imports it

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Copy ``value`` into ``out``, an array or a list of them."""
        for target in _as_list(out):
            value.copyto(target)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Sum ``value``, an array or a list of them, into ``out`` or else into ``value`` itself."""
        first, *others = _as_list(value)
        total = sum((x.to_device(first.device) for x in others), first)
        self.broadcast(key, total, value if out is None else out)

    @staticmethod
    def is_capable(capability: str) -> bool:
        """False for ``KVStoreBase.OPTIMIZER``, which is the only capability."""
        check_choice("capability", capability.lower(), [KVStoreBase.OPTIMIZER])
        return False

    @property
    def type(self) -> str:
        """``"teststore"``."""
        return "teststore"

    @property
    def rank(self) -> int:
        """0."""
        return 0

    @property
    def num_workers(self) -> int:
        """1."""
        return 1
