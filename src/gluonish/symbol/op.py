"""The functions of ``sym`` that are operators."""

from gluonish import ndarray as _nd
from gluonish.symbol import _mirror

_mirror.mirror_classic(globals(), _nd.op)
