"""The functions of ``npx``, for Symbols: ``F.npx`` in a hybridized ``hybrid_forward``."""

from gluonish import numpy_extension as _npx
from gluonish.symbol._control_flow import cond as cond, foreach as foreach, while_loop as while_loop
from gluonish.symbol.numpy._mirror import mirror as _mirror
from gluonish.symbol.numpy_extension import image as image, random as random
from gluonish.symbol.numpy_extension._layers import LAYERS as _LAYERS

globals().update(_LAYERS)
_mirror(globals(), _npx, "npx")
