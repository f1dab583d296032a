"""Record the public names of every module of both real MXNets.

    make names

It writes the list that ``tests/compat/test_names.py`` checks, and the table of the names that
MXNet's modules only import. Each oracle runs this file too, and prints its names as JSON.
"""

import collections
import contextlib
import csv
import importlib
import json
import pkgutil
import subprocess
import sys
import warnings
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "tests" / "fixtures" / "mxnet_names.txt"
VERSIONS = {"1.9": "1.9.1", "2.0": "2.0.0b1"}
# A library's own file and a script that builds a package.
NO_MODULES = ("mxnet.libmxnet", "mxnet.onnx.setup")
# Where the values come from that do not say so themselves.
LIBRARIES = "builtins ctypes functools math struct threading warnings"


def is_public(path):
    return "._" not in path and path not in NO_MODULES


def sources_by_identity(modules):
    """For each object, the ``module:name`` pairs at which it can be found."""
    found = collections.defaultdict(list)
    for module in [*map(importlib.import_module, LIBRARIES.split()), *modules]:
        for name, value in vars(module).items():
            if name[0] != "_":
                found[id(value)].append(f"{module.__name__}:{name}")
    return found


def describe_oracle():
    """By module and name: whether ``*`` brings it, whether it is its own, and its sources."""
    import mxnet

    modules = [mxnet]
    for info in pkgutil.walk_packages(mxnet.__path__, "mxnet.", onerror=lambda name: None):
        if is_public(info.name):
            with contextlib.suppress(ImportError):  # it needs a package that the oracle lacks
                modules.append(importlib.import_module(info.name))
    known = sources_by_identity(sorted(modules, key=lambda x: x.__name__ != "mxnet.base"))

    def describe(module, name, value):
        home = str(getattr(value, "__module__", None))
        if isinstance(value, ModuleType):
            sources = [value.__name__]
        elif value is None or isinstance(value, int):  # one object, wherever it is defined
            sources = []
        else:
            own = getattr(sys.modules.get(home), getattr(value, "__name__", ""), None) is value
            sources = [f"{home}:{value.__name__}"] if own and home[0] != "_" else []
            sources += known[id(value)]
        is_own = home == module.__name__ or not sources or sources[0] == f"{module.__name__}:{name}"
        # Other values are what a loop, an import or a docstring has left behind.
        is_own &= callable(value) or name.isupper() or isinstance(value, dict | list | tuple)
        return name in getattr(module, "__all__", [name]), is_own, sources

    return {
        module.__name__: {n: describe(module, n, x) for n, x in vars(module).items() if n[0] != "_"}
        for module in modules
    }


def ask(dialect):
    python = ROOT / ".oracles" / f"mxnet-{VERSIONS[dialect]}" / "bin" / "python"
    done = subprocess.run([python, "-P", __file__, "--oracle"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def ours(source):
    """``source`` as gluonish spells it, or None if gluonish lacks it."""
    if source.startswith("mxnet") and source != "mxnet":
        source = "gluonish" + source.removeprefix("mxnet")
        try:
            pkgutil.resolve_name(source)
        except (ImportError, AttributeError):
            return None
    return source


def leaks_of(path, names):
    """``(name, source, is_exported)`` for what our module at ``path`` lacks or does not export."""
    from gluonish._compat import leaked_names

    try:
        module = importlib.import_module(path.replace("mxnet", "gluonish", 1))
    except ImportError:
        return
    exported = leaked_names.own_exports(module)
    for name, (is_exported, _, sources) in names.items():
        if name not in exported if is_exported else not hasattr(module, name):
            source = next(filter(None, map(ours, [*sources, f"{path}:{name}"])), None)
            if source:
                yield name, source, is_exported


def write_leaks(oracles):
    from gluonish._compat import leaked_names

    dialects = collections.defaultdict(list)
    for dialect, modules in oracles.items():
        for path, names in modules.items():
            for leak in leaks_of(path, names) if "." in path else ():
                dialects[*leak, path.removeprefix("mxnet.")].append(dialect)
    rows = collections.defaultdict(lambda: {True: [], False: []})
    for (name, source, is_exported, path), found in sorted(dialects.items()):
        rows[name, source, " ".join(found)][is_exported].append(path)
    with leaked_names.TABLE.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["name", "source", "dialects", "exported by", "held by"])
        writer.writerows([*key, " ".join(x[True]), " ".join(x[False])] for key, x in rows.items())


def write_list(oracles):
    """A line for each module, with the names that it defines or gathers from its submodules."""
    listed = collections.defaultdict(set)
    for modules in oracles.values():
        for path, names in modules.items():
            listed[path] |= {name for name, (_, is_own, _) in names.items() if is_own}
            listed[path] |= {
                name
                for name, (is_exported, _, sources) in names.items()
                if is_exported and any(x.startswith(f"{path}.") for x in sources)
            }
    lines = (" ".join([path, *sorted(names)]) + "\n" for path, names in sorted(listed.items()))
    RECORDED.write_text("".join(lines), encoding="utf-8")


def main():
    warnings.simplefilter("ignore")
    if "--oracle" in sys.argv:
        print(json.dumps(describe_oracle()))
    else:
        oracles = {dialect: ask(dialect) for dialect in VERSIONS}
        write_leaks(oracles)
        write_list(oracles)


if __name__ == "__main__":
    main()
