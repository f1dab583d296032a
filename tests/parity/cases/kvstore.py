"""The local store, and training on two devices."""

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

from tests.parity.kit import BOTH, Cases, normal, set_parameters

cases = Cases(frontend="nd", dialects=BOTH, hybrid=False)
DEVICES = [mx.cpu(0), mx.cpu(1)]


def store_of(values, name="local"):
    store = mx.kv.create(name)
    store.init(list(values), list(values.values()))
    return store


def pulled(store, key, like, **options):
    out = nd.ones(like.shape, **options)
    store.pull(key, out)
    nd.waitall()  # MXNet may crash if a store is freed with work pending
    return out


def copies(x):
    return [(x * (i + 1)).as_in_context(device) for i, device in enumerate(DEVICES)]


def pushing(hybridize, a, b):
    store = store_of({3: a, 5: b}, "Device")
    results = [store.type, store.rank, store.num_workers, store.is_capable("optimizer")]
    a += 1  # the store has a copy
    results.append(pulled(store, 3, a))
    store.push(3, copies(a))
    store.push([5, 5], [b, copies(b)])
    outs = [[nd.zeros(x.shape, device) for device in DEVICES] for x in (a, b)]
    store.pull([3, 5], outs, priority=-1)
    return results, outs, pulled(store, 5, b, dtype="float64")


def both_ways(hybridize, a, b):
    store, outs = mx.kv.create("device"), copies(a * 0)
    store.broadcast("a", a, outs)
    store.init("b", b)
    pushed, out = [copies(a), copies(b)], nd.zeros(b.shape)
    store.pushpull(["a", "b"], pushed)
    store.pushpull("b", copies(b * 2), out)
    nd.waitall()
    return outs, pushed, out


def own_updater(hybridize, a, b):
    store, seen = store_of({7: a, 2: b}), []

    def update(key, summed, stored):
        seen.append(key)
        stored += summed * key

    store._set_updater(update)
    for _ in range(2):
        store.push([7, 2], [copies(a), b])
    return seen, pulled(store, 7, a), pulled(store, 2, b)


def optimizing(hybridize, a, b):
    store = store_of({"a_weight": a, "b_weight": b})
    made = mx.optimizer.create("adam", learning_rate=0.1, wd=0.1, rescale_grad=0.5)
    made.set_lr_mult({"b_weight": 3})
    store.set_optimizer(made)
    for step in range(3):
        store.push(["a_weight", "b_weight"], [copies(a + step), copies(b - step)])
    return pulled(store, "a_weight", a), pulled(store, "b_weight", b)


def rows(hybridize, table):
    store = store_of({0: table.tostype("row_sparse")})
    outs = [nd.sparse.zeros("row_sparse", table.shape, device) for device in DEVICES]
    store.row_sparse_pull(0, outs, row_ids=[nd.array([3, 1, 3]), nd.array([[0], [4]])])
    results = [(x.copy(), x.indices) for x in outs]
    store.pull(0, outs[0])  # is skipped
    store.push(0, [x.copy() for x in outs] + [outs[0]])
    store.pull(0, outs[1], ignore_sparse=False)
    return results, outs, pulled(store, 0, table)


def compressing(**settings):
    def run(hybridize, grads):
        store, results = mx.kv.create("device"), []
        store.set_gradient_compression(settings)
        store.init(0, nd.zeros(8))
        for grad in grads.asnumpy():
            store.push(0, copies(nd.array([*grad, 0.5, -0.5])))  # two at the default threshold
            results.append(pulled(store, 0, nd.zeros(8)))
        return results

    return run


pair = normal(2, 3), normal(4)
cases.script("push and pull", pushing, *pair)
cases.script("pushpull and broadcast", both_ways, *pair)
cases.script("updater", own_updater, *pair)
cases.script("optimizer", optimizing, *pair)
cases.script("row_sparse", rows, normal(5, 2))
cases.script("2bit", compressing(type="2bit"), normal(3, 6))
cases.script("2bit/threshold", compressing(type="2bit", threshold=1.25), normal(3, 6))
cases.script("1bit", compressing(type="1bit"), normal(3, 6), dialects=("2.0",))

MISTAKES = {
    "second init": lambda x: store_of({0: x}).init(0, x),
    "second broadcast": lambda x: store_of({0: x}).broadcast(0, x, x),
    "mixed keys": lambda x: store_of({0: x}).init("a", x),
    "unknown key": lambda x: store_of({0: x}).pull(1, x),
    "float key": lambda x: store_of({0.5: x}),
    "too few values": lambda x: mx.kv.create().init([0, 1], [x]),
    "numpy value": lambda x: store_of({0: x.asnumpy()}),
    "no out": lambda x: store_of({0: x}).pull(0),
    "dense rows": lambda x: store_of({0: x}).row_sparse_pull(0, x, row_ids=nd.zeros(1)),
    "no states": lambda x: store_of({0: x}).save_optimizer_states("never written"),
    "capability": lambda x: mx.kv.create().is_capable("flight"),
    "name": lambda x: mx.kv.create(3),
    "threshold": lambda x: compressing(type="2bit", threshold=0)(False, x),
}
for name, mistake in MISTAKES.items():
    cases.error(f"error/{name}", mistake, normal(2, 6))


class Doubling(mx.kv.KVStoreBase):
    """Acts as if a second worker had the same gradients."""

    type, rank, num_workers = "doubling", 0, 2

    def __init__(self):
        self.calls = []

    def is_capable(self, capability):
        return False

    def broadcast(self, key, value, out, priority=0):
        self.calls.append(f"broadcast {key} to {len(out)}")

    def pushpull(self, key, value, out=None, priority=0):
        self.calls.append(f"pushpull {key} {priority} {out}")
        total = 2 * sum(x.as_in_context(DEVICES[0]) for x in value)
        for x in value:
            total.copyto(x)


def training(store=lambda: "device", **options):
    def run(hybridize, x, y):
        net, loss, kvstore = nn.HybridSequential(), gluon.loss.L2Loss(), store()
        net.add(nn.Dense(4, "tanh", in_units=3), nn.Dense(2, in_units=4))
        net.initialize(ctx=DEVICES)
        set_parameters(net)
        net.hybridize(hybridize)
        settings = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01}
        trainer = gluon.Trainer(net.collect_params(), "sgd", settings, kvstore, **options)
        for start in range(0, len(x), 6):  # the last batch is uneven
            batch = [part[start : start + 6] for part in (x, y)]
            parts = [gluon.utils.split_and_load(part, DEVICES, even_split=False) for part in batch]
            with autograd.record():
                losses = [loss(net(data), label) for data, label in zip(*parts, strict=True)]
            for each in losses:
                each.backward()
            trainer.step(len(batch[0]))
        nd.waitall()
        weight = net[0].weight
        return weight.list_data(), weight.list_grad(), " ".join(getattr(kvstore, "calls", []))

    return run


TRAININGS = {
    "default": training(),
    "on each device": training(update_on_kvstore=False),
    "store object": training(lambda: mx.kv.create("local")),
    "own store": training(Doubling),
    "compressed": training(compression_params={"type": "2bit"}),
    "compressed on each": training(compression_params={"type": "2bit"}, update_on_kvstore=False),
}
for name, script in TRAININGS.items():
    cases.script(f"training/{name}", script, normal(15, 3), normal(15, 2), frontend="np")
