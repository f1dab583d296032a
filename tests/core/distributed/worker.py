"""The programs that the tests launch: ``python -m tests.core.distributed.worker NAME ARGUMENT...``."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from tests.core.distributed.training import STEPS, Run


def train(devices, *recipes):
    np.ones(2).asjax()  # starts the backend before there is a store
    store, devices = mx.kv.create("dist_sync"), [mx.cpu(i) for i in range(int(devices))]
    return {recipe: Run(recipe, devices, store).finish().tolist() for recipe in recipes}


def values():
    """What each worker finds in a store, after worker r has given r + 1."""
    store = mx.kv.create("dist_device_sync")
    mine, found = store.rank + 1, {"place": [store.rank, store.num_workers]}

    def pulled(key, dtype="float32"):
        store.pull(key, out := nd.zeros(1, dtype=dtype))
        return out.item()

    dtypes = ["float32", "float16", "float64", "int64"]
    for name in ("init", "push"):
        getattr(store, name)(dtypes, [nd.array([mine], dtype=x) for x in dtypes])
        found[name] = [pulled(x, x) for x in dtypes]
    store.set_optimizer(mx.optimizer.SGLD(learning_rate=0.01))
    store.push("float32", nd.ones(1))
    found["noisy"] = pulled("float32")
    store.barrier()
    store = mx.kv.create("dist")
    store.set_gradient_compression({"type": "2bit", "threshold": 1.5})
    store.init("key", nd.zeros(1))
    found["compressed"] = []
    for _ in range(2):
        store.push("key", nd.array([mine]))
        found["compressed"].append(pulled("key"))
    return found


def after_own_jax():
    jax.numpy.ones(1).block_until_ready()
    return values()


def gpus():
    place()
    return jax.config.read("jax_cuda_visible_devices")


def joined_by_hand(port, rank, failing, when):
    address = f"127.0.0.1:{port}"
    options = {"cluster_detection_method": "deactivate", "coordinator_bind_address": address}
    jax.distributed.initialize(address, 2, int(rank), **options)
    np.ones(1).asjax()
    if when == "after":
        place()
    if rank == failing:
        raise ZeroDivisionError
    mx.kv.create("dist").barrier()


def values_and_training(*recipes):
    return {"values": values(), **train(1, *recipes)}


def place():
    store = mx.kv.create("dist")
    store.init(0, nd.zeros(1))
    store.pushpull(0, total := nd.ones(1))
    return [store.rank, store.num_workers, total.item()]


def with_a_child():
    code = "import gluonish as mx; print(mx.kv.create('dist').num_workers)"
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    return [int(child.stdout), *place()]


def resumed(folder):
    """Worker 1 is killed in the first attempt."""
    store, path = mx.kv.create("dist_sync"), Path(folder) / "run.ckpt"
    run = Run("on the store", store=store)
    first = mx.checkpoint.load(path, run.net, run.trainer) if path.exists() else 0
    for step in range(first, STEPS):
        if (first, step, store.rank) == (0, 12, 1):
            print("dying at", time.time())
            os.kill(os.getpid(), signal.SIGKILL)
        run.step(step)
        if step % 5 == 4 and store.rank == 0:
            mx.checkpoint.save(path, run.net, run.trainer, extra=step + 1)
    return {"first": first, "weights": run.weights().tolist()}


def from_worker_zero():
    """Only worker 0 knows the shape; and the workers' batch sizes differ."""
    store, net = mx.kv.create("dist_sync"), gluon.nn.Dense(1, use_bias=False)
    net.initialize()
    if store.rank == 0:
        net.weight.set_data(np.array([[5.0]]))
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1}, store)
    weights = []
    for _ in range(2):
        with autograd.record():
            loss = net(np.ones((1 + 2 * store.rank, 1)))
        loss.backward()
        trainer.step(len(loss))
        weights.append(net.weight.data().item())
        net.initialize(mx.init.Constant(10 + store.rank), force_reinit=True)
    return weights


def faulty(fault):
    if os.environ["GLUONISH_RANK"] == "1":
        if fault == "joins only":
            np.ones(1).asjax()
        if fault in ("never joins", "joins only"):
            return
        if fault == "sleeps":
            time.sleep(999)
    store = mx.kv.create("dist_sync")
    is_odd = store.rank == 1
    net = gluon.nn.Dense(3 if is_odd and fault == "wider" else 2)
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", kvstore=store)
    for step in range(4):
        if is_odd and step == 2:
            if fault == "ends":
                return
            if fault == "exits":
                sys.exit(3)
            if fault == "raises":
                raise ZeroDivisionError
            if fault == "freezes":
                net.bias.grad_req = "null"
            else:
                store.barrier()
        with autograd.record():
            loss = net(np.ones((1, 5 if is_odd and fault == "inputs" else 4)))
        loss.backward()
        trainer.step(2)


def on_meshes(recipe):
    """Train with a mesh in each worker, and then collect the refusals of what cannot span them."""
    store = mx.kv.create("dist_sync")
    run = Run(recipe, store=store)
    run.net.shard()
    found = {"weights": run.finish().tolist(), "refusals": []}

    def normalize(**options):
        norm = gluon.nn.SyncBatchNorm(**options)
        norm.initialize()
        with autograd.record():
            norm(np.ones((2, 2)))

    for attempt in (
        lambda: (run.net.shard(parameters=True), run.step(0)),
        normalize,
        lambda: normalize(num_devices=2),
        lambda: normalize(num_devices=1),
    ):
        try:
            attempt()
        except NotImplementedError as error:
            found["refusals"].append(error.args[0])
    return found


if __name__ == "__main__":
    print("result", json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
