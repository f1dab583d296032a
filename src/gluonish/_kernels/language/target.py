"""The processor that kernels are compiled for."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import NamedTuple

from gluonish._core.base.errors import check_choice

# The features that each choice of ``GLUONISH_ISA`` takes away, by their prefixes.
_BEYOND = {"native": (), "avx2": ("avx512", "avx10", "avxvnni", "amx", "evex", "apx", "egpr")}
_ISA = check_choice("GLUONISH_ISA", os.environ.get("GLUONISH_ISA") or "native", _BEYOND)


class Target(NamedTuple):
    """A processor, in LLVM's terms.

    Attributes:
        lanes: the floats in a vector register.
        registers: how many of those it has.
        factors: the integers that its best dot product multiplies by weights: four ``"uint8"`` with
            VNNI, four ``"int8"`` with NEON's, and else two ``"int16"``.
    """

    triple: str
    cpu: str
    features: str
    lanes: int
    registers: int
    factors: str = "int16"

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")


@functools.cache
def host() -> Target:
    """This machine's processor, less what ``GLUONISH_ISA`` rules out."""
    import llvmlite.binding as llvm

    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    if triple.startswith(("aarch64", "arm64")):
        if "apple" in triple or llvm.get_host_cpu_features().get("dotprod"):
            return Target(triple, cpu, "+neon,+dotprod", 4, 32, "int8")
        return Target(triple, cpu, "+neon", 4, 32)
    features = llvm.get_host_cpu_features()
    features.update({name: False for name in features if name.startswith(_BEYOND[_ISA])})
    lanes = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
    factors = "uint8" if features.get("avx512vnni" if lanes == 16 else "avxvnni") else "int16"
    return Target(triple, cpu, features.flatten(), lanes, 32 if lanes == 16 else 16, factors)


_chosen: Target | None = None


def target() -> Target:
    """The processor to write for."""
    return _chosen or host()


def lanes() -> int:
    """The floats in one of its vectors."""
    return target().lanes


@contextlib.contextmanager
def targeting(other: Target) -> Iterator[None]:
    """A ``with`` block in which kernels are planned and written for another processor."""
    global _chosen
    before, _chosen = _chosen, other
    try:
        yield
    finally:
        _chosen = before
