"""Initializers: how parameters get their first values.

They sample on the host, from the seeded stream, so they compile nothing and give the same values
on every device.
"""

from __future__ import annotations

import json
import math
from typing import Any, Self, TypeVar

import numpy as np

from gluonish._core import rng
from gluonish._core.array import adopt
from gluonish._core.catalogue import Catalogue
from gluonish._core.errors import MXNetAssertionError, MXNetValueError, check_choice

C = TypeVar("C", bound=type)

__all__ = [
    "Constant",
    "InitDesc",
    "Initializer",
    "Normal",
    "One",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]


class InitDesc(str):
    """A parameter's name, carrying its attributes and the initializer of the whole model."""

    attrs: dict[str, Any]
    global_init: Any

    def __new__(
        cls, name: str, attrs: dict[str, Any] | None = None, global_init: Any = None
    ) -> Self:
        description = super().__new__(cls, name)
        description.attrs, description.global_init = attrs or {}, global_init
        return description


class Initializer:
    """The base of initializers. A subclass fills ``arr`` in ``_init_weight(self, name, arr)``."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> str:
        """The name and arguments as JSON, which ``create`` reads."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])

    def __call__(self, desc: str, arr: Any) -> None:
        """Fill ``arr`` by its own ``__init__`` attribute, or else by the ending of its name."""
        if own := getattr(desc, "attrs", {}).get("__init__"):
            create(own)._init_weight(desc, arr)
        elif desc.endswith("weight"):
            self._init_weight(desc, arr)
        elif desc.endswith(("bias", "beta", "min")):
            _fill(arr, 0)
        elif desc.endswith(("gamma", "max")):
            _fill(arr, 1)
        else:
            raise MXNetValueError(
                f"cannot tell from its name how to initialize {str(desc)!r}.",
                expected="a name ending in weight, bias, gamma or beta",
            )

    def _init_weight(self, name: str, arr: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(name, arr)")


_catalogue = Catalogue(Initializer, "initializer", MXNetAssertionError)


def register(klass: C) -> C:
    """A class decorator that lets an initializer be named by its lower-cased class name."""
    return _catalogue.register(klass)


def create(name: Any, *args: Any, **kwargs: Any) -> Initializer:
    """The initializer with this name, or that this JSON describes."""
    return _catalogue.create(name, *args, **kwargs)


def _fill(arr: Any, values: Any) -> None:
    data = np.empty(arr.shape, arr.dtype)
    data[...] = values
    arr._assign(adopt(data, arr.device, type(arr)))


def _sampling_dtype(arr: Any) -> Any:
    return np.float64 if arr.dtype == np.float64 else np.float32


def _uniform(arr: Any, bound: float) -> None:
    _fill(arr, (rng.host_generator().random(arr.shape, _sampling_dtype(arr)) - 0.5) * (2 * bound))


def _normal(arr: Any, sigma: float) -> None:
    _fill(arr, rng.host_generator().standard_normal(arr.shape, _sampling_dtype(arr)) * sigma)


class Zero(Initializer):
    """All zeros."""

    def _init_weight(self, name: str, arr: Any) -> None:
        _fill(arr, 0)


class One(Initializer):
    """All ones."""

    def _init_weight(self, name: str, arr: Any) -> None:
        _fill(arr, 1)


_catalogue.register(Zero, "zeros")
_catalogue.register(One, "ones")


@register
class Constant(Initializer):
    """A given number, or an array that broadcasts to the parameter's shape."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def dumps(self) -> str:
        return json.dumps(["constant", {"value": np.asarray(self.value).tolist()}])

    def _init_weight(self, name: str, arr: Any) -> None:
        _fill(arr, self.value.asnumpy() if hasattr(self.value, "asnumpy") else self.value)


@register
class Uniform(Initializer):
    """Uniform on ``[-scale, scale]``, whatever the shape. This is Gluon's default."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: Any) -> None:
        _uniform(arr, self.scale)


@register
class Normal(Initializer):
    """Gaussian, with mean 0 and standard deviation ``sigma``."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: Any) -> None:
        _normal(arr, self.sigma)


@register
class Xavier(Initializer):
    """Scaled by ``sqrt(magnitude / fan)``, to keep the size of signals from layer to layer.

    Args:
        rnd_type: ``"uniform"``, with that scale as its bound, or ``"gaussian"``, as its deviation.
        factor_type: whether the fan is the ``"in"``, the ``"out"`` or their ``"avg"``.
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = check_choice("rnd_type", rnd_type, ("uniform", "gaussian"))
        self.factor_type = check_choice("factor_type", factor_type, ("avg", "in", "out"))
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, arr: Any) -> None:
        if arr.ndim < 2:
            raise MXNetValueError(
                f"Xavier cannot initialize {str(name)!r}.",
                expected="at least two axes",
                got=f"shape {arr.shape}",
                fix="give that parameter an init of its own, such as init='zeros'",
            )
        fan_out, fan_in = (size * math.prod(arr.shape[2:]) for size in arr.shape[:2])
        fan = {"avg": (fan_in + fan_out) / 2, "in": fan_in, "out": fan_out}[self.factor_type]
        sample = _uniform if self.rnd_type == "uniform" else _normal
        sample(arr, math.sqrt(self.magnitude / fan))
