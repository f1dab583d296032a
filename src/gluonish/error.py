"""The errors of MXNet's back end."""

from gluonish.base import MXNetError, register_error

__all__ = ["InternalError", "MXNetError", "register", "register_error"]

register = register_error


@register
class InternalError(MXNetError):
    """A fault inside MXNet's C library, for code that catches it. Nothing raises it here."""
