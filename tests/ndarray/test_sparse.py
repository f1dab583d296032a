import copy
import pickle
import warnings

import numpy as onp
import pytest
import scipy.sparse

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from gluonish._ops import sparse as sparse_ops
from gluonish.gluon import nn

STYPES = ["csr", "row_sparse"]


def random_csr(rows, columns, entries, seed=0):
    random = onp.random.default_rng(seed)
    places = random.integers(rows, size=entries), random.integers(columns, size=entries)
    return scipy.sparse.csr_matrix(
        (random.normal(size=entries), places), (rows, columns), "float32"
    )


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("entries", "width"), [(0, 2), (7, 1), (3000, 200)])  # the last in chunks
def test_dot_and_both_gradients_match_scipy(entries, width, transpose):
    matrix = random_csr(60, 90, entries)
    operand = matrix.T if transpose else matrix
    random = onp.random.default_rng(1)
    dense = random.normal(size=(operand.shape[1], width)).astype("float32")
    seed = random.normal(size=(operand.shape[0], width)).astype("float32")
    x, w = nd.array(matrix), nd.array(dense)
    x.attach_grad(stype="default")
    w.attach_grad()
    with autograd.record():
        y = nd.dot(x, w, transpose_a=transpose)
    y.backward(nd.array(seed))
    onp.testing.assert_allclose(y.asnumpy(), operand @ dense, atol=1e-4)
    onp.testing.assert_allclose(w.grad.asnumpy(), operand.T @ seed, atol=1e-4)
    to_matrix = dense @ seed.T if transpose else seed @ dense.T
    onp.testing.assert_allclose(x.grad.asnumpy(), to_matrix, atol=1e-3)


def test_a_huge_matrix_is_never_made_dense(monkeypatch):
    def refuse(values, *indices, shape):
        assert onp.prod(shape) <= 10**7
        return to_dense(values, *indices, shape=shape)

    to_dense = sparse_ops.to_dense.fn
    monkeypatch.setitem(vars(sparse_ops.to_dense), "fn", refuse)
    matrix = random_csr(10**6, 10**6, 100)
    x = nd.array(matrix)
    assert nd.abs(x * 2 + x)[:500_000].sum().asscalar() == pytest.approx(
        3 * abs(matrix[:500_000]).sum()
    )
    onp.testing.assert_allclose(x.sum(axis=0).asnumpy(), onp.ravel(matrix.sum(0)), atol=1e-5)
    assert nd.dot(x, nd.ones((10**6, 2)), transpose_a=True).indices.size == len(set(matrix.indices))


def test_batches_with_differing_entries_share_a_few_programs(counted):
    weight = gluon.Parameter(shape=(5000, 4), grad_stype="row_sparse")
    weight.initialize()
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 0.1, "lazy_update": True})
    expected = weight.data().asnumpy()
    for entries in range(300, 360):
        batch = random_csr(32, 5000, entries, seed=entries)
        with autograd.record():
            loss = nd.dot(nd.array(batch), weight.data().as_nd_ndarray()).sum()
        loss.backward()
        trainer.step(1)
        expected -= 0.1 * (batch.T @ onp.ones((32, 4), "float32"))
    onp.testing.assert_allclose(weight.data().asnumpy(), expected, atol=1e-5)
    assert counted() <= 4


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("grad_req", ["write", "add"])
def test_embedding_gradient_holds_the_sorted_distinct_ids(hybridize, grad_req):
    net = nn.HybridSequential()
    net.add(nn.Embedding(1000, 3, sparse_grad=True), nn.Dense(1, flatten=False, use_bias=False))
    net.initialize(mx.init.Constant(2))
    net.setattr("grad_req", grad_req)
    net.hybridize(hybridize)
    for ids in ([[9, 3]], [[7, 3], [7, 999]]):
        with autograd.record():
            y = net(np.array(ids))
        y.backward()
    grad = net[0].weight.grad()
    uses = {3: 1, 7: 2, 999: 1} if grad_req == "write" else {3: 2, 7: 2, 9: 1, 999: 1}
    assert grad.indices.asnumpy().tolist() == list(uses)
    assert grad.data.asnumpy().tolist() == [[2 * n] * 3 for n in uses.values()]
    net.zero_grad()
    assert grad.indices.size == 0


def test_a_row_sparse_parameter_gives_rows_and_learns():
    weight = gluon.Parameter(shape=(6, 2), stype="row_sparse", grad_stype="row_sparse", init="ones")
    weight.initialize()
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1})
    ids = nd.array([4, 1, 4])
    with autograd.record():
        rows = weight.row_sparse_data(ids)
        loss = nd.Embedding(ids, rows, 6, 2, sparse_grad=True).sum()
    loss.backward()
    trainer.step(1)
    assert rows.indices.asnumpy().tolist() == [1, 4]
    assert weight.row_sparse_data(nd.arange(6)).asnumpy()[:, 0].tolist() == [1, 0, 1, 1, -1, 1]
    with pytest.raises(RuntimeError, match="row_sparse_data"):
        weight.data()


def test_dense_fallback_warns_unless_silenced(monkeypatch):
    x = nd.array([[0, 1], [2, 0]]).tostype("csr")
    with pytest.warns(nd.sparse.StorageFallbackWarning, match="Storage type fallback detected"):
        assert nd.transpose(x).asnumpy().tolist() == [[0, 2], [1, 0]]
    monkeypatch.setenv("MXNET_STORAGE_FALLBACK_LOG_VERBOSE", "0")
    assert nd.transpose(x).stype == "default"


def test_a_csr_difference_keeps_its_entries():
    x = nd.array(random_csr(5, 5, 6))
    assert (x - x).data.asnumpy().tolist() == [0] * x.data.size


@pytest.mark.parametrize("stype", STYPES)
def test_copies_and_files_keep_the_storage(stype, tmp_path):
    dense = random_csr(6, 4, 5).toarray()
    x = nd.array(dense).tostype(stype)
    nd.save(tmp_path / "list", {"x": x})
    mx.npx.savez(tmp_path / "zip", x=x)
    copies = [pickle.loads(pickle.dumps(x)), copy.deepcopy(x), copy.copy(x), x.copyto(mx.cpu(1))]
    copies += [nd.load(tmp_path / name)["x"] for name in ("list", "zip")]
    x[:] = 0
    for other in copies:
        assert other.stype == stype
        onp.testing.assert_array_equal(other.asnumpy(), dense)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nd.sparse.csr_matrix(([1, 2], [0], [0, 1])),
        lambda: nd.sparse.csr_matrix(([1], [5], [0, 1]), shape=(1, 3)),
        lambda: nd.sparse.csr_matrix(([1], [0], [1, 0])),
        lambda: nd.sparse.csr_matrix([[1, 0]], shape=(2, 2)),
        lambda: nd.sparse.row_sparse_array(([[1], [2]], [3, 3])),
        lambda: nd.sparse.row_sparse_array(([[1]], [7]), shape=(3, 1)),
        lambda: nd.sparse.zeros("coo", (2, 2)),
        lambda: nd.ones((2, 2, 2)).tostype("csr"),
        lambda: nd.ones((2, 2)).tostype("row_sparse")[0],
        lambda: nd.sparse.csr_matrix(([1, 2], [1, 0], [0, 2])).check_format(),
    ],
)
def test_parts_that_do_not_fit_are_refused(make):
    with pytest.raises(mx.MXNetError):
        make()


def test_take_reads_csr_rows_from_a_list_and_checks_its_mode():
    matrix = random_csr(5, 4, 9)
    rows = nd.take(nd.array(matrix), [3, 0, 3])
    assert rows.stype == "csr"
    onp.testing.assert_array_equal(rows.asnumpy(), matrix.toarray()[[3, 0, 3]])
    with pytest.raises(mx.MXNetError, match="mode"):
        nd.take(nd.array(matrix), nd.array([7]), mode="nearest")


def test_the_fallback_warning_points_to_the_calling_line():
    x = nd.array(random_csr(3, 3, 4))
    with pytest.warns(nd.sparse.StorageFallbackWarning) as caught:
        nd.transpose(x)
        x.transpose()
    assert [warning.filename for warning in caught] == [__file__] * 2


@pytest.mark.parametrize("stype", STYPES)
def test_multiples_of_one_array_add_up_in_its_places(stype):
    dense = onp.array([[0, 1, 2], [0, 0, 0], [3, 0, 0]], "float32")
    x = nd.array(dense).tostype(stype)
    total = x + x * 2 + x - x / 2
    assert total.stype == stype
    onp.testing.assert_array_equal(total.indices.asnumpy(), x.indices.asnumpy())
    onp.testing.assert_array_equal(total.asnumpy(), 3.5 * dense)


def test_rows_in_any_order_are_sorted():
    x = nd.sparse.row_sparse_array(([[1], [2]], [2, 0]), shape=(3, 1))
    assert (x.indices.tolist(), x.asnumpy().tolist()) == ([0, 2], [[2], [0], [1]])


def test_columns_in_any_order_meet_their_own():
    x = nd.sparse.csr_matrix(([1, 5, 3], [2, 0, 1], [0, 3]), shape=(1, 4))
    y = nd.array([[2, 4, 0, 7]]).tostype("csr")
    assert nd._internal._maximum(x, y).asnumpy().tolist() == [[5, 4, 1, 7]]


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_a_sparse_array_serves_as_coordinates(stype):
    coordinates = nd.array([[0, 1], [2, 0]]).tostype(stype)
    with pytest.warns(nd.sparse.StorageFallbackWarning):
        assert nd.gather_nd(nd.arange(6).reshape(2, 3), coordinates).tolist() == [2, 3]


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csr_array])
@pytest.mark.parametrize("compressed", [False, True])
def test_scipy_reads_our_files_and_we_read_its(kind, compressed, tmp_path):
    matrix = kind(scipy.sparse.random(5, 7, density=0.3, random_state=0))
    scipy.sparse.save_npz(tmp_path / "theirs.npz", matrix, compressed=compressed)
    loaded = nd.load(tmp_path / "theirs.npz")
    assert {name: x.stype for name, x in loaded.items()} == {"": "csr"}
    mx.npx.savez(tmp_path / "ours.npz", **loaded)
    assert (scipy.sparse.load_npz(tmp_path / "ours.npz").toarray() == matrix.toarray()).all()


def test_scipys_other_formats_name_their_conversion(tmp_path):
    scipy.sparse.save_npz(tmp_path / "coo.npz", scipy.sparse.eye(3, format="coo"))
    with pytest.raises(mx.MXNetError, match=r"coo matrix.*tocsr"):
        nd.load(tmp_path / "coo.npz")


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_states_of_either_storage_go_on_from_their_file(stype):
    """0.1.0 kept dense states for a row-sparse weight."""
    updaters = [mx.optimizer.get_updater(mx.optimizer.AdaGrad()) for _ in range(2)]
    weight, grad = nd.ones((3, 2)).tostype("row_sparse"), nd.eye(3, 2).tostype("row_sparse")
    updaters[0](0, grad, weight)
    updaters[0].states[0] = updaters[0].states[0].tostype(stype)
    updaters[1].set_states(updaters[0].get_states())
    weights = [weight.copy(), weight.copy()]
    for updater, own in zip(updaters, weights, strict=True):
        updater(0, grad, own)
    assert updaters[1].states[0].asnumpy().tolist() == [[2, 0], [0, 2], [0, 0]]
    assert (weights[0].asnumpy() == weights[1].asnumpy()).all()


def test_a_block_that_ran_on_csr_data_is_exported(tmp_path):
    class Linear(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(10**6, 2), grad_stype="row_sparse")

        def hybrid_forward(self, F, x, weight):
            return F.sparse.dot(x, weight)

    mx.set_dialect("1.9")
    net, x = Linear(), nd.sparse.csr_matrix(([2, 3], [5, 9], [0, 2]), shape=(1, 10**6))
    net.initialize(mx.init.One())
    net.hybridize()
    net(x)
    net.export(tmp_path / "net")
    loaded = gluon.SymbolBlock.imports(
        tmp_path / "net-symbol.json", ["data"], tmp_path / "net-0000.params"
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", nd.sparse.StorageFallbackWarning)
        assert loaded(x).tolist() == [[5, 5]]
