"""Devices: where arrays live and operators run."""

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
