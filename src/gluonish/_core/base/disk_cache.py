"""Compiled code, kept on disk from one process to the next.

What is read here gets run, so a folder or a file that anybody else could have written is not used.
An entry that is missing, damaged or cannot be written costs only a compilation.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from gluonish._core.base.errors import MXNetValueError

_OFF = ("0", "off", "false")
_DIGEST_BYTES = 32
_SUFFIX = ".gluonish"  # of every file that is ours to delete
_BLOCK = 4096  # the least room that a file takes
# It grows by a byte for each block that any process stores, so its length says when to prune.
_TALLY = "gluonish.tally"


def root() -> Path | None:
    """The folder of all caches, or None if ``GLUONISH_CACHE`` has turned them off."""
    if given := os.environ.get("GLUONISH_CACHE"):
        return None if given.lower() in _OFF else Path(os.path.expanduser(given))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gluonish")


class DiskCache:
    """Byte strings by key, in a folder of their own that holds at most ``limit`` bytes.

    ``setting`` names an environment variable that can give another limit, in megabytes. The least
    recently used entries make room. No lock is needed: an entry appears whole, by a rename, and a
    process that has opened one can read it to the end whoever deletes it.
    """

    def __init__(self, name: str, limit: int, setting: str = "") -> None:
        self._name, self._default, self._setting = name, limit, setting
        self._limit  # noqa: B018  # a bad setting is refused at once

    @property
    def _limit(self) -> int:
        if not (given := os.environ.get(self._setting, "").strip()):
            return self._default
        if not given.isdecimal():
            raise MXNetValueError(f"{self._setting} must be a whole number.", got=repr(given))
        return int(given) << 20

    @property
    def _slack(self) -> int:
        """How much is stored between two looks at the whole folder."""
        return self._limit // 8

    @property
    def is_on(self) -> bool:
        return self._limit > 0 and root() is not None

    def load(self, key: str) -> bytes | None:
        """What was stored under ``key``, if it is there and whole."""
        with (
            contextlib.suppress(OSError),
            self._folder() as folder,
            _open(folder, key + _SUFFIX, "rb") as file,
        ):
            status = _check_private(file.fileno(), key)
            if stat.S_ISREG(status.st_mode) and status.st_size <= self._limit:
                digest, contents = file.read(_DIGEST_BYTES), file.read()
                if digest == _digest(key, contents):
                    with contextlib.suppress(OSError):
                        os.utime(file.fileno())
                    return contents
        return None

    def store(self, key: str, contents: bytes) -> None:
        """Keep ``contents`` under ``key``, if that can be done."""
        if (room := _room(_DIGEST_BYTES + len(contents))) > self._limit - self._slack:
            return
        with contextlib.suppress(OSError), self._folder() as folder:
            partial = uuid.uuid4().hex + _SUFFIX
            try:
                with _open(folder, partial, "xb") as file:
                    file.write(_digest(key, contents) + contents)
                os.replace(partial, key + _SUFFIX, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                _remove(folder, partial)
            with _open(folder, _TALLY, "ab") as tally:
                tally.write(bytes(room // _BLOCK))
                if tally.tell() * _BLOCK > self._slack:
                    tally.truncate(0)
                    self._prune(folder)

    def describe(self) -> str:
        """Where it is and what it holds, or why it is not used."""
        try:
            with self._folder() as folder:
                sizes = [size for _, size, _ in _entries(folder)]
                remark = "" if os.access(".", os.W_OK, dir_fd=folder) else ", read-only"
        except OSError as error:
            return f"not used: {error}"
        held = f"{len(sizes)} files, {sum(sizes) / 2**20:.1f} of {self._limit >> 20} MB"
        return f"{root()}/{self._name}, {held}{remark}"

    @contextlib.contextmanager
    def _folder(self) -> Iterator[int]:
        """A descriptor, so that nobody can put another folder in its place after the check."""
        if (top := root()) is None:
            raise OSError("GLUONISH_CACHE turns it off")
        if not self._limit:
            raise OSError(f"{self._setting} leaves it no room")
        if os.name != "posix":
            raise OSError("this system cannot show that a folder is private")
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
        room = self._limit - self._slack
        for _, size, name in sorted(_entries(folder), reverse=True):
            if (room := room - size) < 0:
                _remove(folder, name)


def _entries(folder: int) -> Iterator[tuple[int, int, str]]:
    """When each was last used, the room that it takes, and its name."""
    for name in os.listdir(folder):
        if name.endswith(_SUFFIX):
            with contextlib.suppress(FileNotFoundError):  # another process has pruned it
                status = os.lstat(name, dir_fd=folder)
                yield status.st_mtime_ns, _room(status.st_size), name


def _room(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _open(folder: int, name: str, mode: str) -> IO[bytes]:
    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)

    return open(name, mode, opener=opener)


def _remove(folder: int, name: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(name, dir_fd=folder)


def _check_private(file: int | Path, name: object) -> os.stat_result:
    status = os.stat(file)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"other users can write to {name}")
    return status


def _digest(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()
