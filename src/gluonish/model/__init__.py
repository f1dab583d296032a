"""Checkpoints of Symbols with their parameters, and ``FeedForward``, MXNet's first trainer."""

from gluonish._core.base.pickling import publish as _publish
from gluonish._module import loops as _loops, updates as _updates
from gluonish._module.checkpoints import load_checkpoint, load_params, save_checkpoint
from gluonish._module.loops import BatchEndParam
from gluonish.model._feed_forward import FeedForward

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]

# Private in MXNet, but imported by programs that have a training loop of their own.
_create_kvstore = _updates.create_kvstore
_create_sparse_kvstore = _updates.create_sparse_kvstore
_initialize_kvstore = _updates.initialize_kvstore
_multiple_callbacks = _loops.call_each
_update_params = _updates.update_params
_update_params_on_kvstore = _update_params_on_kvstore_nccl = _updates.update_params_on_kvstore

_publish(globals())
