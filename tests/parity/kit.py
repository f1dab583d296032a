"""Cases written once as ordinary MXNet code, to run on the real MXNets and on gluonish.

This module and those in ``cases/`` are also imported by the oracles, so they use only ``mxnet``,
NumPy 1.23 and the standard library. ``README.md`` says how to write a case.
"""

import dataclasses
import importlib
import pkgutil
import zlib
from collections.abc import Callable
from pathlib import Path

import mxnet as mx
import numpy as onp

BOTH = ("2.0", "1.9")


def _random(*labels):
    return onp.random.RandomState(zlib.crc32(repr(labels).encode()))


@dataclasses.dataclass
class Sample:
    """An input that is drawn from its case's name, so that adding a case changes no other."""

    draw: Callable


def normal(*shape, dtype="float32"):
    return Sample(lambda random: onp.asarray(random.standard_normal(shape), dtype))


def uniform(low, high, *shape, dtype="float32"):
    return Sample(lambda random: onp.asarray(random.uniform(low, high, shape), dtype))


def integers(low, high, *shape, dtype="int32"):
    return Sample(lambda random: onp.asarray(random.randint(low, high, shape), dtype))


def set_parameters(block, scale=0.5):
    """Give a block with known shapes the same parameters on every implementation."""
    for path, parameter in block._collect_params_with_prefix().items():
        values = _random(path).uniform(-scale, scale, parameter.shape)
        if path.endswith(("gamma", "running_var")):
            values += 1
        like = parameter.data()
        parameter.set_data(as_array(values.astype(like.dtype), _frontend_of(like)))


def as_array(values, frontend="np"):
    """NumPy data as an ``np`` or ``nd`` array of the same dtype."""
    return (mx.np if frontend == "np" else mx.nd).array(values, dtype=values.dtype)


def _frontend_of(array):
    return "np" if isinstance(array, mx.np.ndarray) else "nd"


def _is_array(x):
    return isinstance(x, mx.np.ndarray | mx.nd.NDArray)


def _is_float(x):
    return onp.dtype(x.dtype).kind == "f"


def leaves(nest, path="out"):
    """The items of nested lists, tuples and dicts, by path."""
    if isinstance(nest, list | tuple | dict):
        items = nest.items() if isinstance(nest, dict) else enumerate(nest)
        return {k: v for key, item in items for k, v in leaves(item, f"{path}[{key}]").items()}
    return {path: nest}


def plain(result):
    """A result as ``(kind, NumPy data)``, or as ``("text", str)`` if it is not numeric."""
    if _is_array(result):
        stype = getattr(result, "stype", "default")
        return (_frontend_of(result) if stype == "default" else stype), result.asnumpy()
    if isinstance(result, onp.ndarray):
        return "numpy", result
    if isinstance(result, bool | int | float | onp.number | onp.bool_):
        return "number", onp.asarray(result, "float64")
    return "text", str(result)


def head_gradient(path, output):
    return onp.asarray(_random(path).uniform(0.5, 1.5, output.shape), output.dtype)


class _Wrapper(mx.gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self._function = function

    def forward(self, *arrays):
        return self._function(*arrays)


@dataclasses.dataclass
class Case:
    """One comparison. ``Cases`` makes them, and ``README.md`` explains the options."""

    name: str
    kind: str
    body: Callable
    inputs: tuple
    frontend: str = "np"
    dialects: tuple = ("2.0",)
    grad: bool | tuple = False
    oracle_grad: bool = True
    smooth: bool = True
    train: bool = False
    hybrid: bool = True
    reference: Callable | None = None
    tolerance: float = 1e-5

    def data(self):
        """The inputs in NumPy."""
        return [
            given.draw(_random(self.name, i)) if isinstance(given, Sample) else given
            for i, given in enumerate(self.inputs)
        ]

    def varied(self):
        """The positions of the inputs to differentiate by."""
        if self.grad is True:
            return [i for i, values in enumerate(self.data()) if _is_float(values)]
        return list(self.grad or ())

    def run(self, dialect, hybridize=False, data=None, with_grad=True):
        """Everything that the case observes, by name. The dialect must be in force already."""
        if self.frontend == "np" or dialect == "2.0":
            mx.npx.set_np()
        else:
            mx.npx.reset_np()
        arrays = [as_array(values, self.frontend) for values in data or self.data()]
        if self.kind == "script":
            results = leaves(self.body(hybridize, *arrays))
        elif self.kind == "error":
            results = {"raises": self._exceptions(arrays)}
        else:
            results = self._differentiate(self._callable(arrays, hybridize), arrays, with_grad)
        return {path: plain(result) for path, result in results.items()}

    def _exceptions(self, arrays):
        try:
            for result in leaves(self.body(*arrays)).values():
                plain(result)
        except Exception as error:
            return " ".join(klass.__name__ for klass in type(error).__mro__)
        return "nothing"

    def _callable(self, arrays, hybridize):
        if self.kind == "function" and not hybridize:
            return self.body
        block = self.body() if self.kind == "block" else _Wrapper(self.body)
        if block.collect_params():
            block.initialize()
            block(*arrays)  # settles deferred shapes
            set_parameters(block)
        block.hybridize(hybridize)
        return block

    def _differentiate(self, function, arrays, with_grad):
        parameters = function._collect_params_with_prefix() if self.kind == "block" else {}
        if not (with_grad and self.grad):
            with mx.autograd.pause(train_mode=self.train):
                return leaves(function(*arrays))
        for i in self.varied():
            arrays[i].attach_grad()
        with mx.autograd.record(train_mode=self.train):
            results = leaves(function(*arrays))
        heads = {path: x for path, x in results.items() if _is_array(x) and _is_float(x)}
        seeds = [as_array(head_gradient(path, x), _frontend_of(x)) for path, x in heads.items()]
        mx.autograd.backward(list(heads.values()), seeds, train_mode=self.train)
        results.update({f"grad[{i}]": arrays[i].grad for i in self.varied()})
        for path, parameter in parameters.items():
            if parameter.grad_req == "null":
                results[f"state[{path}]"] = parameter.data()
            else:
                results[f"grad[{path}]"] = parameter.grad()
        return results


class Cases(dict):
    """The cases of one topic, by name. Options given here are the defaults of all of them."""

    def __init__(self, **defaults):
        super().__init__()
        self._defaults = defaults

    def _add(self, name, kind, body, inputs, options):
        if name in self:
            raise ValueError(f"two cases are named {name}")
        self[name] = Case(name, kind, body, inputs, **{**self._defaults, **options})

    def function(self, name, function, *inputs, **options):
        """``function(*arrays)`` gives arrays or plain values, nested in any way."""
        self._add(name, "function", function, inputs, options)

    def block(self, name, build, *inputs, **options):
        """``build()`` gives a block, which gets fixed parameters and is called on the inputs."""
        self._add(name, "block", build, inputs, {"grad": True, **options})

    def script(self, name, script, *inputs, **options):
        """``script(hybridize, *arrays)`` does anything at all, and returns what to compare."""
        self._add(name, "script", script, inputs, options)

    def error(self, name, function, *inputs, **options):
        """``function(*arrays)`` raises what MXNet raises, or a subclass of that."""
        self._add(name, "error", function, inputs, {**options, "hybrid": False})


def topics():
    """The names of the modules in ``cases/``."""
    return sorted(m.name for m in pkgutil.iter_modules([str(Path(__file__).parent / "cases")]))


def load(topic):
    """The cases of one topic."""
    return importlib.import_module(f"tests.parity.cases.{topic}").cases
