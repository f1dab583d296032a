"""Numbers for tokens."""

from gluonish.gluon._vocabulary import Vocabulary

__all__ = ["Vocabulary"]
