"""The flat label of an image with boxes.

It has the length of its header, the width of an object, the rest of the header, and the objects:
class, left, top, right, bottom and perhaps more.
"""

from __future__ import annotations

import numpy as np

from gluonish._core.base.errors import MXNetValueError


def split(label: np.ndarray, place: str) -> tuple[np.ndarray, np.ndarray]:
    """The header, and a row for each object. ``place`` names the image in a message."""
    flat = np.ravel(label).astype(np.float32)
    header, width = flat[:2].astype(int) if len(flat) >= 2 else (0, 0)
    if not 2 <= header <= len(flat) or width < 5 or (len(flat) - header) % width:
        raise MXNetValueError(
            f"{place} has a bad label.",
            expected="the header's length (2 or more), an object's width (5 or more), objects",
            got=f"{len(flat)} number(s) that begin with {flat[:2].tolist()}",
        )
    return flat[:header], flat[header:].reshape(-1, width)


def with_area(objects: np.ndarray) -> np.ndarray:
    """The objects whose left and top are less than their right and bottom."""
    return objects[(objects[:, 1:3] < objects[:, 3:5]).all(axis=1)]  # type: ignore[no-any-return]
