"""Sliding windows as slices: reading each position of a kernel, and sending values back."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gluonish._ops.nn.windows import Sizes
from gluonish._passes.tuned.storing import stored

NO_TAP = -1


class Axis(NamedTuple):
    """How a kernel slides along one axis of ``size``, padded ``before`` and ``after``."""

    size: int
    kernel: int
    stride: int = 1
    dilate: int = 1
    before: int = 0
    after: int = 0

    @property
    def count(self) -> int:  # type: ignore[override]
        """The number of windows."""
        room = self.before + self.size + self.after - self.dilate * (self.kernel - 1) - 1
        return room // self.stride + 1

    @property
    def span(self) -> int:
        """The distance from the start of the first window to just past that of the last."""
        return (self.count - 1) * self.stride + 1

    def taps(self, padded: Array, axis: int) -> list[Array]:
        """For each position in the kernel, the element there of every window."""
        starts = range(0, self.kernel * self.dilate, self.dilate)
        return [lax.slice_in_dim(padded, i, i + self.span, self.stride, axis) for i in starts]

    def senders(self) -> dict[int, np.ndarray]:
        """Which windows cover the ``stride`` elements at which window ``n`` would begin unpadded.

        For each offset from ``n``, the position in that window of each of the elements.
        """
        found: dict[int, np.ndarray] = {}
        for tap in range(self.kernel):
            whole, phase = divmod(tap * self.dilate - self.before, self.stride)
            found.setdefault(-whole, np.full(self.stride, NO_TAP, np.int32))[phase] = tap
        return found


class Window(tuple[Axis, ...]):
    """A kernel that slides over the axes between an image's first and its last."""

    @classmethod
    def over(
        cls, size: Sizes, kernel: Sizes, stride: Sizes, dilate: Sizes, pad: Iterable[Sizes]
    ) -> Window:
        axes = zip(size, kernel, stride, dilate, pad, strict=True)
        return cls(Axis(n, k, s, d, *edges) for n, k, s, d, edges in axes)

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self)

    @property
    def kernel(self) -> tuple[int, ...]:
        return tuple(axis.kernel for axis in self)

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(axis.count for axis in self)

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [(axis.before, axis.after) for axis in self]

    @property
    def area(self) -> int:
        """The number of positions in the kernel."""
        return math.prod(self.kernel)

    def padded(self, x: Array, filler: float = 0, first_axis: int = 1) -> Array:
        """``x`` with the padding around it."""
        edges = [(0, 0, 0)] * x.ndim
        edges[first_axis : first_axis + len(self)] = [(*pair, 0) for pair in self.edges]
        return _padded(x, filler, edges)

    def taps(self, padded: Array, first_axis: int = 1) -> list[Array]:
        """For each position in the kernel, row by row, the element there of every window."""
        parts = [padded]
        for i, axis in enumerate(self, first_axis):
            parts = [tap for part in parts for tap in axis.taps(part, i)]
        return parts

    def send_back(self, share: Callable[..., Array], *by_window: Array) -> Array:
        """The image in which each element is the sum of its shares of the windows that cover it.

        ``share(taps, *values)`` is given one covering window of each element: what ``by_window``
        holds for it (zeros if there is none), and the element's position in it (or ``NO_TAP``).
        Those broadcast against each other. All elements are made by one loop with no branch,
        since each spatial axis is split in two, the second being as long as the stride.
        """
        senders = [axis.senders() for axis in self]
        blocks = [-(-axis.size // axis.stride) for axis in self]
        edges = [
            (-min(offsets), max(offsets) + n - axis.count, 0)
            for axis, offsets, n in zip(self, senders, blocks, strict=True)
        ]
        edges = [(0, 0, 0), *edges, (0, 0, 0)]
        padded = [_padded(x, 0, edges) for x in by_window]
        phases = range(2, 2 * len(self) + 1, 2)
        shares = []
        for offsets in itertools.product(*senders):
            starts = [offset - min(known) for offset, known in zip(offsets, senders, strict=True)]
            key = (slice(None), *(slice(i, i + n) for i, n in zip(starts, blocks, strict=True)))
            taps = self._numbered([known[i] for i, known in zip(offsets, senders, strict=True)])
            shares.append(share(taps, *(jnp.expand_dims(x[key], phases) for x in padded)))
        total = functools.reduce(jnp.add, shares)
        if any(axis.stride > 1 for axis in self):
            total = stored(total)
        whole = [n * axis.stride for n, axis in zip(blocks, self, strict=True)]
        image = total.reshape(len(total), *whole, total.shape[-1])
        return image[(slice(None), *map(slice, self.size))]

    def _numbered(self, positions: Sequence[np.ndarray]) -> np.ndarray:
        """Positions along each axis as positions in the kernel, on the axes of the phases."""
        grid = np.stack(np.meshgrid(*positions, indexing="ij"))
        numbers = np.ravel_multi_index(tuple(grid), self.kernel, mode="clip")
        numbers = np.where((grid == NO_TAP).any(0), NO_TAP, numbers).astype(np.int32)
        return numbers.reshape(1, *(n for axis in self for n in (1, axis.stride)), 1)


def _padded(x: Array, filler: float, edges: Sequence[tuple[int, int, int]]) -> Array:
    """Stored, since it is about to be read once for each position in a kernel."""
    return stored(lax.pad(x, np.array(filler, x.dtype), edges) if any(map(any, edges)) else x)
