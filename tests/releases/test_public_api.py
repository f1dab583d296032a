"""A program written against a release finds every name and argument that it used."""

import pytest

from scripts import api_snapshot


def test_every_released_name_and_argument_is_still_there():
    snapshot = api_snapshot.read(api_snapshot.SNAPSHOT.read_text())
    assert {"numpy.sum", "gluon.Trainer.step", "gluon.nn.Dense"} <= snapshot.keys()
    assert api_snapshot.breaks(snapshot) == []


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("gluon.nn.Sparse(units)", "gluon.nn.Sparse is gone"),
        ("gluon.absent.Dense", "gluon.absent.Dense is gone"),
        ("numpy.pi(x)", "numpy.pi can no longer be called"),
        ("cpu(device_id=, *, pinned=)", "cpu: lost pinned="),
    ],
)
def test_a_lost_name_is_noticed(line, wanted):
    assert api_snapshot.breaks(api_snapshot.read(line)) == [wanted]


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("a b=", "a b= c= * d= **kwargs", []),
        ("a * b", "a= b=", []),
        ("x / b=", "y / b=", []),
        ("a", "*args a=", []),
        ("a b= c=", "a c= b=", ["b is no longer argument 2", "c is no longer argument 3"]),
        ("a b=", "a * b=", ["b is no longer argument 2"]),
        ("a", "a /", ["lost a="]),
        ("a b=", "a b * c", ["now requires b", "now requires c"]),
        ("*args **kwargs", "", ["lost *args", "lost **kwargs"]),
    ],
)
def test_only_changes_that_break_a_call_count(old, new, wanted):
    assert list(api_snapshot.changes(old.split(), new.split())) == wanted
