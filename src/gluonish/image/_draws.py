"""Random boxes and orders, drawn from Python's generator in the sequence in which MXNet draws them.

A box is (left, top, width, height), and a size is (width, height).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gluonish._core.runtime import rng
from gluonish._core.runtime.global_rng import LikePython

Box = tuple[int, int, int, int]
_ALMOST_HALF = 0.4999999


def is_mxnets(random: Any) -> bool:
    """Whether a result of ``python_generator`` can give MXNet's very numbers."""
    return not isinstance(random, LikePython)


def shuffled(last: Sequence[int], count: int, random: Any) -> list[int]:
    """A new order of ``count`` things. MXNet shuffles the ``last``, which no checkpoint holds."""
    goes_on = is_mxnets(random) and len(last) == count and not rng.is_saved()
    random.shuffle(order := list(last if goes_on else range(count)))
    return order


def placed(limit: Sequence[int], sides: Sequence[int], random: Any) -> Box:
    """A box of these sides, anywhere within ``limit``."""
    return random.randint(0, limit[0] - sides[0]), random.randint(0, limit[1] - sides[1]), *sides  # type: ignore[return-value]


def sized_box(limit: Sequence[int], area: Any, ratio: Any, random: Any) -> Box | None:
    """One try at a box with a share of ``limit``'s area and an aspect ratio in these ranges."""
    pixels = random.uniform(*area) * math.prod(limit)
    aspect = math.exp(random.uniform(*map(math.log, ratio)))
    width, height = (max(round(math.sqrt(pixels * k)), 1) for k in (aspect, 1 / aspect))
    fits = width <= limit[0] and height <= limit[1]
    return placed(limit, (width, height), random) if fits else None


def window(size: Sequence[int], area: Any, ratio: float, inside: bool, random: Any) -> Box | None:
    """One try at a box that lies ``inside`` an image, or else around it, with a share of its area."""
    columns, rows = size
    least, most = (share * columns * rows for share in area)
    low, high = (round(math.sqrt(pixels / ratio)) for pixels in (least, most))
    as_wide = int((columns + _ALMOST_HALF) / ratio)
    if inside:
        high = min(high, as_wide, rows)
    else:
        low = max(as_wide if round(low * ratio) < columns else low, rows)
    height = random.randint(low, high) if low < high else high
    if inside:  # rounding may have taken the area out of its range
        height += height * round(height * ratio) < least
        height -= height * round(height * ratio) > most
    width = round(height * ratio)
    if inside and not (least <= width * height <= most and 0 < width <= columns and height <= rows):
        return None
    if not inside and min(width - columns, height - rows) < 2:
        return None
    top, left = random.randint(0, abs(rows - height)), random.randint(0, abs(columns - width))
    return (left, top, width, height) if inside else (-left, -top, width, height)
