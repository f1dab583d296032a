"""MXNet's own weight files, where a user has them. They are never downloaded."""

from __future__ import annotations

import glob
from pathlib import Path

from gluonish._core.errors import MXNetValueError
from gluonish._core.files import PathLike, data_dir

__all__ = ["get_model_file", "purge"]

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
    """The path of ``<name>-<hash>.params``, or else of ``<name>.params``.

    Args:
        root: the folder to look in; by default ``models`` under ``MXNET_HOME``.
    """
    folder = _folder(root)
    published = folder / f"{name}-{short_hash(name) if name in _model_sha1 else '<hash>'}.params"
    others = sorted(folder.glob(f"{glob.escape(name)}-{'[0-9a-f]' * 8}.params"))
    for path in (published, *others, folder / f"{name}.params"):
        if path.is_file():
            return str(path)
    raise _NoWeightsError(
        f"there are no pretrained weights for {name}.",
        expected=published,
        fix="copy MXNet's file there from a machine that has it, or pass root=; resnet18_v1 and "
        "resnet34_v1 need no file",
    )


def purge(root: PathLike | None = None) -> None:
    """Delete the weight files in ``root``, by default ``models`` under ``MXNET_HOME``."""
    for path in _folder(root).glob("*.params"):
        path.unlink()
