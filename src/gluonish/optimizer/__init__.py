"""Optimizers, with MXNet's arithmetic."""

from gluonish.optimizer.optimizer import SGD, Optimizer

__all__ = ["SGD", "Optimizer"]
