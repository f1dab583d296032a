"""Compiles for an A100 that is only described: ``python -m scripts.cuda_compile [NAME...]``.

XLA's CUDA compiler takes every operator, its gradient and the benchmark's steps. Nothing runs. In the steps
there must be no host callback and no float64, and each parameter must be updated in place.
"""

import importlib
import logging
import os
import re
import sys
import time
from pathlib import Path
from unittest import mock

_CUDA = Path(next(iter(importlib.import_module("nvidia.cu13").__path__)))
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={_CUDA} --xla_gpu_autotune_level=0"
os.environ["GLUONISH_CACHE_MB"] = "0"

import jax
import jax.numpy as jnp
from jax.experimental import topologies

import gluonish

gluonish.install_as_mxnet("2.0", numpy_aliases=False)

from benchmarks.shapes import MAIN, batch
from gluonish import _ops
from gluonish._core.engine import fused
from gluonish._core.engine.policy import Tier
from gluonish._core.ir.registry import OPERATORS
from gluonish._core.runtime import backend
from gluonish._core.runtime.compiler import compile_for
from gluonish._passes.cudnn import CUDNN_ATTENTION
from tests.parity.calls import calls_by_operator, pullbacks_of
from tests.support import in_tier, stand_in_gpus

# The card's published limits.
A100 = """
    gpu_device_info {
        threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
        shared_memory_per_block: 49152 shared_memory_per_block_optin: 166912 shared_memory_per_core: 167936
        core_count: 108 fpus_per_core: 64 clock_rate_ghz: 1.41
        block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
        device_memory_size: 85899345920 memory_bandwidth: 2000000000000 l2_cache_size: 41943040
        registers_per_core_limit: 65536 registers_per_block_limit: 65536
        cuda_compute_capability { major: 8 }
    }
    platform_name: "CUDA"
"""


def described_device():
    """With a cuSOLVER and a cuDNN of CUDA 13, whose versions are all that JAX asks for as it lowers."""
    jax.devices()
    versions = importlib.import_module("jax._src.lib").cuda_versions
    versions.cusolver_get_version, versions.cudnn_get_version = lambda: 12003, lambda: 91200
    return topologies.get_topology_desc(
        "a100", "cuda", target_config=A100, topology="1x1x1"
    ).devices[0]


def operator_faults(device, name):
    """Why the operator's largest call, or the largest that has a gradient, does not compile."""
    calls = sorted(
        calls_by_operator()[OPERATORS[name]], key=lambda x: -sum(y.size for y in x.inputs)
    )
    pullback = next((found for call in calls if (found := pullbacks_of(call))), [])
    for call, what in zip([calls[0], *pullback], ("forward", "gradient"), strict=False):
        try:
            compile_for(device, call.stage_alone, [x.abstract() for x in call.inputs], is_lone=True)
        except Exception as error:
            yield f"{what}: {type(error).__name__}: {str(error)[:300]}"


def compiled_step(device, name):
    """The executables of a workload's step with an Accuracy, and the bytes that it should overwrite."""
    executables = []

    def compile_only(_, function, arguments, donated, **options):
        executables.append(compile_for(device, function, arguments, donated, **options))
        results = executables[-1].out_info
        return mock.Mock(
            side_effect=lambda *_: jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), results)
        )

    with (
        stand_in_gpus(),
        in_tier(Tier.FUSED),
        mock.patch.object(fused, "compile_for", compile_only),
    ):
        workloads = importlib.import_module("benchmarks.workloads")
        net, metric = workloads.NETS[name](), gluonish.gluon.metric.Accuracy(axis=1)
        inputs, labels = batch(name)
        if labels.ndim == 1:
            y = gluonish.np.array(labels, device=workloads.DEVICE)
            net.register_forward_hook(lambda block, x, scores: metric.update(y, scores))
        workloads.step_of(net, inputs, labels, name)()
    learnt = [x.data() for x in net.collect_params().values() if x.grad_req != "null"]
    # Each has one array of state.
    return executables, 2 * sum(4 * x.size for x in learnt) * MAIN[name].trains


def step_faults(device, name):
    executables, updated = compiled_step(device, name)
    for executable in executables:
        text = executable.as_text()
        if re.search(r'custom_call_target="[^"]*callback|is_host_transfer', text):
            yield "it calls the host"
        if doubles := re.findall(r"= f64\[.*", text):
            yield f"it has {len(doubles)} values in float64, such as {doubles[0][:200]}"
    aliased = sum(x.memory_analysis().alias_size_in_bytes for x in executables)
    if aliased < updated:
        yield f"it overwrites {aliased} bytes of the {updated} that it updates"


def attention_faults(device, name):
    """cuDNN itself builds its kernel, on a GPU. So this goes only as far as the call to it."""

    def loss(*arrays):
        return CUDNN_ATTENTION.fn(*arrays, num_heads=4, causal=name == "causal").sum()

    here = jax.sharding.SingleDeviceSharding(device)
    types = [((2, 128, 256), jnp.bfloat16)] * 3 + [((2,), jnp.float32)]
    arrays = [jax.ShapeDtypeStruct(*given, sharding=here) for given in types]
    with jax.enable_x64(True), backend.tracing():
        text = jax.jit(jax.grad(loss, (0, 1, 2))).lower(*arrays).as_text()
    if "__cudnn$fmhaSoftmaxBackward" not in text:
        yield "it does not call cuDNN"


CHECKS = {
    "steps": (MAIN, step_faults),
    "attentions": (("causal", "padded"), attention_faults),
    "operators": (OPERATORS, operator_faults),
}


def main(chosen):
    logging.disable(logging.ERROR)  # of the cases, which misuse things on purpose
    _ops.load_all()
    device, failed = described_device(), 0
    for kind, (names, faults) in CHECKS.items():
        names = [x for x in sorted(names) if not chosen or {x, kind} & set(chosen)]
        for name in names:
            start, found = time.perf_counter(), list(faults(device, name))
            failed += bool(found)
            if found or kind == "steps":
                print(
                    f"{name} ({time.perf_counter() - start:.1f} s):", *found or ["ok"], flush=True
                )
        print(f"{len(names)} {kind} tried")
    return f"{failed} failed" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
