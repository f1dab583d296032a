"""The functions of ``npx.random``, for Symbols."""

from gluonish import numpy_extension as _npx
from gluonish.symbol.numpy._mirror import mirror as _mirror

_mirror(globals(), _npx.random, "npx.random")
