"""MXNet's names either work, or say why they do not."""

import importlib
import json
import logging
import operator
import re

import mxnet as mx
import pytest

from gluonish._compat import unsupported
from tests.ecosystem import page

EXPLAINED = r"gluonish does not support mxnet\.\S+ .+ See docs/compatibility.md"


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("mx.rtc", AttributeError),
        ("mx.nd.contrib.quantized_conv", AttributeError),
        ("mx.base._LIB", AttributeError),
        ("mx.sym.contrib.quantize", AttributeError),
        ("import mxnet.tvmop.space", ImportError),
        ("import gluonish.library", ImportError),
        ("from mxnet import rtc", ImportError),
        ("from mxnet.contrib import quantization", ImportError),
        ("from mxnet.rtc import CudaModule", ImportError),
        ("from mxnet.base import check_call", ImportError),
        ("from gluonish.ndarray.contrib import quantize", ImportError),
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
    stale = [
        f"{module}.{name}"
        for module in unsupported.MODULES
        for name in dir(importlib.import_module(f"gluonish.{module}".rstrip(".")))
        if unsupported.reason(module, name)
    ]
    assert not stale


# How to make the objects that have attributes which their classes do not show.
EXAMPLES = {
    "BaseModule": lambda kind: mx.mod.Module(mx.sym.var("data"), label_names=None),
    "Conv2D": lambda kind: kind(1, 1),
    "Dense": lambda kind: kind(1),
    "Device": lambda kind: kind("cpu"),
    "Embedding": lambda kind: kind(2, 2),
    "EvalMetric": lambda kind: kind("name"),
    "ModifierCell": lambda kind: kind(mx.gluon.rnn.RNNCell(1)),
    "Parameter": lambda kind: kind("weight"),
    "Symbol": lambda kind: mx.sym.var("x"),
    "ndarray": lambda kind: mx.np.ones(1),
}


def look_up(root, names):
    for name in names:
        if isinstance(root, type) and not hasattr(root, name):
            root = EXAMPLES.get(root.__name__, operator.call)(root)
        root = getattr(root, name)


# Functions that MXNet has for arrays or for Symbols, not for both.
ONE_SIDED = {"F.array", "F.greater", "F.lesser", "F.lesser_equal", "F.contrib.isnan"}


def test_every_name_that_libraries_use_works_or_is_explained(shared):
    mx.set_dialect("1.9")
    unexplained = []
    for line in (shared / "api-usage.tsv").read_text().splitlines()[1:]:
        path = line.split()[0]
        first, *names = path.split(".")
        roots = [mx] if first == "mxnet" else [mx.nd] if path in ONE_SIDED else [mx.nd, mx.sym]
        for root in roots:
            try:
                look_up(root, names)
            except AttributeError as error:
                if not re.match(EXPLAINED, str(error)):
                    unexplained.append(path)
    text = page.PAGE.read_text(encoding="utf-8")
    assert not [path for path in unexplained if f"`{path.removeprefix('mxnet.')}`" not in text]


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
