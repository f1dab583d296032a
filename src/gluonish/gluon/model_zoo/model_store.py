"""MXNet's own weight files, from a user's folder or from the mirror in ``MXNET_GLUON_REPO``."""

from __future__ import annotations

import glob
import hashlib
import shutil
import tempfile
import warnings
import zipfile
import zlib
from pathlib import Path

from gluonish._core.base.errors import MXNetValueError, users_stack_level
from gluonish._core.base.files import PathLike, atomic_write, data_dir
from gluonish._core.base.pickling import tagged
from gluonish.gluon import _download

__all__ = ["get_model_file", "purge"]

apache_repo_url = _download._DEFAULT_REPO

# How the SHA-1 of each file that MXNet published begins, which is part of the file's name.
_model_sha1 = {
    "alexnet": "44335d1f",
    "densenet121": "f27dbf2d",
    "densenet161": "b6c8a957",
    "densenet169": "2603f878",
    "densenet201": "1cdbc116",
    "inceptionv3": "ed47ec45",
    "mobilenet0.25": "9f83e440",
    "mobilenet0.5": "8e9d539c",
    "mobilenet0.75": "529b2c7f",
    "mobilenet1.0": "6b8c5106",
    "mobilenetv2_0.25": "ae8f9392",
    "mobilenetv2_0.5": "aabd26cd",
    "mobilenetv2_0.75": "e2be7b72",
    "mobilenetv2_1.0": "36da4ff1",
    "resnet101_v1": "d988c13d",
    "resnet101_v2": "18e93e4f",
    "resnet152_v1": "671c637a",
    "resnet152_v2": "f2695542",
    "resnet18_v1": "a0666292",
    "resnet18_v2": "a81db45f",
    "resnet34_v1": "48216ba9",
    "resnet34_v2": "9d6b80bb",
    "resnet50_v1": "0aee57f9",
    "resnet50_v2": "ecdde353",
    "squeezenet1.0": "264ba497",
    "squeezenet1.1": "33ba0f93",
    "vgg11": "dd221b16",
    "vgg11_bn": "ee79a809",
    "vgg13": "6bc5de58",
    "vgg13_bn": "7d97a06c",
    "vgg16": "e660d456",
    "vgg16_bn": "7f01cf05",
    "vgg19": "ad2f660d",
    "vgg19_bn": "f360b758",
}


@tagged("gluonish.gluon.model_zoo.model_store:no weights error")
class _NoWeightsError(MXNetValueError, FileNotFoundError):
    """There is no weight file for a model."""


def _folder(root: PathLike | None) -> Path:
    return data_dir() / "models" if root is None else Path(root).expanduser()


def short_hash(name: str) -> str:
    """The eight characters after the model's name in the name of MXNet's file."""
    if name not in _model_sha1:
        raise MXNetValueError(f"MXNet published no weights for {name}.")
    return _model_sha1[name][:8]


def get_model_file(name: str, root: PathLike | None = None) -> str:
    """The path of ``<name>-<hash>.params``, whose SHA-1 is checked, or else of ``<name>.params``.

    If ``MXNET_GLUON_REPO`` is set, a file that is missing or damaged is downloaded from there.

    Args:
        name: the model's name, such as ``"resnet50_v1"``.
        root: the folder to look in; by default ``models`` under ``MXNET_HOME``.
    """
    folder = _folder(root)
    published = folder / f"{name}-{short_hash(name) if name in _model_sha1 else '<hash>'}.params"
    own = folder / f"{name}.params"
    can_fetch = name in _model_sha1 and bool(_download.mirror())
    others = [] if can_fetch else folder.glob(f"{glob.escape(name)}-{'[0-9a-f]' * 8}.params")
    path = next(filter(Path.is_file, (published, *sorted(others), own)), None)
    if path and (path == own or (digest := _download.sha1_of(path)).startswith(path.stem[-8:])):
        return str(path)
    if can_fetch:
        if path:
            warnings.warn(
                f"{path} is damaged, so it is fetched again", stacklevel=users_stack_level()
            )
        _fetch(published, _model_sha1[name])
        return str(published)
    if path:
        raise MXNetValueError(
            f"{path} is damaged, or is not the file that its name says.",
            expected=f"a SHA-1 that begins with {path.stem[-8:]}",
            got=digest,
            fix=f"copy it again or, if these are weights of your own, rename it to {own.name}",
        )
    raise _NoWeightsError(
        f"there are no pretrained weights for {name}.",
        expected=published,
        fix="copy MXNet's file there from a machine that has it, pass root=, or set MXNET_GLUON_REPO "
        "to a mirror; resnet18_v1 and resnet34_v1 need no file",
    )


def _fetch(path: Path, sha1_start: str) -> None:
    """Take a weight file from its zip archive on the mirror."""
    url = _download.repo_file_url("gluon/models", f"{path.stem}.zip")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as fetched:
        _download.fetch(url, fetched, path)
        try:
            with zipfile.ZipFile(fetched) as archive, archive.open(path.name) as member:
                if archive.getinfo(path.name).file_size > _download.MAX_MEMBER_BYTES:
                    raise zipfile.BadZipFile("a file of over 1 GiB")
                digest = hashlib.file_digest(member, "sha1").hexdigest()  # type: ignore[call-overload]
                if not digest.startswith(sha1_start):
                    raise zipfile.BadZipFile(f"a file whose SHA-1 is {digest}")
                member.seek(0)
                with atomic_write(path) as file:
                    shutil.copyfileobj(member, file)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
            raise MXNetValueError(
                f"{_download.shown(url)} does not hold MXNet's {path.name}.",
                got=error,
                fix="check the mirror in MXNET_GLUON_REPO",
            ) from None


def purge(root: PathLike | None = None) -> None:
    """Delete the weight files in ``root``, by default ``models`` under ``MXNET_HOME``."""
    for path in _folder(root).glob("*.params"):
        path.unlink()
