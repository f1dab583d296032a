"""Files on disk: where gluonish keeps its own, and writing any so that none is left half done."""

from __future__ import annotations

import contextlib
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

PathLike = str | os.PathLike[str]


def data_dir() -> Path:
    """The folder for datasets and models: ``MXNET_HOME``, by default ``~/.mxnet``."""
    return Path(os.environ.get("MXNET_HOME") or "~/.mxnet").expanduser()


class _Partial(io.FileIO):
    """A file in the making. It remembers a failed write, though the writer may have carried on."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = error
            raise


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that replaces ``path`` only once the ``with`` block has ended without error."""
    name = os.fsdecode(path)
    given = Path(name).expanduser()
    if given.exists() and not given.is_file():  # a device or a pipe is written to, not replaced
        with given.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(given))
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        raw = _Partial(partial, "xb")
    except OSError as error:
        raise _naming(name, error) from None
    try:
        with io.BufferedWriter(raw) as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            if raw.failure is not None:
                raise raw.failure
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error is raw.failure:
            raise _naming(name, error) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def _naming(name: str, error: OSError) -> OSError:
    return type(error)(error.errno, error.strerror, name)
