"""1.9's path to two cells of ``gluon.rnn``, and to ``dynamic_unroll``."""

from gluonish.gluon.rnn.rnn_cell import (
    LSTMPCell,
    VariationalDropoutCell,
    dynamic_unroll as dynamic_unroll,
)

__all__ = ["LSTMPCell", "VariationalDropoutCell"]
