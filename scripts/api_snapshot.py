"""The public names and signatures that every later release must keep.

    python -m scripts.api_snapshot    # adds today's names to the snapshot; refuses if any broke

A line is a path, and for a callable its parameters, with ``=`` after each optional one.
"""

import enum
import importlib
import inspect
import pkgutil
import sys
from inspect import Parameter
from pathlib import Path

import gluonish

SNAPSHOT = Path(__file__).parents[1] / "tests" / "fixtures" / "public_api.txt"
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
# Where the names come from that a module imports only to annotate itself.
ANNOTATIONS = ("__future__", "collections.abc", "typing")


def signature(value):
    """The parameters as they are written in the snapshot, or None if there are none to see."""
    # The constructor of an enumeration is Python's, and changes with its version.
    if not callable(value) or not _is_ours(value) or isinstance(value, enum.EnumType):
        return None
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    words = [p.name + "=" * (p.default is not p.empty) for p in found if p.kind in POSITIONAL]
    kinds = [p.kind for p in found]
    if Parameter.POSITIONAL_ONLY in kinds:
        words.insert(kinds.count(Parameter.POSITIONAL_ONLY), "/")
    if Parameter.VAR_POSITIONAL in kinds:
        words.append("*args")
    elif Parameter.KEYWORD_ONLY in kinds:
        words.append("*")
    words += [p.name + "=" * (p.default is not p.empty) for p in found if p.kind is p.KEYWORD_ONLY]
    return words + ["**kwargs"] * (Parameter.VAR_KEYWORD in kinds)


def _is_ours(value):
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return str(home).partition(".")[0] in ("gluonish", "mxnet")  # the alias renames some classes


def public_modules(package=gluonish):
    yield package
    for info in pkgutil.iter_modules(getattr(package, "__path__", ())):
        if not info.name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{info.name}"))


def exported(module):
    """A module's ``__all__``; failing that all that a package gathers, or that a module defines."""
    found = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    if hasattr(module, "__all__"):
        parts = {n: v for n, v in found.items() if inspect.ismodule(v) and _is_ours(v)}
        listed = {name: getattr(module, name) for name in module.__all__}
        return parts | listed if hasattr(module, "__path__") else listed
    if hasattr(module, "__path__"):
        return {
            name: value
            for name, value in found.items()
            if name != "TYPE_CHECKING" and getattr(value, "__module__", None) not in ANNOTATIONS
            if _is_ours(value) or not inspect.ismodule(value)
        }
    return {n: v for n, v in found.items() if getattr(v, "__module__", None) == module.__name__}


def today():
    """Each public path, with its signature. A method is listed under the first class to have it."""
    values = {}
    for module in list(public_modules()):
        values |= {f"{module.__name__}.{name}": x for name, x in exported(module).items()}
    classes = {}
    for path in sorted(values, key=lambda path: (path.count("."), path)):
        if inspect.isclass(values[path]) and _is_ours(values[path]):
            classes.setdefault(values[path], path)
    for kind, path in classes.items():
        inherited = {name for base in kind.__mro__[1:] if base in classes for name in dir(base)}
        for base in filter(_is_ours, kind.__mro__):
            for name in vars(base):
                if not name.startswith("_") and (base is kind or name not in inherited):
                    values[f"{path}.{name}"] = getattr(kind, name, None)
    return {
        path.removeprefix("gluonish."): signature(value) for path, value in sorted(values.items())
    }


def read(text):
    lines = (line.partition("(") for line in text.splitlines())
    return {path: rest[:-1].replace(",", " ").split() if rest else None for path, _, rest in lines}


def write(api):
    return "".join(
        f"{path}\n" if words is None else f"{path}({', '.join(words)})\n"
        for path, words in api.items()
    )


def _parts(words):
    """The positional names, those that can be keywords, and the required ones."""
    names = [word.rstrip("=") for word in words]
    end = next((i for i, name in enumerate(names) if name.startswith("*")), len(names))
    start = names.index("/") + 1 if "/" in names else 0
    return (
        [name for name in names[:end] if name != "/"],
        {name for name in names[start:] if name.isidentifier()},
        {word for word in words if word.isidentifier()},
    )


def changes(old, new):
    """Each way in which a call that fitted the parameters ``old`` may not fit ``new``."""
    (order, keywords, required), (new_order, new_keywords, new_required) = _parts(old), _parts(new)
    # Only its position identifies an argument that cannot be a keyword.
    renamed = {
        now: name for name, now in zip(order, new_order, strict=False) if name not in keywords
    }
    new_order = [renamed.get(name, name) for name in new_order]
    yield from (f"lost {stars}" for stars in ("*args", "**kwargs") if stars in set(old) - set(new))
    yield from (f"lost {name}=" for name in sorted(keywords - new_keywords))
    for position, name in enumerate(order[: len(new_order)] if "*args" in new else order):
        if new_order[position : position + 1] != [name]:
            yield f"{name} is no longer argument {position + 1}"
    needed = {renamed.get(name, name) for name in new_required} - required
    yield from (f"now requires {name}" for name in sorted(needed))


def breaks(snapshot):
    """A sentence for each promise of ``snapshot`` that today's code does not keep."""
    found = []
    for path, old in snapshot.items():
        try:
            value = _resolve(path)
        except (AttributeError, ImportError):
            found.append(f"{path} is gone")
            continue
        if old is not None and not callable(value):
            found.append(f"{path} can no longer be called")
        elif old is not None and (new := signature(value)) is not None:
            found += [f"{path}: {change}" for change in changes(old, new)]
    return found


def _resolve(path):
    home, _, name = f"gluonish.{path}".rpartition(".")
    owner = pkgutil.resolve_name(home)  # a function may hide the module of its name: `alexnet`
    return (
        getattr(owner, name) if hasattr(owner, name) else importlib.import_module(f"{home}.{name}")
    )


if __name__ == "__main__":
    kept = read(SNAPSHOT.read_text())
    if broken := breaks(kept):
        sys.exit("\n".join(broken))
    SNAPSHOT.write_text(write(dict(sorted((kept | today()).items()))))
