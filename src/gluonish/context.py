"""Devices under their 1.x names. ``Context`` and ``Device`` are one class."""

from gluonish._core.runtime.device import (
    Device as Context,
    cpu,
    cpu_pinned,
    current_device as current_context,
    gpu,
    gpu_memory_info,
    num_gpus,
    num_tpus,
    tpu,
)

__all__ = [
    "Context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "gpu",
    "gpu_memory_info",
    "num_gpus",
    "num_tpus",
    "tpu",
]
