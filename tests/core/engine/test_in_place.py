"""A write or a read of part of a large array, and a sparse update, allocate nothing of its size."""

import contextlib
import tracemalloc

import numpy as onp
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gluonish import autograd, gluon, init, nd, np, optimizer

ROWS, WIDTH = 1 << 16, 32
SMALL = ROWS * WIDTH  # a quarter of the array's bytes


@contextlib.contextmanager
def allocating_little():
    tracemalloc.start()
    try:
        yield
        nd.waitall()
        assert tracemalloc.get_traced_memory()[1] < SMALL
    finally:
        tracemalloc.stop()


def rows(xp, x, i):
    x[7 * i : 8 * i] = xp.ones((i, WIDTH)) * i


def added_to(xp, x, i):
    x[i] += 1
    x[i : 3 * i : 2, 3] *= 2


def by_indices(xp, x, i):
    indices = xp.array(range(5, 5 + 9 * i, 9), dtype="int64")
    x[indices] = x[indices + 1] + i


def by_mask(xp, x, i):
    x[xp.array(onp.arange(ROWS, dtype="int32") == i, dtype="bool")] = i


def shifted(xp, x, i):
    x[1 : i + 1] = x[:i] + 1


def through_a_reshape(xp, x, i):
    x.reshape(-1)[i : 3 * i] = i


def through_large_views(xp, x, i):
    layer = x.reshape(2, -1, WIDTH)[1]
    layer[i] = layer[:i].sum(axis=0) % 5 + 1
    x[i] = layer[i]


WRITES = rows, added_to, by_indices, by_mask, shifted, through_a_reshape, through_large_views


@pytest.mark.parametrize("write", WRITES)
def test_writes_of_any_length(write):
    xp = np if write is by_mask else nd  # whose reshape gives a view
    x, expected = xp.zeros((ROWS, WIDTH)), onp.zeros((ROWS, WIDTH), "float32")
    for i in range(1, 9):
        write(onp, expected, i)
    for i in 1, 2:
        write(xp, x, i)
    with allocating_little():
        for i in range(3, 9):
            write(xp, x, i)
    assert_array_equal(x.asnumpy(), expected)


def test_views_that_are_kept_see_the_writes_and_do_not_bar_them():
    x = nd.zeros((ROWS, WIDTH))
    flat, half, row = x.reshape(-1), x[ROWS // 2 :], x[-1]
    flat.wait_to_read()
    x[0] = 0
    with allocating_little():
        for i in range(1, 5):
            half[-1, i] = i
            x[0, i] = -i
            assert [y.asscalar() for y in (flat[i], flat[i - WIDTH], row[i])] == [-i, i, i]
    assert (half.sum().asscalar(), flat.sum().asscalar()) == (10, 0)


def test_what_was_read_before_a_write_keeps_its_elements():
    x = np.zeros((ROWS, WIDTH))
    x[0] = 1
    before = x.copy(), x.T, x[:2].copy(), x[[0]], x.reshape(-1).copy()
    nd.waitall()
    x[0] = 2
    assert [y.sum().item() for y in before] == [WIDTH] * 5


def test_a_bad_write_through_a_large_view_changes_nothing():
    x = np.ones((ROWS, WIDTH))
    with pytest.raises(ValueError, match=r"cannot broadcast shape \(2,\) to \(32,\)"):
        x[1:][0] = [5, 6]
    assert x.min().item() == x.max().item() == 1


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("name", ["sgd", "adam", "adagrad", "groupadagrad"])
def test_an_update_of_some_rows(name, stype, counted):
    def trained(height, scope):
        weight = gluon.Parameter("w", shape=(height, WIDTH), stype=stype, grad_stype="row_sparse")
        weight.initialize(init.One())
        lazy = {"lazy_update": True} if name in ("sgd", "adam") else {}
        trainer = gluon.Trainer([weight], name, {"learning_rate": 0.1, **lazy})

        def step(count):
            ids = nd.arange(count) ** 2 % 50
            with autograd.record():
                table = weight.data() if stype == "default" else weight.row_sparse_data(ids)
                loss = nd.Embedding(ids, table, height, WIDTH, sparse_grad=True).square()
            loss.backward()
            trainer.step(1)

        for count in 70, 71, 72:
            step(count)
        with scope():
            for count in range(80, 84):
                step(count)
        return weight._reduce().asnumpy()[:50]

    assert_array_equal(trained(ROWS, allocating_little), trained(50, contextlib.nullcontext))
    assert counted() == 0


def test_a_row_sparse_weight_stores_the_rows_that_are_not_zero_after_an_update():
    weight = nd.sparse.row_sparse_array(([[1, 1], [2, 2]], [1, 3]), shape=(5, 2))
    kept, grad = weight.copy(), nd.sparse.row_sparse_array(([[1, 1], [4, 4]], [1, 4]), shape=(5, 2))
    sgd = optimizer.get_updater(optimizer.SGD(learning_rate=1, lazy_update=True))
    sgd(0, grad, weight)
    first = weight.copy()
    sgd(0, grad, weight)
    assert (kept.indices.asnumpy().tolist(), first.indices.asnumpy().tolist()) == ([1, 3], [3, 4])
    assert weight.retain([0, 1]).asnumpy()[:, 0].tolist() == [0, -1, 0, 0, 0]
    assert_allclose(weight.data.asnumpy()[:, 0], [-1, 2, -8])


def address(x):
    return onp.asarray(x._read().compute()).ctypes.data


def test_a_cache_that_a_fused_program_reads_is_written_where_it_lies(impatient, counted):
    cache, query, places = nd.zeros((ROWS, WIDTH)), nd.ones((WIDTH, 1)), set()
    for i in range(1, 12):
        cache[i * i : i * i + i] = 1
        assert nd.dot(cache, query).sum().asscalar() == WIDTH * i * (i + 1) / 2
        places.add(i > 4 and address(cache))
    assert len(places) == 2
    assert counted("fused_runs") >= 9 and counted("stepwise_runs") >= 11


def test_a_table_is_updated_where_it_lies_when_the_tiers_take_turns(impatient, counted):
    net, places = gluon.nn.Embedding(ROWS, WIDTH, sparse_grad=True), set()
    net.initialize(init.Zero())
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1, "lazy_update": True})
    for i in range(16):
        with autograd.record():
            loss = net(nd.arange(i if i % 2 else 20))
        loss.backward()
        trainer.step(1)
        places.add(i > 7 and address(net.weight.data()))
    assert len(places) == 2
    assert counted("fused_runs") >= 6 and counted("stepwise_runs") >= 8
    assert net.weight.data()[[0, 14, 19, 20]][:, 0].asnumpy().tolist() == [-16, -9, -8, 0]


@pytest.mark.parametrize("keep", [lambda x: x.copy(), lambda x: x.T, lambda x: x.asjax()])
def test_a_fused_result_that_others_see_is_not_written(keep, impatient):
    for _ in range(4):
        x = np.ones((ROWS, WIDTH)) * 2
        x.wait_to_read()
        kept = keep(x)
        nd.waitall()
        x[0] = 0
        assert (x.min().item(), kept.min().item()) == (0, 2)


def test_memory_that_a_fused_program_has_read_in_place_is_not_written(impatient):
    x = np.dot(np.ones((ROWS, 2)), np.ones((2, WIDTH)))  # a kernel's result, which is aligned
    kept = x.T
    nd.waitall()
    for _ in range(4):
        assert (x + 1).max().item() == 3
    x[0] = 0
    assert (x.min().item(), kept.min().item()) == (0, 2)
