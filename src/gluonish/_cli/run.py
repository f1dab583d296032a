"""Run a Python program with `import mxnet` giving gluonish.

The command turns into a new Python, so the program gets its arguments, standard input, signals and
exit status exactly as `python` would give them.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence

from gluonish._compat import alias
from gluonish._core import dialect
from gluonish._core.errors import MXNetValueError

# These keep Python from reading PYTHONPATH or sitecustomize, by which the alias travels.
_ISOLATING = frozenset("EIS")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "gluonish run [options] (SCRIPT | -m MODULE | -c CODE | -) [ARGS ...]"
    parser.epilog = (
        "All that follows the options goes to Python as it is, Python's own options included: "
        "`gluonish run -u train.py --epochs 3`, `gluonish run -m pytest`, `gluonish run -i`. "
        "Child processes inherit the alias."
    )
    parser.add_argument(
        "--dialect",
        choices=dialect.DIALECTS,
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
        raise MXNetValueError(
            f"Python's option -{min(isolating)} would switch the alias off.",
            fix="leave it out, or call gluonish.install_as_mxnet() in the program",
        )
    chosen = arguments.dialect or (dialect.get_dialect() if dialect.is_chosen() else "1.9")
    variables = alias.environment(chosen, arguments.numpy_aliases)
    environment = {**os.environ, **variables, "GLUONISH_DIALECT": chosen}
    command = [sys.executable, *_own_python_options(), *words]
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    with subprocess.Popen(command, env=environment) as program:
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
