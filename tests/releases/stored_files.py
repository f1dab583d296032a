"""Writes a file of each of gluonish's own formats, with the results that it must give for ever.

Run it once for a release, with that release's source first on the path:

    PYTHONPATH=RELEASE/src python -m tests.releases.stored_files
"""

import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as onp

import gluonish as mx
from gluonish import autograd, checkpoint, gluon, nd, np
from gluonish.gluon import nn, rnn
from gluonish.gluon.contrib.estimator import CheckpointHandler, Estimator

FOLDER = Path(__file__).parents[1] / "fixtures" / "releases"
TABLE = onp.array([[0, 1.5, 0], [0, 0, 0], [2, 0, 3]], "float32")
DTYPES = ("bool", "uint8", "int64", "float16", "bfloat16", "float32", "float64")


class Scale(gluon.HybridBlock):
    """A user's own block. The stored pickles name it, so it must stay here."""

    def __init__(self):
        super().__init__()
        self.scale = gluon.Parameter("scale", shape=(3,))
        self.shift = gluon.Constant(np.arange(3))

    def forward(self, x):
        return x * self.scale.data() + self.shift.data()


def chain(*blocks, kind=nn.HybridSequential):
    net = kind()
    net.add(*blocks)
    return net


def tied():
    first = nn.Dense(3, in_units=3)
    return chain(first, nn.Dense(3, in_units=3).share_parameters(first.collect_params()))


BLOCKS = {  # how to make it, and the shape of its input
    "own": (Scale, (2, 3)),
    "tied": (tied, (2, 3)),
    "hybridized": (lambda: chain(nn.Dense(3, "tanh"), nn.Dropout(0.5), nn.Dense(2)), (2, 3)),
    "norms": (lambda: chain(nn.BatchNorm(), nn.LayerNorm(), nn.GroupNorm(), nn.PReLU()), (2, 2, 3)),
    "pictures": (
        lambda: chain(nn.Conv2D(2, 2), nn.Activation("relu"), nn.MaxPool2D(), nn.Flatten()),
        (1, 1, 3, 3),
    ),
    "plain": (lambda: chain(nn.Embedding(4, 2), nn.Lambda("tanh"), kind=nn.Sequential), (3,)),
    "lstm": (lambda: rnn.LSTM(2), (2, 1, 3)),
}


def sample(shape):
    return np.array(onp.linspace(0, 3, onp.prod(shape), dtype="float32").reshape(shape))


def arrays():
    """Each stored array holds ``TABLE``, in its own class and dtype."""
    dense = {dtype: np.array(TABLE).astype(dtype) for dtype in DTYPES}
    classic = nd.array(TABLE, ctx=mx.cpu(1))
    return dense | {kind: classic.tostype(kind) for kind in ("default", "csr", "row_sparse")}


def learner():
    net = chain(nn.Dense(3, "tanh", in_units=3), nn.Dropout(0.3), nn.Dense(2, in_units=3))
    net.initialize()
    options = {
        "learning_rate": 0.1,
        "lr_scheduler": mx.lr_scheduler.FactorScheduler(1, 0.9, base_lr=0.1),
    }
    return net, gluon.Trainer(net.collect_params(), "adam", options)


def weights(net):
    return onp.concatenate([p.data().asnumpy().ravel() for p in net.collect_params().values()])


def step(net, trainer, dropout=False, samples=2):
    with autograd.record(train_mode=dropout):
        loss = net(sample((2, 3))) ** 2
    loss.backward()
    trainer.step(samples)
    return weights(net)


def update(updater):
    weight = nd.array(TABLE)
    updater(0, nd.array(TABLE + 1), weight)
    return weight.asnumpy()


def fit(folder, epochs):
    """Trains to the end of epoch ``epochs``, going on from the checkpoint in ``folder``, if any."""
    net, trainer = learner()
    data = gluon.data.ArrayDataset(sample((4, 3)).asnumpy(), onp.array([0, 1, 1, 0], "int32"))
    estimator = Estimator(net, gluon.loss.SoftmaxCrossEntropyLoss(), trainer=trainer)
    handler = CheckpointHandler(str(folder), resume_from_checkpoint=True)
    estimator.fit(
        gluon.data.DataLoader(data, 2, shuffle=True), epochs=epochs, event_handlers=handler
    )
    return onp.concatenate([weights(net), *estimator.history.values()])


def wide_learner(store=None):
    net = chain(nn.Dense(64, "tanh", in_units=3), nn.Dense(16, in_units=64))
    if store:
        net.shard(store, parameters=True)
    net.initialize()
    return net, gluon.Trainer(net.collect_params(), "adam")


def write_shards(folder):
    """Run by two workers. Both have the same samples, so a step of four is one worker's of two."""
    net, trainer = wide_learner(store := mx.kv.create("dist_sync"))
    step(net, trainer, samples=4)
    checkpoint.save(folder / "sharded.ckpt", net, trainer)
    result = step(net, trainer, samples=4)
    if store.rank == 0:
        onp.save(folder / "sharded.npy", result)


def write(folder):
    """Writes the files, and returns what this release computes from each."""
    mx.random.seed(1)
    results = {}

    def store(name, value):
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))

    store("arrays", arrays())
    for name, (make, shape) in BLOCKS.items():
        net = make()
        net.initialize(mx.init.Normal(1))
        if name == "hybridized":
            net.hybridize()
        results[name] = net(sample(shape)).asnumpy()
        store(name, net)
        net.save_parameters(folder / f"{name}.params")

    waiting = nn.Dense(2, weight_initializer="ones")
    waiting.initialize()
    store("deferred", waiting)
    parameter = gluon.Parameter("table", "add", TABLE.shape, lr_mult=0.5, wd_mult=0)
    parameter.initialize(mx.init.Constant(np.array(TABLE)))
    store("parameter", parameter)

    net, trainer = learner()
    step(net, trainer)
    store("trainer", (net, trainer))
    net.save_parameters(folder / "trainer.params")
    trainer.save_states(folder / "trainer.states")
    results["trainer"] = step(net, trainer)
    checkpoint.save(folder / "run.ckpt", net, trainer, extra={"epoch": 7})
    results["checkpoint"] = step(net, trainer, dropout=True)

    updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.3, momentum=0.5))
    update(updater)
    (folder / "updater.states").write_bytes(updater.get_states(dump_optimizer=True))
    results["updater"] = update(updater)

    fit(folder / "estimator", epochs=1)
    with tempfile.TemporaryDirectory() as copy:
        results["estimator"] = fit(
            shutil.copytree(folder / "estimator", copy, dirs_exist_ok=True), 2
        )
    return results


def unwritten(name):
    target = FOLDER / name
    if target.exists():
        sys.exit(f"{target} exists, and a release's files are never written again")
    return target


if __name__ == "__main__" and sys.argv[1:]:
    write_shards(Path(sys.argv[1]))
elif __name__ == "__main__":
    from tests.releases import stored_files  # so that pickles name this module, and not __main__
    from tests.releases.pickled_classes import launch

    target = unwritten(f"{mx.__version__}.zip")
    with tempfile.TemporaryDirectory() as temporary:
        onp.savez(Path(temporary, "results.npz"), **stored_files.write(Path(temporary)))
        launch(stored_files.__name__, temporary, workers=2)
        shutil.make_archive(str(target.with_suffix("")), "zip", temporary)
    print(f"wrote {target} with {Path(mx.__file__).parent}")
