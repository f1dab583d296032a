"""The roles of a Symbol's variables in a module, and the checks of their names."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from gluonish import io, symbol as sym
from gluonish._core.base.errors import MXNetValueError
from gluonish._module import batches
from gluonish.symbol._nodes import node_of
from gluonish.symbol._operators import Operator

PARAMETER_ROLES = ("weight", "bias", "gamma", "beta")


def parameter_names(
    symbol: sym.Symbol, inputs: Sequence[str], given: Iterable[str] = ()
) -> list[str]:
    """The arguments that are neither among ``inputs`` nor labels by their name.

    Despite its name, one is a parameter if it has an initializer, if a layer takes it as one, or if
    its value is ``given`` and no layer takes it as its label.
    """
    arguments = [name for name in symbol.list_arguments() if name not in inputs]
    if labels := {name for name in arguments if name.endswith("_label")}:
        labels -= {node.name for node in symbol._nodes() if "__init__" in node.user_attrs}
        labels -= taken_as(symbol, PARAMETER_ROLES) | (set(given) - taken_as(symbol, ["label"]))
    return [name for name in arguments if name not in labels]


def taken_as(symbol: sym.Symbol, roles: Sequence[str]) -> set[str]:
    """The names of the nodes that any operator has as an input of one of these names."""
    found: set[str] = set()
    for node in symbol._nodes():
        if isinstance(node.op, Operator) and not node.op.is_variadic:
            pairs = zip(node.op.input_names(node.attrs), node.inputs, strict=False)
            found.update(node_of(x).name for role, x in pairs if role in roles)
    return found


def _complain(error: Exception, throw: bool) -> None:
    if throw:
        raise error
    warnings.warn(str(error), stacklevel=3)


def check_input_names(symbol: sym.Symbol, names: Sequence[str], typename: str, throw: bool) -> None:
    """Refuse the names that are not the Symbol's arguments, or only warn unless ``throw``."""
    arguments = symbol.list_arguments() if names else []
    for name in names:
        if name not in arguments:
            likely = [x for x in arguments if not x.endswith(PARAMETER_ROLES)]
            problem, fix = f"the Symbol has no argument {name!r}.", f"check {typename}_names"
            _complain(MXNetValueError(problem, expected=likely, fix=fix), throw)


def check_known(symbol: sym.Symbol, names: Iterable[str]) -> None:
    """Refuse parameters that the Symbol does not have."""
    if unknown := sorted(set(names).difference(symbol.list_inputs())):
        problem = "the Symbol has no such parameters."
        raise MXNetValueError(problem, got=unknown, fix="pass allow_extra=True")


def check_names_match(
    data_names: Sequence[str], data_shapes: Sequence[Any], name: str, throw: bool
) -> None:
    """Refuse shapes that are for other inputs, or only warn unless ``throw``."""
    given = [x[0] for x in data_shapes]
    if sorted(given) != sorted(data_names):
        problem = f"{name}_shapes are not those of the inputs that the module was made for."
        fix = f"pass {name}_names= to Module"
        _complain(MXNetValueError(problem, expected=list(data_names), got=given, fix=fix), throw)


def parse_data_desc(
    data_names: Sequence[str],
    label_names: Sequence[str],
    data_shapes: Sequence[Any],
    label_shapes: Sequence[Any] | None,
) -> tuple[list[io.DataDesc], list[io.DataDesc] | None]:
    """The descriptions of data and labels. Labels may be others, as they are for inference."""
    check_names_match(data_names, data_shapes, "data", throw=True)
    return batches.descriptions(data_shapes), batches.descriptions(label_shapes) or None
