"""Calling a kernel: as a custom call inside an XLA program, or directly on NumPy's arrays."""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import dataclasses
import functools
import math
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import Primitive, mlir
from gluonish._core.engine.host.interpreter import rule
from gluonish._kernels.language.control import CACHE_LINE
from gluonish._kernels.language.target import target
from gluonish._kernels.runtime import custom_call, scripts
from gluonish._kernels.runtime.code import POSITION_BITS, Code, Slot
from gluonish._kernels.runtime.startup import runtime

_NAMES = {"float32": "float", "float64": "double", "int32": "i32", "uint32": "i32", "int64": "i64"}
_NAMES |= {"int8": "i8", "uint8": "i8", "bool": "i8", "int16": "i16", "uint64": "i64"}
_ITEMS = {np.dtype(name): items for name, items in _NAMES.items()}
_NUMBERS = int, float, np.integer, np.floating
_WORTH_ALIGNING = 1 << 14  # bytes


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


_guard: contextvars.ContextVar[Any] = contextvars.ContextVar("guard", default=None)
# While a ``Replay`` records, what it has in the place of ``run_directly``.
recorder: contextvars.ContextVar[Any] = contextvars.ContextVar("recorder", default=None)
_is_slice = functools.partial(type.__instancecheck__, Slice)  # asked of each node, so not in Python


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
        leaves, structure = jax.tree_util.tree_flatten(arguments, _is_slice)
        inputs, outputs, slots, numbers = _sorted(leaves, _guard.get())
        changed = [i for i, x in enumerate(outputs) if type(x) is InPlace]
        run = recorder.get()
        if run is None:
            run = run_directly if all(type(x) is np.ndarray for x in inputs) else KERNEL.bind
        results = run(
            *inputs,
            code=_code(function, structure, slots, tuple(settings.items()), target()),
            numbers=numbers,
            results=tuple([(x.shape, x.dtype) for x in outputs]),
            aliases=tuple(enumerate(changed, len(inputs) - len(changed) - (numbers[0] >= 0))),
        )
        return results[0] if len(results) == 1 else results

    return launch


@functools.cache
def _code(function: Any, structure: Any, slots: Any, settings: Any, processor: Any) -> Code:
    """``slots`` has the position and the fields of each that is not a plain int's."""
    every = [Slot("i64", False, False)] * structure.num_leaves
    for position, *fields in slots:
        every[position] = Slot(*fields)
    return Code(function, structure, tuple(every), settings, processor)


def _sorted(leaves: list[Any], flag: Any) -> tuple[list[Any], list[Out], Any, tuple[int, ...]]:
    """A launch's inputs, its outputs, its slots for ``_code``, and its numbers as 64-bit words.

    The arrays that it changes come after its other inputs, and the flag of ``only_if`` comes last.
    """
    inputs, outputs, slots, listed = list[Any](), list[Out](), list[Any](), list[int]()
    words, written = leaves.copy(), []
    for i in [i for i, leaf in enumerate(leaves) if type(leaf) is not int]:
        is_many = type(leaves[i]) is Many
        items = leaves[i].items if is_many else [leaves[i]]
        if isinstance(first := items[0], Out):
            slots.append((i, _ITEMS[first.dtype], True, is_many))
            words[i] = len(outputs)
            outputs += items
            written.append(i)
        elif not isinstance(first, _NUMBERS):
            slots.append((i, _ITEMS[first.dtype], True, is_many))
            words[i] = len(inputs) | (first.start << POSITION_BITS if type(first) is Slice else 0)
            inputs += [x.array if type(x) is Slice else x for x in items]
        elif isinstance(first, float | np.floating):
            slots.append((i, "float", False, False))
            words[i] = struct.unpack("I", np.float32(first).tobytes())[0]
        elif is_many:
            slots.append((i, "i64", False, True))
            words[i] = 1 + len(leaves) + len(listed)
            listed += map(int, items)
        else:
            words[i] = int(first)
    inputs += [x.array for x in outputs if type(x) is InPlace]
    guard = -1 if flag is None else len(inputs)
    inputs += [] if flag is None else [flag]
    for i in written:
        words[i] += len(inputs)
    return inputs, outputs, tuple(slots), (guard, *words, *listed)


def allocate(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """A new array, which starts on a cache line unless it is small."""
    size = math.prod(shape) * dtype.itemsize
    if size < _WORTH_ALIGNING:
        return np.empty(shape, dtype)
    memory: Any = np.empty(size + CACHE_LINE, np.uint8)
    first = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % CACHE_LINE
    return np.ndarray(shape, dtype, memory, first)


@rule("kernel")
def run_directly(
    *inputs: Any, code: Code, numbers: Sequence[int], results: Any, aliases: Any
) -> list[np.ndarray]:
    """Run a kernel on the host's arrays, with no XLA."""
    outputs = [allocate(*result) for result in results]
    for source, position in aliases:
        outputs[position][...] = inputs[source]
    buffers = (*map(np.ascontiguousarray, inputs), *outputs)
    runtime().run(buffers, scripts.script([(code.address, range(len(buffers)), numbers)]))
    return outputs


def _lower(context: Any, *inputs: Any, code: Code, numbers: Any, results: Any, aliases: Any) -> Any:
    return custom_call.lowered(context, code.custom_call, inputs, numbers, dict(aliases))


KERNEL = Primitive("kernel")
KERNEL.multiple_results = True
KERNEL.def_impl(lambda *xs, **given: list(map(jax.numpy.asarray, run_directly(*xs, **given))))
KERNEL.def_abstract_eval(lambda *xs, results, **_: [jax.core.ShapedArray(*x) for x in results])
mlir.register_lowering(KERNEL, _lower, platform="cpu")
