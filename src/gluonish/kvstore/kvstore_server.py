"""MXNet's parameter server, for programs that import it. Here every process of a job is a worker."""

from __future__ import annotations

from typing import Any, NoReturn

from gluonish._core.base.errors import UnsupportedError
from gluonish._core.base.pickling import versioned

__all__ = ["KVStoreServer"]


@versioned
class KVStoreServer:
    """The server of a store. It cannot be run."""

    def __init__(self, kvstore: Any) -> None:
        self.kvstore = kvstore

    def run(self) -> NoReturn:
        """Raise an error, since each worker holds the whole store."""
        raise UnsupportedError(
            "there is no parameter server: each worker holds the whole store.",
            fix="start only workers, as `gluonish launch` does",
        )
