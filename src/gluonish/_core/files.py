"""Files on disk: where gluonish keeps its own, and writing any so that none is left half done."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


def data_dir() -> Path:
    """The folder for datasets and models: ``MXNET_HOME``, by default ``~/.mxnet``."""
    return Path(os.environ.get("MXNET_HOME") or "~/.mxnet").expanduser()


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that replaces ``path`` only once the ``with`` block has ended without error."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
