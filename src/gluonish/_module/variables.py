"""The roles of a Symbol's variables in a module, and the checks of their names."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from gluonish import io
from gluonish import symbol as sym
from gluonish._core.base.errors import MXNetValueError
from gluonish._module import batches
from gluonish.symbol._nodes import node_of
from gluonish.symbol._operators import Operator

_PARAMETER_ROLES = ("weight", "bias", "gamma", "beta")


def parameter_names(symbol: sym.Symbol, inputs: Sequence[str]) -> list[str]:
    """The arguments that are neither among ``inputs`` nor labels by their name."""
    arguments = [name for name in symbol.list_arguments() if name not in inputs]
    labels = {name for name in arguments if name.endswith("_label")}
    labels -= _weights_of(symbol) if labels else set()
    return [name for name in arguments if name not in labels]


def _weights_of(symbol: sym.Symbol) -> set[str]:
    """The variables that have an initializer, or that a layer takes as one of its parameters."""
    found = {node.name for node in symbol._nodes() if "__init__" in node.user_attrs}
    for node in symbol._nodes():
        if isinstance(node.op, Operator) and not node.op.is_variadic:
            pairs = zip(node.op.input_names(node.attrs), node.inputs, strict=False)
            found.update(node_of(x).name for role, x in pairs if role in _PARAMETER_ROLES)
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
            likely = [x for x in arguments if not x.endswith(_PARAMETER_ROLES)]
            problem, fix = f"the Symbol has no argument {name!r}.", f"check {typename}_names"
            _complain(MXNetValueError(problem, expected=likely, fix=fix), throw)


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
