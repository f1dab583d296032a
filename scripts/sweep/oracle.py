"""Run by a real MXNet's Python: ``python -m scripts.sweep.oracle seeds|answers PATH``.

The job's argument comes as a pickle on standard input. MXNet crashes on many calls, so all are
made in forked processes.
"""

import contextlib
import functools
import inspect
import os
import pickle
import re
import signal
import sys
import tempfile
from pathlib import Path

import mxnet as mx
import numpy as onp

from scripts.sweep import calls
from tests.parity import kit

MODULES = """nd nd.contrib nd.linalg nd.random nd.image np np.linalg np.random npx npx.random
npx.image"""
TOPICS = """arrays creation ctc detection elementwise gathering image layer_operators layer_windows
layers library_layers recurrent training linalg polynomials products reductions sampling shapes
statistics updates"""
NO_OPERATORS = re.compile(
    r"attach_grad|backward|asnumpy|save|load|seed|waitall|(set|use|reset)_.*|_[^_].*"
    r"|__(init|del|setstate|getstate|reduce|array_ufunc)__"
)
SECONDS, ELEMENTS = 5, 20000  # the most that a call may take, and that a seed's array may have


def _last_of_each(steps, items):
    """For each item, the last thing that ``steps(item)`` yields before it ends or crashes."""
    found = {}
    while len(found) < len(items):
        with tempfile.TemporaryFile(buffering=0) as log:
            if not (child := os.fork()):
                for i in range(len(found), len(items)):
                    signal.alarm(SECONDS)
                    pickle.dump((i, None), log)
                    for result in steps(items[i]):
                        pickle.dump((i, result), log)
                os._exit(0)
            os.waitpid(child, 0)
            log.seek(0)
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    found.update([pickle.load(log)])
    return list(found.values())


def _functions():
    for path in (*MODULES.split(), *calls.CLASSES):
        owner = calls.find(path)
        for name, x in list(vars(owner).items()):
            if callable(x) and not inspect.isclass(x) and not NO_OPERATORS.fullmatch(name):
                yield owner, name, x, f"{path}.{name}"


def _as_data(x):
    if x.size > ELEMENTS or x.stype != "default":
        raise ValueError("no seed can hold this array")
    return calls.Data(*kit.plain(x)[::-1])


def _watched(function, path, found):
    """``function``, which also adds to ``found`` each call that a case or a layer makes."""

    @functools.wraps(function)
    def watch(*args, **kwargs):
        caller = sys._getframe(1).f_globals["__name__"]
        if caller.startswith(("tests.parity.", "mxnet.gluon.nn.")) and "out" not in kwargs:
            with contextlib.suppress(Exception), mx.autograd.pause():
                given = calls.replaced((args, kwargs), mx.nd.NDArray, _as_data)
                if b"mxnet" not in (stored := pickle.dumps(calls.Call(path, *given))):
                    found.append(stored)
        return function(*args, **kwargs)

    return watch


def seeds(dialect, destination):
    """Write the calls that the parity cases make, and the signature of every function."""
    found, signatures = [], {}
    for owner, name, function, path in list(_functions()):
        with contextlib.suppress(ValueError, TypeError):
            parameters = inspect.signature(function).parameters.values()
            signatures[path] = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
            setattr(owner, name, _watched(function, path, found))

    def calls_of(case):
        found.clear()
        with contextlib.suppress(Exception):
            case.run(dialect, with_grad=False)
        yield found

    cases = [case for topic in TOPICS.split() for case in kit.load(topic).values()]
    cases = [case for case in cases if dialect in case.dialects and case.kind != "error"]
    made = [pickle.loads(x) for stored in _last_of_each(calls_of, cases) for x in stored or ()]
    destination.write_bytes(pickle.dumps((made, signatures)))


def _answer(call, grad):
    if isinstance(first := calls.run(call, grad), str):
        return None
    second = calls.run(call, grad)  # which differs if it reads memory that it has not written
    repeats = isinstance(second, dict) and all(
        kind == "text" or onp.array_equal(x, second[path][1], equal_nan=x.dtype.kind == "f")
        for path, (kind, x) in first.items()
    )
    return {"results": first, "grad": grad, "repeats": repeats}


def _answers(call):
    """Answers that know more and more, so that a crash in the backward pass keeps the forward's."""
    yield (plain := _answer(call, grad=False))
    if plain and call.grad and call.way != "as a Symbol":
        yield _answer(call, grad=True) or plain


def answers(by_function, folder):
    """Write a file for each function, of its calls that MXNet takes and their answers."""
    for function, made in by_function.items():
        found = zip(made, _last_of_each(_answers, made), strict=True)
        (folder / function).write_bytes(pickle.dumps([pair for pair in found if pair[1]]))


class _FromNewerNumPy(pickle.Unpickler):
    def find_class(self, module, name):
        return super().find_class(module.replace("numpy._core", "numpy.core"), name)


if __name__ == "__main__":
    job, path = sys.argv[1:]
    {"seeds": seeds, "answers": answers}[job](_FromNewerNumPy(sys.stdin.buffer).load(), Path(path))
    os._exit(0)
