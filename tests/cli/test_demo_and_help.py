import os
import re
import subprocess
import sys

import pytest

import gluonish
from gluonish._cli import _COMMANDS, main


def test_the_demo_learns_the_digits_and_reloads_them(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert float(re.search(r"test accuracy: ([\d.]+)%", printed)[1]) > 95
    assert "the predictions are the same" in printed


@pytest.mark.parametrize("arguments", [[], ["demo", "--epochs", "0"], ["demo", "--data", "cats"]])
def test_bad_arguments_print_the_usage(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "usage: gluonish" in capsys.readouterr().err


def with_no_reader(*words, unbuffered=""):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        return subprocess.run(
            [sys.executable, "-m", "gluonish", *words],
            stdout=closed,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early_gets_no_complaint(tmp_path, unbuffered):
    gluonish.nd.save(str(tmp_path / "one.params"), {"w": gluonish.nd.ones(1)})
    done = with_no_reader("inspect", tmp_path / "one.params", unbuffered=unbuffered)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_reader_that_leaves_early_does_not_hide_a_workers_status():
    done = with_no_reader("launch", "-n", "1", sys.executable, "-c", "print(1); exit(3)")
    assert done.returncode == 3


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"gluonish {gluonish.__version__}\n"


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_is_listed_and_has_help(command, capsys):
    for arguments in (["--help"], [command, "--help"]):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
    overview, own = capsys.readouterr().out.split(f"usage: gluonish {command}")
    assert re.search(rf"^ +{command} +\w", overview, re.MULTILINE)
    assert "--help" in own
