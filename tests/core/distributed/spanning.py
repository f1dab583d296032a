"""Programs on a mesh over all workers. Started alone, each gives the one-device result."""

import json
import os
import signal
import sys

import jax
import numpy

import gluonish as mx
from gluonish import amp, autograd, checkpoint, gluon, np
from gluonish.gluon import nn

DATA = numpy.random.default_rng(0)
IMAGES = DATA.normal(size=(12, 16, 2, 4, 4)).astype("float32")
LABELS = DATA.integers(0, 4, (12, 16)).astype("float32")


class Run:
    def __init__(self, optimizer="adam", hybrid=True, parameters=True, listed=False, **trainer):
        self.store = store = mx.kv.create("dist_sync")
        mx.random.seed(1 + store.rank)  # only worker 0's may count
        self.net = net = nn.HybridSequential()
        net.add(nn.Conv2D(8, 3, padding=1, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
        net.add(nn.Dense(64, "tanh"), nn.Dropout(0.25), nn.Dense(4))
        if store.num_workers > 1:
            net.shard(jax.devices() if listed else store, parameters=parameters)
        net.initialize(mx.init.Xavier())
        net.hybridize(hybrid)
        settings = {"learning_rate": 0.01, "wd": 0.01}
        self.trainer = gluon.Trainer(net.collect_params(), optimizer, settings, **trainer)

    def part(self, data, size=16):
        parts = numpy.array_split(data[:size], self.store.num_workers)
        return np.array(parts[self.store.rank])

    def loss(self, step, size=16):
        x, y = self.part(IMAGES[step], size), self.part(LABELS[step], size)
        return gluon.loss.SoftmaxCrossEntropyLoss()(self.net(x), y)

    def step(self, step, size=16):
        with autograd.record():
            loss = self.loss(step, size)
        if self.store.rank == 0:
            loss.asnumpy()  # a read that the others do not make
        loss.backward()
        self.trainer.step(size)
        return float(loss.sum())

    def held(self):
        """The share of the state's bytes that this worker has."""
        arrays = [x.data() for x in self.net.collect_params().values()]
        arrays += [x.grad() for x in self.net.collect_params().values() if x.grad_req != "null"]
        arrays += jax.tree.leaves(self.trainer._updaters[0].states)
        own = sum(y.data.nbytes for x in arrays for y in x.asjax().addressable_shards)
        return own / sum(x.asjax().nbytes for x in arrays)

    def weights(self):
        return [x.data().asnumpy().ravel()[:3].tolist() for x in self.net.collect_params().values()]


def plain():
    run = Run()
    losses = [run.step(step) for step in range(6)]
    before = mx.engine.stats()["compiles"]
    losses.append(run.step(6))
    compiles = mx.engine.stats()["compiles"] - before
    return {"sums": losses, "same": run.weights(), "held": run.held(), "compiles": compiles}


def imperative():
    """With a store in the Trainer, norms in the optimizer, and batches that do not divide."""
    run = Run("lamb", hybrid=False, listed=True, kvstore="dist_sync")
    sums = [run.step(step, size) for step, size in enumerate([16, 16, 5, 1])]
    sums.append(float(run.net(run.part(IMAGES[0])).sum()))
    return {"sums": sums, "same": run.weights()}


def by_hand():
    """Parameters that are read outside the block, summed and clipped gradients, and an input's."""
    run = Run("sgd", parameters=True)
    net, share, sums, same = run.net, 1 / run.store.num_workers, [], []
    net.setattr("grad_req", "add")
    for step in range(3):
        x = run.part(IMAGES[step])
        x.attach_grad()
        with autograd.record():
            hidden = net(x) @ net[5].weight.data()
            loss = (net[5](hidden) ** 2).sum() + share * (net[3].weight.data() ** 2).sum()
        loss.backward()
        sums += [float(loss), float(abs(x.grad).sum())]
        if step:
            grads = [x.grad() for x in net.collect_params().values() if x.grad_req != "null"]
            same.append(gluon.utils.clip_global_norm(grads, 1.0))
            run.trainer.step(1)
            net.zero_grad()
            net[5].bias.set_data(np.ones(4))
    return {"sums": sums, "same": [*run.weights(), same]}


def own_loss():
    """A block that gives the mean loss, with parameters that every device holds, and a loss scale."""

    class Scored(nn.Block):
        def __init__(self):
            super().__init__()
            self.table, self.out = nn.Embedding(4, 8), nn.Dense(1)

        def forward(self, tokens, scale):
            return ((self.out(self.table(tokens)) * scale - 1) ** 2).mean()

    run, net, scale, same = Run(), Scored(), np.array(2.0), []
    net.initialize()
    if run.store.num_workers > 1:
        net.shard(run.store)
    amp.init("float16")
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    amp.init_trainer(trainer)
    scale.attach_grad()
    for step in range(8):
        with autograd.record():
            loss = net(run.part(LABELS[step]), scale)
            with amp.scale_loss(loss, trainer) as scaled:
                autograd.backward(scaled)
        trainer.step(1)
        same.append(float(loss))
    return {"sums": [float(scale.grad) / 1000], "same": same, "tolerance": 5e-3}


def everything(*programs):
    return {name: globals()[name]() for name in programs}


def after_computing():
    """As a task of torchrun, it joins through a second client."""
    (np.ones(3) * 2).asjax()
    return {"plain": plain()}


def resuming(path, last, killed_at=None):
    run = Run()
    start = checkpoint.load(path, run.net, run.trainer) if os.path.exists(path) else 0
    held = run.held() if start else None
    for step in range(start, int(last)):
        is_first_try = os.environ.get("GLUONISH_RESTARTS") == "0"
        if str(step) == killed_at and run.store.rank == 1 and is_first_try:
            os.kill(os.getpid(), signal.SIGKILL)
        run.step(step)
        checkpoint.save(path, run.net, run.trainer, extra=step + 1)
    return {"start": start, "same": run.weights(), "held": held}


def dying():
    run = Run()
    run.step(0)
    if run.store.rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    run.step(1)


def mistakes(folder):
    run, found = Run(), []
    rank = run.store.rank
    run.step(0)

    def another_rate():
        run.trainer.set_learning_rate(0.1 * (1 + rank))
        try:
            run.step(0)
        finally:
            run.trainer.set_learning_rate(0.01)

    def mixed():
        head = nn.Dense(1, in_units=4)
        head.initialize()
        both = [*run.net.collect_params().values(), head.weight]
        gluon.Trainer(both, "sgd").step(1)

    def second_order():
        x = run.part(IMAGES[0])
        x.attach_grad()
        with autograd.record():
            autograd.grad(run.net(x), [x], create_graph=True)

    for attempt in (
        lambda: run.net(np.ones((2, 2, 4, 4 + rank))),
        lambda: run.net(np.ones((2, 2, 4, 4))) if rank else run.net[3].weight.data().asnumpy(),
        another_rate,
        mixed,
        second_order,
        lambda: nn.Dense(2).shard(jax.devices()[:3]),
        lambda: nn.Embedding(4, 4, sparse_grad=True).shard(run.store),
        lambda: checkpoint.save(f"{folder}/{rank}/run.ckpt", run.net),
    ):
        os.makedirs(f"{folder}/{rank}", exist_ok=True)
        try:
            attempt()
        except mx.MXNetError as error:
            found.append(str(error))
    run.step(1)
    return found


if __name__ == "__main__":
    print("result", json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
