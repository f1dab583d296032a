"""Conversions between storage types."""

from gluonish.ndarray.sparse import cast_storage

__all__ = ["cast_storage"]
