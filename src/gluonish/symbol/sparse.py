"""The operators of ``nd.sparse``, for Symbols. Storage types follow from the bound arrays."""

from gluonish import ndarray as _nd
from gluonish.symbol import _mirror

_mirror.mirror_classic(globals(), _nd.sparse, "_sparse_")
