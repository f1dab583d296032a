"""``gluonish im2rec`` as a script, for programs that run MXNet's by its path."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv.insert(1, "im2rec")
    runpy.run_module("gluonish", run_name="__main__")
