"""What the layers share: making and reading parameters, and naming themselves in errors."""

from __future__ import annotations

import contextlib
import functools
import inspect
import numbers
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.array_type import Shape
from gluonish._core.runtime.device import Device
from gluonish.gluon.block import Block
from gluonish.gluon.parameter import Parameter

F = TypeVar("F", bound=Callable[..., None])


def prefix_follows(parameter: str) -> Callable[[F], F]:
    """For an ``__init__`` that in 1.9 takes ``prefix`` and ``params`` by position, after ``parameter``."""

    def decorate(init: F) -> F:
        start = list(inspect.signature(init).parameters).index(parameter) + 1

        @functools.wraps(init)
        def reordered(*args: Any, **kwargs: Any) -> None:
            if not is_legacy():
                return init(*args, **kwargs)
            named = dict(zip(("prefix", "params"), args[start:], strict=False))
            return init(*args[:start], *args[start + 2 :], **named, **kwargs)

        return cast("F", reordered)

    return decorate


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
