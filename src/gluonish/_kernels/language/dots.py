"""Dot products of the narrow numbers that share a lane of 32 bits."""

from __future__ import annotations

from gluonish._kernels.language.target import target
from gluonish._kernels.language.values import Int, call, shuffle


def add_dots(total: Int, x: Int, weights: Int) -> Int:
    """``total`` plus, in each lane, the exact dot product of the target's ``factors`` and weights.

    The weights are signed, and as wide as the factors.
    """
    if target().factors != "int16":
        return _add_dots_of_bytes(total, x, weights)
    # LLVM finds x86's one instruction in this.
    products = x.view("i16").to("i32") * weights.view("i16").to("i32")
    even, odd = (shuffle(products, products, range(i, products.width, 2)) for i in (0, 1))
    return total + (even + odd)


def _add_dots_of_bytes(total: Int, x: Int, weights: Int) -> Int:
    is_unsigned = target().factors == "uint8"
    name = f"x86.avx512.vpdpbusd.{32 * x.width}" if is_unsigned else "aarch64.neon.sdot.v4i32.v16i8"
    return call(f"llvm.{name}", total, x.view("i8"), weights.view("i8"), result=total)


def widened_pairs(quads: Int) -> list[Int]:
    """The first two of each lane's four signed bytes as int16, and then the other two."""
    bytes_, halves = quads.view("i8"), []
    for first in (0, 2):
        picks = [4 * lane + first + i for lane in range(quads.width) for i in (0, 0, 1, 1)]
        halves.append((shuffle(bytes_, bytes_, picks).view("i16") >> 8).view("i32"))
    return halves
