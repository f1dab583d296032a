"""Threads that write to one array lose nothing, and one that is computing lets the process exit."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as onp
import pytest

from gluonish import autograd, nd, np
from gluonish._core.base.state import on_host
from tests.support import python

THREADS, TURNS = 4, 60


def augmented(x):
    x += 1


def through_a_slice(x):
    x[:] += 1


def through_rows(x):
    for row in x:
        row += 1


def through_another_frontend(x):
    view = x.as_np_ndarray().detach()
    view += 1


def by_an_update(x):
    nd.sgd_update(x, -nd.ones_like(x), lr=1, out=x)


def in_a_loader(x):
    with on_host():
        x += 1


ADDITIONS = [
    *(
        augmented,
        through_a_slice,
        through_rows,
        through_another_frontend,
        by_an_update,
        in_a_loader,
    ),
    lambda x: x.reshape(-1).__iadd__(1),
    lambda x: nd.elemwise_add(x, nd.ones_like(x), out=x),
    lambda x: np.add(view := x.as_np_ndarray(), 1, out=view, dtype="float32"),
]


@pytest.fixture
def in_threads():
    """Runs ``work(number)`` for each of many numbers, in threads that keep taking turns."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(THREADS) as pool:
        yield lambda work: list(pool.map(work, range(THREADS * TURNS)))
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("add_one", ADDITIONS)
def test_no_addition_is_lost(add_one, in_threads):
    x = nd.zeros((2, 1))
    in_threads(lambda _: add_one(x))
    assert x.tolist() == [[THREADS * TURNS]] * 2


@pytest.mark.parametrize("key", [int, lambda i: [i], lambda i: (i, slice(None, None, 2))])
def test_no_row_is_lost(key, in_threads):
    x = np.zeros((THREADS * TURNS, 1))
    in_threads(lambda i: x.__setitem__(key(i), i))
    onp.testing.assert_array_equal(x[:, 0], range(len(x)))


def test_no_gradient_is_lost(in_threads):
    x = np.ones(1)
    x.attach_grad("add")

    def differentiate(_):
        with autograd.record():
            y = x * 2
        y.backward()

    in_threads(differentiate)
    assert x.grad.item() == 2 * THREADS * TURNS


def test_a_process_exits_while_its_daemon_threads_compute_or_wait():
    done = python("""
import atexit, threading
atexit.register(lambda: print(net(x).shape))
import gluonish as mx
net = mx.gluon.nn.Dense(512); net.initialize(); net.hybridize()
x, started = mx.np.ones((512, 512)), threading.Barrier(4)
def serve(work):
    net(x).asnumpy()
    started.wait()
    while True: work()
for work in (lambda: net(x).asnumpy(), lambda: x.asjax().block_until_ready(), threading.Event().wait):
    threading.Thread(target=serve, args=(work,), daemon=True).start()
started.wait()
""")
    assert (done.returncode, done.stdout, done.stderr) == (0, "(512, 512)\n", "")
