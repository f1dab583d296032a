"""What the reference covers, and the names that its examples may use."""

import doctest
import importlib
import inspect
import math
import re
from pathlib import Path

import numpy

from scripts.api_snapshot import exported

CLASSES = """
    gluon gluon.nn gluon.rnn gluon.loss gluon.metric gluon.data gluon.data.batchify gluon.data.vision
    gluon.data.vision.transforms gluon.utils gluon.lora gluon.contrib.nn gluon.contrib.estimator
    gluon.probability gluon.model_zoo.vision gluon.model_zoo.transformers optimizer initializer lr_scheduler
"""
OPERATORS = """
    autograd numpy_extension numpy_extension.random numpy_extension.image ndarray ndarray.linalg
    ndarray.random ndarray.image ndarray.contrib ndarray.sparse
"""
_PAGE = Path(__file__).parents[1] / "docs" / "api.md"
_NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")


def example_names():
    """What the imports on the reference's first page bring."""
    (imports,) = re.findall(r"```python\n(.*?)```", _PAGE.read_text(encoding="utf-8"), re.DOTALL)
    exec(imports, names := {})
    return names


def documented():
    """The classes and functions that need their arguments and an example, by a path of theirs."""
    found = {}
    for path in (CLASSES + OPERATORS).split():
        for name, value in exported(importlib.import_module(f"gluonish.{path}")).items():
            is_operator = inspect.isfunction(value) and path in OPERATORS.split()
            has_namesake = path in ("ndarray", "ndarray.sparse") and hasattr(numpy, name)
            is_class = inspect.isclass(value) and not issubclass(value, Exception)
            if (is_class or is_operator) and not has_namesake and "gluonish" in value.__module__:
                found.setdefault(value, f"{path}.{name}")
    return {path: value for value, path in found.items()}


def printed_alike(shown, printed):
    """Whether two texts are the same but for spaces and the last digits of their numbers."""
    first, second = (_NUMBER.split(text) for text in (shown, printed))
    words = [["".join(x.split()) for x in parts[::2]] for parts in (first, second)]
    return words[0] == words[1] and all(
        math.isclose(float(a), float(b), rel_tol=1e-3, abs_tol=1e-5)
        for a, b in zip(first[1::2], second[1::2], strict=True)
    )


class _Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return printed_alike(want, got)


def assert_examples_hold(name, doc, names):
    """Run the examples in ``doc``, of which there must be some."""
    test, report = doctest.DocTestParser().get_doctest(doc, names, name, None, 0), []
    assert test.examples, f"{name} has no example"
    failed = doctest.DocTestRunner(_Checker(), verbose=False).run(test, out=report.append).failed
    assert not failed, "".join(report)
