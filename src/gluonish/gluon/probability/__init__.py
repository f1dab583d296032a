"""Probability distributions, their transformations and divergences, and blocks that collect losses."""

from gluonish._core.base.docstrings import complete_arguments
from gluonish.gluon._arguments import DISTRIBUTIONS
from gluonish.gluon.probability import constraint as constraint
from gluonish.gluon.probability.block import *
from gluonish.gluon.probability.distributions import *
from gluonish.gluon.probability.transformation import *

complete_arguments(globals(), DISTRIBUTIONS)
