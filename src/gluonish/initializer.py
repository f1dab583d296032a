"""Initializers: how parameters get their first values.

They sample on the host, from the seeded stream, so they compile nothing and give the same values
on every device.
"""

from __future__ import annotations

import json
import logging
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.class_registry import ClassRegistry
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import on_host
from gluonish._core.ir.array_type import Shape
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import Array, adopt

C = TypeVar("C", bound=type)

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "RNNFused",
    "Uniform",
    "Xavier",
    "Zero",
    "alias",
    "create",
    "register",
]

_log = logging.getLogger(__name__)

# Which ``_init_`` method serves a name: the first whose pattern is found in it.
_RULES = {"weight$": "weight", "bias$": "bias", "gamma$": "gamma", "beta$": "beta"}
_RULES |= {"min$": "zero", "max$": "one"}
# A plain string in place of an ``InitDesc`` is the oldest way to call, and knows more names.
_PLAIN_NAME_RULES = {"^upsampling": "bilinear", "^stn_loc.*weight$": "zero"}
_PLAIN_NAME_RULES |= {"^stn_loc.*bias$": "loc_bias", **_RULES}
_PLAIN_NAME_RULES |= {"moving_(mean|inv_var|avg)$": "zero", "moving_var$": "one"}


@versioned
class InitDesc(str):
    """A parameter's name, carrying its attributes and the initializer of the whole model.

    Args:
        name: the text that it is.
        attrs: a dict, in which ``"__init__"`` names the parameter's own initializer.
        global_init: the model's initializer.

    Examples:
        >>> bias = nd.ones(2)
        >>> init.Uniform()(init.InitDesc("dense_bias"), bias)
        >>> print(bias.asnumpy())
        [0. 0.]
    """

    attrs: dict[str, Any]
    global_init: Any

    def __new__(
        cls, name: str, attrs: dict[str, Any] | None = None, global_init: Any = None
    ) -> Self:
        description = super().__new__(cls, name)
        description.attrs, description.global_init = attrs or {}, global_init
        return description


@versioned
class Initializer:
    """The base of initializers. A subclass fills ``arr`` in ``_init_weight(self, name, arr)``.

    The keywords that a subclass passes on to this ``__init__`` are what ``dumps`` and ``==`` see.

    Args:
        **kwargs: a subclass's own arguments.

    Examples:
        >>> class Eye(init.Initializer):
        ...     def _init_weight(self, name, arr):
        ...         arr[:] = np.eye(*arr.shape)
        >>> layer = nn.Dense(2, in_units=2)
        >>> layer.initialize(Eye())
        >>> print(layer.weight.data())
        [[1. 0.]
         [0. 1.]]
    """

    # Here too, since subclasses in the wild often leave out ``super().__init__()``.
    _kwargs: Mapping[str, Any] = {}
    _verbose = False
    _print_func: Callable[[Any], Any] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[Any], Any] | None = None
    ) -> Self:
        """Log each array that is filled, with ``print_func(arr)``, by default its root mean square."""
        self._verbose, self._print_func = verbose, print_func
        return self

    def dumps(self) -> str:
        """The name and arguments as JSON, which ``create`` reads."""
        return json.dumps([type(self).__name__.lower(), self._settings()])

    def _settings(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in self._kwargs.items()}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Initializer):
            return NotImplemented
        return type(self) is type(other) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._kwargs.items())
        return f"{type(self).__name__}({settings})"

    def __call__(self, desc: str, arr: Any) -> None:
        """Fill ``arr`` by its own ``__init__`` attribute, or else by the ending of its name."""
        if not isinstance(desc, str):
            raise MXNetTypeError("bad name.", expected="a string or an InitDesc", got=repr(desc))
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if how := getattr(desc, "attrs", {}).get("__init__"):
            create(how)._init_weight(desc, arr)
        else:
            rules = _RULES if isinstance(desc, InitDesc) else _PLAIN_NAME_RULES
            how = next((rules[pattern] for pattern in rules if re.search(pattern, desc)), "default")
            getattr(self, f"_init_{how}")(desc, arr)
        speaker = self if self._verbose else getattr(desc, "global_init", None)
        if isinstance(speaker, Initializer) and speaker._verbose:
            summary = (speaker._print_func or _root_mean_square)(arr)
            _log.info("Initialized %s as %s: %s", desc, how, summary)

    def _init_weight(self, name: str, arr: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(name, arr)")

    def _init_zero(self, name: str, arr: Any) -> None:
        _fill(arr, 0)

    def _init_one(self, name: str, arr: Any) -> None:
        _fill(arr, 1)

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_loc_bias(self, name: str, arr: Any) -> None:
        _fill(arr, [1, 0, 0, 0, 1, 0])  # the affine map that moves nothing

    def _init_bilinear(self, name: str, arr: Any) -> None:
        _check_axes(self, name, arr, arr.ndim == 4, "four axes")
        half = math.ceil(arr.shape[3] / 2)
        centre = (2 * half - 1 - half % 2) / (2 * half)
        down, across = (1 - abs(np.arange(size) / half - centre) for size in arr.shape[2:])
        _fill(arr, np.outer(down, across))

    def _init_default(self, name: str, arr: Any) -> None:
        raise MXNetValueError(
            f"cannot tell from its name how to initialize {str(name)!r}.",
            expected="a name ending in weight, bias, gamma or beta",
            fix="give it an initializer of its own",
        )


_registry = ClassRegistry(Initializer, "initializer", MXNetAssertionError)


def register(klass: C) -> C:
    """A class decorator that lets an initializer be named by its lower-cased class name."""
    return _registry.register(klass)


def alias(*aliases: str) -> Callable[[C], C]:
    """Make a class decorator that registers an initializer under further names."""
    return lambda klass: _registry.register(klass, *aliases)


def create(initializer: Any, *args: Any, **kwargs: Any) -> Initializer:
    """An initializer from its name and arguments, from ``dumps()``, or from a dict of both.

    The dict, which may be JSON too, has the name under ``"initializer"``. An instance is returned
    as it is.
    """
    initializer, kwargs = _registry.unpack_config(initializer, kwargs)
    if not isinstance(initializer, str | Initializer):
        fix = ""
        if isinstance(initializer, Mixed | Load):
            fix = "call initialize(init) on the parts of the network, or use load_parameters"
        elif isinstance(initializer, type):
            fix = f"pass an instance: {initializer.__name__}()"
        raise MXNetAssertionError(
            "bad initializer.",
            expected="an Initializer or its name",
            got=repr(initializer),
            fix=fix,
        )
    return _registry.create(initializer, *args, **kwargs)


def _plain(value: Any) -> Any:
    """An argument as JSON data."""
    if isinstance(value, Initializer):
        return value.dumps()
    return _on_host(value).tolist() if isinstance(value, Array | np.ndarray | np.generic) else value


def _on_host(values: Any) -> np.ndarray:
    return values.asnumpy() if isinstance(values, Array) else np.asarray(values)  # type: ignore[attr-defined]


def _root_mean_square(arr: Any) -> str:
    return f"{math.sqrt(np.square(arr.asnumpy(), dtype=np.float64).mean()):.6g}"


def _check_axes(init: Initializer, name: str, arr: Any, fits: bool, expected: str) -> None:
    if not fits:
        raise MXNetValueError(
            f"{type(init).__name__} cannot initialize {str(name)!r}.",
            expected=expected,
            got=f"shape {arr.shape}",
            fix="give that parameter an init of its own, such as init='zeros'",
        )


def _fill(arr: Any, values: Any) -> None:
    data, values = np.empty(arr.shape, arr.dtype), _on_host(values)
    try:
        data[...] = values
    except ValueError:
        raise MXNetValueError(
            "the initial value does not fit the parameter.",
            expected=f"numbers in a shape that broadcasts to {arr.shape}",
            got=f"{values.dtype} of shape {values.shape}",
        ) from None
    _take(arr, data)


def _take(arr: Any, data: np.ndarray) -> None:
    """Make ``data``, which has its shape and which nothing else holds, the contents of ``arr``."""
    data = data.astype(arr.dtype, copy=False)
    if arr.stype == "default":
        arr._assign(adopt(data, arr.device, type(arr)))
    else:
        adopt(data, arr.device, nd.NDArray).tostype(arr.stype).copyto(arr)


def _sampling_dtype(arr: Any) -> Any:
    return np.float64 if arr.dtype == np.float64 else np.float32


def _uniform(arr: Any, bound: float) -> None:
    data = rng.host_generator().random(arr.shape, _sampling_dtype(arr))
    data -= 0.5
    data *= 2 * bound
    _take(arr, data)


def _normal(arr: Any, sigma: float) -> None:
    data = rng.host_generator().standard_normal(arr.shape, _sampling_dtype(arr))
    data *= sigma
    _take(arr, data)


@alias("zeros")
class Zero(Initializer):
    """All zeros.

    Args:
        **kwargs: none are needed.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(2,), init=init.Zero())
        >>> weight.initialize()
        >>> print(weight.data())
        [0. 0.]
    """

    def _init_weight(self, name: str, arr: Any) -> None:
        _fill(arr, 0)


@alias("ones")
class One(Initializer):
    """All ones.

    Args:
        **kwargs: none are needed.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(2,), init=init.One())
        >>> weight.initialize()
        >>> print(weight.data())
        [1. 1.]
    """

    def _init_weight(self, name: str, arr: Any) -> None:
        _fill(arr, 1)


@register
class Constant(Initializer):
    """A given number, or an array that broadcasts to the parameter's shape.

    Args:
        value: that number or array.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(2,), init=init.Constant(7))
        >>> weight.initialize()
        >>> print(weight.data())
        [7. 7.]
    """

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: Any) -> None:
        _fill(arr, self.value)


@register
class Uniform(Initializer):
    """Uniform on ``[-scale, scale]``, whatever the shape. This is Gluon's default.

    Args:
        scale: the bound.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(500, 500), init=init.Uniform(0.5))
        >>> weight.initialize()
        >>> print(round(abs(weight.data()).max().item(), 2))
        0.5
    """

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: Any) -> None:
        _uniform(arr, self.scale)


@register
class Normal(Initializer):
    """Gaussian, with mean 0 and standard deviation ``sigma``.

    Args:
        sigma: the standard deviation.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(500, 500), init=init.Normal(0.5))
        >>> weight.initialize()
        >>> print(round(weight.data().std().item(), 2))
        0.5
    """

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: Any) -> None:
        _normal(arr, self.sigma)


@register
class Xavier(Initializer):
    """Scaled by ``sqrt(magnitude / fan)``, to keep the size of signals from layer to layer.

    For a weight ``(outputs, inputs, *kernel)``, the fan in is ``inputs`` times the kernel's size, and
    the fan out ``outputs`` times that.

    Args:
        rnd_type: ``"uniform"``, with that scale as its bound, or ``"gaussian"``, as its deviation.
        factor_type: whether the fan is the ``"in"``, the ``"out"`` or their ``"avg"``.
        magnitude: with 3, uniform values have the variance ``1 / fan``.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(200, 400), init=init.Xavier())
        >>> weight.initialize()
        >>> print(round(abs(weight.data()).max().item(), 2))
        0.1
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = check_choice("rnd_type", rnd_type, ("uniform", "gaussian"))
        self.factor_type = check_choice("factor_type", factor_type, ("avg", "in", "out"))
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, arr: Any) -> None:
        _check_axes(self, name, arr, arr.ndim >= 2, "at least two axes")
        fan_out, fan_in = (size * math.prod(arr.shape[2:]) for size in arr.shape[:2])
        fan = {"avg": (fan_in + fan_out) / 2, "in": fan_in, "out": fan_out}[self.factor_type]
        sample = _uniform if self.rnd_type == "uniform" else _normal
        sample(arr, math.sqrt(self.magnitude / fan))


@register
class MSRAPrelu(Xavier):
    """He et al.'s Gaussian ``Xavier`` for rectifiers with this ``slope`` below zero.

    The standard deviation is ``sqrt(2 / (1 + slope**2) / fan)``.

    Args:
        factor_type: whether the fan is the ``"in"``, the ``"out"`` or their ``"avg"``.
        slope: that of the rectifier; 0 for a relu.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(500, 200), init=init.MSRAPrelu("in", slope=0))
        >>> weight.initialize()
        >>> print(round(weight.data().std().item(), 2))
        0.1
    """

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """A random matrix of shape ``(shape[0], the rest)`` with orthonormal rows or columns, scaled.

    Args:
        scale: the length of those rows or columns.
        rand_type: whether ``"uniform"`` or ``"normal"`` numbers are made orthogonal.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(2, 5), init=init.Orthogonal(scale=1))
        >>> weight.initialize()
        >>> print(np.allclose(weight.data() @ weight.data().T, np.eye(2), atol=1e-5))
        True
    """

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale = scale
        self.rand_type = check_choice("rand_type", rand_type, ("uniform", "normal"))

    def _init_weight(self, name: str, arr: Any) -> None:
        _check_axes(self, name, arr, arr.ndim >= 2, "at least two axes")
        rows, columns = arr.shape[0], math.prod(arr.shape[1:])
        generator, tall = rng.host_generator(), (max(rows, columns), min(rows, columns))
        is_uniform = self.rand_type == "uniform"
        q, r = np.linalg.qr(
            generator.uniform(-1, 1, tall) if is_uniform else generator.normal(size=tall)
        )
        q *= np.copysign(self.scale, r.diagonal())  # QR alone favours one sign
        _fill(arr, (q if rows >= columns else q.T).reshape(arr.shape))


@register
class Bilinear(Initializer):
    """The kernels that make a transposed 2-D convolution interpolate linearly.

    The parameter's last two axes are the kernel's.

    Args:
        **kwargs: none are needed.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(1, 1, 4, 4), init=init.Bilinear())
        >>> weight.initialize()
        >>> print(weight.data()[0, 0, 1])
        [0.1875 0.5625 0.5625 0.1875]
    """

    def _init_weight(self, name: str, arr: Any) -> None:
        self._init_bilinear(name, arr)


@register
class LSTMBias(Initializer):
    """Zeros, but ``forget_bias`` in the second quarter, which is an LSTM's forget gate.

    Args:
        forget_bias: the forget gate's value.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(8,), init=init.LSTMBias())
        >>> weight.initialize()
        >>> print(weight.data())
        [0. 0. 1. 1. 0. 0. 0. 0.]
    """

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: Any) -> None:
        fits = arr.ndim > 0 and arr.shape[0] % 4 == 0
        _check_axes(self, name, arr, fits, "a bias for four gates of equal size")
        gates = np.repeat([0, self.forget_bias, 0, 0], arr.shape[0] // 4)
        _fill(arr, gates.reshape(-1, *[1] * (arr.ndim - 1)))


_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


class _FlatRNN(Initializer):
    """Fills the one vector that holds a fused recurrent layer's matrices, and then its biases."""

    def __init__(
        self, mode: str, layers: int, hidden: int, bidirectional: bool, projection: int | None
    ) -> None:
        self._gates = _GATES[check_choice("mode", mode, _GATES)]
        self._layers, self._hidden, self._projection = layers, hidden, projection
        self._directions = 2 if bidirectional else 1

    def _parts(self, inputs: int) -> Iterator[tuple[str, Shape]]:
        """The kind and shape of each part, in order."""
        rows, outputs = self._gates * self._hidden, self._projection or self._hidden
        cells = range(self._layers * self._directions)
        for cell in cells:
            is_first = cell < self._directions
            yield "i2h_weight", (rows, inputs if is_first else outputs * self._directions)
            yield "h2h_weight", (rows, outputs)
            if self._projection:
                yield "h2r_weight", (self._projection, self._hidden)
        for _ in cells:
            yield "i2h_bias", (rows,)
            yield "h2h_bias", (rows,)

    def _init_weight(self, name: str, arr: Any) -> None:
        fixed = sum(math.prod(shape) for _, shape in self._parts(0))
        step = self._gates * self._hidden * self._directions
        inputs, left_over = divmod(arr.size - fixed, step)
        if inputs < 1 or left_over:
            raise MXNetError(
                f"{type(self).__name__} does not describe the parameter {str(name)!r}.",
                expected=f"{fixed} numbers, and {step} more for each input",
                got=f"shape {arr.shape}",
            )
        default = getattr(name, "global_init", None)
        default = Uniform() if default is None or isinstance(default, _FlatRNN) else default
        parts = [self._part(kind, shape, default, arr) for kind, shape in self._parts(inputs)]
        _fill(arr, np.concatenate(parts, axis=None).reshape(arr.shape))

    def _part(self, kind: str, shape: Shape, default: Any, like: Any) -> np.ndarray:
        raise NotImplementedError


def _sampled(init: Any, name: str, shape: Shape, like: Any) -> np.ndarray:
    """What ``init`` puts in an array of this shape, and of the class and dtype of ``like``."""
    array = adopt(np.zeros(shape, like.dtype), CPU, type(like))
    with on_host():
        create(init)._init_weight(InitDesc(name), array)
    return array.asnumpy()


@register
class RNNFused(_FlatRNN):
    """Fills the flat parameter vector of a fused recurrent layer, each matrix in its own 2-D shape.

    Weights without an initializer take that of the whole model, and biases zeros.

    Args:
        mode: ``"rnn_relu"``, ``"rnn_tanh"``, ``"lstm"`` or ``"gru"``.
        num_layers: how many layers the vector holds.
        state_size: the size of a layer's state.
        bidirectional: whether each has two directions.
        projection_size: that of an LSTM's projection, if it has one.
        i2h_weight_initializer, h2h_weight_initializer, h2r_weight_initializer: those of the input's,
            the state's and the projection's matrices.
        i2h_bias_initializer, h2h_bias_initializer: those of the two biases.

    Examples:
        >>> fill = init.RNNFused("rnn_tanh", 1, 1, False, None, "ones", "zeros")
        >>> weight = gluon.Parameter("weight", shape=(5,), init=fill)
        >>> weight.initialize()
        >>> print(weight.data())
        [1. 1. 0. 0. 0.]
    """

    def __init__(
        self,
        mode: str,
        num_layers: int,
        state_size: int,
        bidirectional: bool = False,
        projection_size: int | None = None,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = None,
        h2h_bias_initializer: Any = None,
        h2r_weight_initializer: Any = None,
    ) -> None:
        super().__init__(mode, num_layers, state_size, bidirectional, projection_size)
        self._kwargs = {
            "mode": mode,
            "num_layers": num_layers,
            "state_size": state_size,
            "bidirectional": bidirectional,
            "projection_size": projection_size,
            "i2h_weight_initializer": i2h_weight_initializer,
            "h2h_weight_initializer": h2h_weight_initializer,
            "i2h_bias_initializer": i2h_bias_initializer,
            "h2h_bias_initializer": h2h_bias_initializer,
            "h2r_weight_initializer": h2r_weight_initializer,
        }
        self._fallback: Any = None

    def set_initializer(self, init: Any) -> None:
        """Use ``init``, rather than the model's, for the weights that have none of their own."""
        self._fallback = init

    def _part(self, kind: str, shape: Shape, default: Any, like: Any) -> np.ndarray:
        otherwise = "zeros" if kind.endswith("bias") else self._fallback or default
        return _sampled(self._kwargs[f"{kind}_initializer"] or otherwise, kind, shape, like)


@register
class FusedRNN(_FlatRNN):
    """The 1.x initializer of a flat recurrent parameter vector, which fills each gate's matrix apart.

    Args:
        init: for the weights; None takes the whole model's.
        num_hidden: the size of a layer's output.
        num_layers: how many layers the vector holds.
        mode: ``"rnn_relu"``, ``"rnn_tanh"``, ``"lstm"`` or ``"gru"``.
        bidirectional: whether each has two directions.
        forget_bias: the value of both biases of an LSTM's forget gate. Other biases are zero.

    Examples:
        >>> weight = gluon.Parameter(
        ...     "weight", shape=(16,), init=init.FusedRNN(init.One(), 1, 1, "lstm")
        ... )
        >>> weight.initialize()
        >>> print(weight.data())
        [1. 1. 1. 1. 1. 1. 1. 1. 0. 1. 0. 0. 0. 1. 0. 0.]
    """

    def __init__(
        self,
        init: Any,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        super().__init__(mode, num_layers, num_hidden, bidirectional, None)
        self._init = None if init is None else create(init)
        self._bias = LSTMBias(forget_bias) if mode == "lstm" else Zero()
        self._kwargs = {
            "init": self._init,
            "num_hidden": num_hidden,
            "num_layers": num_layers,
            "mode": mode,
            "bidirectional": bidirectional,
            "forget_bias": forget_bias,
        }

    def _part(self, kind: str, shape: Shape, default: Any, like: Any) -> np.ndarray:
        if kind.endswith("bias"):
            return _sampled(self._bias, kind, shape, like)
        init, gate = self._init or default, (self._hidden, shape[1])
        return np.concatenate([_sampled(init, kind, gate, like) for _ in range(self._gates)])


@versioned
class Mixed:
    """Fills an array with the initializer of the first pattern that matches the start of its name.

    Like ``Load``, it is called as ``init(name, arr)``, and ``Block.initialize`` does not take it.

    Args:
        patterns: regular expressions; ``".*"`` last serves the rest.
        initializers: one for each.

    Examples:
        >>> array = nd.zeros(2)
        >>> init.Mixed(["fc", ".*"], [init.Constant(5), init.Zero()])(
        ...     init.InitDesc("fc_weight"), array
        ... )
        >>> print(array.asnumpy())
        [5. 5.]
    """

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise MXNetAssertionError(
                "Mixed needs one initializer for each pattern.",
                expected=len(patterns),
                got=len(initializers),
            )
        self.map = list(
            zip(map(re.compile, patterns), map(_as_callable, initializers), strict=True)
        )

    def __call__(self, name: str, arr: Any) -> None:
        for pattern, init in self.map:
            if pattern.match(name):
                init(name, arr)
                return
        raise MXNetValueError(
            f"no pattern matches {str(name)!r}.",
            got=", ".join(repr(pattern.pattern) for pattern, _ in self.map),
            fix="end the patterns with '.*', for a default initializer",
        )


def _as_callable(init: Any) -> Any:
    return create(init) if isinstance(init, str) else init


@versioned
class Load:
    """Fills an array with the saved one of the same name, or else by ``default_init``.

    Args:
        param: a file of named arrays, or a dict of them; ``arg:`` and ``aux:`` are left out of names.
        default_init: for names that it lacks, which are otherwise an error.
        verbose: log each array that is filled.

    Examples:
        >>> array = nd.zeros(2)
        >>> init.Load({"arg:w": nd.array([1, 2])})("w", array)
        >>> print(array.asnumpy())
        [1. 2.]
    """

    def __init__(self, param: Any, default_init: Any = None, verbose: bool = False) -> None:
        saved = nd.load(param) if isinstance(param, str | os.PathLike) else param
        if not isinstance(saved, Mapping):
            expected = "a dict of arrays, or a file that holds one"
            raise MXNetAssertionError("bad param.", expected=expected, got=type(saved).__name__)
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in saved.items()}
        self.default_init, self.verbose = _as_callable(default_init), verbose

    def __call__(self, name: str, arr: Any) -> None:
        if name in self.param:
            if (shape := self.param[name].shape) != arr.shape:
                raise MXNetAssertionError(
                    f"the saved {str(name)!r} has the wrong shape.", expected=arr.shape, got=shape
                )
            _fill(arr, self.param[name])
        elif self.default_init is not None:
            self.default_init(name, arr)
        else:
            raise MXNetAssertionError(
                f"{str(name)!r} is not among the saved arrays.", fix="pass a default_init"
            )
        if self.verbose:
            _log.info("Initialized %s by %s", name, "loading" if name in self.param else "default")
