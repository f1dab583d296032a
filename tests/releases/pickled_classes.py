"""Records a release's pickles of every public class, with the results that they must give for ever.

Run it once for a release, with that release's source first on the path:

    PYTHONPATH=RELEASE/src python -m tests.releases.pickled_classes

For each dialect, the recording has

- ``instances``: for each case, "new" and then "used", the ``pickle`` and the ``result`` of using the
  instance next; or ``refused``, with the error's class, where the release could not pickle it;
- ``references``: the "module:name" by which each public class, function and method is pickled;
- ``errors``: the same for every class of error, private ones too, with its built-in bases;
- ``files``: those that the instances read, since pickles hold offsets into them.
"""

import contextlib
import functools
import json
import lzma
import os
import pickle
import pickletools
import random
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as onp

import gluonish as mx
from gluonish._core.runtime import rng
from gluonish._core.tracing import widening
from scripts import api_snapshot
from tests.releases.class_cases import CASES, builtin_bases, needs_workers, public, write_files
from tests.releases.stored_files import FOLDER, unwritten

SUFFIX = "-classes.json.xz"
DIALECTS = ("2.0", "1.9")
STATES = ("new", "used")
SEARCH_PATH = [str(Path(mx.__file__).parents[1]), str(FOLDER.parents[2])]  # of a new process


@functools.cache
def recordings():
    """By release and dialect."""
    return {
        (path.name.removesuffix(SUFFIX), dialect): recording
        for path in sorted(FOLDER.glob(f"*{SUFFIX}"))
        for dialect, recording in json.loads(lzma.decompress(path.read_bytes())).items()
    }


def pickle_of(entry):
    return entry["pickle"].encode("latin-1")


def pickles(recording):
    return {key: entry for key, entry in recording["instances"].items() if "pickle" in entry}


def names(recording):
    """Each "module:name" that was recorded without an instance."""
    return sorted({*recording["references"].values(), *recording["errors"]})


def pickle_naming(reference):
    """A pickle of the class or function "module:name"."""
    return b"\x80\x04c" + reference.replace(":", "\n").encode() + b"\n."


def texts(pickled):
    return [text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)]


def attributes(x):
    """Those in its ``__dict__`` and its slots."""
    state = object.__getstate__(x)
    parts = state if isinstance(state, tuple) else [state]
    return {name: value for part in parts for name, value in (part or {}).items()}


def released_names():
    return api_snapshot.read(api_snapshot.SNAPSHOT.read_text())


def leaves(x):
    """The numbers and strings in a result, with the shape of each array before its elements."""
    if hasattr(x, "asnumpy"):
        x = x.asnumpy()
    if isinstance(x, onp.ndarray | onp.generic):
        return [str(x.shape), *x.astype(float).ravel().tolist()]
    if isinstance(x, Mapping):
        x = sorted(x.items())
    return [leaf for part in x for leaf in leaves(part)] if isinstance(x, list | tuple) else [x]


def seeded(function, *arguments):
    for generator in (random, onp.random, mx.random):
        generator.seed(1)
    # In the recordings, shuffles and augmenters drew from gluonish, whatever else was seeded.
    rng.set_state({"seed": 1, "streams": {}})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is initialized already")
        return function(*arguments)


def result_of(case, instance):
    return leaves(seeded(case.use, instance))


def launch(module, *arguments, workers=1):
    """Runs a module of the tests in one new process, or in a job of several."""
    job = ["-m", "gluonish", "launch", "-n", str(workers), sys.executable] if workers > 1 else []
    path = os.pathsep.join(SEARCH_PATH)
    command = [sys.executable, *job, "-m", module, *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True, timeout=300)


@contextlib.contextmanager
def among(files):
    """Works in a temporary folder that has these files."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode("latin-1"))
        yield


def _files():
    with among({}):
        write_files()
        found = filter(Path.is_file, sorted(Path().rglob("*")))
        return {path.as_posix(): path.read_bytes().decode("latin-1") for path in found}


def _dumps(value):
    """A record file is pickled by its full path, which becomes a relative one of the same length."""
    folder = os.getcwd().encode()
    return pickle.dumps(value).replace(folder, b".".ljust(len(folder), b"/"))


def _instances(keys):
    found = {}
    for key in keys:
        instance = seeded(CASES[key].make)
        for state in STATES:
            try:
                pickled = _dumps(instance)
            except Exception as error:  # any failure is a fact about the release
                entry = {"refused": type(error).__name__}
            else:
                entry = {"pickle": pickled.decode("latin-1")}
            found[f"{key} {state}"] = entry | {"result": result_of(CASES[key], instance)}
    return found


def _references():
    found = {}
    for path in released_names():
        if callable(value := public(path)):
            with contextlib.suppress(pickle.PicklingError):  # such as the functions of `symbol`
                if (
                    len(parts := texts(pickle.dumps(value))) == 2
                ):  # not an instance or a bound method
                    found[path] = ":".join(parts)
    return found


def _errors(kind=mx.MXNetError):
    found = {":".join(texts(pickle.dumps(kind))): builtin_bases(kind)}
    for subclass in kind.__subclasses__():
        found |= _errors(subclass)
    return found


def _record_part(dialect, workers, target):
    if dialect == "1.9":
        mx.install_as_mxnet()
    keys = [key for key in CASES if needs_workers(key) == (workers != "1")]
    with among(files := _files()), widening.rounding():  # as where there are no kernels
        part = {"files": files, "instances": _instances(keys)}
    part["references"] = _references()  # which imports all that defines an error
    part["errors"] = _errors()
    if mx.kv.create("dist_sync").rank == 0:
        Path(target).write_text(json.dumps(part))


def _record(dialect):
    parts = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            launch(__spec__.name, dialect, workers, Path(folder, "part"), workers=workers)
            parts.append(json.loads(Path(folder, "part").read_text()))
    return parts[0] | {"instances": parts[0]["instances"] | parts[1]["instances"]}


if __name__ == "__main__":
    if sys.argv[1:]:
        _record_part(*sys.argv[1:])
    else:
        target = unwritten(f"{mx.__version__}{SUFFIX}")
        recording = json.dumps({dialect: _record(dialect) for dialect in DIALECTS}, indent=0)
        target.write_bytes(lzma.compress(recording.encode()))
        print(f"wrote {target} with {Path(mx.__file__).parent}")
