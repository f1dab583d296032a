"""Giving a file of flat names to a network that was written without 1.x's scopes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gluonish._core.base.dialect import is_legacy

if TYPE_CHECKING:
    from gluonish.gluon.block import Block


def by_path(block: Block, arrays: Mapping[str, Any]) -> dict[str, Any] | None:
    """The arrays under ``block``'s paths, if the file has its kinds of layers in its order.

    Such a network has no names to match, but MXNet saved layers in the order of their paths.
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
