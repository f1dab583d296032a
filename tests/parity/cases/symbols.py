"""Symbols, their executors, SymbolBlock and Module."""

import contextlib
import io

import mxnet as mx
import numpy as onp
from mxnet import gluon, nd, sym

from tests.parity.kit import Cases, integers, normal

cases = Cases(frontend="nd", dialects=("1.9",), hybrid=False)


def script(name, *inputs, **options):
    """A case whose generated names start afresh."""

    def add(function):
        def run(hybridize, *arrays):
            with mx.name.NameManager():
                return function(*arrays)

        cases.script(name, run, *inputs, **options)

    return add


def network():
    y = sym.Convolution(sym.var("data"), kernel=(3, 3), num_filter=2, name="conv")
    y = sym.BatchNorm(y, fix_gamma=False, name="norm", momentum=0.5)
    y = sym.Pooling(sym.relu(y) + y, kernel=(2, 2), stride=(2, 2), pool_type="avg")
    y = sym.FullyConnected(y, num_hidden=3, name="dense", lr_mult=2)
    return sym.SoftmaxOutput(y, name="softmax")


def values(names, shapes):
    random = onp.random.RandomState(0)
    return {
        k: nd.array(random.uniform(0.1, 1, shape)) for k, shape in zip(names, shapes, strict=True)
    }


def parameters(symbol, **inputs):
    arguments, _, states = symbol.infer_shape(**inputs)
    given = values(symbol.list_arguments(), arguments)
    given = {k: x - 0.5 for k, x in given.items() if k not in inputs and "label" not in k}
    return given, values(symbol.list_auxiliary_states(), states)


def described(symbol):
    lists = symbol.list_arguments(), symbol.list_auxiliary_states(), symbol.list_outputs()
    return repr((symbol, symbol.name, *lists))


def in_order(attributes):
    return repr({name: sorted(found.items()) for name, found in sorted(attributes.items())})


@script("structure")
def _():
    x, y, net = sym.var("x"), sym.var("y"), network()
    parts = sym.split(x, 3)
    symbols = [
        *(x + y, x - 1, 1 - x, x * y, 2 / x, x % y, x**2, 2**x, -x, abs(x), x == y, x > 1),
        *(sym.maximum(x, y), sym.minimum(1, x), sym.hypot(x, y), sym.pow(x, y)),
        *(net, net.get_internals(), net.get_internals()["norm_output"], net.get_children()),
        *(parts, parts[1], parts[1:], sym.Group([x + y, y]), x[0], x.astype("int32").sum(axis=0)),
        (x + y)(x=sym.var("z") * 2, name="composed"),
        *(sym.zeros(2), sym.arange(3), sym.eye(2), sym.full(2, 1), sym.split_v2(x, (1, 3))),
        *(sym.random.uniform(shape=2), sym.random.normal(x, y), sym.random.multinomial(x, 1, True)),
        sym.contrib.foreach(lambda row, s: (row + s[0] + y, [row]), x, [sym.var("s")])[0],
        sym.contrib.cond(x, lambda: y + 1, lambda: y),
    ]
    return [*map(described, symbols), x.get_children(), len(parts), sym.maximum(1, 2)]


@script("attributes")
def _():
    with mx.AttrScope(ctx_group="a", __mine__="1"), mx.AttrScope(__mine__="2"):
        x = sym.var("x", shape=(0, 2), dtype="float16", init=mx.init.One(), attr={"a": "b"})
        y = sym.LeakyReLU(x, act_type="prelu", attr={"__b__": "c"})
    with mx.name.Prefix("in_"):
        z = sym.FullyConnected(y, num_hidden=2, wd_mult=0.5)
    return in_order(z.attr_dict()), in_order(network().attr_dict()), x.attr("a"), z.attr("none")


@script("inference")
def _():
    x, y, net = sym.var("x"), sym.var("y"), network()
    dense = sym.FullyConnected(x, num_hidden=2)
    state = sym.FullyConnected(sym.zeros((0, 4)), num_hidden=3)
    found = [
        net.infer_shape(data=(5, 1, 6, 6)),
        net.infer_shape_partial(data=(0, 1, 6, 6)),
        dense.infer_shape_partial(),
        (x + y).infer_shape(x=(2, 0), y=(0, 3)),
        (x + state).infer_shape(x=(7, 3)),
        (x + sym.arange(0, infer_range=True)).infer_shape(x=(4,)),
        sym.FullyConnected(x, sym.sign(y), num_hidden=2).infer_shape(x=(1, 3)),
        sym.dot(x, y).infer_shape_partial(x=(2, 3)),
        (sym.var("z", shape=(2, 3)) * y).infer_shape(),
        net.infer_type(data="float64"),
        sym.BatchNorm(x).infer_type(x="float16"),
        sym.Embedding(x, input_dim=2, output_dim=3).infer_type(x="int32"),
        sym.cast(x, "float16").infer_type_partial(),
    ]
    return [repr(x) for x in found]


def feeding(symbol, shape):
    """``symbol``, read by an operator that knows its shape."""
    return sym.elemwise_add(symbol, sym.var("result", shape=shape))


@script("inference/backward")
def _():
    x, y, z = map(sym.var, "xyz")
    window = {"kernel": (3, 3), "num_filter": 4}
    questions = [
        (sym.FullyConnected(x, y, num_hidden=2), (4, 2), {"x": (0, 5)}),
        (sym.Convolution(x, **window, pad=(1, 0)), (5, 4, 8, 8), {"x": (0, 3, 0, 0)}),
        (sym.Convolution(x, **window, stride=(2, 2)), (5, 4, 3, 3), {"x": (0, 3, 8, 8)}),
        (sym.concat(x, y), (2, 15), {"x": (0, 10), "y": (0, 5)}),
        (sym.split(x, 2)[1], (2, 3), {"x": (0, 6)}),
        (sym.transpose(x, (1, 2, 0)), (2, 3, 4), {}),
        (sym.expand_dims(x, 1), (2, 1, 3), {}),
        (sym.reshape(x, (3, 4)), (3, 4), {"x": (0, 2)}),
        (sym.softmin(sym.shuffle(sym.random.normal_like(x))), (2, 3), {}),
        (sym.linalg.potri(sym.linalg.potrf(x)), (3, 3), {}),
        (sym.linalg.trsm(x, sym.linalg.trmm(x, y)), (3, 2), {"x": (3, 3)}),
        (sym.linalg.gemm(x, y, z), (2, 4), {"x": (2, 3), "y": (3, 4)}),
    ]
    return [repr(feeding(net, shape).infer_shape(**given)) for net, shape, given in questions]


@script("inference/partial")
def _():
    x, y = sym.var("x"), sym.var("y")
    rows, _ = sym.contrib.foreach(lambda row, s: (row + s, row + s), x, y)
    questions = [
        (sym.Embedding(x, input_dim=3, output_dim=4), (0, 2)),
        (sym.RNN(x, state_size=2, num_layers=1, mode="lstm"), (4, 0, 3)),
        (sym.Pooling(x, kernel=(2, 2)), (0, 2, 4, 4)),
        (sym.slice_axis(sym.sum(x, axis=1), 1, 0, 1), (0, 2, 3)),
        (sym.SequenceMask(x, y, True), (4, 2, 3)),
        (rows, (4, 2, 3)),
    ]
    return [repr(net.infer_shape_partial(x=shape)) for net, shape in questions]


@script("sizes that are left to the readers", normal(2, 3))
def _(data):
    x = sym.var("x")
    nets = [
        *(x + sym.zeros((0, 0)), x + sym.ones(()), x * sym.full((2, 0), 3)),
        *(x + sym.random.uniform(1, 1), x + sym.random.uniform(2, 2, shape=(0, 3))),
        x.reshape(-1) + sym.arange(1, step=2, repeat=3, infer_range=True),
        sym.concat(x, sym.ones((0, 1))),
    ]
    return [net.eval(x=data) for net in nets]


@script("first values of inputs")
def _():
    x = sym.var("x")
    nets = [
        sym.BatchNorm(x, moving_mean=sym.var("a"), moving_var=sym.var("b", init="zeros")),
        sym.LeakyReLU(x, sym.var("slope"), act_type="prelu"),
        sym.UpSampling(x, scale=2, sample_type="bilinear", num_filter=1, num_args=2, name="up"),
        sym.IdentityAttachKLSparseReg(x),
    ]
    return [in_order(net.attr_dict()) for net in nets]


@script("the order of inputs and outputs")
def _():
    x, y, z = map(sym.var, "xyz")
    loops = sym.contrib
    nets = [
        loops.foreach(lambda row, s: (sym.FullyConnected(row, num_hidden=2) * z + y, s), x, [])[0],
        loops.while_loop(lambda a: a < z, lambda a: ([], [a * y + sym.var("w")]), [x], 3)[1][0],
        loops.cond(x < z, lambda: y * sym.var("w") + z, lambda: sym.var("v") - x),
        sym.Concat(num_args=2),
        sym.LeakyReLU(x, act_type="rrelu"),
    ]
    return [*map(described, nets)]


@script("back ends", normal(2, 1, 6, 6))
def _(data):
    net = network().get_internals()["dense_output"]
    arguments, states = parameters(net, data=data.shape)
    optimized = net.optimize_for("MKLDNN", {"data": data, **arguments}, states)
    return [
        (
            sorted(x.list_inputs()),
            x.bind(mx.cpu(), {"data": data, **arguments}, aux_states=states).forward(),
        )
        for x in (optimized, net.get_backend_symbol("MKLDNN"))
    ]


@script("executor", normal(4, 1, 6, 6), integers(0, 3, 4, dtype="float32"))
def _(data, label):
    net = network()
    executor = net.simple_bind(mx.cpu(), {"data": "write", "dense_weight": "add"}, data=data.shape)
    executor.copy_params_from(*parameters(net, data=data.shape))
    output = executor.outputs[0]
    for _ in range(2):
        executor.forward(True, data=data, softmax_label=label)
        executor.backward()
    grads = {name: x for name, x in executor.grad_dict.items() if x is not None}
    output = output.copy()  # in MXNet, executors of other shapes share its memory
    smaller = executor.reshape(data=(2, 1, 6, 6), softmax_label=(2,))
    return (
        output,
        grads,
        executor.aux_dict,
        smaller.forward(data=data[:2]),
        list(executor.output_dict),
    )


@script("bind", normal(2, 3), normal(2, 3))
def _(a, b):
    x, y = sym.var("x"), sym.var("y")
    both, grads = sym.Group([x * y, sym.BlockGrad(x) + 1]), [nd.ones((2, 3)), nd.ones((2, 3))]
    executor = both.bind(mx.cpu(), [a, b], grads)
    executor.forward()
    executor.backward([b, a])
    return executor.outputs, grads, both.eval(x=a, y=b), nd.CachedOp(x - y)(a, b)


@script("control flow", normal(4, 2, 3), normal(2, 3))
def _(data, first):
    x, s = sym.var("x"), sym.var("s")
    scale = s * 0.5

    def step(row, states):
        state = sym.tanh(
            sym.FullyConnected(row, num_hidden=3, name="cell") + states[0] * scale + states[1]
        )
        return state, [state, row]

    rows, states = sym.contrib.foreach(step, x, [s, s + 1])
    doubled = sym.contrib.while_loop(
        lambda n, y: n < 2, lambda n, y: ([y + y], [n + 1, y * scale]), [sym.zeros(1), s], 2
    )
    chosen = sym.contrib.cond(s.sum() > 0, lambda: scale + s, lambda: s * 3)
    others = nd.CachedOp(sym.Group([doubled[0][0], doubled[1][1], chosen]))(first)
    net = sym.Group([rows, *states])
    executor = net.simple_bind(mx.cpu(), x=data.shape, s=first.shape)
    executor.copy_params_from(values(["cell_weight", "cell_bias"], [(3, 3), (3,)]))
    outputs = executor.forward(True, x=data, s=first)
    executor.backward([nd.ones_like(y) for y in outputs])
    return outputs, others, dict(sorted(executor.grad_dict.items()))


@script("summary")
def _():
    with contextlib.redirect_stdout(io.StringIO()) as text:
        features = network().get_internals()["pooling0_output"]
        net = sym.FullyConnected(features.flatten(), num_hidden=3)
        mx.viz.print_summary(net, {"data": (2, 1, 8, 8)}, 70)
    return text.getvalue()


@script("symbol block", normal(4, 1, 6, 6))
def _(data):
    cut = network().get_internals()
    block = gluon.SymbolBlock(
        [cut["dense_output"], cut["norm_output"]], sym.var("data", dtype="float32")
    )
    block.initialize(mx.init.Constant(0.25))
    trainer = gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 0.1})
    for _ in range(2):
        with mx.autograd.record():
            outputs = block(data)
            loss = (outputs[0] ** 2).mean() + outputs[1].max()
        loss.backward()
        trainer.step(1)
    learnt = {k: p.data() for k, p in block.collect_params().items() if "moving" not in k}
    return repr(block), list(block._reg_params), outputs, learnt, described(block(sym.var("x"))[0])


def fitted(data, label, context):
    batches, net, seen = mx.io.NDArrayIter(data, label, 4), network(), []
    module = mx.mod.Module(net, context=context, fixed_param_names=["norm_beta"])
    arguments, states = parameters(net, data=(4, 1, 6, 6))
    module.fit(
        batches,
        batches,
        ["acc", "ce"],
        optimizer_params={"learning_rate": 0.1, "momentum": 0.9, "wd": 0.1},
        arg_params=arguments,
        aux_params=states,
        batch_end_callback=lambda p: seen.append((p.epoch, p.nbatch, p.eval_metric.get()[1])),
        num_epoch=2,
    )
    shapes = repr((module.data_shapes, module.label_shapes, module.output_shapes))
    return seen, module.get_params(), module.predict(batches), module.score(batches, "ce"), shapes


SAMPLES = normal(10, 1, 6, 6), integers(0, 3, 10, dtype="float32")
script("module/fit", *SAMPLES, tolerance=1e-4)(lambda *data: fitted(*data, mx.cpu()))
script("module/two devices", *SAMPLES, tolerance=1e-4)(
    lambda *data: fitted(*data, [mx.cpu(0), mx.cpu(1)])
)


@script("module/steps", normal(4, 3), normal(4, 2))
def _(data, seed):
    net = sym.BatchNorm(sym.FullyConnected(sym.var("x"), num_hidden=2, name="dense"), name="norm")
    module = mx.mod.Module(net, ["x"], None)
    module.bind([("x", (8, 3))], inputs_need_grad=True)
    weight = {"dense_weight": data[:2], "other": data}
    module.init_params(mx.init.Constant(2), weight, allow_missing=True)
    first = {name: x.copy() for part in module.get_params() for name, x in part.items()}
    module.init_optimizer(optimizer=mx.optimizer.Adam(0.1, rescale_grad=1 / 8))
    module.forward(mx.io.DataBatch([data]))
    module.backward([seed])
    module.update()
    return (
        first,
        module.get_outputs(),
        module.get_input_grads(),
        module.get_params()[0]["dense_weight"],
    )


TWO = [mx.cpu(0), mx.cpu(1)]


@script("module/row-sparse gradients", normal(6, 2), normal(6, 2))
def _(table, weight):
    looked_up = sym.Embedding(sym.var("ids"), sym.var("a_weight"), 6, 2, sparse_grad=True)
    product = sym.dot(sym.var("x", stype="csr"), sym.var("b_weight", shape=(6, 2)))
    net = sym.MakeLoss(sym.square(looked_up + product))
    module = mx.mod.Module(net, ["ids", "x"], None)
    module.bind([("ids", (2,)), ("x", (2, 6))])
    module.init_params(arg_params={"a_weight": table, "b_weight": weight})
    module.init_optimizer(optimizer="adam", optimizer_params={"learning_rate": 0.1})
    for ids in nd.array([0, 3]), nd.array([3, 4]), nd.array([1, 1]):
        module.forward_backward(mx.io.DataBatch([ids, nd.one_hot(ids + 1, 6).tostype("csr")]))
        module.update()
    gradients = net.simple_bind(mx.cpu(), ids=(2,), x=(2, 6)).grad_dict
    return module.get_params()[0], gradients["a_weight"].stype, gradients["b_weight"].stype


@script("module/steps before samples", normal(3, 4), normal(2), normal(3, 4))
def _(data, table, seed):
    with mx.AttrScope(__layout__="TN"):
        net = sym.broadcast_mul(sym.cumsum(sym.var("data"), axis=0), sym.sum(sym.var("table")))
    module = mx.mod.Module(net, ["data", "table"], None, context=TWO)
    described = [
        mx.io.DataDesc("data", (3, 4), layout="TN"),
        mx.io.DataDesc("table", (2,), layout="C"),
    ]
    module.bind(described, inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([data, table]))
    module.backward([seed])
    return module.get_outputs(), module.get_input_grads()[0]


@script("module/metric over folded steps", normal(3, 4, 2), integers(0, 2, 3, 4, dtype="float32"))
def _(data, label):
    rows, labels = sym.var("data").reshape((-1, 2)), sym.var("softmax_label").reshape((-1,))
    module = mx.mod.Module(sym.SoftmaxOutput(rows, labels, name="softmax"), context=TWO)
    module.bind(
        [mx.io.DataDesc("data", data.shape, layout="TNC")],
        [mx.io.DataDesc("softmax_label", label.shape, layout="TN")],
    )
    module.init_params()
    module.forward(mx.io.DataBatch([data], [label]))
    metric = mx.metric.CrossEntropy()
    module.update_metric(metric, [label])
    return metric.get()[1]


def accumulated(data, context, grad_req):
    x = sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=True, name="dense")
    unreached = sym.BlockGrad(sym.sum(sym.var("idle_weight", shape=(2,))))
    module = mx.mod.Module(
        sym.MakeLoss(sym.broadcast_add(x, unreached)), ["data"], None, context=context
    )
    module.bind([("data", data.shape)], grad_req=grad_req, inputs_need_grad=True)
    module.init_params(mx.init.One())
    module.init_optimizer(optimizer_params={"learning_rate": 0.5, "wd": 0.1})
    seen = []
    for passes in (2, 1, 0):
        for _ in range(passes):
            module.forward_backward(mx.io.DataBatch([data]))
        module.update()
        seen.append({name: x.copy() for name, x in module.get_params()[0].items()})
    for copies in module._exec_group.grad_arrays:
        for grad in copies:
            grad[:] = 0
    module.update()
    return seen, module.get_params()[0], module.get_input_grads()


script("module/written", normal(4, 3))(lambda data: accumulated(data, mx.cpu(), "write"))
script("module/accumulated", normal(4, 3))(lambda data: accumulated(data, TWO, "add"))


@script("smaller executors share memory", normal(3, 2), normal(2, 2))
def _(data, other):
    net, buffer = sym.square(sym.var("data")), {}
    whole = net.simple_bind(mx.cpu(), data=(3, 2), shared_buffer=buffer)
    whole.arg_dict["data"][:] = data
    pooled = net.simple_bind(mx.cpu(), data=(1, 2), shared_buffer=buffer)
    smaller = whole.reshape(data=(2, 2))
    seen = [x.forward()[0].copy() for x in (pooled, smaller)]
    smaller.forward(True, data=other)
    smaller.backward(nd.ones((2, 2)))
    return seen, whole.arg_dict, whole.grad_dict, buffer["data"]


class Scaled(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], nd.array(in_data[0].asnumpy()) * in_data[1])

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0] * in_data[1])
        self.assign(in_grad[1], req[1], (out_grad[0] * in_data[0]).sum(axis=0))


@mx.operator.register("scaled_by_column")
class ScaledProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["data", "weight"]

    def infer_shape(self, shapes):
        return [shapes[0], [shapes[0][1]]], [shapes[0]], []

    def create_operator(self, ctx, shapes, dtypes):
        return Scaled()


class Scaling(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.w = self.params.get("w", shape=(0,), allow_deferred_init=True)

    def hybrid_forward(self, F, x, w):
        return F.Custom(data=x, weight=w, op_type="scaled_by_column") + 1


@script("custom operator", normal(2, 3))
def _(data):
    net = sym.Custom(data=sym.var("x"), op_type="scaled_by_column")
    executor = net.simple_bind(mx.cpu(), x=data.shape)
    executor.forward(True, x=data, custom0_weight=data[0])
    executor.backward(data)
    block = Scaling()
    block.initialize(mx.init.Constant(2))
    block.hybridize()
    return described(net), executor.outputs, executor.grad_arrays, block(data)


class Counting(mx.operator.CustomOp):
    passes = 0

    def forward(self, is_train, req, in_data, out_data, aux):
        self.passes += 1
        self.assign(out_data[0], req[0], in_data[0] * self.passes)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0] * self.passes)


@mx.operator.register("counting")
class CountingProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Counting()


@script("a bound custom operator keeps its state", normal(4))
def _(data):
    net = sym.Custom(sym.var("data"), op_type="counting")
    executor = net.simple_bind(mx.cpu(), data=(4,))
    seen = [executor.forward(is_train, data=data)[0].copy() for is_train in (True, True, False)]
    executor.backward(data)
    module = mx.mod.Module(net, label_names=None, context=TWO)
    module.bind([("data", (4,))])
    module.init_params()
    for size in (4, 4, 2, 2):
        module.forward(mx.io.DataBatch([data[:size]]))
        seen.append(module.get_outputs()[0].copy())
    return seen, executor.grad_arrays


@script("module/inputs in another order, and a weight named like a label", normal(1, 2))
def _(data):
    net = sym.FullyConnected(
        sym.var("a") - sym.var("b"), sym.var("to_label"), num_hidden=1, no_bias=True
    )
    module = mx.mod.Module(net, ["a", "b"], None)
    module.bind([("b", (1, 2)), ("a", (1, 2))], inputs_need_grad=True)
    module.set_params({"to_label": data}, {})
    module.forward(mx.io.DataBatch([data, data * 3]))
    module.backward([nd.ones((1, 1))])
    return module.get_outputs(), module.get_input_grads(), module.get_params()[0]
