"""The trainers of Symbols other than a plain ``Module.fit``, and what programs reach inside them."""

import sys
import tempfile
import warnings

import mxnet as mx
import numpy as onp
from mxnet import nd, sym

from tests.parity.kit import Cases, integers, normal

cases = Cases(frontend="nd", dialects=("1.9",), hybrid=False, tolerance=1e-4)
TWO = [mx.cpu(0), mx.cpu(1)]
MOMENTUM = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.1}
SAMPLES = normal(10, 3), normal(10)
SHAPES = [("data", (5, 3))], [("softmax_label", (5,))]


def script(name, *inputs):
    def add(function):
        def run(hybridize, *arrays):
            with mx.name.NameManager():
                return function(*arrays)

        cases.script(name, run, *inputs)

    return add


class Waves(mx.init.Initializer):
    def _init_weight(self, name, array):
        values = onp.sin(onp.arange(onp.prod(array.shape)) + len(name)).reshape(array.shape)
        array[:] = nd.array(values / 2).tostype(array.stype)


def dense(x, units, name):
    return sym.FullyConnected(x, num_hidden=units, name=name)


def network():
    hidden = sym.tanh(
        sym.BatchNorm(dense(sym.var("data"), 4, "hidden"), fix_gamma=False, name="norm")
    )
    return sym.SoftmaxOutput(dense(hidden, 2, "scores"), name="softmax")


def iterator(data, label, size=5):
    return mx.io.NDArrayIter(data, label > 0, size)


def copied(module):
    return [{name: part[name].copy() for name in sorted(part)} for part in module.get_params()]


def fitted(module, batches, **options):
    module.fit(batches, initializer=Waves(), optimizer_params=MOMENTUM, num_epoch=2, **options)
    return copied(module), module.score(batches, "mse" if "eval_metric" in options else "ce")


def prepared(module, shapes=SHAPES, kvstore="local", **options):
    module.bind(*shapes, **options)
    module.init_params(Waves())
    module.init_optimizer(kvstore, optimizer_params=MOMENTUM)
    return module


STORES = {"by name": lambda: "device", "given": lambda: mx.kv.create(), "none": lambda: None}
for name, store in STORES.items():

    @script(f"uneven loads/store {name}", *SAMPLES)
    def _(data, label, store=store):
        module = mx.mod.Module(network(), context=TWO, work_load_list=[2, 3])
        results = fitted(module, iterator(data, label), kvstore=store())
        kept = module._update_on_kvstore, module._updater is None, module._optimizer.idx2name
        return results, str(module._exec_group.slices), kept


@script("a list of batches", *SAMPLES)
def _(data, label):
    module, metric = mx.mod.Module(network(), context=TWO), mx.metric.CrossEntropy()
    prepared(module, ([("data", (10, 3))], [("softmax_label", (10,))]))
    shares = list(iterator(data, label))
    module.forward_backward(shares)
    module.update()
    module.update_metric(metric, [x.label for x in shares], pre_sliced=True)
    return module.get_outputs(), metric.get(), copied(module)


@script("the executor group", *SAMPLES)
def _(data, label):
    module = mx.mod.Module(network(), context=TWO, fixed_param_names=["scores_bias"])
    prepared(module, inputs_need_grad=True, grad_req={"hidden_bias": "null"})
    module.forward_backward(next(iterator(data, label)))
    group = module._exec_group
    names = """arg_names param_names aux_names batch_size grad_req param_arrays grad_arrays aux_arrays
        data_arrays label_arrays input_grad_arrays data_layouts output_layouts"""
    seen = [getattr(group, name) for name in names.split()]
    return seen, [x.grad_dict for x in group.execs], group.get_outputs(False), module.output_shapes


@script("a loop on the helpers of model", *SAMPLES)
def _(data, label):
    module = prepared(mx.mod.Module(network(), context=TWO))
    group, arguments = module._exec_group, module.get_params()[0]
    store, updates_there = mx.model._create_kvstore("local", 2, arguments)
    mx.model._initialize_kvstore(store, group.param_arrays, arguments, group.param_names, False)
    updater = mx.optimizer.get_updater(mx.optimizer.SGD(**MOMENTUM))
    for batch in iterator(data, label):
        group.forward(batch)
        group.backward()
        arrays = group.param_arrays, group.grad_arrays
        mx.model._update_params(*arrays, updater, 2, store, group.param_names)
    module._sync_params_from_devices()
    return updates_there, module._arg_params["hidden_weight"], sorted(updater.states)


@script("shared and rebound", *SAMPLES)
def _(data, label):
    first, second = prepared(mx.mod.Module(network())), mx.mod.Module(network())
    second.bind([("data", (2, 3))], [("softmax_label", (2,))], shared_module=first)
    for module, size in (first, 5), (second, 2), (first, 5):
        module.forward_backward(next(iterator(data, label, size)))
        module.update()
    before = copied(first)[0]  # MXNet's running statistics differ from run to run here
    first.bind([("data", (1, 3))], for_training=False, force_rebind=True)
    return before, second._optimizer is first._optimizer, copied(first)[0]


def unrolled(length):
    state = sym.var("carried", shape=(0, 3))
    weight, bias = sym.var("step_weight"), sym.var("step_bias")
    for x in sym.split(sym.Embedding(sym.var("data"), input_dim=5, output_dim=3), length, axis=1):
        state = sym.tanh(sym.FullyConnected(state + sym.flatten(x), weight, bias, num_hidden=3))
    output = sym.SoftmaxOutput(dense(state, 5, "scores"), name="softmax")
    return sym.Group([output, sym.BlockGrad(state)]), ["data"], ["softmax_label"]


def sentences(words, length):
    shapes = {"provide_data": [("data", (4, length))], "provide_label": [("softmax_label", (4,))]}
    return mx.io.DataBatch([words[:, :length]], [words[:, length]], bucket_key=length, **shapes)


def bucketed(words, context, grad_req):
    module = mx.mod.BucketingModule(unrolled, 3, context=context, state_names=["carried"])
    first, seen = sentences(words, 3), []
    shapes = first.provide_data, first.provide_label
    prepared(module, shapes, grad_req=grad_req).set_states(value=0.5)
    for length in (2, 3, 1, 2):
        module.prepare(sentences(words, length))
        seen.append((module._curr_bucket_key, list(module._buckets)))
        module.forward_backward(sentences(words, length))
        module.update()
        seen.append(([x.copy() for x in module.get_outputs()], repr(module.data_shapes)))
        module.set_states(module.get_outputs(merge_multi_context=False)[1:])
    with tempfile.TemporaryDirectory() as folder:
        module.save_checkpoint(f"{folder}/run", 1)
        loaded = mx.mod.BucketingModule.load(
            f"{folder}/run", 1, unrolled, 3, state_names=["carried"]
        )
        keys = nd.load(f"{folder}/run.buckets")
    loaded.bind(*shapes, for_training=False)
    loaded.set_states(value=0)
    loaded.forward(first)
    return seen, copied(module), module.get_states(False), keys, loaded.get_outputs()


WORDS = integers(0, 5, 4, 4)
script("buckets", WORDS)(lambda x: bucketed(x.astype("float32"), mx.cpu(), "write"))
script("buckets/two devices, summed", WORDS)(lambda x: bucketed(x.astype("float32"), TWO, "add"))


def chain(last):
    first = mx.mod.Module(sym.tanh(dense(sym.var("data"), 2, "hidden")), label_names=None)
    return mx.mod.SequentialModule().add(first).add(last, take_labels=True, auto_wiring=True)


@script("a chain", *SAMPLES)
def _(data, label):
    net = sym.SoftmaxOutput(dense(sym.var("x"), 2, "scores"), name="softmax")
    module = chain(mx.mod.Module(net, ["x"], context=TWO))
    return fitted(module, iterator(data, label)), module.data_names, module.output_shapes


@script("a chain with a loss in Python", *SAMPLES)
def _(data, label):
    loss = mx.mod.PythonLossModule(grad_func=lambda x, y: (x - y.reshape(-1, 1)).asnumpy())
    module = chain(loss)
    return fitted(module, iterator(data, label), eval_metric="mse"), module.output_shapes


@script("a subclass that wraps a module", *SAMPLES)
def _(data, label):
    class Wrapper(mx.mod.BaseModule):
        def __init__(self):
            super().__init__()
            self.inner = mx.mod.Module(network())
            for name in ("forward", "backward", "update", "get_params", "update_metric"):
                setattr(self, name, getattr(self.inner, name))

        def bind(self, data_shapes, label_shapes=None, for_training=True, force_rebind=False):
            self.inner.bind(data_shapes, label_shapes)
            self.binded = True

        def init_params(self, **options):
            self.inner.init_params(**options)
            self.params_initialized = True

        def init_optimizer(self, **options):
            self.inner.init_optimizer(**options)

    return fitted(Wrapper(), iterator(data, label))


def feed_forward(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return mx.model.FeedForward(*arguments, initializer=Waves(), **MOMENTUM, **options)


for name, options in {"whole": {"ctx": TWO}, "short epochs": {"epoch_size": 2}}.items():

    @script(f"FeedForward/{name}", *SAMPLES)
    def _(data, label, options=options):
        model, seen = feed_forward(network(), num_epoch=3, numpy_batch_size=4, **options), []

        def note(p):
            seen.append((p.epoch, p.nbatch, p.eval_metric.get()[1]))

        batches, callbacks = iterator(data, label, 4), {"batch_end_callback": note}
        model.fit(batches, None, iterator(data, label, 4), "ce", **callbacks)
        scores = model.score(batches, ["acc", "ce"], 2, **callbacks)
        return seen, scores, model.predict(data.asnumpy(), return_data=True), model.predict(batches)


@script("FeedForward/arrays", *SAMPLES)
def _(data, label):
    model = feed_forward(network(), num_epoch=2)  # in one batch, so that shuffling changes nothing
    model.fit(data.asnumpy(), (label > 0).asnumpy())
    return model.arg_params["scores_weight"], model.aux_params["norm_moving_mean"]


@script("executor manager", *SAMPLES)
def _(data, label):
    net, batches, metric = network(), iterator(data, label), mx.metric.Accuracy()
    arguments, states = copied(prepared(mx.mod.Module(net)))
    names = net.list_arguments(), net.list_arguments()[1:-1], net.list_auxiliary_states()
    manager = mx.executor_manager.DataParallelExecutorManager(net, TWO, batches, *names)
    manager.set_params(arguments, states)
    manager.load_data_batch(batch := next(batches))
    manager.forward(is_train=True)
    manager.backward()
    manager.update_metric(metric, batch.label)
    manager.copy_to(arguments, states)
    return manager.grad_arrays, states, metric.get()


@script("SVRG", *SAMPLES)
def _(data, label):
    from mxnet.contrib.svrg_optimization.svrg_module import SVRGModule

    net = sym.LinearRegressionOutput(dense(sym.var("data"), 1, "line"), name="softmax")
    module = SVRGModule(net, update_freq=2)
    module.fit(
        mx.io.NDArrayIter(data, label, 4),
        eval_metric="mse",
        initializer=Waves(),
        optimizer_params=MOMENTUM,
        num_epoch=2,  # MXNet adds the earlier mean to the next sum
    )
    return copied(module), module._param_dict


@script("what a beam search calls", normal(2, 5, 4))
def _(x):
    unlimited = nd.unravel_index(nd.array([3, 17], dtype="int32"), shape=(sys.maxsize, 5))
    return unlimited, nd.slice_like(x, x[:, :2, :3], axes=(0, 0, -1))


def own_weights(key):
    return dense(sym.var("data"), 1, f"layer{key}"), ["data"], None


MISTAKES = {
    "shapes before bind": lambda: mx.mod.Module(network()).data_shapes,
    "too few loads": lambda: mx.mod.Module(network(), context=TWO, work_load_list=[1]),
    "too few samples": lambda: mx.mod.Module(network(), context=TWO).bind([("data", (1, 3))]),
    "a store that is a number": lambda: prepared(mx.mod.Module(network()), kvstore=3),
    "no default bucket": lambda: mx.mod.BucketingModule(unrolled),
    "a bucket with a weight of its own": lambda: prepared(
        mx.mod.BucketingModule(own_weights, 1), SHAPES[:1]
    ).switch_bucket(2, SHAPES[0]),
    "an unknown option of a chain": lambda: mx.mod.SequentialModule().add(None, labels=True),
    "one name twice in a chain": lambda: prepared(chain(mx.mod.Module(network()))),
    "a loss without a gradient": lambda: prepared(mx.mod.PythonLossModule()).backward(),
    "a step that a subclass lacks": lambda: mx.mod.BaseModule().data_names,
    "an unknown name among some": lambda: prepared(mx.mod.Module(network())).set_params(
        {"score_bias": nd.ones(2)}, {}, allow_missing=True
    ),
    "an array for a shape": lambda: mx.mod.Module(network()).bind([("data", nd.array([5, 3]))]),
    "an array without labels": lambda: feed_forward(network(), num_epoch=1).fit(onp.ones((2, 3))),
}
for name, mistake in MISTAKES.items():
    cases.error(name, mistake)


def few_rows(ids):
    return nd.one_hot(ids, 8).tostype("csr")


def wide():
    weight = sym.var("wide_weight", shape=(8, 2), stype="row_sparse")
    return sym.broadcast_add(
        sym.sparse.dot(sym.var("x", stype="csr"), weight), sym.var("b_bias", shape=(2,))
    )


def embedded(name, ids):
    weight = sym.var(f"{name}_weight", stype="row_sparse")
    return sym.sparse.Embedding(ids, weight, 8, 2, sparse_grad=True)


def factorized():
    pair = embedded("wide", sym.argmax(sym.var("x"), axis=1)) * embedded("deep", sym.var("ids"))
    return sym.LinearRegressionOutput(sym.sum(pair, axis=1), name="softmax")


SPARSE = {
    "linear": lambda: sym.SoftmaxOutput(wide(), name="softmax"),
    "wide and deep": lambda: sym.SoftmaxOutput(
        wide() + dense(embedded("deep", sym.var("ids")), 2, "top"), name="softmax"
    ),
    "factorization": factorized,
}


def sparsely_trained(net, kvstore, context, optimizer):
    names = [name for name in ("x", "ids") if name in net.list_arguments()]
    tables = [name for name in ("wide_weight", "deep_weight") if name in net.list_arguments()]
    module, seen = mx.mod.Module(net, names, context=context), []
    module.bind([("x", (4, 8)), ("ids", (4,))][: len(names)], [("softmax_label", (4,))])
    module.init_params(Waves())
    module.init_optimizer(kvstore, optimizer, {"learning_rate": 0.1, "wd": 0.1})
    for ids in nd.array([[0, 3, 3, 5], [1, 3, 6, 6], [7, 0, 1, 2]]):
        batch = mx.io.DataBatch([few_rows(ids), ids][: len(names)], [ids > 2])
        if module._update_on_kvstore:
            module.prepare(batch, lambda _, ids=ids: dict.fromkeys(tables, ids))
        module.forward_backward(batch)
        module.update()
        seen.append(module.get_outputs()[0].copy())
    with tempfile.TemporaryDirectory() as folder:
        module.save_checkpoint(f"{folder}/run", 1, save_optimizer_states=True)
        saved = mx.model.load_params(f"{folder}/run", 1)[0]
    return seen, dict(sorted(saved.items())), [x[0].stype for x in module._exec_group.grad_arrays]


for name, net in SPARSE.items():
    script(f"sparse/{name}")(lambda net=net: sparsely_trained(net(), "local", mx.cpu(), "adam"))
    script(f"sparse/{name}, in a store")(
        lambda net=net: sparsely_trained(net(), mx.kv.create(), TWO, "ftrl")
    )


@script("groups on devices", *SAMPLES)
def _(data, label):
    with mx.AttrScope(ctx_group="low"):
        hidden = sym.tanh(dense(sym.var("data"), 4, "hidden"))
    with mx.AttrScope(ctx_group="high"):
        net = sym.SoftmaxOutput(dense(hidden, 2, "scores"), name="softmax")
    module = mx.mod.Module(net, context=TWO, group2ctxs={"low": mx.cpu(2), "high": TWO})
    results = fitted(module, iterator(data, label))
    return results, [str(x.context) for copies in module._exec_group.param_arrays for x in copies]


@script("a monitor", *SAMPLES)
def _(data, label):
    monitor, seen = mx.mon.Monitor(2, pattern="scores_(output|weight)$", sort=True), []
    monitor.toc_print = lambda: seen.extend((n, name, float(x)) for n, name, x in monitor.toc())
    fitted(mx.mod.Module(network()), iterator(data, label), monitor=monitor)
    return seen


@script("a monitor/changing sizes", *SAMPLES)
def _(data, label):
    module, seen = prepared(mx.mod.Module(network())), []
    module.install_monitor(monitor := mx.mon.Monitor(2, pattern="scores_(output|weight)$"))
    for size in (5, 4, 3, 2, 5):
        monitor.tic()
        module.forward_backward(next(iterator(data, label, size)))
        module.update()
        seen.append([(n, name, float(x)) for n, name, x in monitor.toc()])
    return seen, len(monitor.exes)


@script("a parameter that is named like a label", normal(5, 3))
def _(data):
    loss = sym.MakeLoss(sym.square(sym.var("data") * sym.var("soft_label")))
    module, batch = mx.mod.Module(loss, label_names=None), mx.io.DataBatch([data])
    module.bind(SHAPES[0])
    module.set_params({"soft_label": data + 1}, {})
    module.init_optimizer()
    module.forward_backward(batch)
    module.update()
    with tempfile.TemporaryDirectory() as folder:
        module.save_checkpoint(f"{folder}/run", 0)
        loaded = mx.mod.Module.load(f"{folder}/run", 0, label_names=None)
    loaded.bind(SHAPES[0], for_training=False)
    return copied(module), loaded.predict(data)


@script("a subclass that makes its own group", *SAMPLES)
def _(data, label):
    class Rebound(mx.mod.Module):
        def bind(self, data_shapes, label_shapes=None, for_training=True, force_rebind=False):
            self._data_shapes, self._label_shapes = data_shapes, label_shapes
            shapes, names = (data_shapes, label_shapes), self._param_names
            self._exec_group = group = mx.mod.executor_group.DataParallelExecutorGroup(
                self._symbol, self._context, self._work_load_list, *shapes, names, True, False
            )
            self._arg_params, self._aux_params = (
                {name: nd.zeros(x[0].shape) for name, x in zip(*pair, strict=True)}
                for pair in ((names, group.param_arrays), (self._aux_names, group.aux_arrays))
            )
            self.binded = self.for_training = True

    return fitted(Rebound(network(), context=TWO), iterator(data, label))


@script("arrays that are replaced between updates", *SAMPLES)
def _(data, label):
    module = prepared(mx.mod.Module(network()))
    states, grads = module._updater.states, module._exec_group.grad_arrays
    for step in range(4):
        module.forward_backward(next(iterator(data, label)))
        if step == 1:
            states[0] = states[0] * 5
        if step == 3:
            grads[0][0] = grads[0][0] * 3
        module.update()
    return copied(module)[0]


@script("what callbacks find in locals", *SAMPLES)
def _(data, label):
    def of_module(p):
        seen.append([p.locals[name] for name in ("num_epoch", "optimizer", "begin_epoch")])
        seen.append((p.locals["data_batch"].pad, sorted(p.locals["arg_params"] or ())))

    def of_model(p):
        manager = p.locals["executor_manager"]
        seen.append((manager.param_names, manager.grad_arrays[-1][0].copy()))
        seen.append((manager.curr_execgrp.train_execs[0].outputs[0].copy(), p.locals["aux_names"]))

    seen = []
    fitted(mx.mod.Module(network()), iterator(data, label, 4), batch_end_callback=of_module)
    feed_forward(network(), num_epoch=1).fit(iterator(data, label), batch_end_callback=of_model)
    return seen


@script("FeedForward/a label of any name", *SAMPLES)
def _(data, label):
    net = sym.LinearRegressionOutput(dense(sym.var("data"), 1, "line"), sym.var("price"))
    model, batches = feed_forward(net, num_epoch=1), mx.io.NDArrayIter(data, {"price": label}, 5)
    model.fit(batches, eval_metric="mse")
    predicted = model.predict(batches)
    model._init_predictor([("data", (2, 3))])
    return predicted, model._pred_exec.forward(data=data[:2])
