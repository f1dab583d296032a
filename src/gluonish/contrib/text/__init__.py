"""Counting tokens, numbering them, and their pretrained vectors."""

from gluonish.contrib.text import embedding, utils, vocab

__all__ = ["embedding", "utils", "vocab"]
