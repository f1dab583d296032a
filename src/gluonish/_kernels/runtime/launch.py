"""Calling a kernel: as a custom call inside an XLA program, or directly on NumPy's arrays."""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import dataclasses
import functools
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import Primitive, mlir
from gluonish._core.engine.host.interpreter import rule
from gluonish._kernels.language.control import CACHE_LINE
from gluonish._kernels.language.target import target
from gluonish._kernels.runtime import custom_call
from gluonish._kernels.runtime.code import POSITION_BITS, Code, Slot
from gluonish._kernels.runtime.startup import runtime

_ITEMS = {"float32": "float", "float64": "double", "int32": "i32", "uint32": "i32", "int64": "i64"}
_ITEMS |= {"int8": "i8", "uint8": "i8", "bool": "i8", "int16": "i16", "uint64": "i64"}


class Out:
    """Among a kernel's arguments, a new array that it fills."""

    def __init__(self, *shape: int, dtype: Any = np.float32) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)


class InPlace(Out):
    """Among a kernel's arguments, an array that it changes. The result is the new version."""

    def __init__(self, array: Any) -> None:
        super().__init__(*array.shape, dtype=array.dtype)
        self.array = array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Slice:
    """Among a kernel's arguments, the array of ``shape`` that begins at item ``start`` of another."""

    array: Any
    start: int = dataclasses.field(metadata={"static": True})
    shape: tuple[int, ...] = dataclasses.field(metadata={"static": True})

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype


class Many:
    """Among a kernel's arguments, a list of ints, of like arrays or of ``InPlace``, of any length.

    The kernel gets a function from a position to the item there.
    """

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = list(items)


code_for = functools.cache(Code)
_guard: contextvars.ContextVar[Any] = contextvars.ContextVar("guard", default=None)


@contextlib.contextmanager
def only_if(flag: Any) -> Iterator[None]:
    """A ``with`` block whose kernels do nothing unless an array's first int32 is nonzero."""
    token = _guard.set(flag)
    try:
        yield
    finally:
        _guard.reset(token)


def kernel(function: Callable[..., None]) -> Callable[..., Any]:
    """Make a kernel of a function that is written in ``language``.

    Call it with arrays, ``Out``, ``InPlace``, ``Slice``, ``Many``, ints, floats and None, in any tuples.
    The function gets a ``Pointer``, an ``Int`` or a ``Float`` for each, so new sizes compile nothing.
    Keyword arguments stay as they are, and each set of them is compiled apart. The call gives the
    outputs in order, or the only one.
    """

    @functools.wraps(function)
    def launch(*arguments: Any, **settings: Hashable) -> Any:
        leaves, structure = jax.tree.flatten(arguments, lambda x: type(x) is Slice)
        flat = [x for leaf in leaves for x in (leaf.items if type(leaf) is Many else [leaf])]
        flat = [x.array if type(x) is Slice else x for x in flat]
        inputs = [x for x in flat if hasattr(x, "ndim") and not isinstance(x, np.generic)]
        outputs = [x for x in flat if isinstance(x, Out)]
        changed = [i for i, x in enumerate(outputs) if isinstance(x, InPlace)]
        slots, numbers = _slots(leaves, len(inputs) + len(changed) + (_guard.get() is not None))
        aliases = tuple(enumerate(changed, len(inputs)))
        inputs += [x.array for x in outputs if isinstance(x, InPlace)]
        guard = -1 if _guard.get() is None else len(inputs)
        inputs += [] if guard < 0 else [_guard.get()]
        run = run_directly if all(type(x) is np.ndarray for x in inputs) else KERNEL.bind
        results = run(
            *inputs,
            code=code_for(function, structure, slots, tuple(settings.items()), target()),
            numbers=(guard, *numbers),
            results=tuple((x.shape, x.dtype) for x in outputs),
            aliases=aliases,
        )
        return results[0] if len(results) == 1 else results

    return launch


def _slots(leaves: Sequence[Any], inputs: int) -> tuple[tuple[Slot, ...], list[int]]:
    """What each leaf is, and the kernel's numbers as 64-bit words. Outputs follow the inputs."""
    slots, words, listed, read, written = [], [], list[int](), 0, inputs
    for leaf in leaves:
        is_many = type(leaf) is Many
        first, count = (leaf.items[0], len(leaf.items)) if is_many else (leaf, 1)
        if isinstance(first, int | np.integer):
            slots.append(Slot("i64", False, is_many))
            words.append(1 + len(leaves) + len(listed) if is_many else int(leaf))
            listed += map(int, leaf.items) if is_many else ()
        elif isinstance(first, float | np.floating):
            slots.append(Slot("float", False, False))
            words.append(struct.unpack("I", np.float32(leaf).tobytes())[0])
        else:
            slots.append(Slot(_ITEMS[first.dtype.name], True, is_many))
            if isinstance(first, Out):
                words.append(written)
                written += count
            else:
                words.append(read | (first.start << POSITION_BITS if type(first) is Slice else 0))
                read += count
    return tuple(slots), words + listed


def allocate(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """A new array that starts on a cache line."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    first = -memory.ctypes.data % CACHE_LINE
    return memory[first : first + size].view(dtype).reshape(shape)


@rule("kernel")
def run_directly(
    *inputs: Any, code: Code, numbers: Sequence[int], results: Any, aliases: Any
) -> list[np.ndarray]:
    """Run a kernel on the host's arrays, with no XLA."""
    outputs = [allocate(*result) for result in results]
    for source, position in aliases:
        outputs[position][...] = inputs[source]
    if numbers[0] < 0 or inputs[numbers[0]].flat[0]:
        buffers = [*map(np.ascontiguousarray, inputs), *outputs]
        table = (ctypes.c_void_p * len(buffers))(*(x.ctypes.data for x in buffers))
        runtime().launch(code.address, table, (ctypes.c_int64 * len(numbers))(*numbers))
    return outputs


def _lower(context: Any, *inputs: Any, code: Code, numbers: Any, results: Any, aliases: Any) -> Any:
    return custom_call.lowered(context, code.custom_call, inputs, numbers, dict(aliases))


KERNEL = Primitive("kernel")
KERNEL.multiple_results = True
KERNEL.def_impl(lambda *xs, **given: list(map(jax.numpy.asarray, run_directly(*xs, **given))))
KERNEL.def_abstract_eval(lambda *xs, results, **_: [jax.core.ShapedArray(*x) for x in results])
mlir.register_lowering(KERNEL, _lower, platform="cpu")
