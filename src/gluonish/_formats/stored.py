"""Arrays as they come out of a file, whatever its format."""

from __future__ import annotations

import io
from typing import IO, NamedTuple

import numpy as np


class FormatError(Exception):
    """Why some bytes cannot be read. The caller adds which file they came from."""


def size_of(file: IO[bytes]) -> int:
    """A file's length. It is left at its start."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size


class Sparse(NamedTuple):
    """A ``"csr"`` or ``"row_sparse"`` array; only the first has ``indptr``."""

    stype: str
    shape: tuple[int, ...]
    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray | None = None

    def checked(self) -> Sparse:
        """Itself, if its parts fit together."""
        shape, indices, indptr = self.shape, self.indices, self.indptr
        if indptr is None:
            fits = bool(shape) and self.data.shape == (indices.size, *shape[1:])
        else:
            fits = (
                len(shape) == 2
                and self.data.shape == indices.shape
                and indptr.dtype.kind in "iu"
                and indptr.shape == (shape[0] + 1,)
                and (indptr[0], indptr[-1]) == (0, indices.size)
                and bool((indptr[1:] >= indptr[:-1]).all())
            )
        fits = fits and indices.ndim == 1 and indices.dtype.kind in "iu" and min(shape) >= 0
        if not fits or ((indices < 0) | (indices >= shape[0 if indptr is None else 1])).any():
            raise FormatError(f"the parts of a {self.stype} array of shape {shape} do not fit")
        return self


# None is MXNet's null array.
Stored = np.ndarray | Sparse | None
Contents = list[Stored] | dict[str, Stored]
