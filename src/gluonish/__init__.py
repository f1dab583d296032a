"""Gluon on JAX: MXNet's imperative API, compiled by XLA.

``import gluonish as mx`` starts no backend and changes no JAX setting.
"""

from gluonish._launcher import hand_over as _hand_over

_hand_over()  # `gluonish run` starts another Python, and needs none of what follows

import atexit as _atexit
from typing import TYPE_CHECKING

from gluonish._core.base.collector import collector_paused as _collector_paused

with _collector_paused():
    from gluonish import (
        _passes,
        _routines,
        autograd,
        device,
        engine,
        ndarray,
        numpy,
        numpy_extension,
    )

from gluonish._compat.alias import (
    install_as_mxnet as install_as_mxnet,
    resume_in_worker as _resume_in_worker,
)
from gluonish._compat.import_hooks import spec_then as _spec_then
from gluonish._compat.paths import install as _install_paths
from gluonish._core.base.dialect import get_dialect as get_dialect, set_dialect as set_dialect
from gluonish._core.base.errors import MXNetError as MXNetError
from gluonish._core.base.lazy import submodules_on_demand as _submodules_on_demand
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.base.source import definitions as _definitions
from gluonish._core.distributed.cluster import prepare as _prepare_job
from gluonish._core.engine.exiting import stop_daemon_threads as _stop_daemon_threads
from gluonish._core.engine.forking import guard as _guard_forks
from gluonish._core.engine.queue import waitall as waitall
from gluonish._moved import install as _install_moved
from gluonish.attribute import AttrScope as AttrScope
from gluonish.context import Context as Context, current_context as current_context
from gluonish.device import (
    Device as Device,
    cpu as cpu,
    cpu_pinned as cpu_pinned,
    current_device as current_device,
    gpu as gpu,
    num_gpus as num_gpus,
    num_tpus as num_tpus,
    tpu as tpu,
)
from gluonish.util import (
    is_np_array as is_np_array,
    is_np_default_dtype as is_np_default_dtype,
    is_np_shape as is_np_shape,
    np_array as np_array,
    np_default_dtype as np_default_dtype,
    np_shape as np_shape,
    set_np_shape as set_np_shape,
    use_np as use_np,
    use_np_array as use_np_array,
    use_np_default_dtype as use_np_default_dtype,
    use_np_shape as use_np_shape,
)

__version__ = "0.2.0"

# One at a time, or editors would not follow them.
np = numpy
npx = numpy_extension
nd = ndarray

if TYPE_CHECKING:
    from gluonish import (
        amp,
        attribute,
        base,
        callback,
        checkpoint,
        context,
        contrib,
        dlpack,
        error,
        executor,
        gluon,
        image,
        initializer,
        interop,
        io,
        kvstore,
        libinfo,
        log,
        lr_scheduler,
        metric,
        model,
        module,
        name,
        notebook,
        onnx,
        operator,
        optimizer,
        profiler,
        random,
        recordio,
        registry,
        rnn,
        runtime,
        symbol,
        test_utils,
        util,
        visualization,
    )

    img = image
    init = initializer
    kv = kvstore
    mod = module
    rnd = random
    sym = symbol
    viz = visualization
else:
    __getattr__, __dir__ = _submodules_on_demand(
        __name__,
        img="image",
        init="initializer",
        kv="kvstore",
        rnd="random",
        sym="symbol",
        mod="module",
        mon="monitor",
        viz="visualization",
    )

_install_moved(_spec_then)  # first, so that the `__getattr__` of `paths` sees its true caller
_publish(globals())
_install_paths()
_definitions.record("gluonish._core.ir", "gluonish._ops", "gluonish._kernels", "gluonish._passes")
_guard_forks()
_resume_in_worker()
_prepare_job()
_atexit.register(_stop_daemon_threads)
