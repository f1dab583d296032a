import importlib
import sys
import types

import pytest

import gluonish
from tests.support import python


def test_submodules_are_the_very_same_modules():
    import mxnet.gluon.nn
    from mxnet.gluon.data.vision import transforms

    assert mxnet.gluon.nn is gluonish.gluon.nn
    assert transforms is gluonish.gluon.data.vision.transforms
    assert transforms.__spec__.name.startswith("gluonish.")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("mxnet.no_such_module")


def test_the_alias_defaults_to_the_1_9_dialect():
    done = python(
        "import gluonish; gluonish.install_as_mxnet(); import mxnet; print(mxnet.__version__)"
    )
    assert done.stdout == "1.9.1+gluonish\n", done.stderr


def test_another_mxnet_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "mxnet", types.ModuleType("mxnet"))
    with pytest.raises(gluonish.MXNetError, match="imported already"):
        gluonish.install_as_mxnet()


@pytest.mark.parametrize(
    "name", ["bilstm_sequence_length", "choice_without_replacement", "prod_grad_with_zero"]
)
def test_programs_that_mxnet_gets_wrong(name, dialect, shared):
    exec((shared / "cases" / f"{name}.py").read_text(), {})
