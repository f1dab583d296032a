"""Recurrent cells, which take one step at a time."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon.rnn._base import HybridRecurrentCell, RecurrentCell
from gluonish.gluon.rnn._containers import (
    BidirectionalCell,
    HybridSequentialRNNCell,
    SequentialRNNCell,
)
from gluonish.gluon.rnn._dynamic import dynamic_unroll as dynamic_unroll
from gluonish.gluon.rnn._gated import GRUCell, LSTMCell, LSTMPCell, RNNCell
from gluonish.gluon.rnn._modifiers import (
    DropoutCell,
    ModifierCell,
    ResidualCell,
    VariationalDropoutCell,
    ZoneoutCell,
)

__all__ = [
    "BidirectionalCell",
    "DropoutCell",
    "GRUCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "LSTMCell",
    "LSTMPCell",
    "ModifierCell",
    "RNNCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "VariationalDropoutCell",
    "ZoneoutCell",
]


_publish(globals())
