"""The layers of neural networks."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon import block as _block
from gluonish.gluon.block import Block as Block
from gluonish.gluon.block import HybridBlock as HybridBlock
from gluonish.gluon.nn._attention import *
from gluonish.gluon.nn._language_model import *
from gluonish.gluon.nn._transformer import *
from gluonish.gluon.nn.activations import *
from gluonish.gluon.nn.basic_layers import *
from gluonish.gluon.nn.conv_layers import *


def __getattr__(name: str) -> object:
    """``SymbolBlock``, which MXNet offers here too, and which loads on first use."""
    if name != "SymbolBlock":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _block.SymbolBlock


_publish(globals())
