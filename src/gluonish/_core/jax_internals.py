"""The semi-public JAX names that gluonish needs, so that a change in JAX is mended in one place."""

from typing import Any

import jax
from jax._src.xla_bridge import backends_are_initialized
from jax.extend.core import (
    ClosedJaxpr,
    InconclusiveDimensionOperation,
    Jaxpr,
    Literal,
    Primitive,
    jaxpr_as_fun,
)
from jax.interpreters import batching, mlir

JaxprEqn = Any  # its variables' shapes and dtypes are hidden from type checkers
config: Any = jax.config  # and so are the options
single_device_sharding: Any = getattr(jax.sharding, "make_single_device_sharding", None) or (
    jax.sharding.SingleDeviceSharding  # its name in older versions
)

__all__ = [
    "ClosedJaxpr",
    "InconclusiveDimensionOperation",
    "Jaxpr",
    "JaxprEqn",
    "Literal",
    "Primitive",
    "backends_are_initialized",
    "batching",
    "config",
    "jaxpr_as_fun",
    "mlir",
    "single_device_sharding",
]
