"""The functions of ``sym`` whose arguments differ from those of the operators behind them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gluonish._core.ir.array_type import DTypeLike, ShapeLike
from gluonish._core.runtime.device import either
from gluonish.symbol._calls import call_named

if TYPE_CHECKING:
    from gluonish.symbol.symbol import Symbol

__all__ = ["arange", "eye", "full", "histogram", "linspace", "ones", "split_v2", "zeros"]


def _made(name: str, dtype: DTypeLike, kwargs: dict[str, Any], /, **attrs: Any) -> Symbol:
    kwargs["ctx"] = either(kwargs.pop("device", None), kwargs.get("ctx"))
    return call_named(name, dtype="float32" if dtype is None else dtype, **attrs, **kwargs)


def zeros(shape: ShapeLike, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """Zeros. A size of 0 is inferred from the operators that use them."""
    return _made("_zeros", dtype, kwargs, shape=shape)


def ones(shape: ShapeLike, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """Ones. A size of 0 is inferred from the operators that use them."""
    return _made("_ones", dtype, kwargs, shape=shape)


def full(shape: ShapeLike, val: float, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """One value throughout. A size of 0 is inferred from the operators that use it."""
    return _made("_full", dtype, kwargs, shape=shape, value=float(val))


def eye(N: int, M: int = 0, k: int = 0, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """See ``nd.eye``."""
    return _made("_eye", dtype, kwargs, N=N, M=M, k=k)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    name: str | None = None,
    dtype: DTypeLike = None,
    **kwargs: Any,
) -> Symbol:
    """See ``nd.arange``. With ``infer_range``, the operators that use it tell where it stops."""
    attrs = {"start": start, "stop": stop, "step": step, "repeat": repeat}
    return _made("_arange", dtype, kwargs, **attrs, infer_range=infer_range, name=name)


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    name: str | None = None,
    dtype: DTypeLike = None,
    **kwargs: Any,
) -> Symbol:
    """See ``nd.linspace``."""
    attrs = {"start": start, "stop": stop, "num": num, "endpoint": endpoint}
    return _made("_linspace", dtype, kwargs, **attrs, name=name)


def split_v2(
    ary: Symbol, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False
) -> Symbol:
    """See ``nd.split_v2``."""
    is_count = not isinstance(indices_or_sections, tuple | list)
    return call_named(
        "_split_v2",
        ary,
        indices=() if is_count else (0, *indices_or_sections),
        sections=indices_or_sections if is_count else 0,
        axis=axis,
        squeeze_axis=squeeze_axis,
    )


def histogram(a: Symbol, bins: Any = 10, range: Any = None, **kwargs: Any) -> Symbol:
    """See ``nd.histogram``. A number of ``bins`` needs its ``range``."""
    if isinstance(bins, int):
        return call_named("_histogram", a, bin_cnt=bins, range=range, **kwargs)
    return call_named("_histogram", a, bins, range=range, **kwargs)
