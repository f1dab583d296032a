"""Recurrent networks: fused layers for whole sequences, and cells for single steps."""

from gluonish.gluon.rnn import conv_rnn_cell, rnn_cell, rnn_layer
from gluonish.gluon.rnn.conv_rnn_cell import *
from gluonish.gluon.rnn.rnn_cell import *
from gluonish.gluon.rnn.rnn_layer import *

__all__: list[str] = []
__all__ += conv_rnn_cell.__all__
__all__ += rnn_cell.__all__
__all__ += rnn_layer.__all__
