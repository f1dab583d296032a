"""Training a Symbol by stochastic variance-reduced gradient."""

from gluonish.contrib.svrg_optimization import svrg_module

__all__ = ["svrg_module"]
