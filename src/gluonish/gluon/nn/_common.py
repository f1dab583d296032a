"""What the layers share: making and reading parameters, and naming themselves in errors."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator
from typing import Any

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.array_type import Shape
from gluonish._core.runtime.device import Device
from gluonish.gluon.block import Block
from gluonish.gluon.parameter import Parameter


@contextlib.contextmanager
def building(layer: Block) -> Iterator[None]:
    """Name ``layer`` in any error that its arguments cause."""
    try:
        yield
    except MXNetError as error:
        error._where = type(layer).__name__
        raise


def check_counts(least: int = 1, **counts: Any) -> None:
    """Refuse sizes that are not whole numbers from ``least`` up."""
    for name, count in counts.items():
        if not isinstance(count, numbers.Integral) or int(count) < least:
            expected = f"an integer, {least} or more"
            raise MXNetValueError(f"bad {name}.", expected=expected, got=repr(count))


def deferred(layer: Block, name: str, shape: Shape, init: Any, **options: Any) -> Parameter:
    """A parameter of ``layer`` that may wait for the first batch to learn its shape."""
    return layer._new_parameter(name, shape=shape, init=init, allow_deferred_init=True, **options)


def data_of(parameter: Parameter | None, device: Device) -> Any:
    """The array of a parameter that a layer may be without."""
    return None if parameter is None else parameter.data(device)
