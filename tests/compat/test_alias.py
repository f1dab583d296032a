import importlib
import pickle
import sys
import types

import numpy as np
import pytest

import gluonish
from gluonish._compat import numpy_aliases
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
    "name",
    [
        "bilstm_sequence_length",
        "choice_without_replacement",
        "export_imported_block",
        "hybridize_broadcast_operator",
        "hybridize_integer_index",
        "prod_grad_with_zero",
    ],
)
def test_programs_that_mxnet_gets_wrong(name, dialect, shared):
    exec((shared / "cases" / f"{name}.py").read_text(), {})


def test_importing_a_submodule_does_not_hide_the_function_of_its_name():
    from mxnet.gluon.model_zoo import vision
    from mxnet.gluon.model_zoo.vision.alexnet import alexnet

    assert vision.alexnet is alexnet


def test_a_pickled_device_opens_without_the_alias_and_mxnets_own_opens_with_it():
    assert b"mxnet" not in pickle.dumps(gluonish.gpu(1))
    assert pickle.loads(pickle.dumps(gluonish.gpu(1))) == gluonish.gpu(1)
    state = "(dVdevice_typeid\nI2\nsVdevice_id\nI1\nsV_old_ctx\nNs"  # MXNet 1.9.1's fields
    assert pickle.loads(
        f"cmxnet.context\nContext\n)\x81{state}b.".encode("latin1")
    ) == gluonish.gpu(1)


def test_numpy_gets_its_old_names_back_and_keeps_its_present_ones():
    old = types.ModuleType("numpy")
    vars(old).update(vars(np))
    numpy_aliases.restore(old)
    assert (old.int, old.object, old.float_, old.Inf) == (int, object, np.float64, np.inf)
    assert old.product([2, 3]) == 6
    assert old.asscalar(old.asfarray([1])) == 1.0
    assert all(vars(old)[name] is value for name, value in vars(np).items())
