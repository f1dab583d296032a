"""Seeding."""

from gluonish.numpy_extension.random import seed

__all__ = ["seed"]
