"""Symbols: computations written down before their arrays exist. ``from gluonish import sym``.

Every function of ``nd`` has its twin here, which takes Symbols in place of arrays.
"""

from gluonish import ndarray as _nd
from gluonish._core.base.pickling import publish as _publish
from gluonish.symbol import _custom as _custom
from gluonish.symbol import _internal as _internal
from gluonish.symbol import _mirror
from gluonish.symbol import contrib as contrib
from gluonish.symbol import image as image
from gluonish.symbol import linalg as linalg
from gluonish.symbol import numpy as numpy
from gluonish.symbol import numpy_extension as numpy_extension
from gluonish.symbol import op as op
from gluonish.symbol import random as random
from gluonish.symbol import sparse as sparse
from gluonish.symbol._arithmetic import *
from gluonish.symbol._creation import *
from gluonish.symbol._files import *
from gluonish.symbol.symbol import *

np, npx = numpy, numpy_extension
_mirror.mirror_classic(globals(), _nd)
_publish(globals())
