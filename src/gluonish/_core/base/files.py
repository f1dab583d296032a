"""Files on disk: where gluonish keeps its own, and writing any so that none is left half done."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import platform
import re
import secrets
import shutil
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

PathLike = str | os.PathLike[str]

_PARTIAL_NAME = re.compile(r"\..+\.(?P<host>[0-9a-f]{8})?[0-9a-f]{8}\.part")
_IDLE_SECONDS = 600
_NAMES_PER_SAVE = 1000  # how many a save may spend on listing its folder, on average
_saves_before_listing: dict[Path, int] = {}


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
    """Open a file whose contents reach ``path`` only once the ``with`` block has ended without error.

    As with ``open``, an existing file's own permissions decide, and it keeps its owner and links.
    """
    name = os.fsdecode(path)
    given = Path(name).expanduser()
    if given.exists() and not given.is_file():  # a device or a pipe is written to, not replaced
        with given.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(given))
    with contextlib.ExitStack() as cleanup:
        with _naming(name):
            staged, partial = _stage(target, cleanup)
        with io.BufferedWriter(raw := _Partial(os.dup(staged.fileno()), "wb")) as file:
            try:
                yield file
                file.flush()
            except OSError as error:
                if error is not raw.failure:
                    raise
            with _naming(name):
                if raw.failure is not None:
                    raw.close()  # or the buffer would be tried again
                    raise raw.failure
                os.fsync(file.fileno())
        with _naming(name):
            if partial is None or not _renamed(staged, partial, target):
                _overwrite(target, staged)


def _stage(target: Path, cleanup: contextlib.ExitStack) -> tuple[BinaryIO, Path | None]:
    """A file for the new contents, and its path if it is fit to take the target's place."""
    try:
        os.close(os.open(target, os.O_WRONLY))  # a rename would not ask for this permission
        old = target.stat()
    except FileNotFoundError:
        old = None
    _clear_abandoned(target.parent)
    try:
        staged, partial = _claim(target, cleanup)
    except OSError as error:
        if old is None or error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        return cleanup.enter_context(tempfile.TemporaryFile(buffering=0)), None
    if old is None:
        return staged, partial
    try:
        shutil.copystat(target, partial)  # with access lists
        os.utime(partial)
        if (new := partial.stat()).st_uid != old.st_uid or new.st_gid != old.st_gid:
            os.chown(partial, old.st_uid, old.st_gid)
    except OSError:  # it is another user's file, say
        return staged, None
    return staged, partial if old.st_nlink <= 1 else None


def _claim(target: Path, cleanup: contextlib.ExitStack) -> tuple[BinaryIO, Path]:
    """A new hidden file beside the target, locked to show that its writer is alive."""
    while True:
        partial = target.with_name(f".{target.name[:40]}.{_host()}{secrets.token_hex(4)}.part")
        staged = partial.open("x+b", buffering=0)
        cleanup.callback(partial.unlink, missing_ok=True)
        cleanup.enter_context(staged)
        with contextlib.suppress(OSError):  # where nothing can be locked, nothing is cleared
            _lock(staged, to_write=True)
        if partial.exists():  # another save may have cleared it before it was locked
            return staged, partial


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(platform.node())):08x}"


def _lock(file: BinaryIO, *, to_write: bool) -> None:
    if sys.platform != "win32":  # which deletes no open file anyway
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX if to_write else fcntl.LOCK_SH | fcntl.LOCK_NB)


def _clear_abandoned(folder: Path) -> None:
    """Delete the partial files that killed saves have left, as far as that is permitted."""
    names: list[str] = []
    if not (wait := _saves_before_listing.pop(folder, 0)):
        with contextlib.suppress(OSError):
            names = os.listdir(folder)
    if wait := max(wait - 1, len(names) // _NAMES_PER_SAVE):
        _saves_before_listing[folder] = wait
    for found in filter(None, map(_PARTIAL_NAME.fullmatch, names)):
        with contextlib.suppress(OSError):
            status = (partial := folder / found[0]).lstat()
            # Some shared file systems do not show one host's locks to another.
            is_idle = time.time() - status.st_mtime > _IDLE_SECONDS
            if stat.S_ISREG(status.st_mode) and (found["host"] == _host() or is_idle):
                with partial.open("rb") as file:
                    _lock(file, to_write=False)
                    partial.unlink()


def _renamed(staged: BinaryIO, partial: Path, target: Path) -> bool:
    """Put the new file in the target's place, unless the target is mounted there by itself."""
    if sys.platform == "win32":
        staged.close()
    try:
        partial.replace(target)
    except OSError as error:
        if error.errno in (errno.EBUSY, errno.EXDEV):
            return False
        raise
    return True


def _overwrite(target: Path, staged: BinaryIO) -> None:
    """Copy new contents into a file that cannot be replaced."""
    with open(os.open(target, os.O_WRONLY), "wb", buffering=0) as raw:
        old_size = raw.seek(0, os.SEEK_END)
        # First only what goes past the old end, so that a full disk leaves the old file whole. Then
        # everything from empty, so that a kill leaves a cut file and never a mixture that loads.
        for start in (old_size, 0):
            raw.truncate(start)
            staged.seek(raw.seek(start))
            try:
                while piece := staged.read(1 << 20):
                    _write_all(raw, piece)
                os.fsync(raw.fileno())
            except BaseException:
                raw.truncate(start)
                raise


def _write_all(file: io.FileIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


class GrowingFile(io.FileIO):
    """A file that grows by whole pieces.

    It has no buffer, which a killed process would lose and a forked one would write again.
    """

    def __init__(self, path: PathLike) -> None:
        super().__init__(os.path.expanduser(path), "ab")
        self._size = 0

    def cut_to(self, size: int) -> None:
        """Drop everything after ``size`` bytes, unless this is a device or a pipe."""
        if stat.S_ISREG(os.fstat(self.fileno()).st_mode):
            self.truncate(size)
        self._size = size

    def append(self, piece: bytes) -> int:
        """Add all of ``piece``, or none if the disk is full, and return its length."""
        try:
            _write_all(self, piece)
        except OSError:
            self.cut_to(self._size)
            with _naming(str(self.name)):
                raise
        self._size += len(piece)
        return len(piece)


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    """Have the system's errors name the user's file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, name) from None
