"""1.x's text datasets and ``IntervalSampler``, and 2.0's loaders of images and boxes."""

from gluonish.gluon.contrib.data import text, vision
from gluonish.gluon.data.sampler import IntervalSampler

__all__ = ["IntervalSampler", "text", "vision"]
