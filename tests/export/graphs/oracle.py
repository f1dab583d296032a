"""Run by a real MXNet's Python: ``python -m tests.export.graphs.oracle JOBS ANSWERS``.

Both files are pickles: a list of ``(function name, *arguments)``, and one answer for each, which
is a string if MXNet failed.
"""

import io
import json
import os
import pickle
import sys
import tempfile
from pathlib import Path

import mxnet as mx
import numpy as onp

from tests.export.graphs import expressions, networks

IS_LEGACY = mx.__version__.startswith("1.")


def _frontend(is_np):
    (mx.npx.set_np if is_np else mx.npx.reset_np)()
    return mx.np if is_np else mx.nd


def write(expression, batch, is_np):
    """The graph that MXNet exports for an expression, and its outputs."""
    arrays = expressions.arrays_for(expression, batch, _frontend(is_np))
    block = (expressions.Legacy if IS_LEGACY else expressions.Modern)(expression)
    block.hybridize()
    outputs = [x.asnumpy() for x in block(*arrays)]
    with tempfile.TemporaryDirectory() as folder:
        block.export(f"{folder}/m")
        return Path(f"{folder}/m-symbol.json").read_text(), outputs


def run(stem, inputs, is_np):
    """The outputs of a pair of files, for ``.npy`` data by name."""
    frontend, weights = _frontend(is_np), f"{stem}-0000.params"
    # MXNet cannot load a file without arrays.
    has_weights = os.path.exists(weights) and os.path.getsize(weights) > 32
    block = mx.gluon.SymbolBlock.imports(
        f"{stem}-symbol.json", list(inputs), weights if has_weights else None
    )
    arrays = [onp.load(io.BytesIO(data)) for data in inputs.values()]
    arrays = [frontend.array(x, dtype=x.dtype) for x in arrays]
    outputs = [x.asnumpy() for x in expressions.flat(block(*arrays))]
    if any("weight" in name or "param" in name for name in block.collect_params()):
        with mx.autograd.record():  # a network can be trained there too
            first = expressions.flat(block(*arrays))[0]
        first.backward()
        mx.nd.waitall()
    return outputs


def operators():
    """The names of the arguments of each operator."""
    names = mx.operator.get_all_registered_operators()
    arguments = mx.operator.get_operator_arguments
    return {name: arguments(name).names for name in names if "backward" not in name}


def residual():
    """The graph that MXNet exports for ``networks.Residual``, and the keys of its arrays."""
    _frontend(False)
    with tempfile.TemporaryDirectory() as folder:
        networks.residual().export(f"{folder}/m")
        keys = sorted(mx.nd.load(f"{folder}/m-0000.params"))
        return json.loads(Path(f"{folder}/m-symbol.json").read_text()), keys


def checkpoint_outputs(folder, stem):
    _frontend(False)
    return networks.checkpoint_outputs(folder, stem)


JOBS = {job.__name__: job for job in (write, run, operators, residual, checkpoint_outputs)}


def _answers(jobs):
    """As many answers as a child process gives before MXNet crashes it."""
    reading, writing = os.pipe()
    if not os.fork():
        with os.fdopen(writing, "wb") as pipe:
            for name, *arguments in jobs:
                try:
                    answer = JOBS[name](*arguments)
                except Exception as error:
                    answer = str(error).strip().rpartition("\n")[2] or repr(error)
                pickle.dump(answer, pipe)
                pipe.flush()
                if isinstance(answer, str):
                    break  # an error can leave MXNet in any state
        os._exit(0)
    os.close(writing)
    answers = []
    with os.fdopen(reading, "rb") as pipe:
        while pipe.peek(1):
            answers.append(pickle.load(pipe))
    os.wait()
    return answers or ["MXNet crashed"]


if __name__ == "__main__":
    asked, answered = pickle.loads(Path(sys.argv[1]).read_bytes()), []
    while len(answered) < len(asked):
        answered += _answers(asked[len(answered) :])
    Path(sys.argv[2]).write_bytes(pickle.dumps(answered))
