"""The loader's worker processes: what they can run, what they send back, and how they end."""

import collections
import contextlib
import copy
import gc
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time

import jax.numpy as jnp
import numpy as onp
import pytest
import threadpoolctl

import gluonish as mx
from gluonish import autograd, gluon, nd, recordio
from gluonish._core.engine import forking
from gluonish._kernels import runtime as kernels
from gluonish.gluon import data
from gluonish.gluon.data import DataLoader, batchify
from gluonish.gluon.data.vision import transforms as T

pytestmark = pytest.mark.skipif(not forking.CAN_FORK, reason="no fork")
FORK = multiprocessing.get_context("fork" if forking.CAN_FORK else None)


def numbers(transform, count=4):
    return data.SimpleDataset(range(count)).transform(transform)


def flat(loader):
    return [sample for batch in loader for sample in batch.tolist()]


def children():
    return {p.pid for p in multiprocessing.active_children() if p.name == "gluonish-loader"}


def convolved(n):
    """4n, by an operator that NumPy has no rule for in half precision."""
    x, weight = nd.full((1, 1, 3, 3), n, dtype="float16"), nd.ones((1, 1, 2, 2), dtype="float16")
    return nd.Convolution(x, weight, kernel=(2, 2), num_filter=1, no_bias=True).reshape(-1)


@pytest.fixture(autouse=True)
def _xla_runs_and_nothing_is_left():
    convolved(1).wait_to_read()
    before = children()
    yield
    if children() - before:
        gc.collect()  # a traceback may hold the loader
    assert not children() - before


class Rows(data.Dataset):
    """Reads row ``i`` of a file only once another worker has also gone to its row."""

    def __init__(self, path):
        self.path, self.file, self.both = path, None, FORK.Barrier(2)

    def __len__(self):
        return 6

    def __getitem__(self, i):
        self.file = self.file or open(self.path, "rb", buffering=0)  # noqa: SIM115
        self.file.seek(i)
        self.both.wait(60)
        return self.file.read(1)[0]


@pytest.mark.parametrize("is_open", [False, True])
def test_each_worker_has_its_own_place_in_a_file(tmp_path, is_open):
    if is_open and sys.platform != "linux":
        pytest.skip("only Linux can open a file again")
    (tmp_path / "rows").write_bytes(bytes(range(20)))
    rows = Rows(tmp_path / "rows")
    with open(rows.path, "rb", buffering=0) as file:
        rows.file = file if is_open else None
        assert flat(DataLoader(rows, 1, num_workers=2)) == list(range(6))
        assert file.tell() == 0


def test_open_record_files_locks_and_lambdas(tmp_path):
    paths = str(tmp_path / "a.idx"), str(tmp_path / "a.rec")
    with recordio.MXIndexedRecordIO(*paths, "w") as file:
        for key in range(40):
            file.write_idx(key, bytes([key]) * 9)
    with recordio.MXIndexedRecordIO(*paths, "r") as file:
        lock = threading.Lock()
        dataset = numbers(lambda key: file.read_idx(key)[8] + lock.locked(), 40)
        assert flat(DataLoader(dataset, 3, num_workers=2)) == list(range(40))


class Counting(data.Dataset):
    setting = calls = 0

    def __len__(self):
        return 4

    def __getitem__(self, i):
        self.calls += 1
        return onp.array([self.setting, self.calls])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[0, 2], [0, 4]]),  # MXNet's: the copies date from the loader's making, and persist
        ({"auto_reload": True}, [[1, 2], [2, 2]]),
        ({"thread_pool": True, "prefetch": 0}, [[1, 4], [2, 8]]),
    ],
)
def test_what_workers_keep_and_see_between_epochs(options, expected):
    dataset = Counting()
    loader = DataLoader(dataset, 1, num_workers=2, **options)
    assert [flat(loader)[-1] for dataset.setting in (1, 2)] == expected
    dataset.setting = 3
    loader.clean()
    assert flat(loader)[0][0] == 3


def test_workers_follow_a_later_change_of_dialect():
    loader = DataLoader(numbers(float), 2, num_workers=1)
    mx.set_dialect("1.9")
    assert {type(batch) for batch in loader} == {nd.NDArray}


def test_built_in_work_stays_in_threads():
    dataset = data.ArrayDataset(onp.zeros((4, 2, 2, 1), "uint8")).transform(T.ToTensor())
    before = children()
    for options, forked in ({}, 0), ({"processes": True}, 2):
        loader = DataLoader(dataset, 2, num_workers=2, **options)
        assert [len(children() - before) for _ in loader] == [forked] * 2


def test_each_generator_differs_by_batch_and_epoch_and_follows_the_seed():
    def draws(_):
        return onp.array([mx.np.random.uniform().item(), onp.random.rand(), random.random()])

    def run(seed, workers):
        mx.random.seed(seed)
        loader = DataLoader(numbers(draws), 1, num_workers=workers)
        return flat(loader) + flat(loader)

    first = run(1, 2)
    assert len(set(onp.ravel(first + run(2, 2)))) == 48
    assert first == run(1, 1)


def test_blocks_run_in_workers_that_were_forked_in_a_training_step():
    net = gluon.nn.Dense(1, use_bias=False, weight_initializer=mx.init.Constant(2))
    net.initialize()
    steps = T.HybridCompose([T.ToTensor(), net])
    steps.hybridize()
    with autograd.record():
        loss = steps(mx.np.full((3, 1, 1), 255, dtype="uint8"))
        dataset = numbers(lambda n: steps(mx.np.full((3, 1, 1), 51 * n, dtype="uint8")))
        loader = DataLoader(dataset, 2, num_workers=2)
    loss.backward()
    assert onp.ravel(flat(loader)) == pytest.approx([0, 1.2, 2.4, 3.6])
    assert net.weight.grad().tolist() == [[1, 1, 1]]


def test_the_parent_runs_what_needs_xla(counted):
    def slope(n):
        x = nd.array([[[[0, 1.5, 0], [n, 0, 0]]]])
        x.attach_grad()
        with autograd.record():
            y = nd.Pooling(x, kernel=(2, 2), pool_type="max")
        y.backward()
        return convolved(n), x.grad.reshape(-1)

    sums, slopes = next(iter(DataLoader(numbers(slope), 4, num_workers=1)))
    assert sums.tolist() == [[4 * n] * 4 for n in range(4)]
    assert slopes.tolist() == [[0, 2, 0, 0, 0, 0]] * 2 + [[0, 1, 0, 1, 0, 0]] * 2
    assert counted("compiles") == 1


def test_jax_code_is_refused_where_it_would_hang():
    dataset = numbers(lambda n: onp.asarray(jnp.cbrt(onp.full(7, 8.0, "float32"))))
    with pytest.raises(mx.MXNetError, match=r"(?s)sample 0.*JAX code.*thread_pool=True"):
        list(DataLoader(dataset, 2, num_workers=1))


def test_workers_do_not_fight_for_the_cores():
    def threads(_):
        libraries = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return max([kernels.threads(), *libraries])

    assert flat(DataLoader(numbers(threads, 1), 1, num_workers=1)) == [1]


@pytest.mark.parametrize("has_memfd", [True, False])
def test_batches_of_any_make_come_back_and_stay_as_they_were(has_memfd, monkeypatch):
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    Sample = collections.namedtuple("Sample", "large half sparse more")
    table = onp.arange(6000.0).reshape(60, 100)

    def sample(n):
        large = mx.np.array(table[: 20 * n] + n, dtype="float64").T
        half = mx.np.full(3000, n, dtype="bfloat16")
        sparse = nd.array([[0, n + 1]]).tostype("csr")
        return Sample(large, half, sparse, {"id": str(n), "plain": [table + n, None]})

    batches = list(DataLoader(numbers(sample), 1, batchify_fn=batchify.AsList(), num_workers=2))
    assert len(batches) == 4
    for n, (found,) in enumerate(batches):
        assert type(found) is Sample and found.more["id"] == str(n)
        assert onp.array_equal(found.large.asnumpy(), table[: 20 * n].T + n)
        assert found.half.dtype == jnp.bfloat16 and set(found.half.tolist()) == {n}
        assert found.sparse.stype == "csr" and found.sparse.asnumpy().tolist() == [[0, n + 1]]
        found.more["plain"][0] -= n
        assert onp.array_equal(found.more["plain"][0], table)


@pytest.mark.parametrize(
    ("join", "message"),
    [
        (lambda samples: threading.Lock(), r"(?s)cannot be sent.*lock.*thread_pool"),
        (lambda samples: type("Newborn", (), {})(), "Newborn exists only in a loader's worker"),
        (lambda samples: 1 / 0, "division by zero"),
    ],
)
def test_a_batch_that_cannot_be_made_or_sent(join, message):
    with pytest.raises((mx.MXNetError, pickle.UnpicklingError, ZeroDivisionError), match=message):
        list(DataLoader(range(8), 1, batchify_fn=join, num_workers=1))


def test_an_error_of_a_local_class_keeps_what_can_be_pickled():
    class Unreadable(Exception):
        def __init__(self, path):
            super().__init__(f"cannot read {path}")
            self.path, self.lock = path, threading.Lock()

    def fail(n):
        raise Unreadable("a.jpg")

    with pytest.raises(Unreadable, match=r"sample 0: Unreadable: cannot read a\.jpg$") as raised:
        list(DataLoader(numbers(fail), 1, num_workers=1))
    assert raised.value.path == "a.jpg"


@pytest.mark.parametrize(
    ("die", "cause"),
    [(lambda: sys.exit(3), "exit status 3"), (lambda: signal.raise_signal(9), "signal 9")],
)
def test_a_death_is_noticed_while_another_worker_is_awaited(die, cause):
    dataset = numbers(lambda n: die() if n else threading.Event().wait(), 2)
    before, loader = children(), DataLoader(dataset, 1, num_workers=2)
    with pytest.raises(mx.MXNetError, match=rf"(?s)worker died.*{cause}"):
        list(loader)
    assert children() == before


def test_a_stuck_worker_times_out_and_is_ended():
    before = children()
    loader = DataLoader(numbers(lambda n: threading.Event().wait()), 2, num_workers=1, timeout=0.05)
    with pytest.raises(multiprocessing.TimeoutError, match=r"samples \[0, 1\]"):
        list(loader)
    assert children() == before


def test_leaving_early_ends_the_workers_between_two_samples():
    begun, finished = FORK.Event(), FORK.RawValue("i")

    def sample(n):
        if n == 1:
            begun.set()
            time.sleep(0.2)
            finished.value = True
        return n

    before, loader = children(), DataLoader(numbers(sample, 8), 1, num_workers=2)
    for _ in loader:
        assert begun.wait(60)
        break
    assert children() == before and finished.value


def test_two_epochs_may_overlap_and_workers_end_with_the_loader():
    before, loader = children(), DataLoader(numbers(abs, 8), 1, num_workers=2)
    pairs = [(a.item(), b.item()) for a, b in zip(loader, loader, strict=False)]
    assert pairs == [(n, n) for n in range(8)] and len(children() - before) == 2
    del loader
    assert children() == before


def test_a_loader_works_in_a_daemon_and_as_a_copy():
    inner = DataLoader(numbers(abs), 2, num_workers=1)
    outer = DataLoader(numbers(lambda n: n + sum(flat(inner)), 2), 1, num_workers=1)
    assert flat(outer) == [6, 7]
    assert flat(inner) == flat(copy.deepcopy(inner)) == [0, 1, 2, 3]


def test_without_fork_one_thread_has_the_dataset(monkeypatch):
    monkeypatch.setattr(forking, "CAN_FORK", False)
    found = flat(DataLoader(numbers(lambda n: threading.get_native_id(), 20), 1, num_workers=3))
    assert len(set(found)) == 1 and found[0] != threading.get_native_id()
    with pytest.raises(NotImplementedError, match=r"os\.fork"):
        DataLoader(numbers(abs), 1, num_workers=1, processes=True)


def test_workers_end_when_their_parent_is_killed():
    receiver, sender = FORK.Pipe(duplex=False)

    def sample(n):
        sender.send("stuck")
        threading.Event().wait()

    def train():
        list(DataLoader(numbers(sample, 1), 1, num_workers=2))

    parent = forking.start_child(train, "parent")
    sender.close()
    assert receiver.recv() == "stuck"
    parent.kill()
    parent.join()
    assert receiver.poll(60), "a worker still holds the pipe"
    with pytest.raises(EOFError):
        receiver.recv()


SCRIPT = """
import os, signal, sys, threading
from gluonish.gluon import data

def sample(n):
    if n == 1:
        print("stuck")
        threading.Event().wait()
    return n

def stuck():
    return iter(data.DataLoader(data.SimpleDataset(range(9)).transform(sample), 1, num_workers=2))

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: print("saved", flush=True))
idle = data.DataLoader(range(4), 1, num_workers=2)
left = iter(data.DataLoader(range(99), 1, num_workers=2))
next(left)
try:
    list(stuck())
except KeyboardInterrupt:
    print("interrupted", len(list(idle)))
"""


def test_signals_and_exit_in_a_script_without_a_main_guard(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "-W", "error", tmp_path / "train.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    ) as script:
        try:
            assert script.stdout.readline() == "stuck\n"
            os.killpg(script.pid, signal.SIGTERM)
            assert script.stdout.readline() == "saved\n"
            os.killpg(script.pid, signal.SIGINT)
            # The output ends only when every process that holds it has.
            rest = script.communicate(timeout=60)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)
    assert (rest, script.returncode) == ("interrupted 4\n", 0)
