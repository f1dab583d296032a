"""The switches of NumPy's semantics, and small helpers that MXNet code reaches for."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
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
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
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
    "dtype_from_number",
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
    "np_ufunc_legal_option",
    "numpy_fallback",
    "reset_np",
    "set_flush_denorms",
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
    "wrap_data_api_linalg_func",
    "wrap_data_api_statical_func",
    "wrap_np_binary_func",
    "wrap_np_unary_func",
    "wrap_sort_functions",
]

T = TypeVar("T")

_UFUNC_DEFAULTS = {
    "where": True,
    "casting": "same_kind",
    "order": "K",
    "dtype": None,
    "subok": True,
}
_UFUNC_DTYPES = ("int8", "uint8", "int32", "int64", "float16", "float32", "float64")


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
    """A GPU's compute capability as one number: 80 for 8.0.

    Args:
        device, ctx: the GPU.

    Examples:
        >>> has_bfloat16 = npx.num_gpus() > 0 and npx.get_cuda_compute_capability(npx.gpu(0)) >= 80
    """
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


def _renaming(func: Callable[..., T], renamed: Mapping[str, Any]) -> Callable[..., T]:
    """``func``, where each keyword in ``renamed`` becomes the keywords that its function gives."""

    @functools.wraps(func)
    def wrapped(*args: Any, **kwargs: Any) -> T:
        for old in renamed.keys() & kwargs.keys():
            kwargs.update(renamed[old](kwargs.pop(old)))
        return func(*args, **kwargs)

    return wrapped


def wrap_data_api_statical_func(func: Callable[..., T]) -> Callable[..., T]:
    """Let a function that takes ``correction=`` be called with NumPy's ``ddof=`` too."""
    return _renaming(func, {"ddof": lambda ddof: {"correction": ddof}})


def wrap_data_api_linalg_func(func: Callable[..., T]) -> Callable[..., T]:
    """Let a function that takes ``upper=`` or ``rtol=`` be called with NumPy's keywords too."""
    tolerances = dict.fromkeys(("rcond", "tol"), lambda tolerance: {"rtol": tolerance})
    return _renaming(func, {"UPLO": lambda side: {"upper": side == "U"}, **tolerances})


def wrap_sort_functions(func: Callable[..., T]) -> Callable[..., T]:
    """Let a function that takes ``stable=`` be called with NumPy's ``kind=`` and ``order=None``."""

    def no_order(order: Any) -> dict[str, Any]:
        check_choice("order", order, [None], UnsupportedError)
        return {}

    return _renaming(func, {"kind": lambda kind: {"stable": kind == "stable"}, "order": no_order})


def np_ufunc_legal_option(key: str, value: Any) -> bool:
    """Whether NumPy's elementwise functions take this keyword with this value."""
    if key == "dtype":
        return any(value in (name, getattr(onp, name)) for name in _UFUNC_DTYPES)
    if key == "casting":
        return value in ("no", "equiv", "safe", "same_kind", "unsafe")
    return key == "where" or isinstance(value, {"order": str, "subok": bool}.get(key, ()))


def _check_ufunc_options(name: str, options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        default = _UFUNC_DEFAULTS[check_choice("keyword", key, _UFUNC_DEFAULTS, MXNetTypeError)]
        if value != default:
            error = UnsupportedError if np_ufunc_legal_option(key, value) else MXNetTypeError
            raise error(
                f"{name}: {key}= cannot be changed.", expected=repr(default), got=repr(value)
            )


def wrap_np_unary_func(func: Callable[..., T]) -> Callable[..., T]:
    """Let ``func(x, out)`` take the keywords of NumPy's elementwise functions, at their defaults."""

    @functools.wraps(func)
    def wrapped(x: Any, out: Any = None, **kwargs: Any) -> T:
        _check_ufunc_options(func.__name__, kwargs)
        return func(x, out=out)

    return wrapped


def wrap_np_binary_func(func: Callable[..., T]) -> Callable[..., T]:
    """``wrap_np_unary_func`` for ``func(x1, x2, out)``."""

    @functools.wraps(func)
    def wrapped(x1: Any, x2: Any, out: Any = None, **kwargs: Any) -> T:
        _check_ufunc_options(func.__name__, kwargs)
        return func(x1, x2, out=out)

    return wrapped


def dtype_from_number(number: Any) -> Any:
    """The dtype that holds a number. A float gets the default one, if that has the range."""
    if isinstance(number, onp.generic):
        return number.dtype
    if isinstance(number, int):
        kind = onp.uint64 if number > onp.iinfo(onp.int64).max else onp.int64
        return type(kind(number))  # an OverflowError if neither holds it
    if not isinstance(number, float):
        raise MXNetAssertionError("not a number.", got=type(number).__name__)
    is_out_of_range = abs(number) > 2**24 or (number != 0 and onp.float32(number) == 0)
    return onp.float64 if is_out_of_range or is_np_default_dtype() else onp.float32


def set_flush_denorms(value: bool) -> bool:
    """Allow results below 1.2e-38 to become 0. That cannot be switched off, so it returns True."""
    if not value:
        raise UnsupportedError(
            "XLA always flushes subnormal results to zero on a CPU.", fix="compute in float64"
        )
    return True


def numpy_fallback(func: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function written for NumPy take and return ``np`` arrays. It has no gradient."""

    @functools.wraps(func)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return call_on_host(func, getattr(func, "__name__", repr(func)), args, kwargs)

    return wrapped


_publish(globals())
