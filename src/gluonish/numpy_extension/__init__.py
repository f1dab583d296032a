"""What neural networks need beyond NumPy: ``from gluonish import npx``."""

from gluonish._arrays.text_attributes import make_operators as _make_operators
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.engine.queue import waitall as waitall
from gluonish._core.runtime.device import Device as Device
from gluonish._core.runtime.device import cpu as cpu
from gluonish._core.runtime.device import cpu_pinned as cpu_pinned
from gluonish._core.runtime.device import current_device as current_device
from gluonish._core.runtime.device import gpu as gpu
from gluonish._core.runtime.device import gpu_memory_info as gpu_memory_info
from gluonish._core.runtime.device import num_gpus as num_gpus
from gluonish._core.runtime.device import num_tpus as num_tpus
from gluonish._core.runtime.device import tpu as tpu
from gluonish.context import Context as Context
from gluonish.context import current_context as current_context
from gluonish.ndarray.contrib._attention import *
from gluonish.numpy_extension import image as image
from gluonish.numpy_extension import random as random
from gluonish.numpy_extension._control_flow import *
from gluonish.numpy_extension._ctc import *
from gluonish.numpy_extension._detection import *
from gluonish.numpy_extension._elementwise import *
from gluonish.numpy_extension._files import *
from gluonish.numpy_extension._gathering import *
from gluonish.numpy_extension._interchange import *
from gluonish.numpy_extension._layers import *
from gluonish.numpy_extension._products import *
from gluonish.numpy_extension._recurrent import *
from gluonish.numpy_extension._sampling import *
from gluonish.numpy_extension._semantics import *
from gluonish.numpy_extension._sequences import *
from gluonish.numpy_extension._shapes import *
from gluonish.numpy_extension._sorting import *

_make_operators(globals(), vars(random))
_publish(globals())
