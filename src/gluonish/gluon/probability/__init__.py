"""Probability distributions, their transformations and divergences, and blocks that collect losses."""

from gluonish.gluon.probability import constraint as constraint
from gluonish.gluon.probability.block import *
from gluonish.gluon.probability.distributions import *
from gluonish.gluon.probability.transformation import *
