"""How a program hands results to the frame. It imports nothing of MXNet or gluonish."""

import contextlib
import os
import pickle
import traceback

import numpy as np


def _write(*record):
    with open(os.environ.get("ECOSYSTEM_REPORT", os.devnull), "ab") as file:
        pickle.dump(record, file)


def _plain(result):
    if hasattr(result, "asnumpy"):
        return result.asnumpy()
    if isinstance(result, dict):
        return {key: _plain(item) for key, item in result.items()}
    if isinstance(result, list | tuple):
        return [_plain(item) for item in result]
    return result.item() if isinstance(result, np.generic) else result


def value(name, result):
    """Report arrays, numbers and strings, or lists and dictionaries of them."""
    _write("values", name, _plain(result))


@contextlib.contextmanager
def case(name):
    """Report an error in this block as that of ``name``, and go on."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        headline = str(error).strip().partition("\n")[0]
        _write("errors", name, f"{type(error).__name__}: {headline}")
