"""The samplers."""

from __future__ import annotations

import inspect
from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetError
from gluonish.symbol._json.numpy_operators.registry import Frontend, any_inputs, frontend, plain


def _sampler(function: Frontend, *parameters: str, **others: str) -> Frontend:
    """A sampler's parameters are attributes, but for those that are None: they are its inputs."""

    def sample(*arrays: Any, **attrs: Any) -> Any:
        inputs = list(arrays)
        values = [attrs.pop(name, None) for name in parameters]
        if values.count(None) != len(inputs):
            raise MXNetError(
                "wrong number of inputs.", expected=values.count(None), got=len(inputs)
            )
        return function(*(inputs.pop(0) if x is None else x for x in values), **attrs)

    return any_inputs(plain(sample, 0, *parameters, **{"size": "size", **others}))


# By name, a sampler's parameters. Those of the first group also take a dtype.
SAMPLERS = {
    "uniform": ("low", "high"),
    "gamma": ("shape", "scale"),
    **dict.fromkeys(["normal", "laplace"], ("loc", "scale")),
    **dict.fromkeys(["gumbel", "logistic"], ("loc", "scale")),
    **dict.fromkeys(["exponential", "rayleigh"], ("scale",)),
    **dict.fromkeys(["pareto", "weibull"], ("a",)),
}
for _name, _parameters in SAMPLERS.items():
    _function = getattr(np.random, _name)
    _dtype = {"dtype": "dtype"} if "dtype" in inspect.signature(_function).parameters else {}
    frontend(_name)(_sampler(_function, *_parameters, **_dtype))
frontend("powerd")(_sampler(np.random.power, "a"))
frontend("multinomial")(_sampler(np.random.multinomial, "n", "pvals"))
frontend("uniform_n")(
    _sampler(npx.random.uniform_n, "low", "high", size="batch_shape", dtype="dtype")
)
frontend("normal_n")(
    _sampler(npx.random.normal_n, "loc", "scale", size="batch_shape", dtype="dtype")
)


@frontend("bernoulli")
def _bernoulli(
    given: Any = None,
    /,
    *,
    is_logit: bool,
    prob: float | None = None,
    logit: float | None = None,
    size: Any = None,
    dtype: Any = None,
) -> Any:
    chance: Any = {"logit": logit} if is_logit else {"prob": prob}
    chance = chance if given is None else dict.fromkeys(chance, given)
    return npx.random.bernoulli(**chance, size=size, dtype=dtype)


@frontend("choice")
def _choice(
    *arrays: Any,
    a: int | None = None,
    size: Any = None,
    replace: bool = True,
    weighted: bool = False,
) -> Any:
    """It draws positions, which a further node takes from the array."""
    count = arrays[0].shape[0] if a is None else a
    return np.random.choice(count, size, replace, arrays[-1] if weighted else None)
