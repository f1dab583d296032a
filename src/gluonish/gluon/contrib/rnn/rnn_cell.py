"""1.9's path to two cells of ``gluon.rnn``."""

from gluonish.gluon.rnn.rnn_cell import LSTMPCell, VariationalDropoutCell

__all__ = ["LSTMPCell", "VariationalDropoutCell"]
