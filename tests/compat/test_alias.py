import importlib
import pickle
import sys
import textwrap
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


def test_nor_does_it_inside_a_package_that_is_hidden_itself():
    from mxnet.gluon.probability.transformation.domain_map import domain_map

    assert sys.modules["gluonish.gluon.probability.transformation"].domain_map is domain_map


def test_a_pickled_device_opens_without_the_alias_and_mxnets_own_opens_with_it():
    assert b"mxnet" not in pickle.dumps(gluonish.gpu(1))
    assert pickle.loads(pickle.dumps(gluonish.gpu(1))) == gluonish.gpu(1)
    state = "(dVdevice_typeid\nI2\nsVdevice_id\nI1\nsV_old_ctx\nNs"  # MXNet 1.9.1's fields
    assert pickle.loads(
        f"cmxnet.context\nContext\n)\x81{state}b.".encode("latin1")
    ) == gluonish.gpu(1)


OLD_NUMPY = """
    import io
    import numpy as np, gluonish
    before = dict(vars(np))
    gluonish.install_as_mxnet()
    changed = [name for name, x in before.items() if vars(np)[name] is not x]
    assert all(vars(np)[name].__wrapped__ is before[name] for name in changed) and len(changed) <= 10
    assert np.percentile([1, 2], 40, interpolation="nearest") == 1
    assert np.histogram([0, 4], 1, normed=True)[0] == 0.25
    assert np.reshape(np.ones(2, "uint8"), newshape=(1, 2)).tostring() == bytes([1, 1])
    assert (np.int, np.object, np.float_, np.Inf) == (int, object, np.float64, np.inf)
    assert (np.product([2, 3]), np.asscalar(np.asfarray([1]))) == (6, 1.0)
    assert np.fromstring(bytes([1, 2]), np.uint8).tolist() == [1, 2]
    np.fromstring("ab", "uint8")[0] = 0  # a copy, unlike frombuffer's result
    assert np.fromstring("1 2", int, sep=" ").tolist() == [1, 2]
    np.save(file := io.BytesIO(), [[1], [2, 3]])
    assert np.load(io.BytesIO(file.getvalue()), allow_pickle=True).tolist() == [[1], [2, 3]]
    assert (float(np.ones(1)), int(np.ones((1, 1))), "%.1f" % np.ones(1)) == (1, 1, "1.0")
    for wrong in lambda: float(np.ones(2)), lambda: setattr(np.ndarray, "shape", ()):
        try:
            wrong()
        except TypeError:
            print("refused")
    assert np.cast["int8"](1.5) == 1 and np.find_common_type(["float32"], ["int64"]) == "float32"
"""


def test_numpy_does_again_what_programs_ask_of_it():
    done = python(textwrap.dedent(OLD_NUMPY))
    assert done.stdout == "refused\nrefused\n", done.stderr


def test_numpy_can_be_left_alone_and_mxnets_submodules_still_load():
    done = python(
        "import numpy, gluonish\n"
        "before = dict(vars(numpy)), dict(vars(numpy.ndarray))\n"
        "gluonish.install_as_mxnet(numpy_aliases=False)\n"
        "import multiprocessing, urllib\n"
        "for old, new in zip(before, (numpy, numpy.ndarray)):\n"
        "    assert all(vars(new)[name] is x for name, x in old.items()) and 'float' not in vars(new)\n"
        "print(multiprocessing.pool.Pool.__name__, urllib.request.Request.__name__)\n"
        "print(hasattr(multiprocessing, 'swimming_pool'))"
    )
    assert done.stdout == "Pool Request\nFalse\n", done.stderr


def test_a_star_imports_scipys_statistics_only_when_they_are_used():
    done = python(
        "import sys, gluonish; gluonish.install_as_mxnet()\n"
        "from mxnet.test_utils import *\n"
        "print('scipy.stats' in sys.modules, ss.norm.cdf(0))"
    )
    assert done.stdout == "False 0.5\n", done.stderr
