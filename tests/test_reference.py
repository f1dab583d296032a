"""The reference names every argument, and its examples print what it shows."""

import doctest
import inspect
import re

import pytest

from gluonish._core.base.docstrings import complete_arguments
from tests.reference import assert_examples_hold, documented, example_names, printed_alike

DOCUMENTED = documented()


def described_arguments(doc):
    section = re.search(r"^Args:\n((?: .*\n)*)", doc, re.MULTILINE)
    entries = re.findall(r"^    (\S[^:]*): \S", section[1] if section else "", re.MULTILINE)
    return {name.lstrip("*") for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("path", DOCUMENTED)
def test_each_argument_is_described_and_the_example_holds(path, tmp_path, monkeypatch):
    value = DOCUMENTED[path]
    doc, function = (
        inspect.cleandoc(value.__doc__),
        value.__init__ if inspect.isclass(value) else value,
    )
    function = value.__new__ if path == "initializer.InitDesc" else function
    wanted = set(inspect.signature(function).parameters) - {"self", "cls"}
    assert described_arguments(doc) == (wanted if inspect.isfunction(function) else set())

    monkeypatch.chdir(tmp_path)
    names = example_names()
    if "the example of ``Estimator``" in doc:
        for step in doctest.DocTestParser().get_examples(names["estimator"].Estimator.__doc__)[:-2]:
            exec(step.source, names)
    assert_examples_hold(path, doc, names)


def test_a_wrong_result_is_noticed():
    assert printed_alike("[0.5 2. ]", "[0.50000006 2.        ]")
    assert not printed_alike("[0.5 2. ]", "[0.51 2. ]")
    assert not printed_alike("(2, 3)", "[2, 3]")
    with pytest.raises(AssertionError, match="Expected"):
        assert_examples_hold("sum", ">>> 1 + 1\n3", {})


def test_shared_arguments_join_in_the_order_of_the_signature():
    def shift(x, *rest, by, low, high):
        """Moves.

        Args:
            by: the distance,
                in metres.

        Examples:
            >>> shift
        """

    shift.__module__ = "gluonish.moving"
    complete_arguments({"shift": shift}, "by: far.\nlow, high, top: bounds.\nx: it.\n*rest: more.")
    assert inspect.cleandoc(shift.__doc__).split("\n\n")[1].splitlines() == [
        "Args:",
        "    x: it.",
        "    *rest: more.",
        "    by: the distance,",
        "        in metres.",
        "    low, high: bounds.",
    ]
