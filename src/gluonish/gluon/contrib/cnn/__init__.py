"""The convolutions that 1.9 keeps here; 2.0 moved them to ``gluon.nn``."""

from gluonish.gluon.contrib.cnn.conv_layers import *
