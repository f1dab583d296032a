"""Step times of one and two workers, each pinned to a core: ``python -m benchmarks.workers``.

Every worker has a batch of the same size. Time spent in collectives includes waiting for the other.
"""

import argparse
import json
import os
import subprocess
import sys
import time

# name: the widths of an MLP, and each worker's batch
MODELS = {"small": ((64, 64, 10), 32), "large": ((784, 1024, 1024, 10), 512)}
WARM_UP, ROUNDS = 20, 5


def work(name, steps):
    """One worker's best round: seconds for each step, and those of them in collectives."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[int(os.environ["GLUONISH_LOCAL_RANK"])]])  # before XLA's threads

    import jax

    import gluonish as mx
    from gluonish._core.distributed import collectives

    spent = []

    def timed(*arguments, run=collectives._run):
        jax.block_until_ready(arguments[-1])
        start = time.perf_counter()
        results = jax.block_until_ready(run(*arguments))
        spent.append(time.perf_counter() - start)
        return results

    collectives._run = timed
    (inputs, *hidden, classes), batch = MODELS[name]
    store, net = mx.kv.create("dist_sync"), mx.gluon.nn.HybridSequential()
    net.add(*(mx.gluon.nn.Dense(width, "relu") for width in hidden), mx.gluon.nn.Dense(classes))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    settings = {"learning_rate": 0.01, "momentum": 0.9}
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", settings, store)
    x, y = mx.np.random.normal(size=(batch, inputs)), mx.np.arange(batch) % classes

    def timed_round(steps):
        store.barrier()
        spent.clear()
        start = time.perf_counter()
        for _ in range(steps):
            with mx.autograd.record():
                value = loss(net(x), y)
            value.backward()
            trainer.step(batch * store.num_workers)
        mx.waitall()
        return (time.perf_counter() - start) / steps, sum(spent) / steps

    timed_round(WARM_UP)
    best = min(timed_round(steps) for _ in range(ROUNDS))
    if store.rank == 0:
        print(json.dumps([*best, sum(x.data().size for x in net.collect_params().values())]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, action="append")
    parser.add_argument("--steps", type=int, default=40, help="in each round")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        work(*arguments.model, arguments.steps)
        return
    if len(os.sched_getaffinity(0)) < 2:
        raise SystemExit("this needs two cores")
    print("| model | parameters | workers | ms a step | communicating | samples a second |")
    print("|---|---|---|---|---|---|")
    for name in arguments.model or MODELS:
        for workers in (1, 2):
            command = [sys.executable, "-m", "gluonish", "launch", "-n", str(workers)]
            command += [sys.executable, "-m", "benchmarks.workers", "--worker", "--model", name]
            command += ["--steps", str(arguments.steps)]
            output = subprocess.check_output(command, text=True).splitlines()
            report = next(line for line in output if line.startswith("[0] [") and line[5].isdigit())
            step, talking, size = json.loads(report.removeprefix("[0] "))
            rate = workers * MODELS[name][1] / step
            print(
                f"| {name} | {size:,} | {workers} | {1000 * step:.2f} | {talking / step:.0%} "
                f"| {rate:,.0f} |"
            )


if __name__ == "__main__":
    main()
