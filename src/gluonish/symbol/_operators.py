"""MXNet's classic operators, by the names that graphs and files call them.

Each is an ``nd`` function, whose signature says which arguments are inputs. All else that a graph
must know before there are arrays is declared with the operator of that name in the registry, or
with the function if it is a ``composite``.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
import itertools
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self

from gluonish import ndarray as nd
from gluonish._core.ir.graph import Port
from gluonish._core.ir.registry import ALIASES, OPERATORS, Attrs, Op
from gluonish._core.ir.traits import numbered_outputs
from gluonish.ndarray._composites import description_of
from gluonish.symbol._nodes import SymbolNode

_NAMESPACES = {
    "_contrib_": "contrib",
    "_linalg_": "linalg",
    "_image_": "image",
    "_sparse_": "sparse",
    "_": "_internal",
}
# Annotations are text here. Of a union, the first type counts.
_ARRAY_ANNOTATION = re.compile(r"(A|Any|\w*NDArray)\b")


def _is_input(parameter: inspect.Parameter) -> bool:
    has_no_value = parameter.default is None or parameter.default is parameter.empty
    takes_arrays = _ARRAY_ANNOTATION.match(str(parameter.annotation)) is not None
    is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    return takes_arrays and has_no_value and is_positional and parameter.name != "out"


class Operator(Op):
    """An ``nd`` function as the operator of nodes, whose attributes are its other arguments."""

    @classmethod
    def of(cls, name: str, function: Callable[..., Any], like: Op | None = None) -> Self:
        """One with the function's own traits if it is a ``composite``, or else those of ``like``."""
        source = description_of(function) or like or Op(name, function)
        traits = {field.name: getattr(source, field.name) for field in dataclasses.fields(source)}
        traits.update(name=name, fn=function)
        return cls(**traits)

    @functools.cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The function's parameters."""
        return dict(inspect.signature(self.fn).parameters)

    @functools.cached_property
    def is_variadic(self) -> bool:
        """Whether it takes any number of inputs."""
        return any(p.kind is p.VAR_POSITIONAL for p in self.parameters.values())

    @property
    def has_several_outputs(self) -> bool:
        """Whether it can, with some attributes."""
        return callable(self.outputs) or len(self.outputs) > 1

    @functools.cached_property
    def takes_any_keyword(self) -> bool:
        return any(p.kind is p.VAR_KEYWORD for p in self.parameters.values())

    @functools.cached_property
    def possible_inputs(self) -> tuple[str, ...]:
        """The names of all the inputs that it can have, unless it is variadic.

        They are the leading parameters, for as long as those are annotated as arrays or ``Any``.
        """
        leading = itertools.takewhile(_is_input, self.parameters.values())
        return () if self.is_variadic else tuple(parameter.name for parameter in leading)

    def input_names(self, attrs: Attrs) -> list[str]:
        """The names of the inputs that it has with these attributes."""
        names = self.optional_inputs if self.is_variadic else self.possible_inputs
        return [name for name in names if self._has(name, attrs)]

    @functools.cached_property
    def switches(self) -> dict[str, tuple[str, bool]]:
        """The attribute and value that turn an input on, as ``no_bias=False`` or ``use_length=True``."""
        return {
            name: (switch, on)
            for name in self.possible_inputs
            for switch, on in ((f"no_{name}", False), (f"use_{name}", True))
            if switch in self.parameters
        }

    def _has(self, name: str, attrs: Attrs) -> bool:
        if condition := self.optional_inputs.get(name):
            return condition(attrs)
        if name not in self.switches:
            return True
        switch, on = self.switches[name]
        return bool(attrs.get(switch)) == on

    def _in_use(self, positions: Collection[int], attrs: Attrs) -> list[int]:
        """Positions among all possible inputs, as positions among those that it has."""
        names = [name for i, name in enumerate(self.possible_inputs) if i in positions]
        return [i for i, name in enumerate(self.input_names(attrs)) if name in names]

    def state_positions(self, attrs: Attrs) -> Sequence[int]:
        """Which inputs are auxiliary states: those that a forward pass updates."""
        return self._in_use(self.states, attrs) if self.states else ()

    def index_positions(self, attrs: Attrs) -> Sequence[int]:
        """Which inputs are positions or lengths."""
        return self._in_use(self.indices, attrs) if self.indices else ()

    def output_names(self, attrs: Attrs, count: int = 1) -> list[str]:
        """What follows the node's name in the name of each output."""
        if attrs.get("num_weights", 1) > 1:  # an optimizer's update of several gives each
            return numbered_outputs(attrs["num_weights"])
        return list(self.outputs(attrs) if callable(self.outputs) else self.outputs)

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        """Call the function on a node's inputs."""
        if self.is_variadic:
            return self.call(arrays, attrs)
        return self.call(dict(zip(self.input_names(attrs), arrays, strict=True)), attrs)

    def call(self, inputs: Any, attrs: Attrs) -> Any:
        """Call the function on inputs by name, or on a list of them if it is variadic."""
        return self.fn(*inputs, **attrs) if self.is_variadic else self.fn(**inputs, **attrs)

    def ordered(self, inputs: dict[str, Any], attrs: Attrs, given: int) -> list[Any]:
        """The inputs that a variadic operator got by keyword, after ``given`` by position."""
        return list(inputs.values())


# Operators that exist only in graphs, or that need more than their function says.
SPECIAL: dict[str, Operator] = dict.fromkeys(
    ("sample_multinomial", "_sample_multinomial"),
    Operator.of("_sample_multinomial", nd.sample_categorical, OPERATORS["_sample_categorical"]),
)


def new_node(operator: str, name: str, inputs: Sequence[Port], /, **attrs: Any) -> SymbolNode:
    """A node of the operator that files call so."""
    found = find(operator)
    assert found is not None, operator
    return SymbolNode(found, attrs, tuple(inputs), name=name, count=len(found.output_names(attrs)))


def canonical(name: str) -> str:
    """The name that files give to the operator ``name``."""
    if name.startswith("_sparse_") and find(plain := name.removeprefix("_sparse_")):
        return canonical(plain)
    if name.startswith(("linalg_", "random_", "sample_")):
        return f"_{name}"
    return ALIASES.get(name, name)


@functools.lru_cache(maxsize=4096)
def find(name: str) -> Operator | None:
    """The operator of this name, if there is one. No other function can be reached by a name."""
    if name.startswith("_onnx_"):
        importlib.import_module("gluonish.symbol._onnx")
    if name in SPECIAL:
        return SPECIAL[name]
    if name.startswith("_sparse_") and (plain := find(name.removeprefix("_sparse_"))):
        return plain
    prefix = next(filter(name.startswith, _NAMESPACES), "")
    namespace = getattr(nd, _NAMESPACES[prefix]) if prefix else nd
    function = vars(namespace).get(name if prefix == "_" else name.removeprefix(prefix))
    if not inspect.isfunction(function):
        return None
    if not {"out", "name"} <= inspect.signature(function).parameters.keys():
        return None
    if prefix == "_" and name[1:2].isupper() and name not in ALIASES:  # _PlusScalar and its kin
        name = next(k for k, v in vars(namespace).items() if v is function and k.islower())
    name = canonical(name)
    return Operator.of(name, function, OPERATORS.get(name))
