"""The values of a kernel. Python's operators on them write instructions.

A value is one number or a vector. Where the two meet, or a Python number meets either, the narrower
is repeated. Floats round after each operation, as IEEE says, unless a kernel asks for ``fma``.
"""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from gluonish._kernels.language.module import emit, writing
from gluonish._kernels.language.target import lanes, target

BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8, "ptr": 8}


class Value:
    """The result of an instruction: ``width`` numbers of the LLVM type ``element``."""

    def __init__(self, name: str, element: str, width: int = 1) -> None:
        self._name, self.element, self.width = name, element, width
        self._function = writing.function if name.startswith("%") else None

    @property
    def type(self) -> str:
        return type_of(self.element, self.width)

    @property
    def name(self) -> str:
        """Its name in the function being written, which may have to take it from its closure."""
        here = writing.function
        if self._function is None or self._function is here:
            return self._name
        if self not in here.captured:
            assert self.width == 1, "a parallel loop cannot read a vector from outside it"
            slot = here.assign(f"getelementptr i64, ptr %0, i64 {len(here.captured)}", first=True)
            here.captured[self] = here.assign(f"load {self.type}, ptr {slot}", first=True)
        return here.captured[self]

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs; use when() or where()")

    def like(self, instruction: str) -> Self:
        """The result of an instruction that gives a value of this one's type."""
        return type(self)(writing.function.assign(instruction), self.element, self.width)

    def to(self, element: str) -> Any:
        """The same numbers in another type. Floats are cut toward zero."""
        if element == self.element:
            return self
        is_float, is_wider = _CLASSES[element] is Float, BYTES[element] > BYTES.get(self.element, 0)
        if isinstance(self, Float):
            opcode = ("fpext" if is_wider else "fptrunc") if is_float else "fptosi"
        elif isinstance(self, Bool):
            opcode = "uitofp" if is_float else "zext"
        else:
            opcode = "sitofp" if is_float else "sext" if is_wider else "trunc"
        return value(f"{opcode} {self} to {type_of(element, self.width)}", element, self.width)

    def view(self, element: str) -> Any:
        """The same bits as numbers of another type."""
        width = self.width * BYTES[self.element] // BYTES[element]
        return value(f"bitcast {self} to {type_of(element, width)}", element, width)

    def lane(self, index: Any) -> Any:
        """One number of a vector."""
        return value(f"extractelement {self}, {as_value(index)}", self.element)


def _binary(opcode: str, *, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def apply(self: Any, other: Any) -> Any:
        if isinstance(other, Pointer):
            return NotImplemented
        a, b = alike(other, self) if reflected else alike(self, other)
        if "cmp" in opcode:
            return value(f"{opcode} {a}, {b.name}", "i1", a.width)
        return a.like(f"{opcode} {a}, {b.name}")

    return apply


class Bool(Value):
    """Truth values, which combine with ``&``, ``|`` and ``~``."""

    __and__ = __rand__ = _binary("and")
    __or__ = __ror__ = _binary("or")
    __xor__ = _binary("xor")

    def __invert__(self) -> Bool:
        return self ^ True

    def any(self) -> Bool:
        """Whether any lane is true."""
        return call(f"llvm.vector.reduce.or.v{self.width}i1", self, result="i1")


class Int(Value):
    """Signed integers. ``//`` and ``%`` are for those that are not negative."""

    __add__ = __radd__ = _binary("add")
    __mul__ = __rmul__ = _binary("mul")
    __and__ = __rand__ = _binary("and")
    __or__ = __ror__ = _binary("or")
    __xor__ = _binary("xor")
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("udiv"), _binary("udiv", reflected=True)
    __mod__, __lshift__, __rshift__ = _binary("urem"), _binary("shl"), _binary("ashr")
    __lt__, __le__ = _binary("icmp slt"), _binary("icmp sle")
    __gt__, __ge__ = _binary("icmp sgt"), _binary("icmp sge")
    __eq__, __ne__ = _binary("icmp eq"), _binary("icmp ne")  # type: ignore[assignment]
    __hash__ = Value.__hash__
    within = _binary("icmp ult")  # 0 <= self < other
    shifted_down = _binary("lshr")  # as an unsigned integer

    def bit_length(self) -> Int:
        """How many bits it takes as an unsigned integer."""
        zeros = call(f"llvm.ctlz.{_suffix(self)}", self, False, result=self)
        return 8 * BYTES[self.element] - zeros

    def __neg__(self) -> Int:
        return 0 - self

    def __divmod__(self, other: Any) -> tuple[Int, Int]:
        return self // other, self % other


class Unsigned(Int):
    """Bits, which ``>>`` fills up with zeros. A result has the class of its left operand, if a vector."""

    __rshift__ = _binary("lshr")

    @classmethod
    def of(cls, x: Int) -> Unsigned:
        return cls(x.name, x.element, x.width)

    def to(self, element: str) -> Any:
        if BYTES[element] <= BYTES[self.element]:
            return super().to(element)
        if _CLASSES[element] is Float:
            return self.to("i32").to(element)
        return value(f"zext {self} to {type_of(element, self.width)}", element, self.width)


class Float(Value):
    """Floats. Comparisons with NaN are false, but for ``!=``."""

    __add__ = __radd__ = _binary("fadd")
    __mul__ = __rmul__ = _binary("fmul")
    __sub__, __rsub__ = _binary("fsub"), _binary("fsub", reflected=True)
    __truediv__, __rtruediv__ = _binary("fdiv"), _binary("fdiv", reflected=True)
    __lt__, __le__ = _binary("fcmp olt"), _binary("fcmp ole")
    __gt__, __ge__ = _binary("fcmp ogt"), _binary("fcmp oge")
    __eq__, __ne__ = _binary("fcmp oeq"), _binary("fcmp une")  # type: ignore[assignment]
    __hash__ = Value.__hash__

    def __neg__(self) -> Float:
        return self.like(f"fneg {self}")

    def __abs__(self) -> Float:
        return intrinsic("fabs", self)


class Pointer(Value):
    """The address of an array of ``items``. Adding an integer steps over so many of them.

    ``p[i]`` is the vector that starts at item ``i``. ``p[i, n]`` touches only its first ``n`` lanes,
    and reads zeros in the others; ``n`` may be any integer, or None for all.
    """

    __iter__: ClassVar[None] = None

    def __init__(self, name: str, items: str = "float") -> None:
        super().__init__(name, "ptr")
        self.items = items

    def like(self, instruction: str) -> Self:
        return type(self)(writing.function.assign(instruction), self.items)

    def of(self, items: str) -> Pointer:
        """The same address, as that of other items."""
        return Pointer(self.name, items)

    @property
    def address(self) -> Int:
        return value(f"ptrtoint {self} to i64", "i64")

    def __add__(self, count: Any) -> Pointer:
        if type(count) is int and count == 0:
            return self
        return self.like(f"getelementptr {self.items}, {self}, {as_value(count)}")

    __radd__ = __add__

    def __sub__(self, count: Any) -> Pointer:
        return self + -count

    def item(self, index: Any = 0, width: int = 1) -> Any:
        """One number, or a vector of ``width``."""
        kind = type_of(self.items, width)
        return value(f"load {kind}, {self + index}, align {BYTES[self.items]}", self.items, width)

    def put(self, index: Any, x: Any) -> None:
        """Store one number, or a vector of any width."""
        emit(f"store {as_value(x, self.items)}, {self + index}, align {BYTES[self.items]}")

    def __getitem__(self, key: Any) -> Any:
        index, count = key if isinstance(key, tuple) else (key, None)
        if count is None:
            return self.item(index, lanes())
        blank = splat(as_value(0, self.items))
        name, alignment = f"llvm.masked.load.{_suffix(blank)}.p0", as_value(1, "i32")
        return call(name, self + index, alignment, first_lanes(count), blank, result=blank)

    def __setitem__(self, key: Any, x: Any) -> None:
        index, count = key if isinstance(key, tuple) else (key, None)
        x, address = splat(as_value(x, self.items)), self + index
        if count is None:
            return address.put(0, x)
        if lanes() == 16:
            name, alignment = f"llvm.masked.store.{_suffix(x)}.p0", as_value(1, "i32")
            return call(name, x, address, alignment, first_lanes(count))
        # Without AVX-512 a masked store is slow, so a partial vector goes in pieces of 4, 2 and 1.
        count = as_value(count)
        with when(count >= lanes()):
            address.put(0, x)
        with when(count.within(lanes())):
            spilt = Pointer(writing.function.assign(f"alloca {x.type}", first=True), self.items)
            spilt.put(0, x)
            for width in (4, 2, 1):
                with when(count & width != 0):
                    first = count & -2 * width
                    address.put(first, spilt.item(first, width))
        return None

    def prefetch(self, index: Any = 0, *, level: int = 1) -> None:
        """Ask for the cache line of an item, which need not exist, in the cache of this level."""
        options = (as_value(number, "i32") for number in (0, 4 - level, 1))
        call("llvm.prefetch.p0", self + index, *options)


_CLASSES: dict[str, Any] = {"i1": Bool, "float": Float, "double": Float, "ptr": Pointer}
_CLASSES |= dict.fromkeys(("i8", "i16", "i32", "i64"), Int)


def type_of(element: str, width: int) -> str:
    """LLVM's name for a number, or for a vector of them."""
    return element if width == 1 else f"<{width} x {element}>"


def named(name: str, element: str, width: int = 1) -> Any:
    """The value that has this name, or this text if it is a constant."""
    return Pointer(name) if element == "ptr" else _CLASSES[element](name, element, width)


def value(instruction: str, element: str, width: int = 1) -> Any:
    """The result of a new instruction."""
    return named(writing.function.assign(instruction), element, width)


def as_value(x: Any, element: str | None = None) -> Any:
    """``x``, or the constant for a Python number: of type ``element``, or else of its own kind."""
    if isinstance(x, Value):
        return x
    element = element or ("i1" if type(x) is bool else "float" if isinstance(x, float) else "i64")
    if _CLASSES[element] is not Float:
        return named(str(int(x)), element)
    with np.errstate(over="ignore"):
        number = float(np.float32(x) if element == "float" else x)
    return named(f"0x{struct.pack('>d', number).hex()}", element)


def alike(*operands: Any) -> list[Any]:
    """Operands as values of one type."""
    values = [x for x in operands if isinstance(x, Value)]
    element = values[0].element if values else None
    assert all(x.element == element for x in values), [x.type for x in values]
    width = max((x.width for x in values), default=1)
    return [splat(as_value(x, element), width) for x in operands]


def splat(x: Any, width: int | None = None) -> Any:
    """A vector with this number in each lane. A vector stays as it is."""
    x, width = as_value(x), width or lanes()
    if x.width > 1 or width == 1:
        return x
    if not x.name.startswith("%"):
        return named(f"splat ({x})", x.element, width)
    first = value(f"insertelement <{width} x {x.type}> poison, {x}, i32 0", x.element, width)
    return shuffle(first, first, [0] * width)


def vector(numbers: Sequence[Any]) -> Any:
    """A vector of these numbers."""
    numbers = alike(*numbers)
    made = named("poison", numbers[0].element, len(numbers))
    for i, number in enumerate(numbers):
        made = made.like(f"insertelement {made}, {number}, i32 {i}")
    return made


def shuffle(a: Any, b: Any, picks: Sequence[int]) -> Any:
    """A vector of the lanes at ``picks``, where those of ``b`` are numbered after those of ``a``."""
    order = ", ".join(f"i32 {pick}" for pick in picks)
    return value(f"shufflevector {a}, {b}, <{len(picks)} x i32> <{order}>", a.element, len(picks))


def lane_numbers() -> Int:
    """The vector 0, 1, 2 and so on, of 32 bits each."""
    return named(f"<{', '.join(f'i32 {i}' for i in range(lanes()))}>", "i32", lanes())


def first_lanes(count: Any) -> Bool:
    """True in the first ``count`` lanes."""
    return lane_numbers() < as_value(minimum(count, lanes()), "i32").to("i32")


def call(callee: str | Pointer, *arguments: Any, result: str | Value | None = None) -> Any:
    """Call a function by its name or its address. ``result`` is an element type, or an example."""
    given = list(map(as_value, arguments))
    kind = result.type if isinstance(result, Value) else result or "void"
    if isinstance(callee, str):
        parameters = ", ".join(x.type for x in given)
        writing.module.declarations[callee] = f"declare {kind} @{callee}({parameters})"
    name = f"@{callee}" if isinstance(callee, str) else callee.name
    instruction = f"call {kind} {name}({', '.join(map(str, given))})"
    if result is None:
        return emit(instruction)
    return result.like(instruction) if isinstance(result, Value) else value(instruction, result)


@contextlib.contextmanager
def when(condition: Bool | bool) -> Iterator[None]:
    """A ``with`` block that runs only if the condition holds."""
    then, end = writing.function.name(), writing.function.name()
    emit(f"br {as_value(condition)}, label %{then}, label %{end}", f"{then}:")
    yield
    emit(f"br label %{end}", f"{end}:")


def _suffix(x: Value) -> str:
    element = {"float": "f32", "double": "f64"}.get(x.element, x.element)
    return element if x.width == 1 else f"v{x.width}{element}"


def intrinsic(name: str, *operands: Any) -> Any:
    """LLVM's function of this name, whose operands and result have one type."""
    given = alike(*operands)
    return call(f"llvm.{name}.{_suffix(given[0])}", *given, result=given[0])


fma = functools.partial(intrinsic, "fmuladd")  # a * b + c, rounded once where the processor can


def where(condition: Any, a: Any, b: Any) -> Any:
    """``a`` where the condition holds, and else ``b``."""
    if not isinstance(condition, Value):
        return a if condition else b
    a, b = (splat(x, condition.width) for x in alike(a, b))
    return a.like(f"select {condition}, {a}, {b}")


def _extreme(takes_larger: bool, a: Any, b: Any) -> Any:
    if not isinstance(a, Value) and not isinstance(b, Value):
        return max(a, b) if takes_larger else min(a, b)
    a, b = alike(b, a) if not isinstance(a, Value) else alike(a, b)
    if isinstance(a, Float) and not target().is_x86:
        return intrinsic("maximum" if takes_larger else "minimum", a, b)
    found = where(b > a if takes_larger else b < a, b, a)  # one instruction, which keeps a's NaN
    return where(b != b, b, found) if isinstance(a, Float) else found


maximum = functools.partial(_extreme, True)  # NaN if either is
minimum = functools.partial(_extreme, False)


def ceil_div(a: Any, b: Any) -> Any:
    """How many parts of size ``b`` it takes to hold ``a``. Either may be a Python integer."""
    return (a + (b - 1)) // b


def round_up(a: Any, b: Any) -> Any:
    """The least multiple of ``b`` that holds ``a``. Either may be a Python integer."""
    return ceil_div(a, b) * b
