"""Published text files, which MXNet downloaded in zip archives and users now put in place."""

from __future__ import annotations

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._formats import text
from gluonish.gluon._download import download, mirror, repo_file_url


@contextlib.contextmanager
def opened(folder: Path, name: str, archive: str, namespace: str) -> Iterator[Any]:
    """The file ``name`` of a folder, or of the archive in it, open for reading bytes.

    If neither is there, the archive comes from ``namespace`` of the mirror, if one is set.
    """
    for path in (folder / name, folder / archive.removesuffix(".zip").removesuffix("-v1") / name):
        if path.is_file():
            with text.open_binary(path) as file:
                yield file
            return
    if not (path := folder / archive).is_file():
        if not mirror():
            raise text.MissingFileError(
                f"{name} is not in {folder}, and MXNet's server is no longer kept up.",
                fix=f"put {name} or {archive} in {folder}, or set MXNET_GLUON_REPO to a mirror",
            )
        download(repo_file_url(namespace, archive), path, retries=2)
    try:
        with zipfile.ZipFile(path) as packed:
            members = [x for x in packed.namelist() if PurePosixPath(x).name == name]
            if not members:
                raise zipfile.BadZipFile(f"it has no {name}")
            with packed.open(members[0]) as member:
                yield member
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise MXNetError(
            f"{path} is damaged.", got=error, fix="delete the file and get it again"
        ) from None
