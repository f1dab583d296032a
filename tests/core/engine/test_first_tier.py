"""What changing shapes cost, when a graph is fused, and what other threads do meanwhile."""

import functools
import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish._core.engine import policy, program
from gluonish._core.engine.policy import Tier
from gluonish._core.ir import call
from gluonish._core.tracing import families
from gluonish.gluon import nn
from tests.support import in_tier


def network(hybridize=True):
    net = nn.HybridSequential()
    net.add(nn.Dense(8, "tanh", in_units=4), nn.Dense(1, in_units=8))
    net.initialize(mx.init.Xavier())
    net.hybridize(hybridize)
    return net


def stepper(net):
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05})

    def step(rows, reads_early=False):
        with autograd.record():
            loss = ((net(np.ones((rows, 4))) - 1) ** 2).mean()
        if reads_early:
            loss.item()
        loss.backward()
        trainer.step(1)
        return loss.item()

    return step


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("reads_early", [False, True])
def test_a_step_is_fused_only_once_it_has_recurred_often(hybridize, reads_early, counted):
    mx.engine.clear_cache()
    step = stepper(network(hybridize))
    for rows in [*range(2, 60), *[5] * 20]:
        step(rows, reads_early)
    assert (counted("compiles"), counted("xla_ops")) == (0, 0)
    if not reads_early:
        assert any(step(5) is not None and counted("fused_runs") for _ in range(5000))


def test_requests_of_mixed_sizes_never_wait_for_the_compiler(monkeypatch, counted):
    monkeypatch.setattr(policy, "_SHARE_OF_PRICE", 0.002)
    monkeypatch.setattr(policy, "_LAUNCH", -20)  # so that fusing gains something
    mx.engine.clear_cache()
    net, inputs = network(), [np.array(onp.ones((rows, 4))) for rows in (2, 3, 4, 5)]
    for x in inputs[:3] * 100:
        net(x).wait_to_read()
    assert counted("fused_runs") == 0
    for _ in range(100):
        net(inputs[3]).wait_to_read()
    assert counted("fused_runs") > 50


def test_memory_stays_flat_over_ever_new_shapes(monkeypatch):
    for module, limit in (
        (program, "_MAX_PROGRAMS"),
        (call, "_MAX_RECENT"),
        (families, "_MAX_TRACES"),
    ):
        monkeypatch.setattr(module, limit, 16)
    mx.engine.clear_cache()
    step, bounded = stepper(network()), type(functools.lru_cache(int))

    def held_after(sizes):
        for rows in sizes:
            step(rows)
        step(2)
        for x in gc.get_objects():
            if type(x) is bounded and x.cache_info().maxsize and "gluonish._r" in x.__module__:
                x.cache_clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(range(2, 50))
    tracemalloc.start()
    try:
        before = held_after(range(50, 150))
        assert held_after(range(150, 650)) - before < 200_000
    finally:
        tracemalloc.stop()


def test_other_threads_run_on_while_one_compiles(monkeypatch):
    started, may_end, fuse = threading.Event(), threading.Event(), program.fuse

    def slowly(*arguments):
        if not started.is_set():
            started.set()
            assert may_end.wait(30)
        return fuse(*arguments)

    monkeypatch.setattr(program, "fuse", slowly)
    with in_tier(Tier.FUSED), ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(lambda: (np.ones(3) * 2).tolist())
        assert started.wait(30)
        try:
            assert (np.ones(4) + 2).tolist() == [3] * 4
            assert not waiting.done()
        finally:
            may_end.set()
        assert waiting.result() == [2] * 3


def test_threads_that_meet_a_shape_together_trace_and_compile_it_once(counted):
    net, x, barrier = network(), np.array(onp.ones((3, 4))), threading.Barrier(4)

    def serve(_):
        barrier.wait(30)
        return net(x).asnumpy()

    with in_tier(Tier.FUSED), mock.patch.object(program, "fuse", wraps=program.fuse) as fuse:
        counted("traces")
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(serve, range(4)))
    assert (counted("traces"), fuse.call_count) == (1, 1)
    assert all((result == results[0]).all() for result in results)


@pytest.mark.parametrize("reads_early", [False, True])
def test_training_goes_on_alike_across_the_change_of_tier(reads_early, monkeypatch, counted):
    def losses():
        mx.random.seed(3)
        mx.engine.clear_cache()
        step = stepper(network())
        return [step(5, reads_early) for _ in range(12)]

    expected = losses()
    assert counted("fused_runs") == 0
    monkeypatch.setattr(policy, "_SHARE_OF_PRICE", -1e9)
    assert losses() == pytest.approx(expected, rel=1e-4, abs=1e-7)
    assert counted("fused_runs") > 8
