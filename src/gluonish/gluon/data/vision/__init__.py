"""Image datasets and transforms."""

from gluonish._core.base.docstrings import complete_arguments
from gluonish.gluon._arguments import DATASETS
from gluonish.gluon.data.vision import datasets, transforms
from gluonish.gluon.data.vision.datasets import *

__all__ = ["datasets", "transforms"]
__all__ += datasets.__all__


complete_arguments(globals(), DATASETS)
