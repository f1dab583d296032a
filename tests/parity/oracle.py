"""Run by a real MXNet's Python: ``python -m tests.parity.oracle DIALECT TOPIC RESULTS``."""

import faulthandler
import os
import pickle
import sys
import traceback
from pathlib import Path

from tests.parity import kit


def main(dialect, topic, destination):
    faulthandler.enable()
    results, failed = {}, []
    for name, case in kit.load(topic).items():
        if dialect not in case.dialects or case.reference is not None:
            continue
        print(f"case {name}", file=sys.stderr, flush=True)  # tells which one crashed MXNet
        try:
            results[name] = case.run(dialect, with_grad=case.oracle_grad)
            if case.kind == "error" and results[name]["raises"][1] == "nothing":
                failed.append(f"{name}: raises nothing")
        except Exception as error:
            lines = "".join(traceback.format_exception_only(error)).strip().splitlines()
            failed.append(f"{name}: {lines[-1][-300:]}")
    Path(destination).write_bytes(pickle.dumps((results, failed)))


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # after a custom operator, MXNet can hang while it shuts down
