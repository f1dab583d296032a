"""Collecting and loading a network's parameters by their flat 1.x names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gluonish._core.base.built_in import is_built_in
from gluonish._core.base.dialect import is_legacy
from gluonish.gluon.parameter import Parameter
from gluonish.gluon.parameter._dict import ByName, ParameterDict, name_clash
from gluonish.gluon.parameter._saved import unprefixed

if TYPE_CHECKING:
    from gluonish.gluon.block._parameters import ParameterTree


def collect_by_name(block: ParameterTree, select: str | None = None) -> ParameterDict:
    """1.9's ``collect_params``: each parameter here and below once, under its flat name."""
    named: dict[Parameter, str] = {}
    parts: dict[str, ParameterTree] = {}

    def visit(part: ParameterTree, path: str) -> None:
        # A child that overrides collect_params has the last word on what it holds.
        is_custom = path and not is_built_in(type(part).collect_params)
        for name, parameter in (part.collect_params() if is_custom else part._named_params).items():
            named.setdefault(parameter, name)
        if not is_custom:
            parts[path] = part
            for name, child in part._children.items():
                visit(child, f"{path}.{name}" if path else name)

    visit(block, "")
    paths = {}
    for path, part in parts.items():
        for attribute, parameter in part._reg_params.items():  # as 2.0 code makes them
            named.setdefault(parameter, parameter._flat_name or f"{part._prefix}{attribute}")
            paths[f"{path}.{attribute}" if path else attribute] = parameter
    paths |= block._collect_params_with_prefix()
    last_paths = {parameter: path for path, parameter in paths.items()}
    found: dict[str, Parameter] = {}
    for parameter, name in named.items():
        if name in found:
            if parameter._claims_name and found[name]._claims_name:
                raise name_clash(name)
            # A copy has the name of its original, and 2.0 code calls many a parameter "weight".
            name = f"{name}@{last_paths.get(parameter, len(found))}"
        found[name] = parameter
    result = ParameterDict(block._named_params.prefix)
    result._params.update({k: x for k, x in found.items() if not select or re.match(select, k)})
    chosen = set(result.values())
    result._paths = {path: x for path, x in paths.items() if x in chosen}
    return result


def collect_pathless(
    block: ParameterTree, by_path: Mapping[str, Parameter]
) -> dict[str, Parameter]:
    """What ``params.get`` made here and below and no attribute holds, by flat name."""
    known = set(by_path.values())
    parts = (part._named_params for _, part in block._walk())
    return {name: x for own in parts for name, x in own.items() if x not in known}


def as_saved(block: ParameterTree, saved: Any) -> tuple[Any, Any]:
    """What to load into and from: ``block`` and ``saved``, unless that goes by flat names."""
    if not isinstance(saved, Mapping) or any("." in name for name in saved):
        return block, saved
    arrays = {unprefixed(name): array for name, array in saved.items()}
    paths = block._collect_params_with_prefix()
    if arrays.keys() <= paths.keys():
        return block, saved
    if ordered := _by_order(block, arrays):
        return block, ordered
    own = collect_by_name(block)
    parts = [part for _, part in block._walk()]
    # A layer may have saved other parameters than it has, as 1.9's fused recurrent ones do.
    layers = {part._named_params.prefix for part in parts if part._reg_params}
    starts = tuple(layers - {"", block._prefix})

    def matches(reading: dict[str, Any]) -> int:
        return sum(name in own or name.startswith(starts) for name in reading)

    # save_params leaves out the block's prefix; export and ParameterDict.save keep it.
    readings = [{f"{prefix}{k}": x for k, x in arrays.items()} for prefix in (block._prefix, "")]
    best = max(readings, key=matches)
    if matches(best) <= len(arrays.keys() & paths.keys()):
        return block, saved
    return ByName(own, parts), best


def _by_order(block: ParameterTree, arrays: Mapping[str, Any]) -> dict[str, Any] | None:
    """The arrays under ``block``'s paths, if the file has its kinds of layers in its order.

    A network that was written without 1.x's scopes has no names to match, but MXNet saved layers
    in the order of their paths.
    """
    layers = [(path, part) for path, part in block._walk() if part._reg_params]
    if is_legacy() or not layers or any(part._named_by_user for _, part in layers):
        return None
    kinds = "|".join({re.escape(part._alias()) for _, part in layers})
    flat_name = re.compile(rf"(.*_|)({kinds})([0-9]{{1,9}})_(.+)")
    saved: dict[tuple[str, str, int], dict[str, Any]] = {}
    for name, array in arrays.items():
        if not (found := flat_name.fullmatch(name)):
            return None
        saved.setdefault((found[1], found[2], int(found[3])), {})[found[4]] = array
    if [kind for _, kind, _ in saved] != [part._alias() for _, part in layers]:
        return None
    latest: dict[tuple[str, str], int] = {}
    for scope, kind, number in saved:  # Python 2's dicts had no order
        if number < latest.get((scope, kind), 0):
            return None
        latest[scope, kind] = number
    return {
        f"{path}.{name}" if path else name: array
        for (path, _), own in zip(layers, saved.values(), strict=True)
        for name, array in own.items()
    }
