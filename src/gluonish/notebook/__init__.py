"""Following a Module's training in a Jupyter notebook."""

from gluonish.notebook import callback

__all__ = ["callback"]
