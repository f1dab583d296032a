"""Recurrent cells that build Symbols, step by step or unrolled."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.rnn._base import (
    BaseRNNCell,
    RNNParams,
    normalize_sequence as _normalize_sequence,  # noqa: F401
)
from gluonish.rnn._containers import BidirectionalCell, SequentialRNNCell
from gluonish.rnn._convolutional import BaseConvRNNCell, ConvGRUCell, ConvLSTMCell, ConvRNNCell
from gluonish.rnn._fused import FusedRNNCell
from gluonish.rnn._gated import GRUCell, LSTMCell, RNNCell
from gluonish.rnn._modifiers import DropoutCell, ModifierCell, ResidualCell, ZoneoutCell

__all__ = [
    "BaseConvRNNCell",
    "BaseRNNCell",
    "BidirectionalCell",
    "ConvGRUCell",
    "ConvLSTMCell",
    "ConvRNNCell",
    "DropoutCell",
    "FusedRNNCell",
    "GRUCell",
    "LSTMCell",
    "ModifierCell",
    "RNNCell",
    "RNNParams",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
]

_publish(globals())
