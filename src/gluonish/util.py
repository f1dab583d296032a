"""The switches of NumPy's semantics, and small helpers that MXNet code reaches for."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as onp

from gluonish._arrays.interchange import call_on_host
from gluonish._arrays.semantics import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_default_dtype,
    np_shape,
    reset_np,
    set_np,
    set_np_default_dtype,
    set_np_shape,
    use_np,
    use_np_array,
    use_np_default_dtype,
    use_np_shape,
)
from gluonish._core.base.dialect import default_float
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.runtime.device import (
    Device,
    either,
    gpu_memory_info,
    num_gpus,
    physical,
    resolve,
)
from gluonish._core.tracing.array import Array, adopt, default_kind

__all__ = [
    "default_array",
    "get_cuda_compute_capability",
    "get_gpu_count",
    "get_gpu_memory",
    "getenv",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "np_array",
    "np_default_dtype",
    "np_shape",
    "numpy_fallback",
    "reset_np",
    "set_module",
    "set_np",
    "set_np_default_dtype",
    "set_np_shape",
    "setenv",
    "use_np",
    "use_np_array",
    "use_np_default_dtype",
    "use_np_shape",
    "wrap_ctx_to_device_func",
]

T = TypeVar("T")


def default_array(
    source_array: Any,
    device: Device | None = None,
    dtype: DTypeLike = None,
    *,
    ctx: Device | None = None,
) -> Any:
    """A new array of the class that Gluon hands out: ``np`` under ``set_np``, and else ``nd``."""
    if isinstance(source_array, Array):
        dtype = source_array._type.dtype if dtype is None else dtype
    data = onp.array(source_array, as_dtype(dtype, default_float()), order="C")
    return adopt(data, resolve(device, ctx), default_kind())


def get_gpu_count() -> int:
    """How many GPUs JAX sees in this process."""
    return num_gpus()


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    """The free and total bytes of a GPU's memory pool."""
    return gpu_memory_info(gpu_dev_id)


def get_cuda_compute_capability(device: Device | None = None, *, ctx: Device | None = None) -> int:
    """A GPU's compute capability as one number: 80 for 8.0."""
    device = resolve(device, ctx)
    if device.device_type != "gpu":
        raise MXNetValueError("only a GPU has a compute capability.", got=device)
    return round(10 * float(physical(device).jax_device.compute_capability))


def getenv(name: str) -> str | None:
    """An environment variable, or None if it is not set."""
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable; None removes it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def set_module(module: str | None) -> Callable[[T], T]:
    """A decorator that sets the ``__module__`` of a function or class."""

    def decorate(target: T) -> T:
        if module is not None:
            target.__module__ = module
        return target

    return decorate


def wrap_ctx_to_device_func(func: Callable[..., T]) -> Callable[..., T]:
    """Let a function that takes ``device=`` be called with ``ctx=`` too."""

    @functools.wraps(func)
    def wrapped(*args: Any, **kwargs: Any) -> T:
        if "ctx" in kwargs:
            kwargs["device"] = either(kwargs.get("device"), kwargs.pop("ctx"))
        return func(*args, **kwargs)

    return wrapped


def numpy_fallback(func: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function written for NumPy take and return ``np`` arrays. It has no gradient."""

    @functools.wraps(func)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return call_on_host(func, getattr(func, "__name__", repr(func)), args, kwargs)

    return wrapped


_publish(globals())
