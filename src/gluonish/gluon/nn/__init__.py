"""The layers of neural networks."""

from gluonish.gluon.block import Block as Block
from gluonish.gluon.block import HybridBlock as HybridBlock
from gluonish.gluon.nn.activations import *
from gluonish.gluon.nn.basic_layers import *
