"""Nests of arrays as 1.x describes them: 0 for an array, -1 for None, n for a Symbol's n outputs."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from itertools import islice
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array
from gluonish.gluon._operands import is_symbol


def flatten(args: Any, inout_str: str) -> tuple[list[Any], Any]:
    """The leaves of a nest, and its format. ``inout_str`` says in errors what it is."""
    leaves = []

    def format_of(x: Any) -> int:
        leaves.append(x)
        if is_symbol(x):
            return outputs if (outputs := len(x.list_outputs())) > 1 else 0
        if x is None or isinstance(x, Array):
            return -1 if x is None else 0
        expected = "arrays, symbols or None, or lists of them"
        raise MXNetValueError(f"bad {inout_str}.", expected=expected, got=type(x).__name__)

    return leaves, nests.map_lists(format_of, args)


def regroup(args: Any, fmt: Any) -> Any:
    """The nest of this format whose leaves are ``args``."""
    return nests.map_lists(functools.partial(_take, iter(args)), fmt)


def _take(leaves: Iterator[Any], fmt: int) -> Any:
    taken = list(islice(leaves, max(fmt, 1)))
    if len(taken) < max(fmt, 1):
        raise MXNetValueError("there are fewer arrays than the format has places for.")
    if fmt == -1 and taken[0] is not None:
        raise MXNetValueError("the format has None in this place.", got=type(taken[0]).__name__)
    return taken if fmt > 0 else taken[0]


class Formatted:
    """The side of ``HybridBlock`` that tells how its last trace's arrays were nested."""

    _in_format: Any = None
    _out_format: Any = None

    def _record_formats(self, args: Any, result: Any) -> None:
        try:
            formats = flatten(args, "input")[1], flatten(result, "output")[1]
        except MXNetValueError:  # numbers and dicts have no format, since 1.x refused them
            formats = None, None
        self._in_format, self._out_format = formats
