"""The ``gluonish`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

import gluonish
from gluonish._cli import convert, demo, doctor, im2rec, inspect, launch, run

_COMMANDS = {
    "run": run,
    "launch": launch,
    "inspect": inspect,
    "convert": convert,
    "demo": demo,
    "im2rec": im2rec,
    "doctor": doctor,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="gluonish",
        description="Gluon, MXNet's API, on JAX. `gluonish run train.py` runs an MXNet program as it is.",
        epilog="`gluonish COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"gluonish {gluonish.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    words, passed_on = list(sys.argv[1:] if argv is None else argv), list[str]()
    if words[:1] == ["run"]:
        words[1:], passed_on = run.split(words[1:])
    arguments = parser.parse_args(words, argparse.Namespace(passed_on=passed_on))
    status = 0
    try:
        status = _COMMANDS[arguments.command].run(arguments)
        print(end="", flush=True)  # so that a failed write shows here, and not as Python exits
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. End as SIGPIPE would, and drop what is buffered.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return status or 141
    except (gluonish.MXNetError, OSError, ImportError) as error:
        print(f"gluonish {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
