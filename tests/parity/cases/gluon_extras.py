"""A block's model files, operator hooks and back ends, and the private names that libraries use."""

import json
import os
import tempfile
from pathlib import Path

import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon import nn, rnn

from tests.parity.kit import BOTH, Cases, normal, set_parameters

cases = Cases(hybrid=False)


def script(name, function, *inputs, dialects=BOTH):
    """A case for each dialect, with its own kind of arrays, and generated names from 0."""

    def afresh(hybridize, *arrays):
        with mx.name.NameManager(), tempfile.TemporaryDirectory() as folder:
            before = Path.cwd()
            os.chdir(folder)
            try:
                return function(*arrays)
            finally:
                os.chdir(before)

    for dialect in dialects:
        frontend = "nd" if dialect == "1.9" else "np"
        cases.script(f"{name}/{dialect}", afresh, *inputs, dialects=(dialect,), frontend=frontend)


def network(activation="relu"):
    net = nn.HybridSequential()
    net.add(
        nn.Dense(3, activation, in_units=4), nn.BatchNorm(in_channels=3), nn.Dense(2, in_units=3)
    )
    return net


def ready(net, hybridize=True):
    net.initialize()
    set_parameters(net)
    if hybridize:
        net.hybridize()
    return net


def gradients(net, x):
    with autograd.record():
        y = net(x)
        loss = (y * y).sum()
    loss.backward()
    return [y, net[0].weight.grad()]


def raised(function):
    kinds = (KeyError, FileNotFoundError, ValueError, mx.MXNetError)
    try:
        function()
    except kinds as error:
        return next(kind.__name__ for kind in kinds if isinstance(error, kind))
    return "nothing"


def saved(net, x):
    y = net(x)
    net.save("MyModel")  # 2.0 puts the parameters under this prefix, whatever it is given
    return y


def outline(entry):
    kept = ("orig_name", "children", "hybridized", "in_format", "out_format")
    inner = {key: outline(x) for key, x in entry.items() if key[-1].isdigit()}
    return {**{key: entry[key] for key in kept if key in entry}, **inner}


def model_file(x):
    saved(ready(network()), x)
    return json.dumps(outline(json.loads(Path("MyModel-model.json").read_text())), sort_keys=True)


def loading_restores_the_graph(x):
    before, net = saved(ready(network()), x), network("tanh")
    net.load("MyModel")
    results = [before, net(x), net(x[:1]), *gradients(net, x)]
    net.export("again")
    # 2.0 gives NDArrays after a load.
    return [[y.asnumpy() for y in results], list(net.collect_params())]


def loading_a_plain_block(x):
    first, second = nn.Sequential(), nn.Sequential()
    first.add(network(), network())
    second.add(network(), network())
    ready(first, hybridize=False)[0].hybridize()
    first.save("MyModel")
    second.load("MyModel")
    return [second[1](x), second[0](x), list(second.collect_params())]


def loading_errors(x):
    saved(ready(network()), x)
    return [raised(lambda: nn.Dense(3).load("MyModel")), raised(lambda: network().load("absent"))]


script("save/structure", model_file, normal(5, 4))
script("load/graph", loading_restores_the_graph, normal(5, 4))
script("load/plain", loading_a_plain_block, normal(5, 4))
script("load/errors", loading_errors, normal(5, 4), dialects=["1.9"])


def optimized(x):
    net = ready(network(), hybridize=False)
    net.optimize_for(x, backend="static_shape")
    net.export("net")
    return [net._active, net(x), sorted(os.listdir())]


script("optimize_for", optimized, normal(5, 4))
script(
    "optimize_for/no backend",
    lambda x: raised(lambda: ready(network()).optimize_for(x)),
    normal(5, 4),
)


def inferred_types(x):
    layer = nn.Dense(2, dtype=None)
    layer.infer_type(x.astype("float64"))
    return [parameter.dtype.__name__ for parameter in layer.collect_params().values()]


def clashing_types(x):
    net = ready(network())
    return [
        raised(lambda: net.infer_type(x)),
        raised(lambda: ready(network()).infer_type(x.astype("float64"))),
    ]


script("infer_type", inferred_types, normal(5, 4), dialects=["1.9"])
script("infer_type/clash", clashing_types, normal(5, 4))


def hooked(x, monitor_all, trains=False, hybridize=True):
    net, seen = ready(network(), hybridize), []

    def hook(name, operator, array):
        if isinstance(name, bytes):
            seen.append(f"{name.decode()} {operator.decode()}")
        else:  # 2.0 numbers its nodes through the whole process
            seen.append(f"{name.rpartition('_')[2]} {operator} {array.shape}")

    net.register_op_hook(hook, monitor_all)
    result = gradients(net, x) if trains else net(x)
    mx.nd.waitall()
    return [result, seen]


script("op hook/outputs", lambda x: hooked(x, False), normal(5, 4))
script("op hook/inputs", lambda x: hooked(x, True), normal(5, 4))
script("op hook/training", lambda x: hooked(x, False, trains=True), normal(5, 4))
script("op hook/not hybridized", lambda x: hooked(x, True, hybridize=False), normal(5, 4))


def cached_graph(x):
    net = ready(network())
    before = [len(net._cached_graph), net._cached_op is None]
    net(x)
    inputs, symbol = net._cached_graph
    names = symbol.list_inputs() if mx.__version__ < "2" else []
    after = [[v.name for v in inputs], len(symbol.list_inputs()), names, net._cached_op is None]
    net._clear_cached_op()
    return [before, after, len(net._cached_graph), len(net._get_graph(x)[1].list_outputs())]


def block_scope():
    scopes, layer = gluon.block._BlockScope, nn.Dense(1)
    made = [scopes.create(None, None, "cell")]
    with layer._scope:
        made += [scopes.create(None, None, "cell"), scopes.create("mine_", None, "cell")]
        is_open = scopes._current.value._block is layer
    names = [[prefix, parameters.prefix] for prefix, parameters in made]
    return [names, is_open, scopes._current.value is None, dict(layer._scope._counter)]


script("_cached_graph", cached_graph, normal(5, 4))
script("_BlockScope", block_scope, dialects=["1.9"])


def trainer_after_a_step(x, devices=1, kind=gluon.Trainer, **options):
    layer, contexts = nn.Dense(2, in_units=4), [mx.cpu(i) for i in range(devices)]
    layer.initialize(mx.init.Constant(0.5), contexts)
    trainer = kind(layer.collect_params(), "sgd", {"momentum": 0.9}, **options)
    with autograd.record():
        losses = [layer(x.copyto(context)) for context in contexts]
    autograd.backward(losses)
    was_fresh = layer.weight.list_data()[0]._fresh_grad
    trainer.step(5)
    return trainer, layer, was_fresh


def trainer_views(x, devices, **options):
    trainer, _, was_fresh = trainer_after_a_step(x, devices, **options)
    flags = [trainer._kv_initialized, trainer._kvstore is None, trainer._update_on_kvstore]
    flags += [trainer._distributed, trainer._contains_sparse_grad, was_fresh]
    counts = [len(trainer._params_to_init), len(trainer._check_contexts())]
    updater = trainer._kvstore._updater if trainer._update_on_kvstore else trainer._updaters[0]
    pulled = mx.nd.zeros((2, 4))
    if trainer._update_on_kvstore:
        trainer._kvstore.pull(1, pulled)
    indices = sorted(trainer._param2idx.values())
    return [repr(flags), counts, updater.states[1], pulled, indices, repr(trainer._kvstore_params)]


class Doubling(gluon.Trainer):
    """Sums with another worker's equal gradients, in the way that Horovod's Trainer hooks in."""

    def _allreduce_grads(self):
        for parameter in self._params:
            parameter.grad()[:] *= 2


def by_halves(x):
    class Copied(gluon.Trainer):
        def step(self, batch_size, ignore_stale_grad=False):
            self._check_and_rescale_grad(self._scale / batch_size / 4)
            if not self._kv_initialized:
                self._init_kvstore()
            if self._params_to_init:
                self._init_params()
            self._allreduce_grads()
            self._update(ignore_stale_grad)

    runs = [(1, Doubling, None), (1, Copied, None), (2, Copied, True), (2, Copied, False)]
    layers = [trainer_after_a_step(x, n, kind, update_on_kvstore=on)[1] for n, kind, on in runs]
    return [layer.weight.list_data()[-1].asnumpy() for layer in layers]


script("trainer/one device", lambda x: trainer_views(x, 1), normal(5, 4))
script("trainer/two devices", lambda x: trainer_views(x, 2), normal(5, 4))
script("trainer/own updates", lambda x: trainer_views(x, 2, update_on_kvstore=False), normal(5, 4))
script("trainer/replaced halves", by_halves, normal(5, 4))


def another_optimizer(x):
    trainer, layer, _ = trainer_after_a_step(x)
    trainer._init_optimizer("adam", {"learning_rate": 0.25})
    with autograd.record():
        y = layer(x)
    y.backward()
    trainer.step(5)
    return [trainer.learning_rate, layer.weight.data()]


def deduplicated():
    net, layer = nn.HybridSequential(), nn.Dense(2, in_units=2)
    layer.initialize()
    net.add(layer, layer)
    net.save_parameters("net.params", deduplicate=True)
    return sorted(mx.nd.load("net.params") if mx.__version__ < "2" else mx.npx.load("net.params"))


script("trainer/another optimizer", another_optimizer, normal(5, 4))
script("deduplicate", deduplicated)


def containers(x):
    class Nested(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return x + 1, (x + 2, x + 3)

    kinds, net = [], Nested()
    for active in (False, True):
        net.hybridize(active)
        result = net(x)
        kinds.append([type(result).__name__, type(result[1]).__name__])
    return kinds


script("hybridized results", containers, normal(2), dialects=["1.9"])


def unfused(x):
    results = []
    for layer in (
        rnn.LSTM(3, 2, dropout=0.1, bidirectional=True, input_size=4),
        rnn.GRU(3, 2),
        rnn.RNN(3, activation="tanh", dropout=0.2, input_size=4),
    ):
        layer.initialize()
        layer(x)
        set_parameters(layer)
        stack = layer._unfuse()
        outputs, _ = stack.unroll(len(x), x, layout="TNC", merge_outputs=True)
        names = [cell.prefix for cell in stack._children.values()], list(stack.collect_params())
        results.append([repr(stack), *names, layer._gates, outputs, layer(x)])
    return results


script("_unfuse", unfused, normal(5, 2, 4), dialects=["1.9"])
