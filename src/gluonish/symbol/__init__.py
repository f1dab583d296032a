"""Symbols: computations written down before their arrays exist. ``from gluonish import sym``.

Every function of ``nd`` has its twin here, which takes Symbols in place of arrays.
"""

from gluonish import ndarray as _nd
from gluonish._core.base.pickling import publish as _publish
from gluonish.symbol import (
    _custom as _custom,
    _fused as _fused,
    _internal as _internal,
    _mirror,
    contrib as contrib,
    image as image,
    linalg as linalg,
    numpy as numpy,
    numpy_extension as numpy_extension,
    op as op,
    random as random,
    sparse as sparse,
)
from gluonish.symbol._arithmetic import *
from gluonish.symbol._creation import *
from gluonish.symbol._files import *
from gluonish.symbol.symbol import *

np, npx = numpy, numpy_extension
_mirror.mirror_classic(globals(), _nd)
_publish(globals())
