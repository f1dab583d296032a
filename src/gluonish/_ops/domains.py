"""The values that positions and parameters may take, for frontends and operators to check alike."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetIndexError, MXNetValueError
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import is_float
from gluonish._core.ir.checks import require
from gluonish._ops.common import as_indices, cast, is_number

# These attributes decide only when an operator raises, so exports leave them out.
CHECK_ATTRIBUTES = frozenset({"in_range", "refuses_negative", "refuses_nan"})


@tagged("gluonish:bad index error")
class BadIndexError(MXNetIndexError, MXNetValueError):
    """MXNet and NumPy report some bad indices as IndexError, and others as ValueError."""


def out_of_bounds(index: str, size: Any, axis: int) -> str:
    """What to say of a position that is off its axis."""
    return f"index {index} is out of bounds for axis {axis} with size {size}."


def require_positions(
    index: jax.Array, size: Any, axis: int, *, wraps: bool = True, allows_end: bool = False
) -> None:
    """Make the operator fail for a position off an axis. If it ``wraps``, -1 is the last."""

    def holds() -> jax.Array:
        places = as_indices(index, size)
        end = cast(jnp.asarray(size), places.dtype)
        is_inside = (places >= (-end if wraps else 0)) & (places < end + allows_end)
        return is_inside & (index == index) if is_float(index.dtype) else is_inside

    require(holds, out_of_bounds("{}", size, axis), index, error=BadIndexError)


class Domain(NamedTuple):
    """The values that a distribution's parameter may take."""

    description: str
    holds: Callable[[Any], Any]

    def check(self, **parameters: Any) -> None:
        """Refuse numbers, lists and NumPy arrays outside it. Our own arrays are not read."""
        for name, value in parameters.items():
            if isinstance(value, list | tuple | np.ndarray):
                is_valid = bool(self.holds(np.asarray(value, np.float64)).all())
            elif isinstance(value, numbers.Real):
                is_valid = self.holds(value)
            else:
                is_valid = hasattr(value, "__array__") or hasattr(value, "asnumpy")
            if not is_valid:
                raise MXNetValueError(
                    f"bad {name} for this distribution.", expected=self.description, got=repr(value)
                )

    def require(self, name: str, x: jax.Array) -> None:
        """Make the operator fail for an array outside it. As in MXNet, NaN passes."""
        if not is_number(x):  # which ``check`` has seen
            problem = f"{name} must be {self.description}, but holds {{}}."
            require(lambda: self.holds(x) | (x != x), problem, x, error=MXNetValueError)


REAL = Domain("a number", lambda x: x == x)
POSITIVE = Domain("a number above 0", lambda x: x > 0)
NON_NEGATIVE = Domain("a number that is 0 or more", lambda x: x >= 0)
COUNT = Domain("a whole number that is 0 or more", lambda x: (x >= 0) & (x % 1 == 0))
PROBABILITY = Domain("a number from 0 to 1", lambda x: (x >= 0) & (x <= 1))
