"""MXNet's older data iterators, which give ``DataBatch`` objects and start again on ``reset()``."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.io import io as io
from gluonish.io._arrays import _init_data as _init_data
from gluonish.io.io import *
from gluonish.io.io import __all__ as __all__

_publish(globals())
