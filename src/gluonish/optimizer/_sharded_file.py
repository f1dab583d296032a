"""All workers writing one training state together, each its own parts of the divided arrays."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.distributed import handshake
from gluonish._core.runtime.mesh import is_divided
from gluonish._formats import shards, training_state


def write(path: PathLike, kind: str, contents: Any, arrays: Sequence[Any]) -> None:
    """Write the shards, and last the file that names their folder. Until then the old ones stay whole."""
    shards.library()
    target, is_first = Path(path).expanduser().resolve(), handshake.place().rank == 0
    partial = target.with_name(f"{target.name}.shards-partial")
    divided = {str(i): x for i, x in enumerate(arrays) if is_divided(x)}

    def begin() -> None:
        shutil.rmtree(partial, ignore_errors=True)  # of a save that was cut off
        partial.mkdir()
        shards.create(partial, divided)

    def commit() -> None:
        old, folder = (
            training_state.folder_of(target),
            f"{target.name}.shards-{secrets.token_hex(4)}",
        )
        with atomic_write(target) as file:
            rest = [None if is_divided(x) else x for x in arrays]
            training_state.write(file, kind, contents, rest, folder)
            partial.rename(target.with_name(folder))
        if old is not None and old.name.startswith(f"{target.name}."):
            shutil.rmtree(old, ignore_errors=True)

    items = [target.name, *(f"array {i} as {x.dtype} {x.shape}" for i, x in divided.items())]
    handshake.agree(handshake.Proposal("save a checkpoint", items, fix="give all the same path"))
    _by_all(target, begin if is_first else None)
    _by_all(target, lambda: shards.write(partial, divided))
    _by_all(target, commit if is_first else None)


def _by_all(target: Path, work: Callable[[], None] | None) -> None:
    """Do this worker's part of a stage, wait for the others, and raise in all if any has failed."""
    cause = None
    try:
        if work is not None:
            work()
    except (OSError, ValueError) as error:
        cause = str(error).partition(" [source")[0]
    causes = handshake.agree(handshake.Proposal("write shards", payload=cause)).payloads
    for rank, cause in enumerate(causes):
        if cause is not None:
            raise MXNetError(
                f"worker {rank} cannot save {str(target)!r}, so any earlier file stands.",
                got=cause,
                fix="save to a folder that all workers share, and that has room",
            )
