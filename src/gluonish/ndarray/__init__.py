"""The classic array interface: ``from gluonish import nd``."""

from importlib import import_module as _import_module

from gluonish._arrays.text_attributes import make_operators as _make_operators
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.engine.queue import waitall as waitall
from gluonish.ndarray import _internal as _internal
from gluonish.ndarray import contrib as contrib
from gluonish.ndarray import image as image
from gluonish.ndarray import linalg as linalg
from gluonish.ndarray import op as op
from gluonish.ndarray import random as random
from gluonish.ndarray import sparse as sparse
from gluonish.ndarray._activations import *
from gluonish.ndarray._arithmetic import *
from gluonish.ndarray._cached_op import *
from gluonish.ndarray._convolutions import *
from gluonish.ndarray._creation import *
from gluonish.ndarray._custom import *
from gluonish.ndarray._densities import *
from gluonish.ndarray._files import *
from gluonish.ndarray._gathering import *
from gluonish.ndarray._interchange import *
from gluonish.ndarray._joining import *
from gluonish.ndarray._layers import *
from gluonish.ndarray._multi_updates import *
from gluonish.ndarray._normalization import *
from gluonish.ndarray._output_layers import *
from gluonish.ndarray._products import *
from gluonish.ndarray._recurrent import *
from gluonish.ndarray._reductions import *
from gluonish.ndarray._sampling import *
from gluonish.ndarray._sequences import *
from gluonish.ndarray._shapes import *
from gluonish.ndarray._sorting import *
from gluonish.ndarray._unary import *
from gluonish.ndarray._updates import *
from gluonish.ndarray.contrib._regions import ROIPooling as ROIPooling
from gluonish.ndarray.ndarray import NDArray as NDArray
from gluonish.ndarray.sparse import cast_storage as cast_storage


def __getattr__(name: str) -> object:
    """``F.np`` and ``F.npx`` in a ``hybrid_forward`` that is not hybridized, where ``F`` is this."""
    frontends = {"np": "numpy", "npx": "numpy_extension"}
    if name not in (*frontends, *frontends.values()):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = _import_module(f"gluonish.{frontends.get(name, name)}")
    return globals()[name]


_make_operators(globals(), *map(vars, (contrib, image, linalg, random, _internal, sparse)))
for _namespace in (globals(), vars(contrib), vars(sparse)):  # the first to have a name is its home
    _publish(_namespace)
