"""Fetching files: atomic, checked and retried; and unpacking archives inside their folder."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import shutil
import tarfile
import time
import urllib.parse
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from gluonish._core.base.errors import MXNetAssertionError, MXNetError, MXNetValueError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.base.pickling import tagged

_DEFAULT_REPO = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_SILENCE_SECONDS = 30
_FIRST_PAUSE_SECONDS = 0.25
MAX_MEMBER_BYTES = 1 << 30
# A user and a password, even one with a slash that should have been escaped.
_CREDENTIALS = re.compile(r"(^|(?<=//))(?![a-zA-Z]+://)([^/:]*:(?!\d+/).*|[^/]*)@")


@tagged("gluonish.gluon.utils:download error")
class DownloadError(MXNetError, OSError):
    """A file could not be fetched."""


@tagged("gluonish.gluon.utils:not on server error")
class _NotOnServerError(DownloadError, FileNotFoundError):
    """The server has no such file."""


def mirror() -> str:
    """The address in ``MXNET_GLUON_REPO``, or nothing."""
    return os.environ.get("MXNET_GLUON_REPO", "").strip()


def repo_url() -> str:
    """The base address of datasets and models: the mirror, or else MXNet's own."""
    return (mirror() or _DEFAULT_REPO).rstrip("/") + "/"


def repo_file_url(namespace: str, filename: str) -> str:
    """The address of one file under the base address."""
    return f"{repo_url()}{namespace}/{filename}"


def shown(url: str) -> str:
    """An address without its user and password, for a message."""
    return _CREDENTIALS.sub("***@", url, count=1)


def sha1_of(filename: PathLike) -> str:
    """A file's SHA-1 digest, in hexadecimal."""
    with Path(filename).expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    """Whether the file's SHA-1 digest is ``sha1_hash``, in hexadecimal."""
    return sha1_of(filename) == sha1_hash.lower()


def download(
    url: str,
    path: PathLike | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch ``url`` unless the file is there already, and return the file's path.

    The file appears only once it is whole and checked.

    Args:
        url: an http or https address, which may hold a user and a password.
        path: a file, or a folder to put it in; by default the current folder. In a folder, the file's
            name is all that follows the address's last slash.
        overwrite: fetch it even if it is there.
        sha1_hash: its digest. A file that is there with another one is fetched again.
        retries: how many more attempts to make after a failure that may pass.
        verify_ssl: check the server's certificate.
    """
    if retries < 0:
        raise MXNetAssertionError("bad retries.", expected="0 or more", got=retries)
    target = _target(url, path)
    there = os.path.exists(target)
    if not there or overwrite or (sha1_hash and not check_sha1(target, sha1_hash)):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as file:
            fetch(url, file, target, sha1_hash, retries, verify_ssl)
    return target


def _target(url: str, path: PathLike | None) -> str:
    given = "" if path is None else os.path.expanduser(path)
    if given and not os.path.isdir(given) and not given.endswith(("/", os.sep)):
        return given
    name = url.rpartition("/")[2]  # with any query, which may be all that tells two files apart
    if name in ("", ".", "..", urllib.parse.urlsplit(url).netloc) or os.path.basename(name) != name:
        raise MXNetAssertionError("the address names no file.", got=shown(url), fix="pass path=")
    return os.path.join(given, name)


def fetch(
    url: str,
    file: BinaryIO,
    target: PathLike,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> None:
    """Write the contents of ``url`` into an empty file. ``target`` names it in messages."""
    import requests

    for attempt in itertools.count(1):
        status = 200
        try:
            with requests.get(
                url, stream=True, verify=verify_ssl, timeout=_SILENCE_SECONDS
            ) as reply:
                if (status := reply.status_code) != 200:
                    problem = f"the status {status} {reply.reason}"
                elif (digest := _receive(reply, file, target)) != (sha1_hash or digest).lower():
                    problem = f"a file whose SHA-1 is {digest}, not {sha1_hash}"
                else:
                    return
        except ValueError as error:  # whose message would repeat the password
            raise MXNetValueError(
                f"bad address ({type(error).__name__}).",
                expected="an http or https URL",
                got=shown(url),
            ) from None
        except requests.RequestException as error:
            problem = str(error)
        if attempt > retries or (400 <= status < 500 and status not in (408, 429)):
            raise (_NotOnServerError if status == 404 else DownloadError)(
                f"could not download {shown(url)} in {attempt} attempt(s).",
                got=problem,
                fix=f"check the address and the network, or put the file at {target} yourself",
            )
        file.truncate(file.seek(0))
        time.sleep(_FIRST_PAUSE_SECONDS * 2 ** min(attempt - 1, 3))


def _receive(reply: Any, file: BinaryIO, target: PathLike) -> str:
    """Write a reply's decoded body, and return its SHA-1 digest."""
    from tqdm.auto import tqdm

    digest, name = hashlib.sha1(), os.path.basename(target)[:40]
    total = reply.raw.length_remaining
    with tqdm(desc=name, total=total, unit="B", unit_scale=True, disable=None) as bar:
        for piece in reply.iter_content(1 << 16):
            file.write(piece)
            digest.update(piece)
            bar.update(reply.raw.tell() - bar.n if total else len(piece))
    return digest.hexdigest()


def unpack(archive: Path, names: Collection[str], folder: Path) -> None:
    """Copy the plain files of a tar archive that have these base names into ``folder``.

    No path from the archive is used, so nothing can land outside the folder.
    """
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                name = PurePosixPath(member.name).name
                if name not in names or not member.isfile():
                    continue
                if member.size > MAX_MEMBER_BYTES:
                    raise tarfile.TarError(f"{name} is larger than 1 GiB")
                source = tar.extractfile(member)
                assert source is not None
                with atomic_write(folder / name) as file:
                    shutil.copyfileobj(source, file)
    except (tarfile.TarError, EOFError) as error:
        raise MXNetError(
            f"{archive} is damaged.", got=error, fix="delete the file and get it again"
        ) from None
