"""The geometry of a kernel that slides over an image whose channels come last."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Slide(NamedTuple):
    """How a kernel slides along one axis of ``size``, padded ``before`` and ``after``."""

    size: int
    kernel: int
    stride: int = 1
    dilate: int = 1
    before: int = 0
    after: int = 0

    @property
    def padded(self) -> int:
        """The size with its padding."""
        return self.before + self.size + self.after

    @property
    def count(self) -> int:  # type: ignore[override]
        """The number of windows."""
        size, kernel, stride, dilate, before, after = self
        return (before + size + after - dilate * (kernel - 1) - 1) // stride + 1


class Window(tuple[Slide, ...]):
    """A kernel that slides over the axes between an image's first and its last."""

    __slots__ = ()

    @classmethod
    def over(
        cls,
        size: Sequence[int],
        kernel: Sequence[int],
        stride: Sequence[int],
        dilate: Sequence[int],
        pad: Iterable[Sequence[int]],
    ) -> Window:
        axes = zip(size, kernel, stride, dilate, pad, strict=True)
        return cls(Slide(n, k, s, d, *edges) for n, k, s, d, edges in axes)

    @property
    def size(self) -> tuple[int, ...]:
        return tuple([axis.size for axis in self])

    @property
    def kernel(self) -> tuple[int, ...]:
        return tuple([axis.kernel for axis in self])

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple([axis.count for axis in self])

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [(axis.before, axis.after) for axis in self]

    @property
    def area(self) -> int:
        """The number of positions in the kernel."""
        return math.prod(self.kernel)
