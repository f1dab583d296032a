"""Stores by name."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetTypeError
from gluonish.kvstore.base import KVStoreBase
from gluonish.kvstore.kvstore import KVStore


def create(name: str = "local") -> Any:
    """A new store.

    Args:
        name: ``"local"``, ``"device"`` or ``"nccl"`` for the devices of this process;
            ``"dist_sync"`` or ``"dist_device_sync"`` for those of all the workers of its job; or
            the name of a class given to ``KVStoreBase.register``. Case does not matter.
    """
    if not isinstance(name, str):
        raise MXNetTypeError("bad kvstore name.", expected="a string", got=repr(name))
    registered = KVStoreBase.kv_registry.get(name.lower())
    return KVStore(name) if registered is None else registered()
