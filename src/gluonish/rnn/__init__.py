"""1.9's recurrent cells for Symbols, with their checkpoints and an iterator over sentences."""

from gluonish.rnn import io as io, rnn as rnn, rnn_cell as rnn_cell
from gluonish.rnn.io import *
from gluonish.rnn.rnn import *
from gluonish.rnn.rnn_cell import *

__all__: list[str] = []
__all__ += io.__all__
__all__ += rnn.__all__
__all__ += rnn_cell.__all__
