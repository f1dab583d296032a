"""How to make an instance of each public class, and how to use it, with public names alone.

A key is a public path, with a variant after a slash. Where ``make`` gives a tuple, its first
member is the instance. Recorded pickles name what is defined here, so none of it may be renamed,
and a row must keep its meaning: add another instead.
"""

import collections
import contextlib
import copy
import functools
import logging
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as onp
import optax
from PIL import Image

import gluonish as mx
from gluonish import autograd, gluon, nd, np, recordio
from gluonish.contrib import quantization, text
from gluonish.gluon import data, nn, rnn
from gluonish.gluon.contrib import estimator
from gluonish.gluon.data.vision import transforms
from gluonish.gluon.model_zoo import vision
from scripts.api_snapshot import _resolve as public
from tests.releases.stored_files import TABLE, Scale, chain, weights


class Case(NamedTuple):
    make: Callable
    use: Callable


CASES = {}


def needs_workers(key):
    """Whether the case runs in a job of two workers."""
    return "/workers" in key


def add(prefix, use, table):
    """Keys are names below ``prefix``; values are arguments, or a function of the class."""
    for names, how in table.items():
        for name in names.split():
            key = f"{prefix}.{name}".lstrip(".")
            assert key not in CASES, key
            CASES[key] = Case(functools.partial(_build, key.partition("/")[0], how), use)


def _build(path, how):
    return how(public(path)) if callable(how) else public(path)(*copy.deepcopy(how))


def array(values, dtype="float32", device=None):
    kind = nd if mx.get_dialect() == "1.9" else np
    return kind.array(onp.asarray(values), dtype=dtype, ctx=device)


def ramp(*shape):
    return onp.linspace(0.1, 0.9, onp.prod(shape), dtype="float32").reshape(shape)


def sample(*shape):
    return array(ramp(*shape))


def picture():
    return (ramp(4, 4, 3) * 255).astype("uint8")


def write_files():
    """Writes into the working folder the files that the cases read."""
    Path("pictures/cat").mkdir(parents=True)
    Image.fromarray(picture()).save("pictures/cat/a.png")
    for name, label in (("plain", 1), ("boxes", [2, 5, 0, 0.1, 0.1, 0.8, 0.9])):
        with recordio.MXIndexedRecordIO(f"{name}.idx", f"{name}.rec", "w") as file:
            for key in range(4):
                header = recordio.IRHeader(0, label, key, 0)
                file.write_idx(key, recordio.pack_img(header, picture() // (key + 1), 9, ".png"))
    Path("t10k-images-idx3-ubyte").write_bytes(struct.pack(">4i", 2051, 4, 2, 2) + bytes(range(16)))
    Path("t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 4) + bytes(range(4)))
    Path("test_batch.bin").write_bytes(bytes([3]) * (1 + 3072))
    Path("test.bin").write_bytes(bytes([4]) * (2 + 3072))
    Path("table.csv").write_text("1,2\n3,4\n5,6\n")
    Path("table.svm").write_text("1 0:2\n0 1:3\n1 0:4 1:5\n")
    Path("wiki.train.tokens").write_text("a b a\nb c\n")
    for path in map(Path, ("glove/glove.840B.300d.txt", "fasttext/wiki.simple.vec")):
        path.parent.mkdir()
        path.write_text("a 1 2\nb 3 4\n")


# What users write


class Legacy(gluon.HybridBlock):
    def __init__(self, **options):
        super().__init__(**options)
        with self.name_scope():
            self.dense = nn.Dense(3)
            self.scale = self.params.get("scale", shape=(1, 3))
            self.shift = self.params.get_constant("shift", [[1, 2, 3]])

    def hybrid_forward(self, F, x, scale, shift):
        return self.dense(x) * scale + shift


class Twice(autograd.Function):
    def forward(self, x):
        self.save_for_backward(x)
        return x * 2

    def backward(self, dy):
        return dy * 2


class Descent(mx.optimizer.Optimizer):
    def create_state(self, index, weight):
        return weight * 0

    def update(self, indices, weights, grads, states):
        columns = ([x] if not isinstance(x, list) else x for x in (weights, grads, states))
        for weight, grad, state in zip(*columns, strict=True):
            state[:] = state + grad
            weight[:] = weight - self.learning_rate * state


class Summing(mx.kv.KVStoreBase):
    type, rank, num_workers = "summing", 0, 1

    @staticmethod
    def is_capable(capability):
        return False

    def broadcast(self, key, value, out, priority=0):
        for target in out:
            value.copyto(target)

    def pushpull(self, key, value, out=None, priority=0):
        self.broadcast(key, sum(x.as_in_context(mx.cpu()) for x in value), out or value)


def start_count(parameters):
    return onp.float32(0)


def scale_by_count(gradients, count, parameters=None):
    return jax.tree.map(lambda x: -x / (count + 9), gradients), count + 1


def double(x):
    return x * 2


def is_large(x):
    return x > 1


def distance(label, prediction):
    return abs(label - prediction).sum()


def triple_output(block, inputs, output):
    output *= 3


def ignore_inputs(block, inputs):
    pass


# Values, errors and scopes


def fields(*names):
    return lambda x: [getattr(x, name) for name in names]


def settings(x):
    """The public attributes that hold plain values."""
    plain = (bool, int, float, str)
    return {k: v for k, v in sorted(vars(x).items()) if k[0] != "_" and isinstance(v, plain)}


def raised(function, *arguments):
    def make(kind):
        try:
            function(*arguments)
        except kind as error:
            return error
        raise AssertionError(f"{function} raised nothing")

    return make


def builtin_bases(kind):
    return sorted(x.__name__ for x in kind.__mro__ if x.__module__ == "builtins")


def attached(x):
    x.attach_grad()
    return x


def within(scope):
    with scope:
        variable = mx.sym.relu(mx.sym.var("x"))
    return variable.list_attr() if isinstance(scope, mx.AttrScope) else variable.name


def graph():
    hidden = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="dense")
    return mx.sym.tanh(hidden, name="tanh")


def graph_arguments():
    shapes = {"data": (2, 3), "dense_weight": (2, 3), "dense_bias": (2,)}
    return {name: nd.array(ramp(*shape)) for name, shape in shapes.items()}


def execute(executor):
    outputs = [x.copy() for x in executor.forward(is_train=True)]
    executor.backward(nd.ones((2, 2)))
    return outputs, executor.grad_arrays


def bound(kind):
    gradients = {name: x * 0 for name, x in graph_arguments().items()}
    return graph().bind(mx.cpu(), graph_arguments(), gradients, "add")


def rows_iterator():
    return mx.io.NDArrayIter(ramp(4, 3), onp.array([0, 1, 1, 0]), 2)


def module(kind, **options):
    return kind(mx.sym.SoftmaxOutput(graph(), name="softmax"), **options)


def prepared(module):
    module.bind([("data", (2, 3))], [("softmax_label", (2,))])
    module.init_params()
    module.init_optimizer(optimizer="adam")
    return module


def fit_module(module):
    if not module.binded:
        prepared(module)
    module.forward_backward(next(rows_iterator()))
    module.update()
    return module.get_params()


def call_back(callback):
    metric = mx.metric.MAE()
    metric.update([sample(2)], [sample(2) * 2])
    for batch in range(3):
        callback(mx.model.BatchEndParam(0, batch, metric, None))
    return metric.num_inst, getattr(callback, "total", None)


add("", lambda x: (x, str(x.dtype), str(x.device)), {
    "numpy.ndarray": lambda _: np.array(TABLE, dtype="float16"),
    "numpy.ndarray/view": lambda _: np.array(TABLE)[1:],
    "numpy.ndarray/with_gradient": lambda _: attached(np.array(TABLE)),
    "ndarray.NDArray": lambda _: nd.array(TABLE, mx.cpu(1), "int32"),
    "ndarray.sparse.CSRNDArray": lambda _: nd.array(TABLE).tostype("csr"),
    "ndarray.sparse.RowSparseNDArray": lambda _: nd.array(TABLE).tostype("row_sparse"),
})  # fmt: skip
add("ndarray.sparse", lambda x: type(x).__name__, {"BaseSparseNDArray": ()})
add("", fields("device_type", "device_id"), {"Context": ("cpu", 1), "Device": ("gpu", 2)})
add("", lambda error: (str(error), builtin_bases(type(error))), {
    "MXNetError": lambda kind: kind("no.", expected=1, got=2, fix="yes"),
    """error.InternalError gluon.DeferredInitializationError numpy.linalg.LinAlgError
    ndarray.sparse.NotSupportedForSparseNDArray ndarray.sparse.StorageFallbackWarning
    engine.RecompilationWarning""": ("no.",),
})  # fmt: skip
add("", lambda error: builtin_bases(type(error)), {  # a later release may word these better
    "MXNetError/value": raised(data.BatchSampler, [], 1, "neither"),
    "MXNetError/type": raised(lambda: nn.Dense(2, prefix=3)),
    "MXNetError/index": raised(lambda: sample(2)[5]),
    "MXNetError/assertion": raised(lambda: recordio.MXRecordIO("plain.rec", "r").write(b"")),
    "MXNetError/unsupported": raised(lambda: np.add(np.ones(1), 1, order="F")),
    "MXNetError/file": raised(data.vision.ImageFolderDataset, "absent"),
    "MXNetError/key": raised(lambda: recordio.MXIndexedRecordIO("plain.idx", "plain.rec", "r").read_idx(9)),
    "MXNetError/in_a_block": raised(lambda: run(2, 3)(chain(nn.Dense(2, in_units=5)))),
})  # fmt: skip
add("", within, {
    "AttrScope": lambda kind: kind(group="a"), "name.NameManager": (), "name.Prefix": ("my_",),
})  # fmt: skip
add("", tuple, {
    "recordio.IRHeader": (0, 1.5, 2, 3), "model.BatchEndParam": (1, 2, None, None),
})  # fmt: skip
add("", fields("name"), {
    "dlpack.DLDeviceType": lambda kind: kind(1),
    "runtime.Feature": ("CUDA", False),
    "profiler.Domain profiler.Event": ("mine",),
    """profiler.Counter profiler.Frame profiler.Marker
    profiler.Task""": lambda kind: kind(mx.profiler.Domain("all"), "mine"),
})  # fmt: skip
add("runtime", lambda features: features.is_enabled("TENSORRT"), {"Features": ()})
add("", settings, {
    "operator.CustomOp autograd.Function kvstore.KVStoreBase io.DataIter": (),
    "module.BaseModule gluon.data.Dataset gluon.data.Sampler": (),
    "image.Augmenter image.DetAugmenter": (),
    "lr_scheduler.LRScheduler optimizer.Optimizer initializer.Initializer": (),
    "module.BaseModule/named_logger": lambda kind: kind(logging.getLogger("fitting")),
    "metric.EvalMetric": ("mine",),
})  # fmt: skip
add("operator", lambda x: (x.list_arguments(), x.need_top_grad_), {"CustomOpProp": (False,)})
add("autograd", lambda x: x.forward(sample(2)), {"Function/own": lambda _: Twice()})
add("callback", call_back, {
    "LogValidationMetricsCallback": (), "ProgressBar": (4,), "Speedometer": (2, 1),
})  # fmt: skip
add("symbol", lambda x: (x.list_outputs(), x.eval(**graph_arguments())), {
    "Symbol": lambda _: graph(),
    "Symbol/numpy": lambda _: graph().as_np_ndarray(),
    "Symbol/group": lambda _: graph().get_internals(),
})  # fmt: skip
add("executor", execute, {"Executor": bound})
add("ndarray", lambda op: op(*graph_arguments().values()), {"CachedOp": lambda kind: kind(graph())})
add("module", fit_module, {
    "Module": module,
    "Module/named_logger": lambda kind: module(kind, logger=logging.getLogger("fitting")),
    "Module/bound": lambda kind: prepared(module(kind, logger=logging.getLogger("fitting"))),
})  # fmt: skip

# Parameters and blocks


def initialized(x):
    x.initialize(mx.init.Normal(0.5))
    return x


def run(*shape):
    return lambda net: initialized(net)(sample(*shape))


def unroll(*shape):
    def use(cell):
        initialized(cell).reset()
        return cell.unroll(2, sample(1, 2, *shape), merge_outputs=True)

    return use


def compare(*shapes):
    return lambda loss: loss(*(sample(*shape) ** (i + 1) for i, shape in enumerate(shapes)))


def transform(dtype):
    return lambda block: block(array(picture(), dtype))


def outline(net):
    """For blocks that compute nothing, or whose weights are too large to keep."""
    return [parameter.shape for parameter in net.collect_params().values()]


def read_parameter(parameter):
    parameter.initialize()
    values = [x.copy() for x in parameter.list_data()]
    return values, fields("name", "grad_req", "lr_mult", "shape")(parameter)


def after(block, method, *arguments):
    getattr(block, method)(*arguments)
    return block


def small():
    return chain(
        nn.Dense(3, "tanh", in_units=3), nn.BatchNorm(in_channels=3), nn.Dense(2, in_units=3)
    )


def hooked(kind):
    net = small()
    net.register_forward_pre_hook(ignore_inputs)
    return net.register_forward_hook(triple_output), net


def detach(pair):
    handle, net = pair
    before = run(2, 3)(net)
    handle.detach()
    return before, run(2, 3)(net)


def imported(kind):
    net = after(initialized(small()), "hybridize")
    net(sample(2, 3))
    net.export("net")
    return kind.imports("net-symbol.json", "data", "net-0000.params")


def legacy_dict(kind):
    parameters = kind("my_")
    parameters.get("weight", shape=(2,))
    return parameters


add("gluon", read_parameter, {
    "Parameter": lambda kind: kind("weight", "add", (2, 3), lr_mult=0.5, init=mx.init.Xavier()),
    "Parameter/sparse_gradient": lambda kind: kind("weight", shape=(2, 3), grad_stype="row_sparse"),
    "Parameter/with_variable": lambda kind: after(kind("weight", shape=(2,)), "var"),
    "Constant": lambda kind: kind(name="table", value=TABLE),
})  # fmt: skip
add("gluon", lambda x: [read_parameter(p)[0] for p in x.values()], {
    "ParameterDict": legacy_dict,
})  # fmt: skip
CASES["gluon.Block.collect_params/result"] = Case(
    lambda: small().collect_params(), lambda x: [p.shape for p in x.values()]
)
add("gluon.block", detach, {"HookHandle": hooked})
add("gluon", outline, {
    "Block HybridBlock rnn.RecurrentCell rnn.HybridRecurrentCell": (),
    "loss.Loss": (None, 0),
    "rnn.ModifierCell": lambda kind: kind(rnn.RNNCell(2)),
})  # fmt: skip
add("gluon", run(2, 3), {
    "HybridBlock/own": lambda _: Scale(),
    "HybridBlock/hybrid_forward": lambda _: Legacy(prefix="my_"),
    "HybridBlock/hybrid_forward_hybridized": lambda _: after(Legacy(), "hybridize"),
    "HybridBlock/shared": lambda _: chain(first := Legacy(), Legacy(params=first.collect_params())),
    "HybridBlock/hybridized": lambda _: after(small(), "hybridize"),
    "HybridBlock/deferred": lambda _: initialized(nn.Dense(2)),
    "HybridBlock/recomputing": lambda _: after(small(), "checkpoint_activations"),
    "HybridBlock/sharded": lambda _: initialized(small()).shard([mx.cpu()]),
    "HybridBlock/mixed_precision": lambda _: mx.amp.convert_hybrid_block(
        initialized(nn.Dense(2, in_units=3)), "bfloat16", fp32_ops=["tanh"]
    ),
    "SymbolBlock": lambda kind: kind(graph(), mx.sym.var("data")),
    "SymbolBlock/imported": imported,
    """nn.Sequential nn.HybridSequential nn.Concatenate nn.HybridConcatenate contrib.nn.Concurrent
    contrib.nn.HybridConcurrent""": lambda kind: chain(nn.Dense(2), nn.Identity(), kind=kind),
    "nn.Dense": (2, "relu"),
    "nn.Embedding contrib.nn.SparseEmbedding": (2, 2),
    "nn.Activation nn.Lambda nn.HybridLambda": ("tanh",),
    "nn.Lambda/own": (double,),
    "nn.Lambda/operator": lambda kind: kind(nd.relu if mx.get_dialect() == "1.9" else mx.npx.relu),
    "nn.Dropout nn.LeakyReLU": (0.3,),
    "nn.ELU nn.GELU nn.PReLU nn.SELU nn.SiLU nn.Swish nn.Identity nn.Flatten": (),
})  # fmt: skip
add("gluon.nn", run(2, 2, 3), {
    "BatchNorm BatchNormReLU SyncBatchNorm GroupNorm InstanceNorm LayerNorm RMSNorm": (),
    "MultiHeadAttention": (4, 2),
})  # fmt: skip
for n in (1, 2, 3):
    add("gluon.nn", run(1, 2**n, *[2] * n), {
        f"Conv{n}D Conv{n}DTranspose": (1, 2),
        f"AvgPool{n}D MaxPool{n}D GlobalAvgPool{n}D GlobalMaxPool{n}D": (),
        f"PixelShuffle{n}D": (2,),
    })  # fmt: skip
    add("gluon.rnn", unroll(1, *[2] * n), {
        f"Conv{n}DRNNCell Conv{n}DGRUCell Conv{n}DLSTMCell": ((1, *[2] * n), 1, 1, 1),
    })  # fmt: skip
add("gluon.nn", run(1, 1, 2, 2), {
    "DeformableConvolution ModulatedDeformableConvolution ReflectionPad2D": (1,),
})  # fmt: skip
add("gluon.rnn", run(2, 1, 2), {"RNN GRU LSTM": (2,)})
add("gluon.rnn", unroll(2), {
    "RNNCell GRUCell LSTMCell": (2,),
    "LSTMPCell": (2, 1),
    "DropoutCell": (0.5,),
    "BidirectionalCell": lambda kind: kind(rnn.RNNCell(2), rnn.GRUCell(2)),
    "ResidualCell": lambda kind: kind(rnn.RNNCell(2)),
    "VariationalDropoutCell ZoneoutCell": lambda kind: kind(rnn.RNNCell(2), 0.5),
    "SequentialRNNCell HybridSequentialRNNCell": lambda kind: after(kind(), "add", rnn.RNNCell(2)),
})  # fmt: skip
add("gluon.loss", compare((2, 3), (2, 3)), {
    """HingeLoss HuberLoss KLDivLoss L1Loss L2Loss LogisticLoss PoissonNLLLoss SDMLLoss
    SigmoidBCELoss SquaredHingeLoss""": (),
})  # fmt: skip
add("gluon.loss", compare((2, 3), (2,)), {"SoftmaxCELoss": ()})
add("gluon.loss", compare((1, 3, 2), (1, 1)), {"CTCLoss": ()})
add("gluon.loss", compare((2, 3), (2, 3), (2, 3)), {"TripletLoss": ()})
add("gluon.loss", compare((2, 3), (2, 3), (2,)), {"CosineEmbeddingLoss": ()})
add("gluon.model_zoo.vision", run(1, 4, 2, 2), {
    "BasicBlockV1 BasicBlockV2 BottleneckV1 BottleneckV2": (4, 1),
})  # fmt: skip
add("gluon.model_zoo.vision", outline, {
    "AlexNet Inception3 MobileNet MobileNetV2": (),
    "DenseNet": (2, 2, [1, 1]),
    "ResNetV1": (vision.BasicBlockV1, [1], [2, 2]),
    "ResNetV2": (vision.BottleneckV2, [1], [4, 4]),
    "SqueezeNet": ("1.1",),
    "VGG": ([1], [2]),
})  # fmt: skip
add("gluon.data.vision.transforms", transform("uint8"), {
    "Cast ToTensor RandomFlipLeftRight RandomFlipTopBottom": (),
    "CenterCrop RandomCrop RandomResizedCrop Resize": (2,),
    "CropResize": (0, 1, 2, 2),
    "Compose HybridCompose": lambda kind: kind([transforms.Resize(2), transforms.ToTensor()]),
    "RandomApply HybridRandomApply": lambda kind: kind(transforms.Cast("float16"), 0.9),
})  # fmt: skip
add("gluon.data.vision.transforms", transform("float32"), {
    """RandomBrightness RandomColorJitter RandomContrast RandomGray RandomHue RandomLighting
    RandomSaturation""": (0.5,),
})  # fmt: skip
add("gluon.data.vision.transforms", run(3, 2, 2), {
    "Normalize": (0.5, 2), "Rotate": (30,), "RandomRotation": ((-30, 30),),
})  # fmt: skip

# Training


def fill(name, *shape):
    def use(initializer):
        values = nd.zeros(shape)
        initializer(mx.init.InitDesc(name), values)
        return values

    return use


def measure(labels, predictions):
    def use(metric):
        metric.update([array(labels)], [array(predictions)])
        return metric.get()

    return use


def update(updater):
    weight = nd.array(TABLE + 1)
    updater(0, nd.array(TABLE - 1), weight)
    return weight


def optimize(optimizer):
    return update(mx.optimizer.get_updater(optimizer)), optimizer.num_update


def updater_of(name):
    return lambda kind: kind(mx.optimizer.create(name, learning_rate=0.1))


def trainer(optimizer="adam", *, devices=1, net=small, scaled=False, **options):
    def make(kind):
        model = net()
        model.initialize(mx.init.Normal(0.5), [mx.cpu(i) for i in range(devices)])
        given = {name: x() if callable(x) else x for name, x in options.items()}
        rule = optimizer() if callable(optimizer) else optimizer
        made = kind(model.collect_params(), rule, **given)
        if scaled:
            mx.amp.init_trainer(made, mx.amp.LossScaler(4, 2))
        return made, model, devices, scaled

    return make


def step(state):
    trainer, net, devices, scaled = state
    with autograd.record():
        losses = [net(array(ramp(2, 3) + i, device=mx.cpu(i))) ** 3 for i in range(devices)]
        with (
            mx.amp.scale_loss(losses, trainer)
            if scaled
            else contextlib.nullcontext(losses) as heads
        ):
            autograd.backward(heads)
    trainer.step(2)
    return [p.list_data() for p in net.collect_params().values()]


def dense():
    return nn.Dense(2, in_units=3)


def store(name="device"):
    return after(mx.kv.create(name), "init", "weight", nd.array(TABLE))


def exchange(store):
    total = nd.zeros(TABLE.shape)
    store.push("weight", [nd.array(TABLE / 5, mx.cpu(i)) for i in range(2)])
    store.pull("weight", total)
    return total


def loader():
    return data.DataLoader(data.ArrayDataset(ramp(4, 3), onp.array([0, 1, 1, 0], "int32")), 2)


def fitting(handler, logger="fitting"):
    """``handler`` is made from its class and an Estimator, and pickled with that."""

    def make(kind):
        net = initialized(dense())
        made = estimator.Estimator(
            net, gluon.loss.SoftmaxCELoss(), trainer=gluon.Trainer(net.collect_params(), "adam")
        )
        if logger:
            made.logger = logging.getLogger(logger)  # its own logger cannot be pickled
        return handler(kind, made), made

    return make


def processing(kind, made):
    made.batch_processor = kind()
    return made.batch_processor


def fit(pair):
    subject, made = pair
    handlers = [subject] if isinstance(subject, estimator.EventHandler) else []
    validation = None if isinstance(subject, estimator.ValidationHandler) else loader()
    made.fit(loader(), validation, 1, handlers)
    return weights(made.net), [metric.get() for metric in made.val_metrics]


add("initializer", fill("weight", 1, 1, 2, 2), {
    "Bilinear MSRAPrelu Normal One Orthogonal Uniform Xavier Zero": (),
    "Constant": (2,),
    "Load": lambda kind: kind({"weight": nd.array(ramp(1, 1, 2, 2))}),
    "Mixed": lambda kind: kind(["bias", ".*"], [mx.init.Zero(), mx.init.Normal()]),
})  # fmt: skip
add("initializer", fill("weight", 4), {
    "LSTMBias": (2,),
    "RNNFused": ("rnn_tanh", 1, 1),
    "FusedRNN": lambda kind: kind(mx.init.Normal(), 1, 1, "rnn_tanh"),
})  # fmt: skip
add("initializer", lambda x: (str(x), x.attrs), {"InitDesc": ("weight", {"a": "b"})})
add("lr_scheduler", lambda schedule: [schedule(i) for i in (1, 4, 7)], {
    "CosineScheduler PolyScheduler": (9,),
    "FactorScheduler": (2, 0.5),
    "MultiFactorScheduler": ([2, 5], 0.5),
})  # fmt: skip
add("metric", measure([0, 1, 1], [[0.7, 0.3], [0.6, 0.4], [0.2, 0.8]]), {
    "Accuracy CrossEntropy F1 Fbeta MCC NegativeLogLikelihood PCC Loss Caffe Torch": (),
    "Perplexity": lambda kind: kind(ignore_label=None),
    "TopKAccuracy": (2,),
    "CompositeEvalMetric": (["acc", "ce"],),
})  # fmt: skip
add("metric", measure([[0, 1, 1]], [[0.7, 0.6, 0.9]]), {
    "BinaryAccuracy MAE MSE RMSE MeanCosineSimilarity MeanPairwiseDistance PearsonCorrelation": (),
    "CustomMetric": (distance,),
})  # fmt: skip
OPTIMIZERS = """
    AdaBelief AdaDelta AdaGrad Adam AdamW Adamax DCASGD FTML Ftrl GroupAdaGrad LAMB LANS LARS LBSGD
    NAG Nadam RMSProp SGD SGLD Signum ccSGD
"""
add("optimizer", optimize, {OPTIMIZERS: lambda kind: kind(learning_rate=0.1, clip_gradient=1.5)})
add("optimizer", update, {f"Updater/{name}": updater_of(name) for name in OPTIMIZERS.split()})
add("optimizer", update, {"Updater": lambda kind: kind(mx.optimizer.SGD(momentum=0.5))})
add("amp", fields("loss_scale"), {"LossScaler": (8,)})
add("gluon", step, {
    "Trainer": trainer(net=dense),
    "Trainer/hybridized": trainer("sgd", net=lambda: after(small(), "hybridize")),
    "Trainer/scheduled": trainer("nag", net=dense, optimizer_params=lambda: {
        "momentum": 0.5, "lr_scheduler": mx.lr_scheduler.FactorScheduler(1, 0.5),
    }),
    "Trainer/no_store": trainer(net=dense, kvstore=None),
    "Trainer/store": trainer(net=dense, kvstore=lambda: mx.kv.create("local"), update_on_kvstore=True),
    "Trainer/devices": trainer(net=dense, devices=2),
    "Trainer/devices_apart": trainer(net=dense, devices=2, update_on_kvstore=False),
    "Trainer/compressed": trainer(net=dense, devices=2, compression_params={"type": "2bit"}),
    "Trainer/plugin": trainer(net=dense, devices=2, kvstore=Summing),
    "Trainer/workers": trainer(net=dense, kvstore="dist_sync"),
    "Trainer/workers_deferred": trainer(net=lambda: nn.Dense(2), kvstore="dist_sync"),
    "Trainer/loss_scaler": trainer(net=dense, scaled=True),
    "Trainer/sparse": trainer(net=lambda: nn.Embedding(3, 2, sparse_grad=True)),
    "Trainer/own_optimizer": trainer(lambda: Descent(learning_rate=0.1), net=dense),
    "Trainer/optax": trainer(lambda: optax.GradientTransformation(start_count, scale_by_count), net=dense),
})  # fmt: skip
add("kvstore", exchange, {
    "KVStore": lambda _: store(),
    "KVStore/optimizer": lambda _: after(store(), "set_optimizer", mx.optimizer.Adam()),
    "KVStore/workers": lambda _: after(store("dist_sync"), "set_optimizer", mx.optimizer.SGLD()),
    "KVStore/compressed": lambda _: after(store(), "set_gradient_compression", {"type": "2bit"}),
})  # fmt: skip
add("gluon.contrib.estimator", fit, {
    "Estimator": fitting(lambda kind, made: made, logger=None),
    "Estimator/named_logger": fitting(lambda kind, made: made),
    "History": fitting(lambda kind, made: made.history),
    "BatchProcessor": fitting(processing),
    """EventHandler TrainBegin TrainEnd EpochBegin EpochEnd BatchBegin BatchEnd StoppingHandler
    GradientUpdateHandler LoggingHandler ProgressHandler""": fitting(lambda kind, made: kind()),
    "CheckpointHandler": fitting(
        lambda kind, made: kind("checkpoints", monitor=made.val_metrics[0], save_best=True)
    ),
    "EarlyStoppingHandler": fitting(lambda kind, made: kind(made.val_metrics[0])),
    "MetricHandler": fitting(lambda kind, made: kind(made.train_metrics)),
    "TensorBoardHandler": fitting(lambda kind, made: kind("board")),
    "ValidationHandler": fitting(lambda kind, made: kind(loader(), made.evaluate)),
})  # fmt: skip

# Data


def numbers():
    return data.SimpleDataset([0, 1, 2, 3])


def pairs():
    return data.ArrayDataset(sample(4, 2), onp.arange(4))


def items(dataset):
    return [dataset[i] for i in range(len(dataset))]


def totals(dataset):
    return [(image.shape, image.asnumpy().sum(), label) for image, label in items(dataset)]


def table_iterator():
    return mx.io.CSVIter(data_csv="table.csv", data_shape=(2,), batch_size=2)


def next_batch(iterator):
    try:
        batch = iterator.next()
    except StopIteration:
        iterator.reset()
        batch = iterator.next()
    return batch.data, batch.label, batch.pad


def augment(augmenter):
    return augmenter(nd.array(picture(), dtype="float32"))


def augment_boxes(augmenter):
    return augmenter(nd.array(picture(), dtype="uint8"), onp.array([[0, 0.1, 0.1, 0.8, 0.9]]))


MNIST_FILES = {"image": "t10k-images-idx3-ubyte", "label": "t10k-labels-idx1-ubyte"}

add("gluon.data", items, {
    "SimpleDataset": ([1, 2],),
    "ArrayDataset": lambda _: pairs(),
    "Dataset/transform": lambda _: numbers().transform(double),
    "Dataset/transform_first": lambda _: pairs().transform_first(nn.Activation("tanh")),
    "Dataset/filter": lambda _: numbers().filter(is_large),
    "Dataset/shard": lambda _: numbers().shard(2, 1),
    "Dataset/take": lambda _: numbers().take(2),
    "Dataset/sample": lambda _: numbers().sample(data.IntervalSampler(4, 2)),
})  # fmt: skip
add("gluon.data", lambda x: [recordio.unpack(record)[0] for record in items(x)], {
    "RecordFileDataset": ("plain.rec",),
})  # fmt: skip
add("gluon.data.vision", totals, {
    "MNIST FashionMNIST CIFAR10 CIFAR100": lambda kind: kind(".", train=False),
    "ImageFolderDataset": ("pictures",),
    "ImageListDataset": ("pictures", [[1, "cat/a.png"]]),
    "ImageRecordDataset": ("plain.rec",),
})  # fmt: skip
add("gluon.data", list, {
    "SequentialSampler RandomSampler": (4,),
    "IntervalSampler": (4, 2),
    "BatchSampler": lambda kind: kind(data.SequentialSampler(4), 3, "rollover"),
    "BucketSampler": ([1, 5, 2, 6], 2, 2),
    "FilterSampler": lambda kind: kind(is_large, numbers()),
    "DataLoader": lambda kind: kind(pairs(), 3, shuffle=True),
    "DataLoader/threads": lambda kind: kind(pairs(), 2, num_workers=1, thread_pool=True),
    "DataLoader/batchify": lambda kind: kind(numbers(), 2, batchify_fn=data.batchify.Stack()),
})  # fmt: skip
add("gluon.data.batchify", lambda batchify: batchify([[[1, 2], [3, 4]], [[5, 6], [7, 8]]]), {
    "Append AsList Pad Stack": (),
    "Group": lambda kind: kind(data.batchify.Stack(), data.batchify.Pad(val=1)),
})  # fmt: skip
add("recordio", lambda file: recordio.unpack(file.read())[0], {
    "MXRecordIO": ("plain.rec", "r"), "MXIndexedRecordIO": ("plain.idx", "plain.rec", "r"),
})  # fmt: skip
add("io", fields("name", "shape", "layout"), {"DataDesc": ("data", (2, 3), "float16", "TN")})
add("io", fields("data", "label", "pad"), {"DataBatch": lambda _: next(rows_iterator())})
add("", next_batch, {
    "io.NDArrayIter": lambda _: rows_iterator(),
    "io.ResizeIter": lambda kind: kind(table_iterator(), 3),
    "io.PrefetchingIter": lambda kind: kind(table_iterator()),
    "io.CSVIter": lambda _: table_iterator(),
    "io.LibSVMIter": lambda kind: kind(data_libsvm="table.svm", data_shape=(2,), batch_size=2),
    "io.MNISTIter": lambda kind: kind(batch_size=2, **MNIST_FILES),
    "io.ImageRecordIter io.ImageRecordInt8Iter io.ImageRecordUInt8Iter": lambda kind: kind(
        path_imgrec="plain.rec", data_shape=(3, 2, 2), batch_size=1
    ),
    "contrib.io.DataLoaderIter": lambda kind: kind(loader()),
    "image.ImageIter": lambda kind: kind(1, (3, 2, 2), path_imgrec="plain.rec"),
    "image.ImageIter/list": lambda kind: kind(
        1, (3, 2, 2), imglist=[[1, "cat/a.png"]], path_root="pictures"
    ),
    "image.ImageDetIter": lambda kind: kind(1, (3, 2, 2), "boxes.rec", path_imgidx="boxes.idx"),
})  # fmt: skip
add("image", augment, {
    "CastAug": (),
    """BrightnessJitterAug ContrastJitterAug HueJitterAug SaturationJitterAug HorizontalFlipAug
    RandomGrayAug""": (0.5,),
    "CenterCropAug ForceResizeAug RandomCropAug": ((2, 2),),
    "ResizeAug": (2,),
    "RandomSizedCropAug": ((2, 2), 0.5, (0.7, 1.3)),
    "ColorJitterAug": (0.1, 0.2, 0.3),
    "ColorNormalizeAug": (ramp(3), ramp(3)),
    "LightingAug": (0.5, ramp(3), ramp(3, 3)),
    "RandomOrderAug SequentialAug": lambda kind: kind([mx.image.ResizeAug(2), mx.image.CastAug()]),
})  # fmt: skip
add("image", augment_boxes, {
    "DetRandomCropAug DetRandomPadAug": (),
    "DetHorizontalFlipAug": (1,),
    "DetBorrowAug": lambda kind: kind(mx.image.ResizeAug(2)),
    "DetRandomSelectAug": lambda kind: kind([mx.image.DetHorizontalFlipAug(1)]),
})  # fmt: skip


def unrolled_symbol(cell):
    with mx.name.NameManager():
        return cell.unroll(2, mx.sym.var("x"), layout="TNC", merge_outputs=True)[0].list_arguments()


add("rnn", unrolled_symbol, {
    "RNNCell LSTMCell GRUCell FusedRNNCell": (2,),
    "ConvRNNCell ConvLSTMCell ConvGRUCell": ((1, 1, 2, 2), 1),
    "DropoutCell": (0.5,),
    "BidirectionalCell": lambda kind: kind(mx.rnn.RNNCell(2), mx.rnn.GRUCell(2)),
    "ResidualCell ZoneoutCell": lambda kind: kind(mx.rnn.RNNCell(2)),
    "SequentialRNNCell": lambda kind: after(kind(), "add", mx.rnn.RNNCell(2)),
})  # fmt: skip
add("rnn", lambda cell: cell.params.get("weight").name, {
    "BaseRNNCell": ("mine_",),
    "BaseConvRNNCell": ((1, 1, 2, 2), 1, *[(1, 1)] * 6, *[None] * 4, "tanh", "mine_"),
    "ModifierCell": lambda kind: kind(mx.rnn.RNNCell(2)),
})  # fmt: skip
add("rnn", lambda params: params.get("weight").name, {"RNNParams": ("mine_",)})
add(
    "rnn", lambda batches: next_batch(batches)[0][0].tolist(), {"BucketSentenceIter": ([[1, 2]], 1)}
)


def likelihood(distribution):
    return distribution.log_prob(distribution.sample())


def chances():
    return np.array([0.25, 0.75])


def losses(block):
    return block(chances()), block.losses


add("gluon.probability", likelihood, {
    "Cauchy Exponential HalfCauchy HalfNormal Laplace Normal Uniform": (),
    "Bernoulli Chi2 Geometric Gumbel Pareto Poisson StudentT Weibull": (0.5,),
    "Beta Binomial FisherSnedecor Gamma NegativeBinomial RelaxedBernoulli": (2, 0.5),
    "Categorical Multinomial OneHotCategorical": lambda kind: kind(2, chances()),
    "RelaxedOneHotCategorical": lambda kind: kind(1, 2, chances()),
    "Dirichlet": lambda kind: kind(chances()),
    "MultivariateNormal": lambda kind: kind(chances(), np.eye(2)),
    "Independent": lambda kind: kind(gluon.probability.Normal(chances()), 1),
    "TransformedDistribution": lambda kind: kind(
        gluon.probability.Exponential(chances()), gluon.probability.ExpTransform().inv
    ),
})  # fmt: skip
add("gluon.probability", fields("event_dim"), {
    "Distribution ExponentialFamily": (1,), "Transformation TransformBlock": (),
})  # fmt: skip
add("gluon.probability", lambda transform: transform.inv(transform(chances())), {
    "AbsTransform ExpTransform SigmoidTransform SoftmaxTransform": (),
    "AffineTransform": (1, 2),
    "PowerTransform": (2,),
    "ComposeTransform": lambda kind: kind([gluon.probability.AffineTransform(1, 2)]),
})  # fmt: skip
add("gluon.probability", losses, {"StochasticSequential": ()})
add("gluon.probability", fields("losses"), {"StochasticBlock": ()})
add("gluon.probability.constraint", lambda allowed: allowed.check(np.ones((1, 1))), {
    """Boolean LowerCholesky LowerTriangular NonNegative NonNegativeInteger Positive
    PositiveDefinite PositiveInteger Real Simplex UnitInterval""": (),
    "GreaterThan GreaterThanEq IntegerGreaterThan IntegerGreaterThanEq": (0,),
    "IntegerLessThan IntegerLessThanEq LessThan LessThanEq": (2,),
    """HalfOpenInterval IntegerHalfOpenInterval IntegerInterval IntegerOpenInterval Interval
    OpenInterval""": (0, 2),
    "Cat Stack": lambda kind: kind([gluon.probability.constraint.Positive()]),
})  # fmt: skip
add("gluon.probability.constraint", settings, {"Constraint": ()})
add("gluon.probability", settings, {"domain_map": ()})

# Transformers

SIZES = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 4}


def configured(model_type, head, sizes=SIZES, **more):
    return lambda kind: kind({"model_type": model_type, "vocab_size": 5, **sizes, **more}, head)


def read_tokens(net):
    return initialized(net)(np.array([[3, 4, 2]], "int32"))


def attending(kind):
    layer = initialized(nn.MultiHeadAttention(4, 2, causal=True))
    layer(np.array(ramp(1, 1, 4)))
    return kind.of(layer, 1, 8), layer


def adapted(_):
    layer = initialized(nn.Dense(2, in_units=3))
    return gluon.lora.Adapter(layer, rank=2, scale=1.0, dropout=0.0)


add("gluon.model_zoo.transformers", read_tokens, {
    "Bert": configured("bert", "mean", max_position_embeddings=4),
    "Roberta": configured("roberta", "mean", max_position_embeddings=8),
    "DistilBert": configured("distilbert", "features", {"dim": 4, "n_layers": 1, "n_heads": 2},
                             hidden_dim=4, max_position_embeddings=4),
    "GPT2": configured("gpt2", "causal-lm", {"n_embd": 4, "n_layer": 1, "n_head": 2}, n_positions=4),
    "Llama": configured("llama", "causal-lm"),
    "Pretrained": lambda _: configured("llama", "features")(gluon.model_zoo.transformers.Llama),
})  # fmt: skip
add("gluon.model_zoo.transformers", lambda net: initialized(net)(np.array(ramp(1, 3, 4, 4))), {
    "ViT": configured("vit", "features", image_size=4, patch_size=2),
})  # fmt: skip
add(
    "gluon.nn",
    run(1, 2, 4),
    {"FeedForward TransformerEncoderLayer TransformerDecoderLayer": (4, 2)},
)
add("gluon.nn", outline, {"LanguageModel": ()})
add("gluon.nn", lambda x: x[1](np.array(ramp(1, 1, 4)), cache=x[0]), {"KVCache": attending})
add("gluon.lora", run(2, 3), {"Adapter": adapted})

# Text and boxes


def vocabulary():
    return text.vocab.Vocabulary(collections.Counter("abb"))


def vectors():
    return text.embedding.CustomEmbedding("fasttext/wiki.simple.vec")


def read_label(block):
    return block(array(picture(), "uint8"), array([2, 5, 0, 0.1, 0.1, 0.8, 0.9]))


def transform_boxes(block):
    return block(array(picture(), "uint8"), array([[0.5, 0.5, 3, 3.5, 1]]))


add(
    "contrib.text.vocab",
    lambda x: x.to_indices(list("abc")),
    {"Vocabulary": lambda _: vocabulary()},
)
add("contrib.text.embedding", lambda x: x.get_vecs_by_tokens(list("bc")), {
    "CustomEmbedding": lambda _: vectors(),
    "CompositeEmbedding": lambda kind: kind(vocabulary(), [vectors(), vectors()]),
    "FastText GloVe": lambda kind: kind(embedding_root="."),
})  # fmt: skip
add("gluon.contrib.data.text", items, {"WikiText2 WikiText103": lambda kind: kind(".", seq_len=2)})
add("gluon.contrib.data.vision", transform_boxes, {
    "ImageBboxRandomCropWithConstraints ImageBboxRandomExpand ImageBboxRandomFlipLeftRight": (1,),
    "ImageBboxCrop": ((0, 0, 3, 3),),
    "ImageBboxResize": (2, 2),
})  # fmt: skip
add("gluon.contrib.data.vision", read_label, {"BboxLabelTransform": ()})
add("gluon", list, {
    "contrib.data.vision.ImageDataLoader": (2, (3, 2, 2), "plain.rec"),
    "contrib.data.vision.ImageBboxDataLoader": (2, (3, 2, 2), "boxes.rec"),
    "data.dataloader.DataLoaderV1": lambda kind: kind(pairs(), 3),
})  # fmt: skip
add("", next_batch, {
    "io.ImageDetRecordIter": lambda kind: kind(path_imgrec="boxes.rec", data_shape=(3, 2, 2), batch_size=1),
    "io.MXDataIter": lambda _: table_iterator(),
    "test_utils.DummyIter": lambda kind: kind(rows_iterator()),
})  # fmt: skip

# The other trainers of Symbols, and their tools

WEIGHTS = ["dense_weight", "dense_bias"]


class Collector(quantization.CalibrationCollector):
    def collect(self, name, op_name, arr):
        self.min_max_dict[name] = float(arr.min().asscalar()), float(arr.max().asscalar())


def classifier():
    return mx.sym.SoftmaxOutput(graph(), name="softmax")


def bucket(key):
    return classifier(), ("data",), ("softmax_label",)


def fit_model(model):
    model.fit(rows_iterator())
    return model.arg_params


def executor_group(kind):
    shapes = [mx.io.DataDesc("data", (2, 3))], [mx.io.DataDesc("softmax_label", (2,))]
    return kind(classifier(), [mx.cpu()], [1], *shapes, WEIGHTS, True, False)


def monitor(watcher):
    watcher.install(executor := bound(None))
    watcher.tic()
    executor.forward()
    return [name for _, name, _ in watcher.toc()]


def shapes_of_parameters(group):
    return [x.shape for copies in group.param_arrays for x in copies]


def record_rows(logger):
    logger.append_metrics({"loss": 0.5}, "train")
    return logger.train_df["loss"].tolist()


def ones(_):
    return np.ones(2)


add("", fit_module, {
    "module.BucketingModule": lambda kind: kind(bucket, default_bucket_key=1),
    "module.SequentialModule": lambda kind: kind().add(module(mx.mod.Module), take_labels=True),
    "contrib.svrg_optimization.svrg_module.SVRGModule": lambda kind: after(
        prepared(module(kind, update_freq=1)), "update_full_grads", rows_iterator()
    ),
})  # fmt: skip
add("module", fields("data_names", "output_names"), {
    "PythonLossModule": (), "PythonModule": (["data"], None, ["scores"]),
})  # fmt: skip
add("model", fit_model, {"FeedForward": lambda kind: kind(classifier(), num_epoch=1)})
add("", shapes_of_parameters, {
    "module.DataParallelExecutorGroup": executor_group,
    "executor_manager.DataParallelExecutorGroup": lambda kind: kind(
        classifier(), classifier().list_arguments(), WEIGHTS, [mx.cpu()], [slice(0, 2)], rows_iterator()
    ),
    "executor_manager.DataParallelExecutorManager": lambda kind: kind(
        classifier(), [mx.cpu()], rows_iterator(), classifier().list_arguments(), WEIGHTS, []
    ),
})  # fmt: skip
add("monitor", monitor, {"Monitor": (1,)})
add("misc", lambda schedule: [schedule(i) for i in (1, 4, 7)], {"FactorScheduler": (2, 0.5)})
add("optimizer", optimize, {"Test": lambda kind: kind(learning_rate=0.1)})
add("operator", lambda x: (x.list_arguments(), x.need_top_grad()), {
    "PythonOp NumpyOp NDArrayOp": (False,),
})  # fmt: skip
add(
    "operator",
    lambda x: x.names,
    {"OperatorArguments": lambda _: mx.operator.get_operator_arguments("relu")},
)
add("notebook.callback", record_rows, {"PandasLogger": (2,)})
add("gluon.probability", lambda x: x.func(None), {"cached_property": (ones,)})
add("", lambda error: (str(error), builtin_bases(type(error))), {
    "engine.FusionWarning": ("no.",),
    "base.NotImplementedForSymbol": raised(bool, graph()),
})  # fmt: skip
add("", settings, {
    "misc.LearningRateScheduler kvstore.base.TestStore": (),
    "contrib.autograd.TrainingStateScope": (True,),
    "contrib.quantization.CalibrationCollector": lambda _: Collector(),
    "kvstore.KVStoreServer": lambda kind: kind(store()),
})  # fmt: skip
