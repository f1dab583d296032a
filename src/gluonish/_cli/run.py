"""Run a Python program with `import mxnet` giving gluonish."""

from gluonish._launcher import add_arguments, run, split

__all__ = ["add_arguments", "run", "split"]
