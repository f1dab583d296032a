"""The functions of ``nd.random``, for Symbols. Each run of a graph draws anew."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from gluonish import ndarray as _nd
from gluonish._core.runtime.device import either as _either
from gluonish.symbol import _calls, _mirror, _nodes


def _sampler(name: str, as_operator: Callable[..., Any]) -> Callable[..., Any]:
    """A sampler whose nodes are the operator that ``as_operator`` makes of its arguments."""
    function = getattr(_nd.random, name)
    plain = _nodes.Function(f"nd.random.{name}", function)

    @functools.wraps(function)
    def sample(*args: Any, **kwargs: Any) -> Any:
        if _calls.can_run(_calls.symbols_in((args, kwargs))):
            return _calls.call_function(plain, args, kwargs, is_np=False)
        return as_operator(*args, **kwargs)

    return sample


def _by_parameters(name: str, count: int) -> Callable[..., Any]:
    """``_random_name`` if its first ``count`` arguments are numbers, else ``_sample_name``."""

    def as_operator(*args: Any, **kwargs: Any) -> Any:
        parameters = inspect.signature(getattr(_nd.random, name)).parameters
        given = {**dict(zip(parameters, args, strict=False)), **kwargs}
        values = [given.pop(key, parameters[key].default) for key in list(parameters)[:count]]
        if name == "exponential":
            values = [1.0 / values[0]]
        device = _either(given.pop("device", None), given.pop("ctx", None))
        given = {key: value for key, value in given.items() if value is not None}
        if _calls.symbols_in(values):
            return _calls.call_named(f"_sample_{name}", *values, **given)
        return _calls.call_named(f"_random_{name}", *values, ctx=device, **given)

    return _sampler(name, as_operator)


uniform = _by_parameters("uniform", 2)
normal = _by_parameters("normal", 2)
gamma = _by_parameters("gamma", 2)
exponential = _by_parameters("exponential", 1)
poisson = _by_parameters("poisson", 1)
negative_binomial = _by_parameters("negative_binomial", 2)
generalized_negative_binomial = _by_parameters("generalized_negative_binomial", 2)
randint = _by_parameters("randint", 2)
randn = _sampler("randn", lambda *shape, **kwargs: normal(shape=shape or 1, **kwargs))
shuffle = _sampler("shuffle", functools.partial(_calls.call_named, "_shuffle"))


def _categories(data: Any, shape: Any = None, get_prob: bool = True, **kwargs: Any) -> Any:
    """Unlike that of ``nd``, this gives the log-probabilities too by default."""
    attrs = {"shape": shape, "get_prob": get_prob, "dtype": "int32", **kwargs}
    return _calls.call_named("_sample_multinomial", data, **attrs)


multinomial = _sampler("multinomial", _categories)
categorical = _sampler("categorical", _categories)
_mirror.mirror_classic(globals(), _nd.random, "_random_")
