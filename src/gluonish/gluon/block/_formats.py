"""Nests of arrays as 1.x describes them: 0 for an array, -1 for None, n for a Symbol's n outputs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.tracing.array import Array
from gluonish.gluon._operands import is_symbol


def flatten(args: Any, inout_str: str) -> tuple[list[Any], Any]:
    """The leaves of a nest, and its format. ``inout_str`` says in errors what it is."""
    if args is None:
        return [None], -1
    if isinstance(args, Array):
        return [args], 0
    if is_symbol(args):
        outputs = len(args.list_outputs())
        return [args], outputs if outputs > 1 else 0
    if not isinstance(args, list | tuple):
        expected = "arrays, symbols or None, or lists of them"
        raise MXNetValueError(f"bad {inout_str}.", expected=expected, got=type(args).__name__)
    parts = [flatten(part, inout_str) for part in args]
    return [leaf for leaves, _ in parts for leaf in leaves], [fmt for _, fmt in parts]


def regroup(args: Any, fmt: Any) -> Any:
    """The nest of this format whose leaves are ``args``."""
    return _take(iter(args), fmt)


def _take(leaves: Iterator[Any], fmt: Any) -> Any:
    if not isinstance(fmt, int):
        return [_take(leaves, part) for part in fmt]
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
