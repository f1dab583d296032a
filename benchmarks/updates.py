"""What the optimizer costs: many small arrays beside MXNet, and lazy updates of a large embedding.

Run as ``python -m benchmarks.updates``. MXNet's rows need ``make oracles``.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as onp

ORACLES = Path(__file__).parents[1] / ".oracles"
PEERS = ("1.9.1", "2.0.0b1")
WARM_UP = 1000  # steps; a large program is fused only once they have paid for that


def milliseconds(step, wait, steps):
    """The best of five rounds."""
    for _ in range(WARM_UP):
        step()
    wait()
    rounds = []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(steps):
            step()
        wait()
        rounds.append((time.perf_counter() - start) / steps * 1000)
    return min(rounds)


def many_arrays(mx, name):
    """A whole training step of 150 small dense layers, so 300 arrays, under a schedule."""
    net = mx.gluon.nn.HybridSequential()
    net.add(*[mx.gluon.nn.Dense(32, in_units=32) for _ in range(150)])
    net.initialize(mx.init.Orthogonal(scale=1))
    net.hybridize(static_alloc=True, static_shape=True)
    schedule = mx.lr_scheduler.CosineScheduler(10_000, base_lr=1e-6)
    options = {"learning_rate": 1e-6, "lr_scheduler": schedule}
    if name == "sgd":
        options["momentum"] = 0.9
    trainer = mx.gluon.Trainer(net.collect_params(), name, options)
    x = (mx.np if mx.npx.is_np_array() else mx.nd).ones((4, 32))

    def step():
        with mx.autograd.record():
            output = net(x)
        output.backward()
        trainer.step(4)

    return step


def embedding(mx, rows):
    """A whole training step of a sparse embedding of width 32, on batches of 256 ids."""
    net = mx.gluon.nn.Embedding(rows, 32, sparse_grad=True)
    net.initialize("ones")
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"lazy_update": True})
    random = onp.random.RandomState(0)

    def step():
        ids = mx.nd.array(random.randint(0, rows, 256))
        with mx.autograd.record():
            loss = (net(ids) ** 2).sum()
        loss.backward()
        trainer.step(256)

    return step


def measure(mx, has_sparse=True):
    """Milliseconds for each workload, and for gluonish what the engine did in ten more steps."""
    steps = {f"{name}, 300 arrays": (many_arrays, name) for name in ("sgd", "adam")}
    if has_sparse:
        steps.update({f"lazy adam, {n:,} rows": (embedding, n) for n in (10_000, 1_000_000)})
    times, counts = {}, {}
    for label, (build, argument) in steps.items():
        step = build(mx, argument)
        times[label] = milliseconds(step, mx.nd.waitall, 10)
        if hasattr(mx.engine, "stats"):
            before = mx.engine.stats()
            for _ in range(10):
                step()
            counts[label] = {name: now - before[name] for name, now in mx.engine.stats().items()}
    return times, counts


def main():
    import gluonish

    gluonish.set_dialect("1.9")
    ours, counts = measure(gluonish)
    peers = {}
    for version in PEERS:
        if (python := ORACLES / f"mxnet-{version}" / "bin" / "python").exists():
            done = subprocess.run([python, __file__, "mxnet"], capture_output=True, check=True)
            peers[version] = json.loads(done.stdout.splitlines()[-1])
    for label, time_taken in ours.items():
        count = counts[label]
        calls = count["fused_runs"] + count["xla_ops"] + count["host_ops"]
        print(
            f"{label}: {time_taken:.3f} ms; 10 steps: {calls} calls, {count['compiles']} compiles"
        )
        for version, times in peers.items():
            if label in times:
                print(
                    f"    MXNet {version}: {times[label]:.3f} ms, {times[label] / time_taken:.2f}x ours"
                )
    small, large = list(ours.values())[-2:]
    print(f"1,000,000 rows cost {large / small:.2f}x what 10,000 do")


if __name__ == "__main__":
    if sys.argv[1:] == ["mxnet"]:
        import mxnet

        is_old = mxnet.__version__.startswith("1")
        if not is_old:
            mxnet.npx.set_np()
        print(json.dumps(measure(mxnet, has_sparse=is_old)[0]))
    else:
        main()
