"""Devices: where arrays live and operators run."""

from gluonish._core.base.pickling import publish as _publish
from gluonish._core.runtime.device import (
    Device,
    cpu,
    cpu_pinned,
    current_device,
    gpu,
    gpu_memory_info,
    num_gpus,
    num_tpus,
    tpu,
)

__all__ = [
    "Device",
    "cpu",
    "cpu_pinned",
    "current_device",
    "gpu",
    "gpu_memory_info",
    "num_gpus",
    "num_tpus",
    "tpu",
]


_publish(globals())
