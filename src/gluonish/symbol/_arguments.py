"""Sorting the arguments of a classic operator into its inputs and its attributes."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.tracing.array import Array
from gluonish._formats import attributes
from gluonish.symbol._base import SymbolBase
from gluonish.symbol._operators import Operator

# By name, or a list of them for a variadic operator.
Inputs = Any


def split(operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Inputs, Any]:
    """The inputs and the attributes that were given. Attributes may be strings, as in files."""
    parameters = operator.parameters
    inputs: Inputs
    if operator.is_variadic:
        named = {key: x for key, x in kwargs.items() if isinstance(x, SymbolBase | Array)}
        attrs = {key: x for key, x in kwargs.items() if key not in named}
        inputs = [*args, *operator.ordered(named, attrs, len(args))]
    else:
        attrs = dict(zip(parameters, args, strict=False))
        if len(args) > len(parameters) or attrs.keys() & kwargs.keys():
            raise MXNetTypeError(
                f"{operator.name} got too many arguments, or one twice.",
                expected=", ".join(parameters),
            )
        attrs.update(kwargs)
        inputs = {name: attrs.pop(name) for name in operator.possible_inputs if name in attrs}
    if "stray" in parameters:
        ignore({key: attrs.pop(key) for key in list(attrs) if key not in parameters})
    elif operator.takes_any_keyword:
        return inputs, attrs
    if unknown := next((key for key in attrs if key not in parameters), None):
        close = difflib.get_close_matches(unknown, parameters, 1)
        raise MXNetTypeError(
            f"{operator.name} has no argument {unknown!r}.",
            expected=", ".join(parameters),
            fix=f"did you mean {close[0]}?" if close else "",
        )
    given = {
        key: x for key, x in attrs.items() if x is not None or parameters[key].default is not None
    }
    return inputs, {key: _parsed(key, value) for key, value in given.items()}


def _parsed(key: str, value: Any) -> Any:
    return attributes.parse(value) if type(value) is str and key != "key" else value


def completed(operator: Operator, inputs: Inputs, attrs: dict[str, Any]) -> list[tuple[str, Any]]:
    """Each input that the node has, in order, with its role; None where it was left out.

    An optional input that was given sets its flag in ``attrs``, which then say what inputs there are.
    """
    if operator.is_variadic:
        if "num_args" in operator.parameters:
            attrs.setdefault("num_args", len(inputs))
        count = len(inputs) or attrs.get("num_args", 0)
        roles = operator.input_names(attrs) or [f"arg{i}" for i in range(count)]
        return list(zip(roles, [*inputs, *[None] * (len(roles) - len(inputs))], strict=True))
    given = {name: x for name, x in inputs.items() if x is not None}
    for name in given.keys() - set(operator.input_names(attrs)):
        if name in operator.switches:
            attrs.setdefault(*operator.switches[name])
    roles = operator.input_names(attrs)
    for name in [name for name in given if name not in roles]:
        # As in MXNet, positional inputs close up over those that are not in use.
        later = (role for role in roles if role not in given and _follows(operator, role, name))
        if (role := next(later, None)) is None:
            raise MXNetError(
                f"{operator.name} takes no {name} with these attributes.", expected=", ".join(roles)
            )
        given[role] = given.pop(name)
    return [(role, given.get(role)) for role in roles]


def _follows(operator: Operator, later: str, earlier: str) -> bool:
    return operator.possible_inputs.index(later) > operator.possible_inputs.index(earlier)
