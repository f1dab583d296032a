"""The semi-public JAX names that gluonish needs, so that a change in JAX is mended in one place."""

from typing import Any

import jax
from jax.extend.core import (
    ClosedJaxpr,
    InconclusiveDimensionOperation,
    Jaxpr,
    Literal,
    jaxpr_as_fun,
)

JaxprEqn = Any  # its variables' shapes and dtypes are hidden from type checkers
config: Any = jax.config  # and so are the options

__all__ = [
    "ClosedJaxpr",
    "InconclusiveDimensionOperation",
    "Jaxpr",
    "JaxprEqn",
    "Literal",
    "config",
    "jaxpr_as_fun",
]
