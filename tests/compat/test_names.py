"""MXNet's names either work, or say why they do not."""

import collections
import contextlib
import csv
import importlib
import inspect
import json
import logging
import math
import operator
import pkgutil
import re
from fnmatch import fnmatchcase as fnmatch

import mxnet as mx
import numpy
import pytest

from gluonish._compat import leaked_names, paths, unsupported
from scripts import mxnet_names
from tests.ecosystem import page

EXPLAINED = r"gluonish does not support mxnet\.\S+ .+ See docs/compatibility.md"


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("mx.rtc", AttributeError),
        ("mx.nd.contrib.intgemm_maxabsolute", AttributeError),
        ("mx.base._LIB", AttributeError),
        ("mx.sym.contrib.quantized_reshape", AttributeError),
        ("import mxnet.tvmop.space", ImportError),
        ("import gluonish.library", ImportError),
        ("from mxnet import rtc", ImportError),
        ("from mxnet.contrib import tensorrt", ImportError),
        ("from mxnet.rtc import CudaModule", ImportError),
        ("from mxnet.base import check_call", ImportError),
        ("from gluonish.ndarray.contrib import quantized_reshape", ImportError),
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
    assert importlib.import_module("mxnet.ndarray.numpy.random") is mx.np.random
    assert (
        importlib.import_module("mxnet.contrib.amp.lists.symbol_fp16").__name__.count("contrib")
        == 0
    )


def test_the_table_lists_nothing_that_exists():
    stale = [
        f"{module}.{name}"
        for module in unsupported.MODULES
        for name in dir(importlib.import_module(f"gluonish.{module}".rstrip(".")))
        if unsupported.reason(module, name)
    ]
    assert not stale


RECORDED = dict(line.partition(" ")[::2] for line in mxnet_names.RECORDED.read_text().splitlines())
# What generating code or an optional import has left in MXNet's modules, and no program can use.
LEFTOVERS = {
    "*": "*_Failed_To_Import bokeh pd SKLEARN_INSTALLED",
    "mxnet.contrib.amp.loss_scaler": "multi_all_finite",
    "mxnet.*.gen_random": "pdf_*",
    "mxnet.numpy.*": "fallbacks get_func ?info_obj wrap_mxnp_np_ufunc",
    "mxnet.symbol_doc": "[A-R]*Doc",
}


def is_leftover(path, name):
    patterns = (
        x for where, names in LEFTOVERS.items() if fnmatch(path, where) for x in names.split()
    )
    return any(fnmatch(name, pattern) for pattern in patterns)


def test_every_name_of_both_mxnets_works_or_is_explained():
    """``make names`` records them."""
    assert sum(len(names.split()) for names in RECORDED.values()) > 5000
    missing = []
    for path, names in RECORDED.items():
        try:
            module = importlib.import_module(path)
        except ImportError as error:
            missing += [] if re.match(EXPLAINED, str(error)) else [path]
            continue
        for name in names.split():
            try:
                getattr(module, name)
            except AttributeError as error:
                if not (re.match(EXPLAINED, str(error)) or is_leftover(path, name)):
                    missing.append(f"{path}.{name}")
    assert not missing, "\n".join(missing)


def starred(module):
    namespace = {}
    exec(f"from {module} import *", namespace)
    return namespace


def test_a_star_brings_what_mxnets_module_imported(dialect):
    autograd, helpers = starred("mxnet.autograd"), starred("mxnet.test_utils")
    assert (autograd["NDArray"], autograd["Symbol"]) == (mx.nd.NDArray, mx.sym.Symbol)
    assert (helpers["mx"], helpers["np"], helpers["rnd"]) == (mx, numpy, numpy.random)
    assert starred("mxnet.gluon.metric" if dialect == "2.0" else "mxnet.metric")["math"] is math


def test_each_of_mxnets_paths_to_one_module_has_its_own_imports():
    mx.set_dialect("1.9")
    from mxnet.module.base_module import BatchEndParam

    assert BatchEndParam is mx.model.BatchEndParam
    assert starred("mxnet.module.module")["opt"] is mx.optimizer
    assert "max" in starred("mxnet.ndarray").keys() - starred("mxnet.ndarray.utils").keys()


def test_a_star_of_gluonishs_own_spelling_brings_only_the_api():
    assert not {"mx", "np", "rnd"} & starred("gluonish.test_utils").keys()
    assert "np" not in dir(mx.test_utils)


def test_every_star_works_and_brings_none_of_our_own_imports(dialect):
    brought = {}
    for path in RECORDED:
        with contextlib.suppress(ImportError):  # for which the test above answers
            importlib.import_module(path)
            brought[path] = {"annotations", "Any", "jax", "jnp"} & starred(path).keys()
    assert len(brought) > 200
    assert not {path: names for path, names in brought.items() if names}


def test_every_leaked_name_has_its_source_and_no_module_of_ours_hides_it():
    modules = collections.defaultdict(list)  # that a star must bring, in one dialect or the other
    with leaked_names.TABLE.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            source = pkgutil.resolve_name(row["source"])
            for path in row["exported by"].split() if inspect.ismodule(source) else ():
                modules[path, row["name"]].append(source)
    assert not [
        (path, name)
        for (path, name), sources in modules.items()
        if vars(importlib.import_module(f"mxnet.{path}")).get(name, sources[0]) not in sources
    ]


@pytest.mark.parametrize("call", [bool, lambda x: x.asnumpy(), lambda x: x.wait_to_read()])
def test_a_symbol_refuses_what_needs_values(call):
    with pytest.raises(mx.base.NotImplementedForSymbol):
        call(mx.sym.var("x"))
    assert not hasattr(mx.sym.var("x"), "asnumpy")


def test_a_sparse_array_raises_the_class_in_base():
    with pytest.raises(mx.base.NotSupportedForSparseNDArray):
        mx.nd.ones((2, 2)).tostype("csr").reshape(4)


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


def test_importing_an_inner_path_replaces_no_name_of_its_parent():
    for path in paths._MOVED:
        parent, _, last = f"gluonish.{path}".rpartition(".")
        before = vars(importlib.import_module(parent)).get(last)
        assert before in (None, importlib.import_module(f"gluonish.{path}")), path
