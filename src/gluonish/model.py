"""Checkpoints of Symbols with their parameters, and the parts of MXNet's training loops."""

from gluonish._core.base.pickling import publish as _publish
from gluonish._module.checkpoints import load_checkpoint, load_params, save_checkpoint
from gluonish._module.loops import BatchEndParam

__all__ = ["BatchEndParam", "load_checkpoint", "load_params", "save_checkpoint"]

_publish(globals())
