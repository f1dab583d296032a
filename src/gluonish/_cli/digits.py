"""The UCI handwritten digits that the demo trains on; ``data/README.md`` gives the credit."""

from __future__ import annotations

import gzip
from importlib import resources

import numpy as np


def load() -> tuple[np.ndarray, np.ndarray]:
    """1,797 images of shape (1, 8, 8) with float32 pixels from 0 to 1, and their int32 labels."""
    packed = resources.files(__package__).joinpath("data/digits.csv.gz").read_bytes()
    table = np.loadtxt(gzip.decompress(packed).splitlines(), np.int32, delimiter=",")
    return (table[:, :64] / 16).astype(np.float32).reshape(-1, 1, 8, 8), table[:, 64]
