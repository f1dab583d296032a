"""Immutable values, which may not have been computed yet."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable
from typing import Any, Protocol

import jax
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.state import process
from gluonish._core.ir.array_type import ABSENT, BOOLEAN, FLOAT, INTEGER, ArrayType
from gluonish._core.ir.sizes import Size
from gluonish._core.ir.subnormals import is_subnormal
from gluonish._core.runtime.mesh import whole


class Producer(Protocol):
    """What a value is waiting for: a queue, a trace or a failure."""

    def produce(self, value: Value) -> None:
        """Give ``value`` its data, or raise the reason why it has none."""


class Value:
    """The contents of an array at one moment. Writing to an array gives it a new value.

    Attributes:
        data: a NumPy or JAX array that nothing here changes; None until it is computed.
        producer, slot: who will compute it, and where it stands there.
        node: the tape's record of the operator that made it, if gradients flow through that.
        variable: where its gradient goes, if its array has one attached.
        shared: whether anything else holds ``data``, so that its memory cannot be reused.
        sent: whether XLA has made ``data`` or been handed it, on the value's own device. A queue
            takes such a value, or a plain number, without a closer look.
        is_lent: whether another library may write to ``data``.
        is_subnormal: whether ``data`` is known to hold a number that XLA would flush to zero.
    """

    __slots__ = (
        "__weakref__",
        "data",
        "is_lent",
        "is_subnormal",
        "node",
        "position",
        "producer",
        "sent",
        "shared",
        "slot",
        "type",
        "variable",
    )

    position: int  # which output of ``node`` it is

    def __init__(
        self, type: ArrayType, data: Any, producer: Producer | None = None, slot: Any = None
    ) -> None:
        self.type = type
        self.data = data
        self.producer = producer
        self.slot = slot
        self.node: Any = None
        self.variable: Any = None
        self.shared = self.sent = self.is_lent = self.is_subnormal = False

    def compute(self) -> Any:
        """The data, running whatever is pending for it."""
        while self.data is None and (producer := self.producer) is not None:
            producer.produce(self)
        return self.data

    def to_numpy(self) -> np.ndarray:
        """The data on the host. It may be the value's own memory, and must not be changed."""
        data = self.data
        try:
            data = self.compute() if data is None else data
            return np.asarray(whole(data) if process.on_job_mesh else data)
        except jax.errors.JaxRuntimeError as error:
            raise Failure(error).error from error

    def alias(self) -> Value:
        """Another value on this one's data, which has been computed, with no link to the tape."""
        other = Value(self.type, self.data)
        other.shared = self.shared = True
        other.is_subnormal = self.is_subnormal
        return other

    @property
    def is_tracked(self) -> bool:
        """Whether a gradient can flow into this value."""
        return self.variable is not None or (self.node is not None and self.node.inputs is not None)


class Failure:
    """The producer of values whose computation failed. Reading one raises the error."""

    def __init__(self, cause: Exception) -> None:
        if isinstance(cause, MXNetError):
            self.error = cause
        else:
            self.error = MXNetError(f"a computation failed: {type(cause).__name__}: {cause}")
        # Its traceback would keep every array of the failed program alive.
        self._cause = None if cause is self.error else cause
        cause.__traceback__ = None
        self.is_reported = False

    def produce(self, value: Value | None = None) -> None:
        self.is_reported = True
        raise copy.copy(self.error) from self._cause


def references(values: Iterable[object]) -> list[int]:
    """The reference count of each, by which the engine tells whether anything else can read it."""
    return list(map(sys.getrefcount, values))


NONE = Value(ABSENT, None)
NONE.sent = True


def number(given: Any) -> Value | None:
    """A Python or NumPy scalar, or a symbolic size, as a value; None for anything else."""
    if type(given) is float:
        value = Value(FLOAT, given)
        value.is_subnormal = -1e-37 < given < 1e-37 and is_subnormal(given)
        value.sent = not value.is_subnormal
        return value
    if type(given) is int:
        if not -(2**63) <= given < 2**63:
            raise MXNetValueError("the integer does not fit in 64 bits.", got=given)
        value = Value(INTEGER, given)
        value.sent = True
        return value
    if isinstance(given, Size):
        return Value(FLOAT if type(given.value) is float else INTEGER, given)
    if isinstance(given, np.generic):
        given = given.item()
    if isinstance(given, bool):
        return Value(BOOLEAN, given)
    if isinstance(given, int | float):
        return number(int(given) if isinstance(given, int) else float(given))
    return Value(INTEGER, given) if jax.export.is_symbolic_dim(given) else None
