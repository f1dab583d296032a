"""A test's inputs for a Symbol, which come as lists or dicts, in NumPy or as arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as onp

import gluonish.ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import BFLOAT16, DTypeLike, as_dtype
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import Array
from gluonish.symbol import Symbol

Values = Sequence[Any] | Mapping[str, Any]

_FLOATS = (*map(onp.dtype, ("float16", "float32", "float64")), BFLOAT16)


def by_name(values: Any, names: Sequence[str]) -> dict[str, Any]:
    """A dict as it is, a list in the order of ``names``, or one string for all of them."""
    if isinstance(values, str):
        return dict.fromkeys(names, values)
    return dict(values if isinstance(values, Mapping) else zip(names, values, strict=False))


class Binder:
    """Makes the arrays of one Symbol's executor. NumPy's data get ``dtype``, or keep their own."""

    def __init__(self, sym: Symbol, ctx: Device | None, dtype: DTypeLike) -> None:
        self.sym, self.device, self.dtype = sym, resolve(ctx), None
        if not (isinstance(dtype, str) and dtype == "asnumpy"):
            self.dtype = check_choice("dtype", as_dtype(dtype), _FLOATS, MXNetAssertionError)

    def array(self, data: Any, stype: str = "default") -> Any:
        """``data`` itself if it is an array already."""
        if not isinstance(data, Array):
            data = onp.asarray(data)
            data = nd.array(data, self.device, data.dtype if self.dtype is None else self.dtype)
        if stype != "default":
            return data.tostype(stype)
        return data.as_np_ndarray() if self.sym._frontend == "np" else data

    def arrays(self, what: str, values: Values | None, names: Sequence[str]) -> dict[str, Any]:
        """An array for each of ``names``."""
        given = by_name(() if values is None else values, names)
        if given.keys() != set(names):
            raise MXNetValueError(f"{what} does not fit the Symbol.", expected=names, got=[*given])
        return {name: self.array(given[name]) for name in names}

    def arguments(self, location: Values) -> dict[str, Any]:
        """The Symbol's arguments."""
        return self.arrays("location", location, self.sym.list_arguments())

    def bind(
        self,
        arguments: Any,
        aux_states: Values | None,
        gradients: Any = None,
        requests: Any = "null",
    ) -> Any:
        """An executor on these arrays."""
        states = self.arrays("aux_states", aux_states, self.sym.list_auxiliary_states())
        return self.sym.bind(self.device, arguments, gradients, requests, states)


class Gradients:
    """Arrays for gradients that start as noise, so that it shows what was written or added."""

    def __init__(
        self,
        binder: Binder,
        arguments: Mapping[str, Any],
        requests: Mapping[str, str],
        stypes: Mapping[str, str],
        scale: float,
    ) -> None:
        self.requests, self.arrays, self._starts = dict(requests), {}, {}
        for name in requests:
            like = arguments[check_choice("argument", name, arguments)]
            noise = onp.random.normal(0, scale, like.shape)
            stype = stypes.get(name) or "default"
            if stype != "default" and requests[name] != "add":
                noise *= 0  # a sparse gradient need not overwrite the rows that it does not have
            self.arrays[name] = binder.array(nd.array(noise, binder.device, like.dtype), stype)
            self._starts[name] = self.arrays[name].asnumpy()

    def expected(self, name: str, gradient: Any) -> Any:
        """What the array of ``name`` must hold after a backward pass that finds ``gradient``."""
        request, start = self.requests[name], self._starts[name]
        if request == "null":
            return start
        return gradient + start if request == "add" else gradient
