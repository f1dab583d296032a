"""MXNet's names either work, or say why they do not."""

import fnmatch
import importlib
import json
import logging
import re

import mxnet as mx
import pytest

from gluonish._compat import unsupported
from tests.ecosystem import page

EXPLAINED = r"gluonish does not support mxnet\.\S+ .+ See docs/compatibility.md"


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("mx.rnn", AttributeError),
        ("mx.nd.contrib.quantized_conv", AttributeError),
        ("mx.gluon.probability", AttributeError),
        ("mx.base._LIB", AttributeError),
        ("import mxnet.rnn.rnn_cell", ImportError),
        ("import gluonish.monitor", ImportError),
        ("from mxnet import rnn", ImportError),
        ("from mxnet.contrib import quantization", ImportError),
        ("from mxnet.gluon.probability import Normal", ImportError),
        ("from mxnet.base import check_call", ImportError),
        ("from gluonish.ndarray.contrib import fft", ImportError),
    ],
)
def test_an_unsupported_name_says_so(statement, error):
    with pytest.raises(error, match=EXPLAINED):
        exec(statement, {"mx": mx})


@pytest.mark.parametrize("module", [mx, mx.nd, mx.base, mx.optimizer.optimizer], ids=range(4))
def test_a_misspelt_name_is_merely_missing(module):
    with pytest.raises(AttributeError, match="has no attribute 'zeroes'"):
        module.zeroes  # noqa: B018


def test_mxnets_inner_paths_lead_to_the_same_objects():
    from mxnet.ndarray.ndarray import array
    from mxnet.numpy.multiarray import ndarray
    from mxnet.optimizer.optimizer import SGD
    from mxnet.optimizer.sgd import SGD as SameSGD

    assert (array, ndarray) == (mx.nd.array, mx.np.ndarray)
    assert SGD is SameSGD is mx.optimizer.SGD
    assert mx.contrib.nd is mx.nd.contrib


def test_the_table_lists_nothing_that_exists():
    stale = []
    for names in unsupported.REASONS.values():
        for module, patterns in names.items():
            present = dir(importlib.import_module(f"gluonish.{module}".rstrip(".")))
            for pattern in patterns.split():
                stale += [f"{module}.{name}" for name in fnmatch.filter(present, pattern)]
    assert not stale


def test_the_page_shows_the_table():
    """If not, run ``python -m tests.ecosystem --page``."""
    assert page.unsupported_table() in page.PAGE.read_text(encoding="utf-8")


class Thing:
    def __init__(self, *args, **kwargs):
        self.given = args, kwargs


def test_a_registry_takes_a_name_in_each_of_mxnets_forms():
    class Base(Thing): ...

    @mx.registry.get_alias_func(Base, "thing")("X", "y")
    @mx.registry.get_register_func(Base, "thing")
    class Foo(Base): ...

    create = mx.registry.get_create_func(Base, "thing")
    assert mx.registry.get_registry(Base) == {"foo": Foo, "x": Foo, "y": Foo}
    assert create("FOO", 1, a=2).given == ((1,), {"a": 2})
    named = {"thing": "x", "a": 1}
    made = create(**named), create(named), create(json.dumps(named)), create('["y", {"a": 1}]')
    assert [thing.given for thing in made] == [((), {"a": 1})] * 4
    assert create(made[0]) is made[0]
    for wrong in [("bar",), (3,), (made[0], 1), ()]:
        with pytest.raises(AssertionError, match="thing"):
            create(*wrong)
    with pytest.warns(UserWarning, match="replaces"):
        mx.registry.get_register_func(Base, "thing")(Foo)
    assert mx.registry.get_registry(mx.init.Initializer)["xavier"] is mx.init.Xavier


def test_a_logger_is_prepared_once(capsys, tmp_path):
    mx.log.get_logger("to the terminal", level=mx.log.INFO)
    mx.log.get_logger("to the terminal").info("%d steps", 3)
    assert re.fullmatch(r"I\d{4} [\d:]{8} \d+ .+:test_\w+:\d+\] 3 steps\n", capsys.readouterr().err)
    logger = mx.log.get_logger("to a file", tmp_path / "log")
    logger.info("dropped")
    logger.warning("kept")
    logger.handlers.pop().close()
    assert (tmp_path / "log").read_text() == "kept\n"
    assert mx.log.get_logger() is logging.root


def test_the_version_follows_the_dialect(dialect):
    assert mx.libinfo.__version__ == mx.__version__
    assert mx.__version__.startswith(dialect)
