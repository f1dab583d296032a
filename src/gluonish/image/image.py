"""Everything of ``mx.image`` but detection, under the module path that libraries import."""

from gluonish.image import _augmenters, _functions
from gluonish.image._augmenters import *  # noqa: F403
from gluonish.image._functions import *  # noqa: F403
from gluonish.image._functions import _get_interp_method as _get_interp_method
from gluonish.image._iterator import ImageIter

__all__ = ["ImageIter"]
__all__ += _functions.__all__
__all__ += _augmenters.__all__
