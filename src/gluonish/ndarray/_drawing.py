"""The classic samplers' distributions, and how their shapes and dtypes are settled."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.dialect import is_legacy, np_semantics
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import DTypeLike, Shape, ShapeLike, as_dtype, as_shape, is_float
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops import choosing, creation, sampling
from gluonish._ops.domains import COUNT, NON_NEGATIVE, POSITIVE, PROBABILITY, REAL, Domain
from gluonish.ndarray.ndarray import NDArray
from gluonish.numpy._drawing import placement
from gluonish.numpy._ndarray import ndarray


class Distribution(NamedTuple):
    """A sampler, and the domain of each of its parameters."""

    sampler: Op
    domains: Mapping[str, Domain]


_CHANCE = Domain("a number above 0, up to 1", lambda x: (x > 0) & (x <= 1))

UNIFORM = Distribution(sampling.uniform, {"low": REAL, "high": REAL})
NORMAL = Distribution(sampling.normal, {"loc": REAL, "scale": POSITIVE})
GAMMA = Distribution(sampling.gamma, {"alpha": POSITIVE, "beta": POSITIVE})
EXPONENTIAL = Distribution(sampling.exponential_by_rate, {"lam": POSITIVE})
EXPONENTIAL_BY_SCALE = Distribution(sampling.exponential, {"scale": POSITIVE})
POISSON = Distribution(sampling.poisson, {"lam": NON_NEGATIVE})
BINOMIAL = Distribution(sampling.binomial, {"n": COUNT, "p": PROBABILITY})
NEGATIVE_BINOMIAL = Distribution(sampling.negative_binomial, {"k": COUNT, "p": _CHANCE})
GENERALIZED_NEGATIVE_BINOMIAL = Distribution(
    sampling.generalized_negative_binomial, {"mu": NON_NEGATIVE, "alpha": NON_NEGATIVE}
)


def lone_shape(shape: ShapeLike, out: Any) -> Shape:
    """The shape of the samples when the parameters are numbers."""
    if shape is None:
        return getattr(out, "shape", (1,))
    return as_shape(shape) or (() if np_semantics().shape else (1,))


def draw(
    distribution: Distribution,
    parameters: Sequence[Any],
    shape: ShapeLike,
    dtype: DTypeLike,
    out: Any,
    device: Device | None = None,
    ctx: Device | None = None,
    kind: type[Any] = NDArray,
) -> Any:
    """``shape`` samples for each element of the parameters."""
    for (name, domain), value in zip(distribution.domains.items(), parameters, strict=True):
        domain.check(**{name: value})
    if all(isinstance(x, numbers.Real) for x in parameters):
        shape = lone_shape(shape, out)
        if distribution is UNIFORM and parameters[0] > parameters[1]:
            raise MXNetValueError("low must not exceed high.", got=parameters)
    else:
        shape = () if shape is None else as_shape(shape)
    dtype = as_dtype(dtype, getattr(out, "dtype", np.float32))
    if not is_float(dtype):
        raise MXNetTypeError(
            "these samples are floats.", got=f"dtype {dtype}", fix="convert them with .astype"
        )
    return invoke(
        distribution.sampler,
        *parameters,
        size=shape,
        dtype=dtype,
        rules="nd",
        device=placement(device, ctx, out),
        kind=kind,
        out=out,
    )


def _class_for(data: Any) -> type[Any]:
    return ndarray if isinstance(data, ndarray) else NDArray


def draw_like(distribution: Distribution, parameters: Sequence[Any], data: Any, out: Any) -> Any:
    """Samples in the shape, dtype and device of ``data``."""
    if not isinstance(data, Array) or any(isinstance(x, Array) for x in parameters):
        got = ", ".join(type(x).__name__ for x in (data, *parameters))
        raise MXNetTypeError("bad arguments.", expected="an array, then numbers", got=got)
    like = data._type
    kind = _class_for(data)
    drawn = draw(distribution, parameters, like.shape, like.dtype, None, like.device, kind=kind)
    if thread.state.recording and not data._is_sparse:  # so that ``data`` gets its gradient of 0
        drawn = invoke(creation.full_like, data, drawn, dtype=like.dtype)
    return deliver(drawn, out)


def counts(
    n: Any,
    p: Any,
    shape: ShapeLike,
    dtype: DTypeLike,
    out: Any,
    device: Device | None,
    ctx: Device | None,
) -> Any:
    """How many of ``n`` trials fall in each class, ``shape`` times for each row of ``p``."""
    COUNT.check(n=n)
    PROBABILITY.check(p=p)
    return invoke(
        choosing.multinomial,
        n,
        p,
        shape=() if shape is None else as_shape(shape),
        dtype=as_dtype(dtype, np.float32),
        device=placement(device, ctx, out),
        kind=_class_for(p),
        out=out,
    )


def means_indices(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether a call of ``multinomial`` is 1.9's.

    The two take different arguments, so a call that only one could mean works in both dialects.
    """
    if "n" in kwargs or "p" in kwargs:
        return False
    if len(args) < 2:
        return True
    if isinstance(args[1], Array):
        return False
    return is_legacy() or isinstance(args[1], numbers.Integral | tuple | None)
