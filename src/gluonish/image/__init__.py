"""Reading, resizing, cropping and augmenting images, and iterating over collections of them."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.image import detection, image
from gluonish.image._augmenters import *  # type checkers do not see these two through `image`
from gluonish.image._functions import *
from gluonish.image.detection import *
from gluonish.image.image import *

det = detection

__all__: list[str] = []
__all__ += image.__all__
__all__ += detection.__all__


_publish(globals())
