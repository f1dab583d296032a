"""MXNet's symbolic training interface, ``mx.mod``, for the checkpoints and scripts that use it."""

from gluonish._compat.module.loops import BaseModule
from gluonish._compat.module.module import Module
from gluonish._core.base.pickling import publish as _publish

__all__ = ["BaseModule", "Module"]


_publish(globals())
