"""Compiled code, kept on disk from one process to the next.

What is read here gets run, so a folder or a file that anybody else could have written is not used.
An entry that is missing, damaged or cannot be written costs only a compilation.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path

_OFF = ("0", "off", "false")
_DIGEST_BYTES = 32


def root() -> Path | None:
    """The folder of all caches, or None if ``GLUONISH_CACHE`` has turned them off."""
    if given := os.environ.get("GLUONISH_CACHE"):
        return None if given.lower() in _OFF else Path(os.path.expanduser(given))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gluonish")


class DiskCache:
    """Byte strings by key, in a folder of their own. The oldest go when they exceed ``limit`` bytes."""

    def __init__(self, name: str, limit: int) -> None:
        self._name, self._limit = name, limit

    def load(self, key: str) -> bytes | None:
        """What was stored under ``key``, if it is there and whole."""
        with contextlib.suppress(OSError), self._folder() as folder:
            with open(key, "rb", opener=functools.partial(_open, folder)) as file:
                _check_private(file.fileno(), key)
                digest, contents = file.read(_DIGEST_BYTES), file.read(self._limit)
            if digest == _digest(key, contents):
                return contents
        return None

    def store(self, key: str, contents: bytes) -> None:
        """Keep ``contents`` under ``key``, if that can be done."""
        with contextlib.suppress(OSError), self._folder() as folder:
            partial = f"{key}.{uuid.uuid4().hex}"
            try:
                with open(partial, "xb", opener=functools.partial(_open, folder)) as file:
                    file.write(_digest(key, contents) + contents)
                os.replace(partial, key, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                os.unlink(partial, dir_fd=folder)
                raise
            self._prune(folder)

    def describe(self) -> str:
        """Where it is and what it holds, or why it is not used."""
        try:
            with self._folder() as folder:
                sizes = [entry.stat().st_size for entry in os.scandir(folder)]
        except OSError as error:
            return f"not used: {error}"
        return f"{root()}/{self._name}, {len(sizes)} files, {sum(sizes) / 2**20:.1f} MB"

    @contextlib.contextmanager
    def _folder(self) -> Iterator[int]:
        """A descriptor, so that nobody can put another folder in its place after the check."""
        if (top := root()) is None:
            raise OSError("GLUONISH_CACHE turns it off")
        top.mkdir(0o700, parents=True, exist_ok=True)
        _check_private(top, top)
        (path := top / self._name).mkdir(0o700, exist_ok=True)
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            _check_private(folder, path)
            yield folder
        finally:
            os.close(folder)

    def _prune(self, folder: int) -> None:
        room = self._limit
        for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
            if (room := room - entry.stat().st_size) < 0:
                os.unlink(entry.name, dir_fd=folder)


def _open(folder: int, name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)


def _check_private(file: int | Path, name: object) -> None:
    status = os.stat(file)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"other users can write to {name}")


def _digest(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()
