"""Image datasets and transforms."""

from gluonish.gluon.data.vision import datasets, transforms
from gluonish.gluon.data.vision.datasets import *

__all__ = ["datasets", "transforms"]
__all__ += datasets.__all__
