"""What completion offers, in jedi and through ``dir``."""

import importlib
import pkgutil

import jedi
import pytest

import gluonish

PROGRAM = """
from gluonish import gluon, nd, np, npx
from gluonish.gluon import nn

class Net(nn.HybridBlock):
    def forward(self, x):
        return x

x, classic, dense = np.ones(3), nd.ones(3), nn.Dense(3)
"""
IMPORTS = {"Any", "annotations", "TYPE_CHECKING", "Sequence", "invoke", "math"}


def offered(expression):
    return {x.name for x in jedi.Script(f"{PROGRAM}y = {expression}\ny.").complete()}


@pytest.mark.parametrize(
    "expression", ["x + 1", "classic * classic", "Net()(x)", "dense(x)", "dense.weight.data()"]
)
def test_results_are_arrays(expression):
    assert {"asnumpy", "append"} & offered(expression) == {"asnumpy"}


@pytest.mark.parametrize("namespace", ["np", "npx", "nd", "nn"])
def test_namespaces_offer_their_own_names(namespace):
    names = offered(namespace)
    assert len(names) > 50 and not names & IMPORTS


def test_no_public_module_lists_its_imports():
    found = pkgutil.walk_packages(gluonish.__path__, "gluonish.")
    modules = [gluonish, *(importlib.import_module(x.name) for x in found if "._" not in x.name)]
    assert [x.__name__ for x in modules if IMPORTS & set(dir(x))] == []
    assert {"record", "vmap"} <= set(dir(gluonish.autograd))
