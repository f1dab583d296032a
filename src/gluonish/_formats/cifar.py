"""The binary version of CIFAR-10 and CIFAR-100. The pickled version is never read."""

from __future__ import annotations

import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.files import PathLike

_PIXELS = 3 * 32 * 32


def read(path: PathLike, labels: int) -> tuple[np.ndarray, np.ndarray]:
    """The images (count, 32, 32, 3) of a file, and the ``labels`` bytes that precede each."""
    data = np.fromfile(path, np.uint8)
    if not data.size or data.size % (labels + _PIXELS):
        raise MXNetError(
            f"{path} is damaged, or not CIFAR's binary version.",
            expected=f"a multiple of {labels + _PIXELS} bytes",
            got=data.size,
            fix="delete the file and get it again",
        )
    rows = data.reshape(-1, labels + _PIXELS)
    return rows[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, :labels]
