"""The functions of ``np.random``, for Symbols."""

from gluonish import numpy as _np
from gluonish.symbol.numpy._mirror import mirror as _mirror

_mirror(globals(), _np.random, "np.random")
