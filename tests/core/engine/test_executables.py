"""The cache of executables on disk: what it spares, what misses it, and what cannot harm it."""

import concurrent.futures
import json
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, interop, np
from gluonish._core.base import source, tuning
from gluonish._core.engine import executables, fused
from gluonish._core.engine.policy import Tier
from gluonish._core.ir import lowering
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.registry import OPERATORS, Op
from gluonish._core.runtime.compiler import compile_for
from gluonish._core.runtime.mesh import Mesh
from gluonish._core.tracing.dispatch import invoke
from gluonish.gluon import nn
from tests.support import in_tier, python

START = """
import hashlib, json, gluonish as mx
from gluonish import autograd, gluon, np
from gluonish._core.engine import policy
from gluonish._core.runtime import compiler
from gluonish.gluon import nn
def report(*arrays):
    bits = hashlib.sha256(b"".join(x.asnumpy().tobytes() for x in arrays)).hexdigest()
    print(json.dumps({**mx.engine.stats(), "bits": bits, "last": arrays[-1].tolist()}))
fusing = policy.forced(policy.Tier.FUSED)
fusing.__enter__()
"""
# A step, a step that is read before its backward pass, prepacked weights, and LAPACK.
NETWORK = """
mx.random.seed(0)
net = nn.HybridSequential()
net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.MaxPool2D(), nn.Dropout(0.1))
net.initialize(), net.hybridize()
trainer, x = gluon.Trainer(net.collect_params(), "adam"), np.random.normal(size=(2, 3, 6, 6))
for is_read in (False, True):
    with autograd.record():
        loss = (net(x) ** 2).sum()
    if is_read:
        loss.wait_to_read()
    loss.backward()
    trainer.step(2)
report(net(x), np.linalg.cholesky(np.array([[4.0, 0], [0, 9]])))
"""
BLOCK = """
block = nn.HybridLambda(lambda x: mx.npx.smooth_l1(x) * {})
block.hybridize()
report(block(np.array([3.0])))
"""


def run(code, folder, **environment):
    done = python(START + code, GLUONISH_CACHE=str(folder), GLUONISH_CACHE_MB="64", **environment)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def entries(folder):
    return sorted(folder.glob("*.gluonish"))


def test_a_later_process_loads_all_and_gets_the_same_bits(tmp_path):
    with concurrent.futures.ThreadPoolExecutor() as pool:  # two fill the cache at once
        first, second = pool.map(lambda _: run(NETWORK, tmp_path), range(2))
    warm = run(NETWORK, tmp_path, PYTHONHASHSEED="7")
    assert warm["last"] == [[2, 0], [0, 3]]
    assert (warm["compiles"], warm["kernel_compiles"]) == (0, 0)
    assert warm["cache_loads"] == first["compiles"] + first["cache_loads"] >= 4

    # Some programs are now fresh and some are not, among them one half of the split step.
    programs = sorted(entries(tmp_path / "programs"), key=lambda x: x.stat().st_mtime_ns)
    for entry in programs[::2]:
        entry.write_bytes(entry.read_bytes()[:-9])
    damaged = run(NETWORK, tmp_path)
    assert damaged["compiles"] == len(programs[::2])

    next((tmp_path / "kernels").glob("*largest*")).unlink()
    evicted = run(NETWORK, tmp_path)
    assert evicted["kernel_compiles"] == 1 <= evicted["compiles"]
    assert len({x["bits"] for x in (first, second, warm, damaged, evicted)}) == 1


def test_an_edited_block_or_library_meets_no_stale_program(tmp_path):
    package = shutil.copytree(Path(mx.__file__).parent, tmp_path / "library" / "gluonish")
    path = os.pathsep.join([str(package.parent), *sys.path])

    def outcome(factor, before=""):
        found = run(before + BLOCK.format(factor), tmp_path / "cache", PYTHONPATH=path)
        return *found["last"], found["cache_loads"]

    assert [outcome(2), outcome(2), outcome(4)] == [(5, 0), (5, 1), (10, 0)]
    operator = "mx._core.ir.registry.OPERATORS['smooth_l1']"
    patch = f"object.__setattr__({operator}, 'fn', lambda x, *_: -x)\n"
    assert outcome(2, patch) == (-6, 0)

    # This process still runs the old code, which it must not keep under the new files' key.
    file = package / Path(OPERATORS["smooth_l1"].fn.__code__.co_filename).relative_to(
        mx.__path__[0]
    )
    addition = "object.__setattr__(smooth_l1, 'fn', lambda x, *_: x)"
    assert outcome(2, f"open({str(file)!r}, 'a').write({addition!r})\n") == (5, 0)
    assert outcome(2) == (6, 0)


def test_each_cpu_device_has_its_own(tmp_path):
    code = "report(*(np.exp(np.array([0.0], device=mx.cpu(i))) + 1 for i in (0, 1)))"
    cold, warm = (run(code, tmp_path, JAX_NUM_CPU_DEVICES="2") for _ in range(2))
    assert (cold["compiles"], warm["cache_loads"], warm["last"]) == (2, 2, [2])


def test_what_jax_s_own_cache_gave_does_not_spoil_this_one(tmp_path):
    variables = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax")}
    variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    for folder in ("first", "second", "second"):
        assert run(BLOCK.format(2), tmp_path / folder, **variables)["last"] == [5]


@pytest.fixture
def again(tmp_path, monkeypatch, counted):
    """Gives a function that runs a program as if for the first time, and tells how many were loaded."""
    monkeypatch.setenv("GLUONISH_CACHE", str(tmp_path))
    monkeypatch.setenv("GLUONISH_CACHE_MB", "16")
    # Earlier tests have patched gluonish, and made meshes.
    monkeypatch.setattr(source, "stamp", lambda: "the same")
    monkeypatch.setattr(Mesh, "largest", 1)

    def loads(program, tier=Tier.FUSED):
        mx.engine.clear_cache()
        with in_tier(tier):
            program()
            mx.waitall()
        return counted("cache_loads")

    return loads


def doubled():
    assert (np.array([1.0, 2.0]) * 2).tolist() == [2, 4]


def test_a_hit_lowers_nothing(again):
    assert again(doubled) == 0
    with mock.patch.object(fused, "lower", side_effect=AssertionError):
        assert again(doubled) == 1


def test_a_lone_call_is_kept_with_its_checks(again):
    def index():
        x = np.array([1.0, 2.0])
        assert np.take(x, np.array([1], dtype="int32"), mode="raise").tolist() == [2]
        with pytest.raises(IndexError, match="5"):
            np.take(x, np.array([5], dtype="int32"), mode="raise").tolist()

    for tier in (Tier.XLA, Tier.FUSED):
        again(index, tier)
        with mock.patch.object(jax.stages.Lowered, "compile", side_effect=AssertionError):
            assert again(index, tier) >= 1


def test_a_program_overwrites_only_what_it_was_planned_to(again):
    def add(is_seen):
        x = np.array([1.0, 2.0])
        earlier = x.detach().copy() if is_seen else None
        x += 1
        assert x.tolist() == [2, 3]
        assert earlier is None or earlier.tolist() == [1, 2]

    for _ in range(2):
        loads = [again(lambda is_seen=is_seen: add(is_seen)) for is_seen in (False, True)]
    assert all(loads)


SETTINGS = {
    "XLA's flags": lambda: mock.patch.dict(os.environ, XLA_FLAGS="--xla_cpu_use_xnnpack=false"),
    "a setting of JAX": lambda: jax.default_matmul_precision("bfloat16"),
    "tuning": tuning.plain,
    "a pass": lambda: mock.patch.dict(lowering.PASSES, cpu=lowering.PASSES["cpu"][1:]),
    "processor": lambda: mock.patch.object(executables, "_processor", lambda: "another"),
    "threads": lambda: mock.patch("gluonish._kernels.runtime.code.threads", lambda: 99),
    "source": lambda: mock.patch.object(source, "stamp", lambda: "another"),
}


@pytest.mark.parametrize("changed", SETTINGS.values(), ids=list(SETTINGS))
def test_the_key_holds(again, changed):
    again(doubled)
    with changed():
        assert [again(doubled), again(doubled)] == [0, 1]


NOT_KEPT = {
    "off": lambda: mock.patch.dict(os.environ, GLUONISH_CACHE="off"),
    "no folder": lambda: mock.patch.dict(os.environ, GLUONISH_CACHE="/dev/null/cache"),
    "full disk": lambda: mock.patch.object(os, "replace", side_effect=OSError("no space")),
    "a mesh": lambda: mock.patch.object(Mesh, "largest", 2),
    "workers": lambda: mock.patch.object(jax, "process_count", lambda: 2),
    "a user's pass": lambda: mock.patch.dict(lowering.PASSES, cpu=[lambda graph: graph]),
}


@pytest.mark.parametrize("circumstance", NOT_KEPT.values(), ids=list(NOT_KEPT))
def test_nothing_is_kept_with(again, circumstance, tmp_path):
    with circumstance():
        assert [again(doubled), again(doubled)] == [0, 0]
    assert not entries(tmp_path / "programs")


@pytest.mark.parametrize("way", ["wrapped", "registered"])
def test_a_users_function_is_not_kept(again, way):
    def scale(factor):
        function, x = (lambda x: x * factor), np.array([1.0])
        with mock.patch.dict(OPERATORS, relu=Op("relu", function)):
            y = (
                interop.as_operator(function)(x)
                if way == "wrapped"
                else invoke(OPERATORS["relu"], x)
            )
            assert y.item() == factor

    assert [again(lambda: scale(2)), again(lambda: scale(3))] == [0, 0]


def test_a_program_that_calls_python_is_not_kept(again, tmp_path):
    device, one = jax.devices("cpu")[0], onp.float32(1)

    def make():
        return compile_for(device, lambda x: jax.pure_callback(jnp.negative, x, x), [one]), None

    assert executables.load_or_compile("callback", device, make)[0](one) == -1
    assert not entries(tmp_path / "programs")


def test_residuals_in_another_order_meet_no_old_backward_pass(again):
    def swapped(graph, platform):
        if len(graph.nodes) != 3:  # it is not the block's
            return graph
        copy = Graph(graph.inputs, graph.outputs)
        copy.nodes[:2] = copy.nodes[1::-1]
        return copy

    def gradient():
        block, x = nn.HybridLambda(lambda x: np.sin(x) - np.exp(x)), np.array([0.5, 1.0])
        block.hybridize(), x.attach_grad()
        with autograd.record():
            y = block(x)
        y.wait_to_read()
        y.backward()
        onp.testing.assert_allclose(x.grad.asnumpy(), onp.cos([0.5, 1]) - onp.exp([0.5, 1]), 1e-5)

    again(gradient)
    with mock.patch.object(lowering, "rewrite", swapped):
        assert again(gradient) == 0
