"""The built-in operators' names and arguments, as tools that sweep over them ask for these."""

from __future__ import annotations

import collections
import inspect
import re
from typing import NamedTuple

from gluonish import _ops, ndarray as nd
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.pickling import versioned
from gluonish._core.ir.registry import ALIASES, OPERATORS
from gluonish.symbol import _operators

__all__ = [
    "OperatorArguments",
    "get_all_registered_operators",
    "get_all_registered_operators_grouped",
    "get_operator_arguments",
]

_ARRAY = "NDArray-or-Symbol"
# MXNet's word for each annotation that is not spelt the same.
_TYPE_WORDS = {"bool": "boolean", "str": "string", "DTypeLike": "string", "Device": "string"}


@versioned
class OperatorArguments(NamedTuple):
    """How many arguments an operator has, with the name and the described type of each."""

    narg: int
    names: list[str]
    types: list[str]


def get_all_registered_operators() -> list[str]:
    """The names that operators have in graphs, sorted, with their aliases."""
    _ops.load_all()
    candidates = [*_operators.SPECIAL, *ALIASES, *vars(nd), *vars(nd._internal)]
    for namespace in ("contrib", "image", "linalg", "sparse"):
        candidates += [f"_{namespace}_{name}" for name in dir(getattr(nd, namespace))]
    return sorted({*filter(_operators.find, candidates), *OPERATORS})


def get_all_registered_operators_grouped() -> dict[str, list[str]]:
    """All the names of each operator, by the one that files give it."""
    groups = collections.defaultdict(list)
    for name in get_all_registered_operators():
        groups[_operators.canonical(name)].append(name)
    return dict(groups)


def get_operator_arguments(op_name: str) -> OperatorArguments:
    """An operator's arguments, with types such as ``"NDArray-or-Symbol"`` and ``"int, required"``."""
    _ops.load_all()
    classic = _operators.find(op_name)
    if (operator := classic or OPERATORS.get(op_name)) is None:
        raise MXNetError("unknown operator.", got=op_name, fix="see get_all_registered_operators()")
    parameters, types = inspect.signature(operator.fn).parameters, {}
    positional = [name for name, p in parameters.items() if p.kind < p.KEYWORD_ONLY]
    inputs = classic.possible_inputs if classic else positional
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            types[name] = f"{_ARRAY}[]"
        elif name in inputs:
            types[name] = _ARRAY
        elif name not in ("out", "name") and parameter.kind is not parameter.VAR_KEYWORD:
            types[name] = _described(parameter)
    return OperatorArguments(len(types), list(types), list(types.values()))


def _described(parameter: inspect.Parameter) -> str:
    annotation = re.split(r"\W", str(parameter.annotation))[0]
    is_shape = annotation.startswith(("Shape", "Sequence", "Axes", "tuple"))
    word = "Shape(tuple)" if is_shape else _TYPE_WORDS.get(annotation, annotation)
    if parameter.default is parameter.empty:
        return f"{word}, required"
    default = int(parameter.default) if isinstance(parameter.default, bool) else parameter.default
    return f"{word}, optional, default={default!r}"
