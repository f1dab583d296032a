"""LoRA: fine-tuning small adapters on ``Dense`` layers, which are saved apart or merged."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon._lora import *
from gluonish.gluon._lora import __all__ as __all__

_publish(globals())
