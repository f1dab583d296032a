"""1.9's path to the convolutional cells of ``gluon.rnn``."""

from gluonish.gluon.rnn.conv_rnn_cell import *  # noqa: F403
from gluonish.gluon.rnn.conv_rnn_cell import __all__ as __all__
