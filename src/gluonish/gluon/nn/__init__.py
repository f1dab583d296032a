"""The layers of neural networks."""

from gluonish.gluon.block import Block as Block
from gluonish.gluon.block import HybridBlock as HybridBlock
from gluonish.gluon.nn._attention import *
from gluonish.gluon.nn.activations import *
from gluonish.gluon.nn.basic_layers import *
from gluonish.gluon.nn.conv_layers import *
