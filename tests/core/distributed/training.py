"""Twenty steps on the same global batches, however many devices and workers share them."""

import numpy as onp

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish.gluon import nn

STEPS, BATCH = 20, 8


def dense():
    return [nn.Dense(6, "tanh"), nn.Dense(3, in_units=6)]  # the first is deferred


def embedding():
    return [nn.Embedding(40, 2, sparse_grad=True), nn.Dense(3)]


MOMENTUM = ("sgd", {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01})
ADAM = ("adam", {"learning_rate": 0.01})
# name: layers, optimizer, update_on_kvstore, size of the last batch
RECIPES = {
    "on the store": (dense, MOMENTUM, None, 5),
    "on each copy": (dense, ADAM, False, 5),
    "in two halves": (dense, MOMENTUM, False, 1),
    "with idle workers": (dense, ADAM, None, 1),
    "sparse": (embedding, ("sgd", {**MOMENTUM[1], "lazy_update": True}), None, 5),
}


class Run:
    """One worker's part. Only worker 0 has the seed that a lone process has."""

    def __init__(self, recipe, devices=None, store=None):
        layers, optimizer, update_on_kvstore, last = RECIPES[recipe]
        self.recipe, self.devices = recipe, devices or [mx.cpu()]
        self.rank, self.workers = (store.rank, store.num_workers) if store else (0, 1)
        random, count = onp.random.default_rng(0), (STEPS - 1) * BATCH + last
        self.x = random.integers(40, size=(count, 4)) / (1 if layers is embedding else 40)
        self.y = random.integers(3, size=count)
        mx.random.seed(self.rank)
        self.net = nn.HybridSequential()
        self.net.add(*layers())
        self.net.initialize(mx.init.Xavier(), self.devices)
        self.net.hybridize(recipe == "on the store")
        self.trainer = gluon.Trainer(
            self.net.collect_params(), *optimizer, store or "device", None, update_on_kvstore
        )

    def step(self, step):
        rows = onp.arange(len(self.x))[step * BATCH : (step + 1) * BATCH]
        own = rows[self.rank :: self.workers]
        parts = (
            gluon.utils.split_and_load(np.array(x[own]), self.devices, even_split=False)
            for x in (self.x, self.y)
        )
        loss = gluon.loss.SoftmaxCrossEntropyLoss()
        with autograd.record():
            losses = [loss(self.net(x), y) for x, y in zip(*parts, strict=True) if len(x)]
        for each in losses:
            each.backward()
        if self.recipe == "in two halves":
            self.trainer.allreduce_grads()
            self.trainer.update(len(rows), ignore_stale_grad=True)
        else:
            self.trainer.step(len(rows), ignore_stale_grad=True)

    def weights(self):
        """A row for each device."""
        copies = zip(*(x.list_data() for x in self.net.collect_params().values()), strict=True)
        return onp.array([onp.concatenate([x.asnumpy().ravel() for x in row]) for row in copies])

    def finish(self):
        for step in range(STEPS):
            self.step(step)
        return self.weights()


def assert_like_one_device(recipe, weights):
    """Each copy in these tables of weights is close to what one device arrives at."""
    expected = Run(recipe).finish()[0]
    for copy in onp.concatenate(weights):
        onp.testing.assert_allclose(copy, expected, rtol=0, atol=1e-5, err_msg=recipe)
