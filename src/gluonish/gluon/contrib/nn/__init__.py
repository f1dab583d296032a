"""The layers that 1.9 keeps here; 2.0 moved most of them to ``gluon.nn``."""

from gluonish._core.base.docstrings import complete_arguments
from gluonish.gluon._arguments import LAYERS
from gluonish.gluon.contrib.nn.basic_layers import *

complete_arguments(globals(), LAYERS)
