"""One case for each call that means different things in 1.9 and 2.0, asked of both.

The kit's runs set the ``set_np`` flags, and gluonish departs from MXNet in three rows;
``tests/gluon/test_gluon1.py`` has those.
"""

import os
import struct
import tempfile

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, nd, np, npx
from mxnet.gluon import loss as L, nn, rnn

from tests.parity.kit import BOTH, Cases, as_array

cases = Cases(dialects=BOTH, frontend="nd", hybrid=False)


def is_legacy():
    return mx.__version__.startswith("1")


def row(function):
    def afresh(hybridize):
        with mx.name.NameManager():
            return function()

    cases.script(function.__name__.replace("_", " "), afresh)
    return function


def native(values):
    """An array of the class that the version's layers take."""
    return as_array(onp.array(values, "float32"), "nd" if is_legacy() else "np")


def stepped(name, weight=(1.0, -2.0), **options):
    """A weight after three updates, and the optimizer's state."""
    update = mx.optimizer.get_updater(mx.optimizer.create(name, **options))
    weight = nd.array(weight)
    for scale in (1, -0.5, 1e-4):
        update(0, nd.array([3.0, 0.01]) * scale, weight)
    return weight, update.states[0]


@row
def class_of_arrays():
    parameter = gluon.Parameter("w", shape=(2,), init="ones")
    parameter.initialize()
    (batch,) = gluon.data.DataLoader(gluon.data.SimpleDataset(list(onp.arange(2))), 2)
    return parameter.data(), parameter.data()[0], batch


@row
def np_dtypes():
    npx.set_np()
    whole = np.array([7], "int32")
    return np.array(onp.arange(2.0)), np.full(2, 1), whole * 2.7, np.sqrt(whole)


@row
def multinomial():
    sure = nd.array([[0.0, 1.0, 0.0]])
    return (
        nd.random.multinomial(sure) if is_legacy() else nd.random.multinomial(nd.array([4]), sure)
    )


@row
def attach_grad_on_an_intermediate():
    x = native([1, 2])
    x.attach_grad()
    with autograd.record():
        y = x * 2
        y.attach_grad()
        z = y * y + x
    z.backward()
    return x.grad


def tied():
    net = nn.Sequential()
    net.add(nn.Dense(1, in_units=1), nn.BatchNorm(in_channels=1))
    if is_legacy():
        net.add(nn.Dense(1, params=net[0].params))
    else:
        net.add(nn.Dense(1).share_parameters(net[0].params))
    return net


@row
def keys_of_parameters():
    net = tied()
    return [f"{isinstance(x, dict)} {list(x)}" for x in (net.collect_params(), net[0].params)]


@row
def indices_and_patterns():
    net = tied()
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    order = [parameter.name for parameter in trainer._params]
    return str(order), [str(list(net.collect_params(x))) for x in ("dense", "0", ".*gamma")]


@row
def name_of_a_parameter():
    return gluon.Parameter("w").name, nn.Dense(1).weight.name, nn.Dense(1).weight.name


@row
def unknown_size():
    return str(nn.Dense(2).weight.shape)


@row
def constant():
    found = gluon.Constant("c", [1, 2]) if is_legacy() else gluon.Constant([1, 2])
    found.initialize()
    return found.name, repr(found), found.data()


@row
def printing():
    layer = nn.Dense(2)
    return repr(layer), repr(layer.weight)


@row
def second_argument_of_hybridize():
    layer = nn.Dense(1, weight_initializer="ones")
    layer.initialize()
    layer.hybridize(True, "MKLDNN" if is_legacy() else False, static_shape=False)
    return layer(native([[2]]))


@row
def parameters_of_fused_layers_and_group_norm():
    layers = rnn.GRU(2, input_size=3), nn.GroupNorm(2)
    for layer in layers:
        layer.initialize()
        layer(native(onp.ones((2, 4, 3))))
    return [f"{name} {x.shape}" for layer in layers for name, x in layer.collect_params().items()]


@row
def losses():
    a, b = native([[0.2, 0.8], [0.6, 0.4]]), native([[0.5, 0.5], [0.1, 0.9]])
    pairs = [loss()(a, b) for loss in (L.KLDivLoss, L.SDMLLoss, L.PoissonNLLLoss)]
    return pairs, L.CosineEmbeddingLoss()(a, b, native([1, -1]))


@row
def pooling_of_metrics():
    metrics, values = mx.metric if is_legacy() else gluon.metric, []
    for name in ("MAE", "MSE", "RMSE", "PearsonCorrelation", "F1", "MCC"):
        metric = getattr(metrics, name)()
        for labels, scores in ([0, 1], [0.2, 0.9]), ([0, 1, 1, 0], [0.7, 0.8, 0.4, 0.1]):
            columns = [[1 - score, score] for score in scores] if name in ("F1", "MCC") else scores
            metric.update([native(labels)], [native(columns)])
        values.append(float(metric.get()[1]))
    return values


@row
def default_learning_rates():
    rates = [mx.optimizer.create(x).lr for x in ("sgd", "nag", "lars", "sgld", "dcasgd", "ftml")]
    return rates, stepped("adadelta", learning_rate=0.5)[0]


@row
def default_momentum_and_laziness():
    return mx.optimizer.NAG().momentum, mx.optimizer.SGD().lazy_update


@row
def order_of_decay_and_clipping():
    options = {"wd": 0.5, "clip_gradient": 0.2, "learning_rate": 0.1}
    return [stepped(name, **options)[0] for name in ("adam", "adamax", "nadam", "rmsprop", "ftml")]


@row
def epsilon_decay_and_states():
    plain = [stepped(x, wd=0.1, learning_rate=0.1) for x in ("adagrad", "adadelta", "rmsprop")]
    return plain, stepped("rmsprop", centered=True), stepped("nag", momentum=0.5, wd=0.1)


@row
def rate_of_a_scheduler():
    def base_rate(name):
        scheduler = mx.lr_scheduler.FactorScheduler(5, base_lr=0.7)
        mx.optimizer.create(name, lr_scheduler=scheduler)
        return scheduler.base_lr

    return [base_rate(name) for name in ("sgd", "adam")]


@row
def decay_by_name():
    return stepped("sgd", learning_rate=0.1, wd=0.5, param_idx2name={0: "fc_bias"})[0]


@row
def arguments_of_update():
    weight, optimizer = nd.ones(1), mx.optimizer.SGD(learning_rate=0.5)
    arguments = 0, weight, nd.ones(1), None
    optimizer.update(*(arguments if is_legacy() else ([x] for x in arguments)))
    return weight


def start_of_file(write, length):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "saved")
        write(path)
        with open(path, "rb") as file:
            return file.read(length)


@row
def records_of_nd_save():
    start = start_of_file(lambda path: nd.save(path, [nd.ones(1)]), 28)
    return hex(*struct.unpack("<24xI", start))


@row
def format_of_npx_save():
    npx.set_np()
    return start_of_file(lambda path: npx.save(path, np.ones(1)), 6).hex()


@row
def result_of_clip_global_norm():
    return type(gluon.utils.clip_global_norm([native([3, 4])], 1.0)).__name__


@row
def positional_orders():
    npx.set_np()
    x = np.array([[1, 2], [3, 5]])
    fourth, third = (True, "avg") if is_legacy() else ("wrap", (2,))
    picked = npx.pick(x, np.array([0, 3]), 0, fourth)
    return np.std(x, 0, None, None, 1), picked, npx.pooling(x.reshape(1, 1, 4), (2,), third)


class Annealed(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.factor, self.offsets = 1.0, [0.0]

    def forward(self, x):
        return x * self.factor + self.offsets[0]


def after_changes(block, net):
    """What ``net`` gives for each size, dtype and mode, as the attributes of ``block`` change."""

    def results():
        found = [net(native([1] * size)) for size in (2, 3)]
        with autograd.record():
            return [*found, net(native([1, 1]).astype("float64"))]

    net.hybridize()
    seen = [net(native([1, 1]))]
    block.factor, block.offsets[0] = 2.0, 5.0
    seen += results()
    net.cast("float32")
    return [*seen, net(native([1, 1]))]


@row
def python_state_in_forward():
    inner, stack = Annealed(), nn.HybridSequential()
    stack.add(inner)
    return after_changes(*[Annealed()] * 2), after_changes(inner, stack)


class AroundHybridForward(Annealed):
    def forward(self, x):
        return gluon.HybridBlock.forward(self, x) * self.factor

    def hybrid_forward(self, F, x):
        return x + self.offsets[0]


cases.script(
    "python state around hybrid_forward",
    lambda hybridize: after_changes(*[AroundHybridForward()] * 2),
    dialects=("1.9",),
)


@row
def cast_keeps_the_gradient():
    layer = nn.Dense(1, in_units=1)
    layer.initialize()
    with autograd.record():
        y = layer(native([[1], [2]]))
    y.backward()
    layer.cast("float64")
    return layer.weight.grad().asnumpy()
