"""Symbolic sizes as formulas, for targets that have to compute them."""

from __future__ import annotations

import ast
import functools
import keyword
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import jax

is_dynamic = jax.export.is_symbolic_dim

ON_INTEGERS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
}
_SIGNS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}


def is_name(text: Any) -> bool:
    """Whether ``text`` can name a dynamic dimension in a formula."""
    is_word = isinstance(text, str) and re.fullmatch(r"[A-Za-z]\w*", text, re.ASCII)
    return bool(is_word) and text not in ON_INTEGERS and not keyword.iskeyword(text)


def compute(size: Any, leaf: Callable[[str | int], Any], apply: Callable[..., Any]) -> Any:
    """Work out a size from ``leaf(name or number)`` and ``apply(operation, a, b)``.

    The operations are the keys of ``ON_INTEGERS``. JAX shows a formula only as text.
    """

    def value(node: Any) -> Any:
        match node:
            case ast.Name():
                return leaf(node.id)
            case ast.Constant(value=int(number)):
                return leaf(number)
            case ast.UnaryOp():
                return apply("sub", leaf(0), value(node.operand))
            case ast.Call(func=ast.Name(id=name)):
                return apply(name, *map(value, node.args))
            case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=int(power))):
                return functools.reduce(functools.partial(apply, "mul"), [value(node.left)] * power)
        return apply(_SIGNS[type(node.op)], value(node.left), value(node.right))

    return value(ast.parse(str(size).replace("^", "**"), mode="eval").body)


def size_at(size: Any, sizes: Mapping[str, int]) -> int:
    """What a size, symbolic or not, comes to for these values of the dynamic ones."""
    return compute(
        size,
        lambda x: sizes[x] if isinstance(x, str) else x,
        lambda name, a, b: ON_INTEGERS[name](a, b),
    )
