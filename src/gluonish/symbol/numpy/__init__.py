"""The functions of ``np``, for Symbols: ``F.np`` in a hybridized ``hybrid_forward``."""

from gluonish import numpy as _np
from gluonish.symbol.numpy import linalg as linalg, random as random
from gluonish.symbol.numpy._mirror import mirror as _mirror
from gluonish.symbol.numpy._symbol import _Symbol as _Symbol

_mirror(globals(), _np, "np")
