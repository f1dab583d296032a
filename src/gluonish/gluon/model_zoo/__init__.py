"""Ready-made networks."""

from gluonish.gluon.model_zoo import model_store, vision

__all__ = ["model_store", "vision"]
