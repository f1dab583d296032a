"""The errors of MXNet's back end."""

from gluonish._core.base.errors import MXNetError

__all__ = ["InternalError", "MXNetError"]


class InternalError(MXNetError):
    """A fault inside MXNet's C library, for code that catches it. Nothing raises it here."""
