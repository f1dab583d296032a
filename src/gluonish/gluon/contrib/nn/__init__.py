"""The layers that 1.9 keeps here; 2.0 moved most of them to ``gluon.nn``."""

from gluonish.gluon.contrib.nn.basic_layers import *
