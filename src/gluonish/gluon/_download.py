"""Fetching files: atomic, checked and retried; and unpacking archives inside their folder."""

from __future__ import annotations

import hashlib
import http.client
import os
import shutil
import ssl
import tarfile
import time
import urllib.error
import urllib.parse
import urllib.request
import warnings
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from gluonish._core.errors import MXNetAssertionError, MXNetError, MXNetValueError
from gluonish._core.files import PathLike, atomic_write

_DEFAULT_REPO = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_SILENCE_SECONDS = 30
_FIRST_PAUSE_SECONDS = 0.25
_MAX_MEMBER_BYTES = 1 << 30


class DownloadError(MXNetError, OSError):
    """A file could not be fetched."""


def repo_url() -> str:
    """The base address of datasets, which ``MXNET_GLUON_REPO`` overrides."""
    return (os.environ.get("MXNET_GLUON_REPO", "").strip() or _DEFAULT_REPO).rstrip("/") + "/"


def repo_file_url(namespace: str, filename: str) -> str:
    """The address of one file under the base address."""
    return f"{repo_url()}{namespace}/{filename}"


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    """Whether the file's SHA-1 digest is ``sha1_hash``, in hexadecimal."""
    with Path(filename).expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest() == sha1_hash.lower()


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
        path: a file, or a folder to put it in; by default the current folder.
        overwrite: fetch it even if it is there.
        sha1_hash: its digest. A file that is there with another one is fetched again.
        retries: how many more attempts to make after a failure that may pass.
        verify_ssl: check the server's certificate.
    """
    if retries < 0:
        raise MXNetAssertionError("bad retries.", expected="0 or more", got=retries)
    if urllib.parse.urlsplit(url).scheme not in ("http", "https", "file"):
        raise MXNetValueError("bad address.", expected="an http, https or file URL", got=repr(url))
    target = _target(url, path)
    there = os.path.exists(target)
    if there and not overwrite and (not sha1_hash or check_sha1(target, sha1_hash)):
        return target
    if not verify_ssl:
        warnings.warn(f"the certificate of {url} is not being checked", stacklevel=2)
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    attempt = 0
    while True:
        try:
            with atomic_write(target) as file:
                _fetch(url, file, sha1_hash, verify_ssl)
            return target
        except _Failed as failure:
            if attempt == retries or not failure.may_pass:
                raise DownloadError(
                    f"could not download {url} in {attempt + 1} attempt(s).",
                    got=failure,
                    fix=f"check the address and the network, or put the file at {target} yourself",
                ) from None
        time.sleep(_FIRST_PAUSE_SECONDS * 2 ** min(attempt, 3))
        attempt += 1


def _target(url: str, path: PathLike | None) -> str:
    given = "" if path is None else os.path.expanduser(path)
    if given and not os.path.isdir(given) and not given.endswith(("/", os.sep)):
        return given
    name = urllib.parse.urlsplit(url).path.rpartition("/")[2]
    if name in ("", ".", "..") or os.path.basename(name) != name:
        raise MXNetAssertionError("the address names no file.", got=url, fix="pass path=")
    return os.path.join(given, name)


class _Failed(Exception):
    """One attempt's failure, as opposed to a failure to write the file."""

    def __init__(self, reason: object, may_pass: bool = True) -> None:
        super().__init__(reason)
        self.may_pass = may_pass

    @classmethod
    def of(cls, error: Exception) -> _Failed:
        if isinstance(error, urllib.error.HTTPError):
            error.close()
            return cls(error, may_pass=error.code >= 500 or error.code in (408, 429))
        reason = getattr(error, "reason", error)
        return cls(reason, not isinstance(reason, ssl.SSLCertVerificationError | FileNotFoundError))


def _fetch(url: str, file: BinaryIO, sha1_hash: str | None, verify_ssl: bool) -> None:
    from tqdm.auto import tqdm

    context = None
    if not verify_ssl:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    request = urllib.request.Request(url, headers={"User-Agent": "gluonish"})
    try:
        response = urllib.request.urlopen(request, timeout=_SILENCE_SECONDS, context=context)
    except (OSError, http.client.HTTPException) as error:
        raise _Failed.of(error) from None
    declared = response.headers.get("Content-Length", "")
    total = int(declared) if declared.isdecimal() else None
    digest, name = hashlib.sha1(), url.rpartition("/")[2][:40]
    with response, tqdm(desc=name, total=total, unit="B", unit_scale=True, disable=None) as bar:
        while True:
            try:
                piece = response.read(1 << 16)
            except (OSError, http.client.HTTPException) as error:
                raise _Failed.of(error) from None
            if not piece:
                break
            file.write(piece)
            digest.update(piece)
            bar.update(len(piece))
    if total is not None and file.tell() != total:
        raise _Failed(f"{file.tell()} of {total} bytes")
    if sha1_hash and digest.hexdigest() != sha1_hash.lower():
        raise _Failed(f"a file whose SHA-1 is {digest.hexdigest()}, not {sha1_hash}")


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
                if member.size > _MAX_MEMBER_BYTES:
                    raise tarfile.TarError(f"{name} is larger than 1 GiB")
                source = tar.extractfile(member)
                assert source is not None
                with atomic_write(folder / name) as file:
                    shutil.copyfileobj(source, file)
    except (tarfile.TarError, EOFError) as error:
        raise MXNetError(
            f"{archive} is damaged.", got=error, fix="delete the file and get it again"
        ) from None
