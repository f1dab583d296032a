"""A kernel's machine code: written in LLVM's text, loaded, and made known to XLA."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax

from gluonish._core.engine import executables
from gluonish._core.runtime import compiler
from gluonish._kernels.language.module import defining, module
from gluonish._kernels.language.target import Target, targeting
from gluonish._kernels.language.values import Pointer, call
from gluonish._kernels.runtime import jit
from gluonish._kernels.runtime.pool import threads
from gluonish._kernels.runtime.startup import obstacle, runtime

POSITION_BITS = 20  # of a buffer's word; the rest are the start of a slice


class Slot(NamedTuple):
    """The kind of a leaf. Its word is a number, or the position of its buffer or of its first item."""

    items: str
    is_buffer: bool
    is_many: bool

    def read(self, word: Pointer, buffers: Pointer, numbers: Pointer) -> Any:
        if not self.is_buffer:
            return (numbers + word.item()).item if self.is_many else word.of(self.items).item()
        start, position = divmod(word.item(), 1 << POSITION_BITS)
        item = lambda i: buffers.item(position + i).of(self.items) + start  # noqa: E731
        return item if self.is_many else item(0)


class Code:
    """A kernel, specialized on all but its arrays' contents and its numbers.

    ``slots`` says what each leaf of the arguments is. Each has a word among the numbers.
    """

    def __init__(
        self,
        function: Callable[..., None],
        structure: Any,
        slots: tuple[Slot, ...],
        settings: tuple[tuple[str, Hashable], ...],
        processor: Target,
    ) -> None:
        self._function, self._structure, self._slots = function, structure, slots
        self._settings, self.processor = dict(settings), processor
        self.label = function.__name__.strip("_")

    def source(self, processor: Target) -> str:
        """Its module, in LLVM's text."""
        with targeting(processor), module() as written:
            with defining("SELF", ["ptr noalias", "ptr noalias"]):
                buffers, numbers = Pointer("%0", "ptr"), Pointer("%1", "i64")
                slots = enumerate(self._slots, 1)
                leaves = [slot.read(numbers + i, buffers, numbers) for i, slot in slots]
                self._function(*jax.tree.unflatten(self._structure, leaves), **self._settings)
            with defining("SELF_handler", ["ptr"], "ptr"):
                call("gluonish_from_xla", Pointer("%0"), Pointer("@SELF"))
        return str(written)

    @functools.cached_property
    def _name(self) -> str:
        runtime()
        made_of = self._function, self._structure, self._slots, self._settings, threads()
        with jit.lock, targeting(self.processor):
            return jit.declare(self.label, lambda: self.source(self.processor), made_of)

    @functools.cached_property
    def address(self) -> int:
        jit.link(self._name)
        return jit.address_of(self._name)

    @property
    def custom_call(self) -> str:
        """The name by which XLA knows it."""
        if not compiler.links_later.get():
            _link([self._name])
        return self._name

    def __repr__(self) -> str:
        return self.label


def start_compiling(codes: Iterable[Code]) -> bool:
    """Have other threads compile kernels that are soon to run. False if none needs that."""
    names = [code._name for code in codes if "address" not in vars(code)]
    return bool(names) and jit.start(*names)


def _link(names: Sequence[str]) -> None:
    """Make known to XLA kernels that were declared here, or compiled in another process."""
    runtime()
    with jit.lock:
        jit.link(*names)
        for name in names:
            _register(name)


@functools.cache
def _register(name: str) -> None:
    handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(jit.address_of(f"{name}_handler"))
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")


compiler.LINKERS["gluonish_"] = _link
executables.SETTINGS.append(lambda: obstacle() or (jit.settings(), threads()))
