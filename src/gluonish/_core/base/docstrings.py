"""Arguments that many classes or functions share are described once, and ``help`` shows them with each.

A table has the lines of an ``Args:`` section. A module may have one of its own as ``_ARGUMENTS``, for the
functions and constructors that it defines.
"""

from __future__ import annotations

import functools
import inspect
import re
import textwrap
from collections.abc import Mapping
from types import FunctionType
from typing import Any

_ENTRY = re.compile(r"^(\S[^:\n]*): (.*(?:\n .*)*)", re.MULTILINE)
_SECTION = re.compile(r"\n\n( *)(Args|Attributes|Shape|Returns|Raises|Examples):\n")
_completed: set[Any] = set()


def complete_arguments(namespace: Mapping[str, Any], table: str) -> None:
    """Add to each docstring with an example the arguments that it leaves to the tables.

    Args:
        namespace: a public module's ``globals()``.
        table: what its classes and functions have in common.
    """
    for value in namespace.values():
        is_ours = isinstance(value, type | FunctionType) and value.__module__.startswith("gluonish")
        if is_ours and "Examples:\n" in (value.__doc__ or "") and value not in _completed:
            _completed.add(value)
            function = inspect.unwrap(value.__init__ if isinstance(value, type) else value)  # type: ignore[misc]
            if isinstance(function, FunctionType):
                tables = _entries(function.__globals__.get("_ARGUMENTS", "")), _entries(table)
                value.__doc__ = _with_arguments(value.__doc__, _parameters(function), tables)


def _parameters(function: FunctionType) -> tuple[str, ...]:
    """Their names. ``inspect.signature`` would add a twentieth to the time of an import."""
    code = function.__code__
    plain, named = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
    starred = named + bool(code.co_flags & inspect.CO_VARARGS)
    last = starred + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    names = code.co_varnames
    return names[:plain] + names[named:starred] + names[plain:named] + names[starred:last]


def _parsed(section: str) -> dict[str, tuple[list[str], str]]:
    """For each argument, all those that share its entry, and that entry's text."""
    entries = [(names.split(", "), text) for names, text in _ENTRY.findall(section)]
    return {name.lstrip("*"): entry for entry in entries for name in entry[0]}


_entries = functools.cache(_parsed)


def _with_arguments(doc: Any, parameters: tuple[str, ...], tables: Any) -> str:
    before, indent, title, after = _SECTION.split(doc, 1)
    own, after = {}, f"{indent}{title}:\n{after}"
    if title == "Args":
        section, after = after.partition("\n")[2].split("\n\n", 1)
        own = _parsed(textwrap.dedent(section))
    lines: dict[str, list[str]] = {}
    for name in parameters:
        if entry := own.get(name) or tables[0].get(name) or tables[1].get(name):
            lines.setdefault(entry[1], []).append(
                next(x for x in entry[0] if x.lstrip("*") == name)
            )
    listed = "".join(f"\n{', '.join(names)}: {text}" for text, names in lines.items())
    section = listed and f"{indent}Args:" + listed.replace("\n", f"\n{indent}    ") + "\n\n"
    return f"{before}\n\n{section}{after}"
