"""Blocks that collect losses while they run."""

from gluonish.gluon.probability.block.stochastic_block import *
