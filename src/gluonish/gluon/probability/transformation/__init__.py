"""Invertible functions of random variables, and those that map onto a constraint."""

from gluonish.gluon.probability.transformation.domain_map import *
from gluonish.gluon.probability.transformation.transformation import *
