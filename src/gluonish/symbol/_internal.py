"""The operators that MXNet named with an underscore, for Symbols."""

from gluonish import ndarray as _nd
from gluonish.symbol import _mirror

_mirror.mirror_classic(globals(), _nd._internal, "_")
