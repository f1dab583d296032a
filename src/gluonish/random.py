"""Seeding, and random samples as classic arrays."""

from gluonish.numpy.random import seed

__all__ = ["seed"]
