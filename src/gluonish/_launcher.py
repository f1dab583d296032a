"""``gluonish run``: starting a Python in which ``import mxnet`` gives gluonish.

The command turns into that Python, so the program gets its arguments, standard input, signals and
exit status exactly as ``python`` gives them. Importing JAX on the way would waste seconds, so this
module needs nothing else of gluonish, and the package calls ``hand_over`` before its own imports.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence

SUMMARY = "Run a Python program with `import mxnet` giving gluonish."
SETTINGS = "_GLUONISH_ALIAS"  # the variable that `_compat/startup/sitecustomize.py` reads
_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_compat", "startup")
_DIALECTS = ("1.9", "2.0")
# These keep Python from reading PYTHONPATH or sitecustomize, by which the alias travels.
_ISOLATING = frozenset("EIS")


def environment(dialect: str, numpy_aliases: bool) -> dict[str, str]:
    """The environment variables that give a new process of this Python the alias."""
    given = os.environ.get("PYTHONPATH", "")
    others = [entry for entry in given.split(os.pathsep) if entry != _STARTUP] if given else []
    variables = {
        SETTINGS: f"{dialect},{int(numpy_aliases)},{sys.prefix}",
        "PYTHONPATH": os.pathsep.join([_STARTUP, *others]),
    }
    if "GLUONISH_DIALECT" in os.environ:
        variables["GLUONISH_DIALECT"] = dialect
    return variables


def hand_over() -> None:
    """If this process is the command ``gluonish run``, carry it out now."""
    words = getattr(sys, "argv", [])
    if words[1:2] != ["run"]:
        return
    # While Python imports the package of `python -m gluonish`, argv[0] is "-m".
    program = sys.orig_argv[-len(words)] if words[0] == "-m" else os.path.basename(words[0])
    if program in ("gluonish", "gluonish.exe"):
        parser = argparse.ArgumentParser(prog="gluonish run", description=SUMMARY)
        add_arguments(parser)
        own, passed_on = split(words[2:])
        sys.exit(run(parser.parse_args(own, argparse.Namespace(passed_on=passed_on))))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "gluonish run [options] (SCRIPT | -m MODULE | -c CODE | -) [ARGS ...]"
    parser.epilog = (
        "All that follows the options goes to Python as it is, Python's own options included: "
        "`gluonish run -u train.py --epochs 3`, `gluonish run -m pytest`, `gluonish run -i`. "
        "Child processes inherit the alias."
    )
    parser.add_argument(
        "--dialect",
        choices=_DIALECTS,
        help="the MXNet version to follow (default: GLUONISH_DIALECT, or else 1.9)",
    )
    parser.add_argument(
        "--no-numpy-aliases",
        dest="numpy_aliases",
        action="store_false",
        help="do not give NumPy back np.float, np.NaN and the other names that it has dropped",
    )
    parser.set_defaults(usage_error=parser.error)


def split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command's own options, and the words for Python, which argparse must not interpret."""
    own = 0
    while own < len(words) and (words[own] == "-h" or re.match(r"--.", words[own])):
        own += 2 if "--dialect".startswith(words[own]) else 1
    return list(words[:own]), list(words[own:])


def run(arguments: argparse.Namespace) -> int:
    words = arguments.passed_on
    if words[:1] == ["--"]:
        words = words[1:]
    if not words:
        arguments.usage_error("name a script, -m MODULE, -c CODE, or - for standard input")
    if isolating := _ISOLATING.intersection(_option_letters(words)):
        arguments.usage_error(
            f"Python's option -{min(isolating)} would switch the alias off; leave it out, or call "
            "gluonish.install_as_mxnet() in the program"
        )
    dialect = arguments.dialect or os.environ.get("GLUONISH_DIALECT", "").strip() or "1.9"
    if dialect not in _DIALECTS:
        arguments.usage_error(f"GLUONISH_DIALECT must be 1.9 or 2.0, not {dialect!r}")
    variables = os.environ | environment(dialect, arguments.numpy_aliases)
    variables["GLUONISH_DIALECT"] = dialect
    command = [sys.executable, *_own_python_options(), *words]
    if os.name == "posix":
        os.execve(sys.executable, command, variables)
    import signal
    import subprocess

    with subprocess.Popen(command, env=variables) as program:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console tells the program itself
        return program.wait()


def _option_letters(words: Sequence[str]) -> Iterator[str]:
    """The letters of the options that Python would take from the front of ``words``."""
    remaining = iter(words)
    for word in remaining:
        if not (match := re.match(r"-(?=\w)([^cmWX]*)(.?)(.*)", word)):
            return
        flags, with_value, value = match.groups()
        yield from flags
        if with_value in ("c", "m"):
            return
        if with_value and not value:
            next(remaining, None)


def _own_python_options() -> list[str]:
    """The ``-u`` of ``python -u -m gluonish run``, which is meant for the program."""
    before = sys.orig_argv[1 : -len(sys.argv)]
    options = before[:-1] if before[-1:] == ["-m"] else []
    return [word for word in options if _ISOLATING.isdisjoint(_option_letters([word]))]
