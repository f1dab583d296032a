"""The host tier: an operator's jaxpr evaluated with NumPy, so that run-once work compiles nothing.

There is one short rule for each JAX primitive, and no second definition of any operator.
"""

from gluonish._core.engine.host import (  # noqa: F401  (the rules)
    arithmetic,
    control,
    indexing,
    lapack,
    layout,
    threefry,
    windows,
)
from gluonish._core.engine.host.interpreter import HostFunction, translate

__all__ = ["HostFunction", "translate"]
