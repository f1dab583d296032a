"""The data in MXNet's pickles of optimizer states, read without Python's unpickler.

That one imports and calls what a file names, and a few bytes can exhaust its memory or its stack.
Here the opcodes only build plain data. A fixed list of calls stands for arrays and numbers, and an
object is nothing but its class's name and its attributes.
"""

from __future__ import annotations

import pickletools
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from gluonish._formats import array_list
from gluonish._formats.stored import DTYPES, FormatError, Reader, Stored

MAX_DEPTH = 32
_ARRAY_CLASSES = {
    "mxnet.ndarray.NDArray",
    "mxnet.ndarray.ndarray.NDArray",
    "mxnet.ndarray.sparse.CSRNDArray",
    "mxnet.ndarray.sparse.RowSparseNDArray",
    "mxnet.numpy.ndarray",
    "mxnet.numpy.multiarray.ndarray",
}
_NUMBER_DTYPES = {dtype.str[1:]: dtype for dtype in DTYPES if dtype.kind in "biuf"}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


class _Name(NamedTuple):
    """A class or function that the pickle names. It is never imported."""

    path: str


@dataclass
class Instance:
    """A pickled object: the dotted name of its class, and its attributes."""

    path: str
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def class_name(self) -> str:
        return self.path.rpartition(".")[2]


@dataclass
class Record:
    """A pickled array."""

    stored: Stored = None


@dataclass
class Pickle:
    """A nest of dicts, lists, tuples, numbers, text, ``Instance`` and ``Record``."""

    data: Any


class _Stream:
    """The file as ``pickletools`` wants it, with each length checked before it is allocated."""

    def __init__(self, file: BinaryIO) -> None:
        self.read = Reader(file).bytes
        self.readline = file.readline


def read(file: BinaryIO) -> Pickle:
    """What a pickle holds."""
    machine = _Machine()
    steps = 0
    try:
        for opcode, argument, _ in pickletools.genops(_Stream(file)):  # type: ignore[arg-type]
            machine.step(opcode.name, argument)
            steps += 1
        (data,) = machine.stack
    except (ValueError, LookupError, TypeError, OverflowError, DeprecationWarning):
        raise FormatError("it is a cut or damaged pickle") from None
    _check_nest(data, 4 * steps)
    return Pickle(data)


class _Machine:
    """Pickle's stack machine, less the opcodes that MXNet's states have no use for."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        self._consumed: dict[int, Any] = {}

    def step(self, opcode: str, argument: Any) -> None:
        match opcode:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self._marked.append(self.stack)
                self.stack = []
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else _key(argument)] = self.stack[-1]
            case "APPEND" | "APPENDS":
                items = self._take(1 if opcode == "APPEND" else None)
                list.extend(self.stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self._take(2 if opcode == "SETITEM" else None)
                dict.update(self.stack[-1], _paired(items))
            case "BUILD":
                state = self.stack.pop()
                self._build(self.stack[-1], state)
            case _:
                value = self._value(opcode, argument)
                self.stack.append(value)

    def _take(self, count: int | None = None) -> list[Any]:
        """So many values off the stack, or all since the last mark."""
        if count is not None:
            return [self.stack.pop() for _ in range(count)][::-1]
        items, self.stack = self.stack, self._marked.pop()
        return items

    def _value(self, opcode: str, argument: Any) -> Any:
        match opcode:
            case _ if opcode in _LITERALS:
                return argument
            case _ if opcode in _CONSTANTS:
                return _CONSTANTS[opcode]
            case "GET" | "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "EMPTY_LIST" | "LIST":
                return self._take(None if opcode == "LIST" else 0)
            case "EMPTY_DICT" | "DICT":
                return _paired(self._take(None if opcode == "DICT" else 0))
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._take(None if opcode == "TUPLE" else int(opcode[-1])))
            case "GLOBAL" | "STACK_GLOBAL":
                parts = argument.split(" ") if opcode == "GLOBAL" else self._take(2)
                return _Name(".".join(str.__getitem__(part, slice(200)) for part in parts))
            case "NEWOBJ" | "REDUCE":
                match self._take(2):
                    case [_Name(path), ()] if opcode == "NEWOBJ":
                        return Instance(path)
                    case [_Name(path), tuple(arguments)]:
                        return self._call(path, arguments)
                raise ValueError
        raise FormatError(
            f"it is a pickle with the opcode {opcode}, which MXNet's states never use"
        )

    def _call(self, path: str, arguments: tuple[Any, ...]) -> Any:
        """What stands for the result of a call, if it is on the list."""
        match path, arguments:
            case _, () | (None,) if path in _ARRAY_CLASSES:
                return Record()
            case "builtins.bytearray" | "__builtin__.bytearray", (bytes(data),):
                return data
            case (
                "builtins.bytearray" | "__builtin__.bytearray" | "_codecs.encode",
                (str(text), "latin-1" | "latin1"),
            ):
                return self._consume(text).encode("latin-1")
            case "copyreg._reconstructor" | "copy_reg._reconstructor", (_Name(name), _, None):
                return Instance(name)
            case "numpy.dtype", (str(code), _, _) if code in _NUMBER_DTYPES:
                return _NUMBER_DTYPES[code]
            case (
                "numpy.core.multiarray.scalar" | "numpy._core.multiarray.scalar",
                (np.dtype() as dtype, bytes(data)),
            ):
                return np.frombuffer(data, dtype).item()
        raise _refusal(path)

    def _build(self, target: Any, state: Any) -> None:
        match target, state:
            case Record(), {"handle": bytes(data) | bytearray(data)}:
                target.stored = array_list.read_record(self._consume(data))
            case Instance(), dict():
                target.attributes = state
            case (Record(), {"handle": None}) | (np.dtype(), (_, "<" | "|", *_)):
                pass
            case _:
                raise ValueError

    def _consume(self, data: Any) -> Any:
        """Data that is about to be copied. Copied again and again, it would be a bomb."""
        if len(data) > 8 and id(data) in self._consumed:
            raise ValueError
        self._consumed[id(data)] = data
        return data


def _refusal(path: str) -> FormatError:
    return FormatError(
        f"it is a pickle that calls for {path!r}, which is not one of MXNet's data classes; "
        "code is never run from a file"
    )


def _key(key: Any) -> Any:
    # Hashing a nest recurses, and huge integers can be made to collide.
    if isinstance(key, str) or (isinstance(key, int) and key.bit_length() < 64):
        return key
    raise ValueError


def _paired(items: list[Any]) -> dict[Any, Any]:
    return dict(zip(map(_key, items[::2]), items[1::2], strict=True))


def _check_nest(data: Any, budget: int) -> None:
    """Refuse cycles, and parts shared so often that a walk would never end."""
    pending = [(data, 0)]
    while pending:
        value, depth = pending.pop()
        if isinstance(value, _Name):
            raise _refusal(value.path)
        if isinstance(value, np.dtype) or (isinstance(value, int) and value.bit_length() > 64):
            raise FormatError("it is a cut or damaged pickle")
        value = value.attributes if isinstance(value, Instance) else value
        if isinstance(value, dict | list | tuple):
            budget -= len(value)
            if budget < 0 or depth > MAX_DEPTH:
                raise FormatError(
                    "it is a pickle whose data contains itself, or is nested too deep"
                )
            items = value.values() if isinstance(value, dict) else value
            pending.extend((item, depth + 1) for item in items)
