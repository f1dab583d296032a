"""What completion offers, in jedi and through ``dir``."""

import importlib
import json
import pkgutil
import subprocess
import sys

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
RESULTS = "x + 1", "classic * classic", "Net()(x)", "dense(x)", "dense.weight.data()"
NAMESPACES = "np", "npx", "nd", "nn"
ASK = """
import gluonish, jedi, json, sys
gluonish.install_as_mxnet()
jedi.settings.cache_directory = "."
print(json.dumps([[x.name for x in jedi.Script(text).complete()] for text in sys.argv[1:]]))
"""


def test_what_jedi_offers(tmp_path):
    """It runs apart, as in an editor, and under the alias that ``gluonish run`` passes on."""
    texts = [f"{PROGRAM}y = {expression}\ny." for expression in (*RESULTS, *NAMESPACES)]
    output = subprocess.check_output([sys.executable, "-c", ASK, *texts], cwd=tmp_path)
    offered = dict(zip((*RESULTS, *NAMESPACES), map(set, json.loads(output)), strict=True))
    for expression in RESULTS:
        assert {"asnumpy", "append"} & offered[expression] == {"asnumpy"}, expression
    for name in NAMESPACES:
        assert len(offered[name]) > 50 and not offered[name] & IMPORTS, name


def test_no_public_module_lists_its_imports():
    found = pkgutil.walk_packages(gluonish.__path__, "gluonish.")
    modules = [gluonish, *(importlib.import_module(x.name) for x in found if "._" not in x.name)]
    assert [x.__name__ for x in modules if IMPORTS & set(dir(x))] == []
    assert {"record", "vmap"} <= set(dir(gluonish.autograd))
