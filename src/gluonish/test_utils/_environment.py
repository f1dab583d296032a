"""Devices, environment variables and data that tests and tutorials ask for."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as onp

from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.base.files import PathLike
from gluonish._core.base.state import thread
from gluonish._core.runtime.device import Device, current_device, num_gpus, resolve
from gluonish.gluon import utils
from gluonish.gluon.data.vision import MNIST
from gluonish.io import NDArrayIter
from gluonish.util import getenv, setenv, use_np

__all__ = [
    "default_context",
    "default_device",
    "download",
    "environment",
    "get_mnist",
    "get_mnist_iterator",
    "list_gpus",
    "set_default_context",
    "set_default_device",
    "use_np",
]


def default_device() -> Device:
    """The device that new arrays go to."""
    return current_device()


def set_default_device(device: Device) -> None:
    """Make ``device`` this thread's default, until the end of any open ``with device:`` block."""
    thread.state.devices[-1:] = [resolve(device)]


def default_context() -> Device:
    """The 1.x name of ``default_device``."""
    return default_device()


def set_default_context(ctx: Device) -> None:
    """The 1.x name of ``set_default_device``."""
    set_default_device(ctx)


def list_gpus() -> range:
    """The ids of this process's GPUs."""
    return range(num_gpus())


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """A ``with`` block under ``(name, value)``, or a dict of them. None unsets a variable."""
    if len(args) != 2 and not (len(args) == 1 and isinstance(args[0], Mapping)):
        raise MXNetTypeError("expected a name and a value, or one dict.", got=args)
    wanted = dict([args] if len(args) == 2 else args[0])
    before = {name: getenv(name) for name in wanted}
    try:
        for name, value in wanted.items():
            setenv(name, value)
        yield
    finally:
        for name, value in before.items():
            setenv(name, value)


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
