"""Forked children of a process in which XLA is running."""

import multiprocessing
import pickle
import threading

import numpy as np
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd
from gluonish._core.engine.queue import engine
from gluonish._core.ir.call import Call
from gluonish._core.runtime import rng
from tests.support import python

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork"),
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded"),  # Python 3.12's own
    pytest.mark.filterwarnings("ignore:os.fork"),  # JAX's, if another test started it directly
]


def in_child(work):
    """What ``work`` returns or raises in a forked child."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)

    def send():
        try:
            sender.send(work())
        except Exception as error:
            sender.send(error)

    child = context.Process(target=send)
    child.start()
    try:
        assert receiver.poll(60), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def convolve():
    """Work for XLA, since NumPy has no rule for it in half precision."""
    data, weight = nd.ones((1, 1, 3, 3), dtype="float16"), nd.ones((1, 1, 2, 2), dtype="float16")
    return nd.Convolution(data, weight, kernel=(2, 2), num_filter=1, no_bias=True)


def test_host_work_goes_on_with_computed_and_pending_arrays():
    computed = convolve()
    computed.wait_to_read()
    pending = convolve() + 1
    large = np.arange(2**21, dtype="float32").reshape(2, -1)

    def work():
        shared = nd.empty((2, 1, 1, 2, 2), ctx=mx.Context("cpu_shared", 0))
        nd.stack(computed, pending, out=shared)
        for _ in range(40):  # often enough for the parent to compile it
            doubled = (nd.array(large) * 2).copyto(mx.cpu(1)).asnumpy()
        x = nd.array([3.0])
        x.attach_grad()
        with autograd.record():
            y = x * x
        y.backward()
        mx.waitall()
        return shared, np.array_equal(doubled, large * 2), x.grad.asscalar()

    batch, is_doubled, slope = in_child(work)
    assert batch.asnumpy().ravel().tolist() == [4] * 4 + [5] * 4
    assert (is_doubled, slope) == (True, 6)


def test_operators_with_loops_go_on():
    convolve().wait_to_read()

    def work():
        scores = nd.array([[0.5, 0.9], [0.6, 0.8], [0.1, 0.2]])
        columns, rows = nd.contrib.bipartite_matching(scores, threshold=0.3)
        boxes = nd.array([[0, 0.5, 0, 0, 2, 2], [0, 0.75, 0, 0, 2, 3], [0, 0.25, 4, 4, 5, 5]])
        return columns.tolist(), rows.tolist(), nd.contrib.box_nms(boxes)[:, 1].tolist()

    assert in_child(work) == ([1, 0, -1], [1, 0], [0.75, 0.25, -1])


def test_what_needs_xla_is_refused_even_if_the_parent_compiled_it():
    convolve().wait_to_read()
    error = in_child(convolve)
    assert isinstance(error, mx.MXNetError)
    assert "forked" in str(error)
    assert convolve().asnumpy().sum() == 16


def test_no_lock_stays_held():
    convolve().wait_to_read()
    locks = [engine.lock, rng.lock, getattr(vars(Call)["_traced"], "lock", threading.Lock())]
    holding, forked = threading.Event(), threading.Event()

    def hold():
        with locks[2]:
            holding.set()
            forked.wait()

    def are_free():
        found = []
        thread = threading.Thread(target=lambda: found.append(nd.random.uniform(shape=13).size))
        thread.start()
        thread.join()
        return found

    threading.Thread(target=hold, daemon=True).start()
    holding.wait()
    try:
        assert in_child(are_free) == [13]
    finally:
        forked.set()
    assert are_free() == [13]


EXITS = """
import os, sys, warnings
from gluonish import nd
warnings.filterwarnings("ignore", "This process")
def pooled():
    data, weight = nd.ones((1, 1, 3), dtype="float16"), nd.ones((1, 1, 2), dtype="float16")
    return nd.Convolution(data, weight, kernel=(2,), num_filter=1, no_bias=True).max()
for _ in range(2):  # the first child may start an XLA of its own
    if not os.fork():
        try:
            sys.exit(int(pooled().asscalar()))
        except RuntimeError:
            sys.exit(7)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    kept = pooled()
    kept.wait_to_read()
"""


def test_a_child_exits_normally_and_jax_does_not_warn():
    done = python(EXITS)
    assert (done.stdout, done.stderr) == ("2\n7\n", "")


def _make_batch(indices, batchify, dataset):
    samples = [nd.image.to_tensor(nd.full((2, 2, 1), 51 * i, dtype="uint8")) for i in indices]
    return pickle.dumps(batchify(samples))


def test_a_library_may_drive_the_loaders_iterator_with_its_own_pool():
    convolve().wait_to_read()
    loader = gluon.data.dataloader
    with multiprocessing.get_context("fork").Pool(2) as pool:
        batches = loader._MultiWorkerIter(
            pool,
            loader.default_mp_batchify_fn,
            [[0, 1], [2, 3], [5]],
            worker_fn=_make_batch,
            prefetch=2,
        )
        assert len(batches) == 3
        corners = [batch.asnumpy()[:, 0, 0, 0] for batch in batches]
    np.testing.assert_allclose(np.concatenate(corners), [0, 0.2, 0.4, 0.6, 1], rtol=1e-6)
