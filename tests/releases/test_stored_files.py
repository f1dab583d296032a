"""What a release stored opens whole, and gives the results that the release gave."""

import copy
import pickle
import shutil

import numpy as onp
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import autograd, checkpoint, np
from tests.releases import stored_files as stored

RELEASES = sorted(path.stem for path in stored.FOLDER.glob("*.zip"))


class Release:
    def __init__(self, folder):
        self.folder = folder

    def unpickle(self, name):
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())

    def check(self, name, result):
        with onp.load(self.folder / "results.npz") as results:
            assert_allclose(result, results[name], rtol=1e-4, atol=1e-6, strict=True)


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    shutil.unpack_archive(stored.FOLDER / f"{request.param}.zip", tmp_path)
    return Release(tmp_path)


def test_the_first_release_is_there():
    assert "0.1.0" in RELEASES


def test_pickled_arrays(release):
    arrays = release.unpickle("arrays")
    for name, fresh in stored.arrays().items():
        array = arrays[name]
        assert (type(array), array.dtype, array.device) == (type(fresh), fresh.dtype, fresh.device)
        assert_array_equal(array.asnumpy(), stored.TABLE.astype(array.dtype))
    assert arrays["csr"].indptr.asnumpy().tolist() == [0, 1, 1, 3]
    assert arrays["row_sparse"].indices.asnumpy().tolist() == [0, 2]


def test_a_pickled_parameter(release):
    parameter = release.unpickle("parameter")
    settings = parameter.name, parameter.grad_req, parameter.lr_mult, parameter.wd_mult
    assert settings == ("table", "add", 0.5, 0)
    with autograd.record():
        square = parameter.data() ** 2
    square.backward()
    assert_array_equal(parameter.grad().asnumpy(), 2 * stored.TABLE)


@pytest.mark.parametrize("name", stored.BLOCKS)
def test_pickled_blocks_and_parameter_files(release, name):
    make, shape = stored.BLOCKS[name]
    net, fresh = release.unpickle(name), make()
    release.check(name, net(stored.sample(shape)).asnumpy())
    fresh.load_parameters(release.folder / f"{name}.params")
    release.check(name, fresh(stored.sample(shape)).asnumpy())
    assert list(net.collect_params()) == list(fresh.collect_params())
    assert repr(copy.deepcopy(net)) == repr(fresh)


def test_a_pickled_block_can_do_what_blocks_have_learnt_since(release):
    net = release.unpickle("hybridized")
    graph, weights = net.export(release.folder / "net", inputs=(2, 3))
    imported = mx.gluon.SymbolBlock.imports(graph, "data", weights)
    release.check("hybridized", imported(stored.sample((2, 3))).asnumpy())


def test_a_pickled_block_that_waits_for_its_shapes(release):
    assert release.unpickle("deferred")(np.ones((1, 5))).tolist() == [[5, 5]]


def test_a_pickled_trainer(release):
    release.check("trainer", stored.step(*release.unpickle("trainer")))


def test_trainer_states(release):
    net, trainer = stored.learner()
    net.load_parameters(release.folder / "trainer.params")
    trainer.load_states(release.folder / "trainer.states")
    release.check("trainer", stored.step(net, trainer))


def test_updater_states(release):
    updater = mx.optimizer.get_updater(mx.optimizer.SGD(momentum=0.9))
    updater.set_states((release.folder / "updater.states").read_bytes())
    release.check("updater", stored.update(updater))


def test_a_checkpoint_with_its_random_state(release):
    net, trainer = stored.learner()
    assert checkpoint.load(release.folder / "run.ckpt", net, trainer) == {"epoch": 7}
    release.check("checkpoint", stored.step(net, trainer, dropout=True))


@pytest.mark.parametrize("release", [x for x in RELEASES if x != "0.1.0"], indirect=True)
def test_a_checkpoint_that_two_workers_wrote_in_shards(release):
    assert list(release.folder.glob("sharded.ckpt.shards-*"))
    net, trainer = stored.wide_learner()
    checkpoint.load(release.folder / "sharded.ckpt", net, trainer)
    assert_allclose(stored.step(net, trainer), onp.load(release.folder / "sharded.npy"), atol=1e-6)


def test_an_estimator_resumes(release):
    release.check("estimator", stored.fit(release.folder / "estimator", epochs=2))


@pytest.mark.parametrize("name", stored.BLOCKS)
def test_pickled_blocks_have_flat_names_in_the_other_dialect(release, name):
    by_path = release.unpickle(name).collect_params()
    mx.set_dialect("1.9")
    assert len(release.unpickle(name).collect_params()) == len({id(p) for p in by_path.values()})
