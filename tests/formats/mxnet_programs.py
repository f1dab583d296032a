"""Programs that save and load, as ordinary MXNet code: the real MXNets run them, and so do tests.

``python -m scripts.mxnet_files`` records the real MXNets' files in ``tests/fixtures/mxnet_files``.
"""

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon

SHARED = "adadelta adagrad adam adamax dcasgd ftml ftrl lamb lars nadam nag rmsprop sgd signum"
ONLY = {"1.9": "ccsgd lbsgd", "2.0": "adabelief adamw lans"}


def dialect():
    return mx.__version__[:3]


def frontend():
    return mx.nd if dialect() == "1.9" else mx.np


def arrays():
    """Dense nd arrays of the dtypes that both versions have."""
    dtypes = ["float16", "float32", "float64", "int8", "int32", "int64", "uint8"]
    values = onp.arange(6).reshape(2, 3)
    return {f"{dtype} é": mx.nd.array(values, dtype=dtype) for dtype in dtypes}


def sparse_arrays():
    values = mx.nd.array([[0, 1, 0], [0, 0, 0], [2, 0, 3]])
    found = {stype: values.tostype(stype) for stype in ("csr", "row_sparse")}
    return {**found, "no rows": mx.nd.sparse.zeros("row_sparse", (3, 2)), "dense": values}


def np_arrays():
    found = {"scalar": mx.np.array(2.5), "empty": mx.np.zeros((0, 2))}
    return {**found, "bool": mx.np.array([1, 0]) > 0, "turned": mx.np.arange(6).reshape(2, 3).T}


def network():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(2, in_units=3), gluon.nn.BatchNorm(in_channels=2))
    net.initialize()
    for i, parameter in enumerate(net.collect_params().values()):
        parameter.set_data(parameter.data() * 0 + i)
    return net


def parameters(net):
    return [x.data() for x in net.collect_params().values()]


def load_network(path):
    net = network()
    net.initialize(force_reinit=True)
    net.load_parameters(path)
    return parameters(net)


def writers():
    """By name: whether np semantics are on, a function that saves, and one that loads."""
    nd, npx, is_new = mx.nd, mx.npx, dialect() == "2.0"
    found = {
        "dict": (False, lambda path: nd.save(path, arrays()), nd.load),
        "list": (False, lambda path: nd.save(path, list(arrays().values())), nd.load),
        "nothing": (False, lambda path: nd.save(path, {}), nd.load),
        "sparse": (False, lambda path: nd.save(path, sparse_arrays()), nd.load),
        "v3": (True, lambda path: nd.save(path, arrays()), nd.load),
        "one": (True, lambda path: npx.save(path, np_arrays()["turned"]), npx.load),
        "parameters": (is_new, lambda path: network().save_parameters(path), load_network),
    }
    if is_new:
        found["npz"] = (True, lambda path: npx.savez(path, mx.np.ones(2), **np_arrays()), npx.load)
        found["sparse npz"] = (False, lambda path: npx.savez(path, **sparse_arrays()), nd.load)
    else:
        found["np dict"] = (True, lambda path: npx.save(path, np_arrays()), npx.load)
    return found


def set_semantics(is_np):
    mx.npx.set_np() if is_np else mx.npx.reset_np()


def described(loaded):
    """What a loader gave, as JSON data."""
    if isinstance(loaded, dict):
        return {name: described(x) for name, x in loaded.items()}
    if isinstance(loaded, list):
        return [described(x) for x in loaded]
    stype = "default" if isinstance(loaded, mx.np.ndarray) else loaded.stype
    values = loaded.asnumpy()
    return [stype, values.dtype.name, list(values.shape), values.tolist()]


class Decay(mx.lr_scheduler.LRScheduler):
    """A user's own scheduler, with a state."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __call__(self, num_update):
        self.calls[num_update] = True
        return 0.2 / len(self.calls)


def runs():
    """By name: the optimizer, its settings, and the options of ``Run``."""
    schedules = mx.lr_scheduler
    usual = {"learning_rate": 0.05, "wd": 0.01}
    found = {name: (name, usual, {}) for name in f"{SHARED} {ONLY[dialect()]}".split()}
    for name in ("sgd", "nag", "lars"):
        found[name] = (name, {**usual, "momentum": 0.8, "clip_gradient": 0.5}, {})
    is_old = dialect() == "1.9"
    centered = {"centered": True, **({"gamma1": 0.7, "gamma2": 0.6} if is_old else {"rho": 0.7})}
    half = {**usual, "momentum": 0.8, "multi_precision": True}
    found |= {
        "adagrad": ("adagrad", {"eps" if is_old else "epsilon": 0.5}, {}),
        "centered": ("rmsprop", {**usual, **centered}, {}),
        "groupadagrad": ("groupadagrad", {"learning_rate": onp.float32(0.25)}, {}),
        "half": ("sgd", half, {"dtype": "float16"}),
        "two devices": ("adam", usual, {"devices": 2}),
    }
    for scheduler in (
        schedules.FactorScheduler(2, 0.5, base_lr=0.05),
        schedules.MultiFactorScheduler([2, 4], 0.5, base_lr=0.05),
        schedules.PolyScheduler(8, 0.05, warmup_steps=1),
        schedules.CosineScheduler(8, 0.05),
        Decay(),
    ):
        found[type(scheduler).__name__] = ("sgd", {**usual, "lr_scheduler": scheduler}, {})
    return found


class Run:
    """Two parameters and a Trainer."""

    def __init__(self, optimizer, settings, dtype="float32", devices=1, values=None):
        values = values or [[[1, -2], [3, 0.5], [-1, 2]], [[0.5, -1]]]
        self.parameters = []
        for i, value in enumerate(values):
            parameter = gluon.Parameter(f"p{i}_weight", shape=onp.shape(value), dtype=dtype)
            parameter.initialize(ctx=[mx.cpu(device) for device in range(devices)])
            parameter.set_data(frontend().array(value, dtype=dtype))
            self.parameters.append(parameter)
        self.trainer = gluon.Trainer(self.parameters, optimizer, dict(settings))

    def train(self):
        """The parameters after three more steps."""
        for _ in range(3):
            with autograd.record():
                losses = [(x * x).sum() for each in self.parameters for x in each.list_data()]
            autograd.backward(losses)
            self.trainer.step(4)
        return [x.list_data()[0].asnumpy().tolist() for x in self.parameters]


def resumed(name, values, path):
    """The parameters after a run has gone on from a file, which alone gives it its settings."""
    optimizer, _, options = runs()[name]
    run = Run(
        optimizer, {"lr_scheduler": Decay()} if name == "Decay" else {}, **options, values=values
    )
    run.trainer.load_states(path)
    return run.train()


def updated(states=None):
    """A kvstore's value after two updates, and its states without the optimizer, from a file."""
    updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.1, momentum=0.9))
    if states is not None:
        updater.set_states(states)
    value = mx.nd.array([1, 2])
    for _ in range(2):
        updater("key", mx.nd.array([0.5, -1]), value)
    return value.asnumpy().tolist(), updater


def graph():
    """A Symbol with a layer's states and several outputs; in 1.9 also with a subgraph."""
    sym = mx.sym
    data = sym.var("data", shape=(1, 2, 4, 4), lr_mult=2)
    x = sym.Convolution(data, kernel=(3, 3), num_filter=2, name="conv")
    x = sym.split(sym.BatchNorm(x, name="norm"), num_outputs=2, name="halves")[1] * 2
    if dialect() == "2.0":
        return (x.as_np_ndarray() + 1).sum(axis=1)
    return sym.contrib.foreach(lambda row, state: (row + state, state), x, sym.var("state"))[0]
