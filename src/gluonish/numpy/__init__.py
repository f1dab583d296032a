"""NumPy's interface on gluonish arrays, with MXNet's dtypes: ``from gluonish import np``."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.numpy import linalg as linalg
from gluonish.numpy import random as random
from gluonish.numpy._arithmetic import *
from gluonish.numpy._constants import *
from gluonish.numpy._creation import *
from gluonish.numpy._finance import *
from gluonish.numpy._gathering import *
from gluonish.numpy._joining import *
from gluonish.numpy._ndarray import ndarray as ndarray
from gluonish.numpy._polynomials import *
from gluonish.numpy._positions import *
from gluonish.numpy._products import *
from gluonish.numpy._protocols import *
from gluonish.numpy._reductions import *
from gluonish.numpy._series import *
from gluonish.numpy._sets import *
from gluonish.numpy._shapes import *
from gluonish.numpy._sorting import *
from gluonish.numpy._statistics import *
from gluonish.numpy._unary import *

_publish(globals())
