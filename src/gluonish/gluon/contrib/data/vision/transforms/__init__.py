"""Transforms of images with boxes."""

from gluonish.gluon.contrib.data.vision.transforms.bbox import *
from gluonish.gluon.contrib.data.vision.transforms.bbox import __all__ as __all__
