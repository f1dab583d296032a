"""LoRA: fine-tuning small adapters on ``Dense`` layers, which are saved apart or merged."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon._lora import Adapter, add, load, merge, save

__all__ = ["Adapter", "add", "load", "merge", "save"]

_publish(globals())
