"""Recurrent networks: fused layers for whole sequences, and cells for single steps."""

from gluonish._core.base.docstrings import complete_arguments
from gluonish.gluon._arguments import CELLS
from gluonish.gluon.rnn import conv_rnn_cell, rnn_cell, rnn_layer
from gluonish.gluon.rnn.conv_rnn_cell import (
    Conv1DGRUCell as Conv1DGRUCell,
    Conv1DLSTMCell as Conv1DLSTMCell,
    Conv1DRNNCell as Conv1DRNNCell,
    Conv2DGRUCell as Conv2DGRUCell,
    Conv2DLSTMCell as Conv2DLSTMCell,
    Conv2DRNNCell as Conv2DRNNCell,
    Conv3DGRUCell as Conv3DGRUCell,
    Conv3DLSTMCell as Conv3DLSTMCell,
    Conv3DRNNCell as Conv3DRNNCell,
)
from gluonish.gluon.rnn.rnn_cell import (
    BidirectionalCell as BidirectionalCell,
    DropoutCell as DropoutCell,
    GRUCell as GRUCell,
    HybridRecurrentCell as HybridRecurrentCell,
    HybridSequentialRNNCell as HybridSequentialRNNCell,
    LSTMCell as LSTMCell,
    LSTMPCell as LSTMPCell,
    ModifierCell as ModifierCell,
    RecurrentCell as RecurrentCell,
    ResidualCell as ResidualCell,
    RNNCell as RNNCell,
    SequentialRNNCell as SequentialRNNCell,
    VariationalDropoutCell as VariationalDropoutCell,
    ZoneoutCell as ZoneoutCell,
)
from gluonish.gluon.rnn.rnn_layer import GRU as GRU, LSTM as LSTM, RNN as RNN

__all__: list[str] = []
__all__ += conv_rnn_cell.__all__
__all__ += rnn_cell.__all__
__all__ += rnn_layer.__all__


complete_arguments(globals(), CELLS)
