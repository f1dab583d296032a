"""The functions of ``nd.image``, for Symbols."""

from gluonish import ndarray as _nd
from gluonish.symbol import _mirror

_mirror.mirror_classic(globals(), _nd.image, "_image_")
