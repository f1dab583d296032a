"""Datasets and models that tests and examples ask for. Files that are there are never fetched."""

from __future__ import annotations

import bz2
import gzip
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as onp

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._formats.text import MissingFileError
from gluonish.gluon import utils
from gluonish.gluon.data.vision import MNIST
from gluonish.io import DataBatch, DataIter, NDArrayIter

__all__ = [
    "DummyIter",
    "download",
    "download_model",
    "get_bz2_data",
    "get_cifar10",
    "get_mnist",
    "get_mnist_iterator",
    "get_mnist_pkl",
    "get_mnist_ubyte",
    "get_zip_data",
]

_MNIST_FILES = tuple(MNIST._digests)
_CIFAR_FILES = ("cifar/train.rec", "cifar/test.rec", "cifar/train.lst", "cifar/test.lst")


class DummyIter(DataIter):
    """Gives the first batch of ``real_iter`` for ever, to time a model without its loading."""

    def __init__(self, real_iter: Any) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter, self.the_batch = real_iter, next(real_iter)
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label

    def next(self) -> DataBatch:
        """The same batch again."""
        return self.the_batch


def download(
    url: str,
    fname: PathLike | None = None,
    dirname: PathLike | None = None,
    overwrite: bool = False,
    retries: int = 5,
) -> str:
    """Fetch ``url`` to ``dirname/fname``, by default its own name here, and return that path."""
    path = os.path.join(dirname or "", fname or "")
    return utils.download(url, path, overwrite=overwrite, retries=retries)


def get_mnist(path: PathLike = "data") -> dict[str, onp.ndarray]:
    """MNIST from the folder ``path``, downloaded if need be, in NumPy.

    Returns:
        ``train_data`` and ``test_data``, float32 from 0 to 1 of shape (N, 1, 28, 28), and
        ``train_label`` and ``test_label``.
    """
    if path == "data" and all(os.path.exists(f"{name}.gz") for name in _MNIST_FILES):
        path = "."  # where MXNet 1.9 keeps them
    result = {}
    for split in ("train", "test"):
        dataset = MNIST(path, train=split == "train")
        result[f"{split}_data"] = dataset._data.asnumpy().transpose(0, 3, 1, 2) / onp.float32(255)
        result[f"{split}_label"] = dataset._label.astype(onp.int8)
    return result


def get_mnist_iterator(
    batch_size: int,
    input_shape: tuple[int, ...],
    num_parts: int = 1,
    part_index: int = 0,
    path: PathLike = "data",
) -> tuple[Any, Any]:
    """Training and test iterators over part ``part_index`` of MNIST, with images of ``input_shape``."""
    mnist = get_mnist(path)

    def iterator(split: str) -> Any:
        images = onp.array_split(mnist[f"{split}_data"].reshape(-1, *input_shape), num_parts)
        labels = onp.array_split(mnist[f"{split}_label"].astype(onp.float32), num_parts)
        shuffle = split == "train"
        return NDArrayIter(images[part_index], labels[part_index], batch_size, shuffle, "discard")

    return iterator("train"), iterator("test")


def _require(folder: PathLike, names: Sequence[str], archive: str | None = None) -> None:
    """See that ``folder`` has these files, unpacking its zip file ``archive`` if need be."""

    def missing() -> list[str]:
        return [name for name in names if not Path(folder, name).exists()]

    if archive and missing() and Path(folder, archive).exists():
        _unzip(Path(folder, archive), folder)
    if missing():
        raise MissingFileError(
            "the data is not here, and MXNet's servers no longer have it.",
            fix=f"put {', '.join(missing())} in {Path(folder).absolute()}"
            + (f", or {archive} with them in it" if archive else ""),
        )


def _unzip(archive: PathLike, folder: PathLike) -> None:
    """Unpack the files that the folder lacks. None appears before all are whole."""
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        try:
            with zipfile.ZipFile(archive) as file:
                file.extractall(aside, [x for x in file.namelist() if not Path(folder, x).exists()])
        except (zipfile.BadZipFile, zlib.error) as error:
            raise MXNetError(f"{archive} is damaged.", got=error, fix="get it again") from None
        for path in [x for x in Path(aside).rglob("*") if x.is_file()]:
            target = Path(folder, path.relative_to(aside))
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)


def _decompress(opener: Callable[..., Any], source: PathLike, target: PathLike) -> None:
    with opener(source) as packed, atomic_write(target) as file:
        shutil.copyfileobj(packed, file)


def get_mnist_ubyte(path: PathLike = "data") -> None:
    """See that the folder has MNIST's four idx files, from their ``.gz`` or ``mnist.zip`` there."""
    for name in _MNIST_FILES:
        if not Path(path, name).exists() and Path(path, f"{name}.gz").exists():
            _decompress(gzip.open, Path(path, f"{name}.gz"), Path(path, name))
    _require(path, _MNIST_FILES, "mnist.zip")


def get_mnist_pkl() -> None:
    """See that ``data/mnist.pkl.gz`` is there, and otherwise say so."""
    _require("data", ["mnist.pkl.gz"])


def get_cifar10(path: PathLike = "data") -> None:
    """See that the folder's ``cifar`` has the record files and lists, from ``cifar10.zip`` there."""
    _require(path, _CIFAR_FILES, "cifar10.zip")


def get_zip_data(data_dir: PathLike, url: str, data_origin_name: str) -> None:
    """Fetch the zip file at ``url`` and unpack it in ``data_dir``, unless ``data_origin_name`` is there.

    If that names the zip file itself, what is missing of its contents is unpacked.
    """
    origin = Path(data_dir, data_origin_name)
    if not origin.exists():
        _unzip(download(url, dirname=data_dir), data_dir)
    elif origin.suffix == ".zip" and zipfile.is_zipfile(origin):
        _unzip(origin, data_dir)


def get_bz2_data(data_dir: PathLike, data_name: str, url: str, data_origin_name: str) -> None:
    """See that ``data_dir`` has ``data_name``, from the bzip2 file ``data_origin_name`` or ``url``."""
    if not Path(data_dir, data_name).exists():
        _decompress(bz2.open, download(url, data_origin_name, data_dir), Path(data_dir, data_name))


def download_model(
    model_name: str,
    dst_dir: PathLike = "./",
    meta_info: Mapping[str, Mapping[str, str]] | None = None,
) -> tuple[str | None, int]:
    """See that ``dst_dir`` has a model's checkpoint of epoch 0.

    Args:
        meta_info: by model name, the addresses of its ``"symbol"`` and ``"params"``. Without it,
            the files must be there already.

    Returns:
        The prefix and the epoch for ``load_checkpoint``. The prefix is None if ``meta_info`` lacks
        the name.
    """
    files = {"symbol": f"{model_name}-symbol.json", "params": f"{model_name}-0000.params"}
    if meta_info is None:
        _require(dst_dir, list(files.values()))
    elif model_name not in meta_info:
        return None, 0
    else:
        for part, name in files.items():
            download(meta_info[model_name][part], name, dst_dir)
    return os.path.join(dst_dir, model_name), 0
