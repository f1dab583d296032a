"""LLVM's text for one module, as it is being written."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

# Without the last two, LLVM splits vectors of 512 bits on some processors that have them.
_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'


class Function:
    """A function's instructions.

    Attributes:
        entry: those that come first, whenever they were added.
        captured: the values of an enclosing function that it reads, each with its name here.
        scratch: the first byte of its thread's scratch memory that is still free.
    """

    def __init__(self, header: str) -> None:
        self._header, self._numbers = header, itertools.count()
        self.entry: list[str] = []
        self.body: list[str] = []
        self.captured: dict[Any, str] = {}
        self.scratch: Any = None

    def name(self) -> str:
        """A new name for a value or a label."""
        return f"v{next(self._numbers)}"

    def assign(self, instruction: str, *, first: bool = False) -> str:
        """Add an instruction, and give the name of its result."""
        name = f"%{self.name()}"
        (self.entry if first else self.body).append(f"{name} = {instruction}")
        return name

    def __str__(self) -> str:
        lines = "\n".join((*self.entry, *self.body))
        return f"define {self._header} {_ATTRIBUTES} {{\n{lines}\n}}"


class Module:
    """Functions, and the declarations of those that they call."""

    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.declarations: dict[str, str] = {}
        self.defined: set[str] = set()

    def __str__(self) -> str:
        foreign = (text for name, text in self.declarations.items() if name not in self.defined)
        return "\n".join((*foreign, *map(str, self.functions)))


class _Writing(threading.local):
    module: Module
    function: Function = None  # type: ignore[assignment]


writing = _Writing()


@contextlib.contextmanager
def module() -> Iterator[Module]:
    """A ``with`` block that writes a new module."""
    writing.module = Module()
    yield writing.module


@contextlib.contextmanager
def defining(name: str, parameters: Sequence[str], result: str = "void") -> Iterator[Function]:
    """A ``with`` block that writes a function. Its parameters are ``%0``, ``%1`` and so on."""
    function = Function(f"{result} @{name}({', '.join(parameters)})")
    writing.module.functions.append(function)
    writing.module.defined.add(name)
    outer, writing.function = writing.function, function
    try:
        yield function
        emit("ret void" if result == "void" else f"ret {result} zeroinitializer")
    finally:
        writing.function = outer


def emit(*instructions: str) -> None:
    """Add instructions that have no result, or labels, to the function being written."""
    writing.function.body += instructions
