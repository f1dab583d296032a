"""The cells that 1.9 keeps here, and 2.0 in ``gluon.rnn``."""

from gluonish.gluon.contrib.rnn import conv_rnn_cell, rnn_cell
from gluonish.gluon.contrib.rnn.conv_rnn_cell import *
from gluonish.gluon.contrib.rnn.rnn_cell import *

__all__: list[str] = []
__all__ += conv_rnn_cell.__all__
__all__ += rnn_cell.__all__
