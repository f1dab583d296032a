"""An operator's jaxpr as NumPy code, which takes no compiler.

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
from gluonish._core.engine.host.translation import HostFunction, translate

__all__ = ["HostFunction", "translate"]
