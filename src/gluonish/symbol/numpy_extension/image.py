"""The functions of ``npx.image``, for Symbols."""

from gluonish import numpy_extension as _npx
from gluonish.symbol.numpy._mirror import mirror as _mirror

_mirror(globals(), _npx.image, "npx.image")
