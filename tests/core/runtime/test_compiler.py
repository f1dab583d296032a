"""Compiling: the notice of a long wait, the cache on disk, the allocator, and accelerators."""

import os
import subprocess
import sys
import time

import jax
import numpy as onp
import pytest

import gluonish as mx
from benchmarks import workloads
from benchmarks.shapes import MAIN
from gluonish._core.engine import fused
from gluonish._core.engine.fused import launch
from gluonish._core.engine.policy import Tier
from gluonish._core.ir import lowering
from gluonish._core.runtime import allocator, backend, compiler
from tests.support import in_tier


def test_only_a_long_compile_says_what_it_is_doing(monkeypatch, caplog):
    def slow_to_trace(x):
        deadline = time.monotonic() + 30
        while not caplog.records and time.monotonic() < deadline:
            time.sleep(0.01)
        return x

    given = jax.devices("cpu")[0], [onp.float32(0)]
    monkeypatch.setattr(compiler, "_PATIENCE_SECONDS", 3600)
    compiler.compile_for(given[0], abs, given[1])
    assert not caplog.records
    monkeypatch.setattr(compiler, "_PATIENCE_SECONDS", 0)
    compiler.compile_for(given[0], slow_to_trace, given[1], subject="a training step")
    assert "compiling a training step" in caplog.text


def test_options_that_xla_does_not_know_are_dropped(monkeypatch):
    monkeypatch.setitem(compiler._ALWAYS, "xla_cpu_no_such_option", True)
    assert compiler.compile_for(jax.devices("cpu")[0], abs, [onp.float32(0)])(onp.float32(-2)) == 2


def test_a_scatter_is_fully_optimized(monkeypatch):
    monkeypatch.setattr(compiler.config, "read", lambda option: False)  # no drafts are asked for

    def options(function, level):
        return compiler._options(level, jax.jit(function).lower(onp.arange(3)).as_text())

    quick, full = compiler.OptLevel.QUICK, compiler.OptLevel.FULL
    assert options(lambda x: x.at[x].add(1), quick) == options(abs, full) != options(abs, quick)


@pytest.mark.parametrize("level", compiler.OptLevel)
def test_a_barrier_in_a_small_loop_does_not_abort_xla(level):
    def step(_, x):
        doubled = lambda: sum(jax.lax.optimization_barrier((x, x)))  # noqa: E731
        return jax.lax.cond(x < 5, doubled, lambda: x + 1)

    def loop(x):
        return jax.lax.fori_loop(0, 4, step, x)

    one = onp.float32(1)
    assert compiler.compile_for(jax.devices("cpu")[0], loop, [one], level=level)(one) == 9


def test_a_damaged_or_unwritable_cache_is_harmless(tmp_path):
    def run(cache):
        script = """if True:
            import jax
            from gluonish import gluon, np
            from gluonish._core.engine.policy import Tier, forced
            jax.monitoring.register_event_listener(lambda event, **_: print(event))
            net = gluon.nn.Dense(2, weight_initializer="ones")
            net.initialize(), net.hybridize()
            with forced(Tier.FUSED):
                print(net(np.ones((1, 3))).tolist())
        """
        variables = {"JAX_COMPILATION_CACHE_DIR": str(cache)}
        variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        command, environment = [sys.executable, "-c", script], os.environ | variables
        output = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
        assert output.endswith("[[3.0, 3.0]]\n")
        return "cache_hits" in output

    assert [run(tmp_path), run(tmp_path)] == [False, True]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    assert not run(tmp_path)
    assert not run(entry / "inside a file")  # which not even root can write to


def test_the_allocator_is_left_alone_until_a_program_is_large(monkeypatch):
    asked = []
    monkeypatch.setattr(allocator, "_mallopt", lambda: lambda *setting: asked.append(setting))
    monkeypatch.setattr(allocator, "_served", allocator._WORTH_KEEPING)
    for megabytes, settings in ((1, 0), (64, 2), (32, 2)):
        given = jax.ShapeDtypeStruct((megabytes << 18,), "float32")
        compiler.compile_for(jax.devices("cpu")[0], abs, [given], level=compiler.OptLevel.DRAFT)
        assert len(asked) == settings
    assert all(size > 64 << 20 for _, size in asked)


def test_a_users_own_allocator_settings_stand(monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "131072")
    assert allocator._mallopt.__wrapped__() is None


@pytest.mark.parametrize("name", [name for name in MAIN if name != "densenet"])
def test_each_workloads_step_lowers_for_cuda_and_tpu(name, monkeypatch):
    modules = []

    def lower_only(device, step, arguments, donated, **options):
        jitted = jax.jit(step, donate_argnums=tuple(range(donated)))
        with jax.enable_x64(True), backend.tracing():
            traced = jitted.trace(*arguments)
            modules.extend(traced.lower(lowering_platforms=(x,)).as_text() for x in ("cuda", "tpu"))
        return lambda *_: [jax.device_put(onp.zeros(x.shape, x.dtype)) for x in traced.out_info]

    step = workloads.step_of(workloads.NETS[name](), *workloads.batch(name), name)
    mx.waitall()
    monkeypatch.setattr(fused, "compile_for", lower_only)
    monkeypatch.setattr(launch, "host_memory", lambda executable, platform: 0)
    monkeypatch.setattr(fused, "lower", lambda graph, platform: lowering.lower(graph, "gpu"))
    failures = mx.engine.stats()["fused_failures"]
    with in_tier(Tier.FUSED):
        step()
    assert mx.engine.stats()["fused_failures"] == failures
    assert any("dot_general" in text or "convolution" in text for text in modules)
    assert not any("callback" in text or "lapack" in text for text in modules)
