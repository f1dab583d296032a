"""Loops, branches, variables and working memory.

The body of ``for i in loop(n)`` runs once in Python, and writes the instructions that run ``n``
times. A loop over Python's ``range`` writes its body again for each turn, and so unrolls it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from gluonish._kernels.language.module import defining, emit, writing
from gluonish._kernels.language.target import lanes
from gluonish._kernels.language.values import (
    BYTES,
    Bool,
    Int,
    Pointer,
    Value,
    as_value,
    call,
    minimum,
    named,
    round_up,
    splat,
    when,
)

SCRATCH_BYTES = 8 << 20  # of each thread
CACHE_LINE = 64  # bytes
LINE = CACHE_LINE // 4  # floats


class Var:
    """A value that changes from one turn of a loop to the next. It lives in a register."""

    def __init__(self, initial: Any) -> None:
        self._like = as_value(initial)
        self._slot = writing.function.assign(f"alloca {self._like.type}", first=True)
        self.value = initial

    @property
    def value(self) -> Any:
        return self._like.like(f"load {self._like.type}, ptr {self._slot}")

    @value.setter
    def value(self, x: Any) -> None:
        x = splat(as_value(x, self._like.element), self._like.width)
        assert x.type == self._like.type, (x.type, self._like.type)
        emit(f"store {x}, ptr {self._slot}")


def zeros() -> Var:
    """A variable that starts as a vector of zeros."""
    return Var(splat(0.0))


@contextlib.contextmanager
def while_(condition: Callable[[], Bool | bool]) -> Iterator[None]:
    """A ``with`` block that repeats as long as the condition holds."""
    test, body, end = (writing.function.name() for _ in range(3))
    emit(f"br label %{test}", f"{test}:")
    emit(f"br {as_value(condition())}, label %{body}, label %{end}", f"{body}:")
    yield
    emit(f"br label %{test}", f"{end}:")


def loop(start: Any, stop: Any = None, step: Any = 1) -> Iterator[Int]:
    """Like ``range``, with a positive step, when the kernel runs."""
    start, stop = (0, start) if stop is None else (start, stop)
    index = Var(start)
    with while_(lambda: index.value < stop):
        yield (current := index.value)
        index.value = current + step


def blocks(total: Any, size: Any) -> Iterator[tuple[Int, Int]]:
    """The start and the length of each block of at most ``size`` that ``total`` is cut into."""
    for start in loop(0, total, size):
        yield start, minimum(total - start, size)


def vectors(total: Any, is_ragged: bool = True) -> Iterator[tuple[Int, Int | None]]:
    """The start of each vector in so many items, and its count of lanes for ``p[start, count]``.

    The body is written once for whole vectors, and again for a last, partial one if there may be one.
    """
    whole = total // lanes() * lanes() if is_ragged else total
    for start in loop(0, whole, lanes()):
        yield start, None
    if is_ragged:
        with when(whole < total):
            yield as_value(whole), as_value(total - whole)


def parallel(*counts: Any) -> Iterator[Any]:
    """A loop over a grid, whose turns the pool's threads share. It ends when all have.

    It gives one index for each count, the last changing fastest. Threads start on equal runs of
    turns. The body may read the numbers and pointers around it, but no vector or ``Var``.
    """
    name = f"SELF_task{len(writing.module.functions)}"
    with defining(name, ["ptr noalias", "i64", "ptr"]) as body:
        body.scratch, rest = Pointer("%2", "i8"), named("%1", "i64")
        indices = []
        for count in counts[:0:-1]:
            rest, index = divmod(rest, count)
            indices.append(index)
        yield (rest, *indices[::-1]) if indices else rest
    closure = local(max(len(body.captured), 1), "i64")
    for slot, captured in enumerate(body.captured):
        emit(f"store {captured}, {closure + slot}")
    tasks = counts[0]
    for count in counts[1:]:
        tasks = tasks * count
    call("gluonish_parallel", Pointer(f"@{name}"), closure, tasks)


def scratch(count: Any, items: str = "float") -> Pointer:
    """Room for so many items, which is this turn's own. Ask at the top of a parallel loop's body.

    A turn has ``SCRATCH_BYTES`` in all, and whoever plans the kernel's sizes must keep within that.
    """
    function = writing.function
    start = function.scratch
    function.scratch = start + round_up(count * BYTES[items], CACHE_LINE)
    return start.of(items)


def local(count: int | Value, items: str = "float") -> Pointer:
    """Room for a few items on the stack."""
    instruction = f"alloca {items}, {as_value(count)}, align {CACHE_LINE}"
    return Pointer(writing.function.assign(instruction, first=type(count) is int), items)
