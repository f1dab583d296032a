"""``gluonish run``, and the alias in child processes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gluonish
from gluonish import _launcher
from gluonish._cli import main

SOURCE = str(Path(gluonish.__file__).parents[1])


def python(*words, cwd, given="", path=(), **variables):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([SOURCE, *path]), **variables}
    command = [sys.executable, *words]
    return subprocess.run(
        command, cwd=cwd, env=env, input=given, capture_output=True, text=True, timeout=240
    )


def inheriting(*words, cwd, path=(), numpy_aliases=True):
    """Run Python as a child of a process that has the alias."""
    variables = _launcher.environment("2.0", numpy_aliases)
    startup = variables["PYTHONPATH"].split(os.pathsep)[0]
    variables["PYTHONPATH"] = os.pathsep.join([startup, SOURCE, *path])
    return python(*words, cwd=cwd, **variables)


SEES = """
import json, os, signal, sys
print(json.dumps([sys.argv, sys.path, __name__, __file__, sys.stdin.read()]), flush=True)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
os.kill(os.getpid(), signal.SIGINT)
"""


def test_a_script_sees_and_ends_as_under_python(tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b" / "sees.py").write_text(SEES)
    words = ["a b/sees.py", "--dialect", "3", "-h", "--", "", "$HOME;"]
    expected = python(*words, cwd=tmp_path, given="typed\n")
    done = python("-m", "gluonish", "run", *words, cwd=tmp_path, given="typed\n")
    assert json.loads(done.stdout)[0] == words
    assert (done.stdout, done.stderr) == (expected.stdout, expected.stderr)
    assert done.returncode == expected.returncode == -signal.SIGINT


MISTAKE = """
import numpy
assert numpy.float is float and numpy.NaN != numpy.NaN
import mxnet as mx
from mxnet import *
print(mx.__version__, nd.ones(3).sum().shape, Context.__module__, Context.__qualname__)
class Net(gluon.Block):
    def forward(self, x):
        return mx.nd.dot(x, x)
Net()(mx.nd.ones((2, 3)))
"""


def test_a_module_gets_1_9_and_a_traceback_that_ends_in_its_own_code(tmp_path):
    (tmp_path / "mistake.py").write_text(MISTAKE)
    done = python("-m", "gluonish", "run", "-m", "mistake", cwd=tmp_path)
    assert done.stdout == "1.9.1+gluonish (1,) mxnet.context Context\n", done.stderr
    frames = [line for line in done.stderr.splitlines() if line.startswith("  File")]
    assert frames[-1].endswith('mistake.py", line 9, in forward')
    assert frames[-2].endswith('mistake.py", line 10, in <module>')
    assert done.returncode == 1


WORKER = """
import multiprocessing, gluonish
gluonish.install_as_mxnet()
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply(gluonish.get_dialect), pool.apply(eval, ["__import__('mxnet').__version__"]))
"""


def test_a_spawned_worker_has_the_dialect_before_it_imports_mxnet(tmp_path):
    done = python("-c", WORKER, cwd=tmp_path)
    assert done.stdout == "1.9 1.9.1+gluonish\n", done.stderr


def test_a_child_pays_nothing_until_it_imports_mxnet_and_keeps_its_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mine = True")
    code = (
        "import sys, sitecustomize, importlib.util as u, numpy; "
        "print(sitecustomize.mine, u.find_spec('mxnet').name, 'gluonish' in sys.modules, "
        "hasattr(numpy, 'float'))"
    )
    done = inheriting("-c", code, cwd=tmp_path, path=[str(tmp_path)], numpy_aliases=False)
    assert (done.stdout, done.stderr) == ("True mxnet False False\n", "")


def test_another_environment_keeps_its_own_mxnet(tmp_path, monkeypatch):
    (tmp_path / "mxnet.py").write_text("print('the real one')")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert inheriting("-c", "import mxnet", cwd=tmp_path).stdout == "the real one\n"


@pytest.mark.parametrize(
    ("line", "for_python", "dialect", "numpy_aliases"),
    [
        ("a.py --dialect 2.0", "a.py --dialect 2.0", "2.0", "1"),
        ("--dialect 1.9 -u -m a -I --he", "-u -m a -I --he", "1.9", "1"),
        ("--no-numpy-aliases --dialect=1.9 -cI -S", "-cI -S", "1.9", "0"),
        ("-W ignore::ImportWarning - -E", "-W ignore::ImportWarning - -E", "2.0", "1"),
        ("-- a.py", "a.py", "2.0", "1"),
    ],
)
def test_the_words_after_the_options_go_to_python(
    line, for_python, dialect, numpy_aliases, monkeypatch
):
    monkeypatch.setenv("GLUONISH_DIALECT", "2.0")
    monkeypatch.setattr(_launcher, "_own_python_options", list)
    monkeypatch.setattr(os, "execve", lambda _, *launch: sys.exit(launch))
    with pytest.raises(SystemExit) as launched:
        main(["run", *line.split()])
    command, environment = launched.value.code
    assert command == [sys.executable, *for_python.split()]
    assert environment["_GLUONISH_ALIAS"].split(",")[:2] == [dialect, numpy_aliases]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "name a script"),
        ("--dialect 3 a.py", "invalid choice"),
        ("--fast a.py", "unrecognized arguments: --fast"),
        ("-X dev -uI a.py", "-I would switch the alias off"),
    ],
)
def test_bad_options_print_the_usage(line, complaint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", *line.split()])
    assert complaint in capsys.readouterr().err


def test_the_command_does_not_import_jax_on_its_way(tmp_path):
    (tmp_path / "jax.py").write_text("raise SystemExit('imported')")
    done = python("-u", "-m", "gluonish", "run", "-", cwd=tmp_path, given="exit(7)")
    assert (done.returncode, done.stderr) == (7, "")
