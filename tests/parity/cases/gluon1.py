"""Gluon 1.x's names: of parameters, and of the nodes that blocks make on Symbols."""

import contextlib
import os
import tempfile
import warnings
import zlib

import mxnet as mx
from mxnet import gluon, nd
from mxnet.gluon import contrib, loss as L, nn, rnn
from mxnet.gluon.data.vision import transforms as T
from mxnet.gluon.model_zoo import vision

from tests.parity.kit import Cases, integers, normal, set_parameters, uniform

cases = Cases(dialects=("1.9",), frontend="nd", hybrid=False)


def script(name, function, *inputs, **options):
    """A case whose generated names start from 0."""

    def afresh(hybridize, *arrays):
        with mx.name.NameManager():
            return function(*arrays)

    cases.script(name, afresh, *inputs, **options)


def digest(*parts):
    return " ".join(str(zlib.crc32(repr(part).encode())) for part in parts)


def filled(container, *blocks):
    for block in blocks:
        container.add(block)
    return container


def variable(name):
    symbol = mx.sym.var(name)
    return symbol.as_np_ndarray() if mx.util.is_np_array() else symbol


def nodes(result):
    """The arguments, auxiliary states and inner outputs behind a nest of Symbols."""

    def flat(nest):
        return [y for x in nest for y in flat(x)] if isinstance(nest, list | tuple) else [nest]

    group = mx.sym.Group([symbol.as_nd_ndarray() for symbol in flat(result)])
    inner = group.get_internals().list_outputs()
    return group.list_arguments(), group.list_auxiliary_states(), inner


def on_variables(block, inputs):
    """Call ``block`` with a variable for each input, in the same nest."""
    count = iter(range(99))

    def named(x):
        return [named(y) for y in x] if isinstance(x, list) else x and variable(f"x{next(count)}")

    return block(*named(list(inputs)))


# Each built-in hybrid block: how to make it, and its inputs.
ROWS, IMAGES, PICTURE = normal(3, 4), normal(2, 6, 3, 3), uniform(0, 255, 5, 6, 3)
SHARES, CLASSES, SIGNS = uniform(0.1, 0.9, 3, 4), integers(0, 4, 3), integers(0, 2, 3, 4)
COLUMN, STATE, SIGNAL = uniform(0.5, 2, 3, 1), normal(3, 2), normal(3, 2, 5)
IN_BOTH_MODES = {
    "Dense": (lambda: nn.Dense(2, "tanh"), ROWS),
    "Dense, bare": (lambda: nn.Dense(2, use_bias=False, flatten=False), IMAGES),
    "Dropout": (lambda: nn.Dropout(0.5), ROWS),
    "Dropout, none": (lambda: nn.Dropout(0), ROWS),
    "Embedding": (lambda: nn.Embedding(4, 2), CLASSES),
    "BatchNorm": (nn.BatchNorm, IMAGES),
    "BatchNormReLU": (nn.BatchNormReLU, IMAGES),
    "LayerNorm": (nn.LayerNorm, ROWS),
    "Flatten": (nn.Flatten, IMAGES),
    "Conv2D": (lambda: nn.Conv2D(2, 2, activation="relu"), IMAGES),
    "Conv1DTranspose": (lambda: nn.Conv1DTranspose(2, 3, 2, use_bias=False), SIGNAL),
    "AvgPool2D": (nn.AvgPool2D, IMAGES),
    "activations": (
        lambda: filled(
            nn.HybridSequential(),
            *(nn.LeakyReLU(0.1), nn.PReLU(), nn.ELU(2), nn.SELU(), nn.GELU(), nn.Swish(2)),
        ),
        ROWS,
    ),
    "L2Loss": (L.L2Loss, ROWS, ROWS, COLUMN),
    "L1Loss": (lambda: L.L1Loss(2), ROWS, ROWS),
    "SigmoidBCELoss": (L.SigmoidBCELoss, ROWS, SHARES),
    "SigmoidBCELoss, weighted": (L.SigmoidBCELoss, ROWS, SHARES, None, COLUMN),
    "SigmoidBCELoss, from sigmoid": (lambda: L.SigmoidBCELoss(True), SHARES, SHARES, None, COLUMN),
    "SoftmaxCELoss": (L.SoftmaxCELoss, ROWS, CLASSES),
    "SoftmaxCELoss, dense": (lambda: L.SoftmaxCELoss(sparse_label=False), ROWS, SHARES),
    "Cast": (lambda: T.Cast("float16"), ROWS),
    "ToTensor": (T.ToTensor, PICTURE),
    "Normalize": (lambda: T.Normalize(0.5, 2), normal(3, 2, 2)),
    "LSTM": (lambda: rnn.LSTM(2, layout="NTC"), SIGNAL),
    "GRU": (lambda: rnn.GRU(3, 2), SIGNAL, [normal(2, 2, 3)]),
}
CONVOLVED = (SIGNAL, [normal(3, 3, 3)])
CLASSIC_ONLY = {
    "InstanceNorm": (nn.InstanceNorm, IMAGES),
    "InstanceNorm, axis": (lambda: nn.InstanceNorm(axis=2), IMAGES),
    "GroupNorm": (lambda: nn.GroupNorm(2), IMAGES),
    "SyncBatchNorm": (lambda: contrib.nn.SyncBatchNorm(num_devices=1), IMAGES),
    "HybridLambda": (lambda: nn.HybridLambda("tanh"), ROWS),
    "HybridLambda, F": (lambda: nn.HybridLambda(lambda F, x: F.relu(x)), ROWS),
    "ReflectionPad2D": (lambda: nn.ReflectionPad2D(1), IMAGES),
    "HybridConcurrent": (
        lambda: filled(contrib.nn.HybridConcurrent(1), contrib.nn.Identity(), nn.Dense(2)),
        ROWS,
    ),
    "PixelShuffle1D": (lambda: contrib.nn.PixelShuffle1D(2), SIGNAL),
    "PixelShuffle2D": (lambda: contrib.nn.PixelShuffle2D((2, 3)), IMAGES),
    "PixelShuffle3D": (lambda: contrib.nn.PixelShuffle3D((2, 3, 2)), normal(1, 24, 2, 1, 3)),
    "Deformable": (lambda: contrib.cnn.DeformableConvolution(2, activation="relu"), IMAGES),
    "Modulated": (lambda: contrib.cnn.ModulatedDeformableConvolution(2, use_bias=False), IMAGES),
    "KLDivLoss": (lambda: L.KLDivLoss(False), ROWS, SHARES),
    "CTCLoss": (lambda: L.CTCLoss(label_layout="TN"), normal(3, 4, 3), integers(0, 2, 2, 3)),
    "HuberLoss": (lambda: L.HuberLoss(0.5), ROWS, ROWS),
    "HingeLoss": (L.HingeLoss, ROWS, ROWS),
    "SquaredHingeLoss": (L.SquaredHingeLoss, ROWS, ROWS),
    "LogisticLoss": (L.LogisticLoss, ROWS, ROWS),
    "TripletLoss": (L.TripletLoss, ROWS, ROWS, ROWS),
    "PoissonNLLLoss": (L.PoissonNLLLoss, ROWS, SHARES),
    "CosineEmbeddingLoss": (L.CosineEmbeddingLoss, ROWS, ROWS, integers(-1, 2, 3, dtype="float32")),
    "CropResize": (lambda: T.CropResize(1, 1, 3, 4, 5, 1), PICTURE),
    "Resize": (lambda: T.Resize(4, True), PICTURE),
    "LinearBottleneck": (lambda: vision.mobilenet.LinearBottleneck(6, 6, 1, 1), IMAGES),
    "BasicBlockV1": (lambda: vision.BasicBlockV1(2, 2, True), IMAGES),
    "BottleneckV2": (lambda: vision.BottleneckV2(4, 1, True), IMAGES),
    "RNNCell": (lambda: rnn.RNNCell(2), ROWS, [STATE]),
    "RNNCell, block": (lambda: rnn.RNNCell(2, nn.LeakyReLU(0.1)), ROWS, [STATE]),
    "LSTMCell": (lambda: rnn.LSTMCell(2, activation="softrelu"), ROWS, [STATE, STATE]),
    "GRUCell": (lambda: rnn.GRUCell(2), ROWS, [STATE]),
    "LSTMPCell": (lambda: contrib.rnn.LSTMPCell(4, 2), ROWS, [STATE, ROWS]),
    "Conv1DRNNCell": (lambda: contrib.rnn.Conv1DRNNCell((2, 5), 3, 3, 3), *CONVOLVED),
    "Conv1DGRUCell": (lambda: contrib.rnn.Conv1DGRUCell((2, 5), 3, 3, 3), *CONVOLVED),
    "Conv1DLSTMCell": (
        lambda: contrib.rnn.Conv1DLSTMCell((2, 5), 3, 3, 3),
        *(SIGNAL, [normal(3, 3, 3)] * 2),
    ),
    "stack": (
        lambda: filled(rnn.HybridSequentialRNNCell(), rnn.GRUCell(2), rnn.DropoutCell(0.5)),
        *(ROWS, [STATE]),
    ),
    "ResidualCell": (lambda: rnn.ResidualCell(rnn.RNNCell(4)), ROWS, [ROWS]),
    "ZoneoutCell": (lambda: rnn.ZoneoutCell(rnn.RNNCell(2), 0.1, 0.2), ROWS, [STATE]),
    "VariationalDropoutCell": (
        lambda: contrib.rnn.VariationalDropoutCell(rnn.RNNCell(2), 0.1, 0.2, 0.3),
        *(ROWS, [STATE]),
    ),
    "LSTM, projected": (
        lambda: rnn.LSTM(2, bidirectional=True, projection_size=1, use_sequence_length=True),
        *(SIGNAL, [normal(2, 2, 1), normal(2, 2, 2)], integers(1, 4, 2)),
    ),
}
RANDOM = {
    "flips": lambda: filled(
        nn.HybridSequential(), T.RandomFlipLeftRight(), T.RandomFlipTopBottom()
    ),
    "colours": lambda: filled(
        nn.HybridSequential(),
        *(T.RandomBrightness(0.1), T.RandomContrast(0.1), T.RandomSaturation(0.1)),
        *(T.RandomHue(0.1), T.RandomColorJitter(0.1, 0.2, 0.3, 0.4), T.RandomLighting(0.1)),
    ),
}
BLOCKS = IN_BOTH_MODES | CLASSIC_ONLY | {name: (make, PICTURE) for name, make in RANDOM.items()}


def each(table, describe):
    def run():
        found = {}
        for name, entry in table.items():
            with mx.name.NameManager():
                found[name] = digest(describe(*entry))
        return found

    return run


def block_names(make, *inputs):
    block = make()
    return block.name, block.prefix, list(block.collect_params())


def block_nodes(make, *inputs):
    return nodes(on_variables(make(), inputs))


script("layers/names", each(BLOCKS, block_names))
script("layers/nodes", each(BLOCKS, block_nodes))
# With np arrays, MXNet's BatchNormReLU forgets its relu, but its node has the same name.
script("layers/np nodes", each(IN_BOTH_MODES, block_nodes), frontend="np")

CELLS = {
    "lstm": lambda: rnn.LSTMCell(4),
    "dropout in a stack": lambda: filled(
        rnn.SequentialRNNCell(), rnn.RNNCell(4), rnn.DropoutCell(0.5), rnn.GRUCell(4)
    ),
    "residual": lambda: rnn.ResidualCell(rnn.GRUCell(4)),
    "zoneout": lambda: rnn.ZoneoutCell(rnn.RNNCell(4), 0.1, 0.2),
    "variational": lambda: contrib.rnn.VariationalDropoutCell(rnn.RNNCell(4), 0.1, 0, 0.3),
    "bidirectional": lambda: rnn.BidirectionalCell(rnn.RNNCell(2), rnn.LSTMCell(2)),
}


def unrolled_nodes(make, merge, has_lengths):
    lengths = variable("lengths") if has_lengths else None
    return nodes(make().unroll(2, variable("x"), None, "NTC", merge, lengths))


UNROLLINGS = {
    f"{name}, merge={merge}, lengths={has_lengths}": (make, merge, has_lengths)
    for name, make in CELLS.items()
    for merge, has_lengths in [(None, False), (True, False), (False, False), (True, True)]
}
script("unroll/nodes", each(UNROLLINGS, unrolled_nodes))


def dynamically(x, lengths):
    cell = rnn.GRUCell(2, input_size=4)
    cell.initialize()
    set_parameters(cell)
    unroll = contrib.rnn.rnn_cell.dynamic_unroll
    return unroll(cell, x, cell.begin_state(3), layout="NTC", valid_length=lengths)


script("unroll/dynamic", dynamically, normal(3, 2, 4), integers(1, 3, 3, dtype="float32"))


def zoo_names(name):
    net = vision.get_model(name)
    return digest(list(net.collect_params()), repr(net), repr(net.collect_params()))


def zoo_nodes(name):
    return digest(*nodes(vision.get_model(name)(variable("data"))))


for model in (
    *("alexnet", "densenet121", "inceptionv3", "mobilenet0.25", "mobilenetv2_0.25"),
    *("resnet18_v1", "resnet50_v1", "resnet18_v2", "resnet50_v2", "squeezenet1.1", "vgg11_bn"),
):
    script(f"zoo/{model}", lambda model=model: [zoo_names(model), zoo_nodes(model)])


class Inner(gluon.HybridBlock):
    def __init__(self, scoped, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope() if scoped else contextlib.nullcontext():
            self.first, self.norm = nn.Dense(3, "relu"), nn.BatchNorm(prefix="bn_")
            self.scale = self.params.get("factor", shape=(1, 3), init="ones")
            self.shift = self.params.get_constant("shift", nd.array([[1, 2, 3]]))

    def hybrid_forward(self, F, x, scale, shift):
        return F.broadcast_add(F.broadcast_mul(self.norm(self.first(x)), scale), shift) * 2


class Outer(gluon.HybridBlock):
    def __init__(self, scoped, inner_scoped, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope() if scoped else contextlib.nullcontext():
            self.body = nn.HybridSequential(prefix="" if inner_scoped else None)
            with self.body.name_scope():
                self.body.add(
                    Inner(inner_scoped, prefix="a_" if inner_scoped else None), nn.Dense(3)
                )
            self.tied = nn.Dense(3, params=self.body[1].params)
            self.memory = rnn.GRU(3)

    def hybrid_forward(self, F, x):
        y = F.relu(self.body(x))
        return self.memory(F.expand_dims(self.tied(y) + y, axis=0))


def nested(scoped, inner_scoped, **options):
    net = Outer(scoped, inner_scoped, **options)
    twin = Outer(scoped, inner_scoped, params=net.collect_params())
    shown = repr(net), repr(net.collect_params()), repr(net.tied.params), net.body[:1].prefix
    selected = list(net.collect_params(".*dense.*bias")), list(twin.collect_params())
    return [digest(*shown), *map(" ".join, selected), digest(*nodes(net(variable("x"))))]


script("nested/scoped", lambda: nested(True, True))
script("nested/outer scope", lambda: nested(True, False))
script("nested/inner scope", lambda: nested(False, True))
script("nested/no scope", lambda: nested(False, False))
script("nested/prefix", lambda: nested(True, True, prefix="net"))
script("nested/empty prefix", lambda: nested(True, True, prefix=""))


def flat_files(x):
    """Each way to save by flat name, and to load again."""
    net = Outer(True, True)
    net.initialize()
    net(x)
    set_parameters(net)
    copies = [Outer(True, True) for _ in range(2)]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = os.path.join(folder, "net.params")
        net.save_params(path)
        keys = " ".join(nd.load(path))
        copies[0].load_parameters(path)
        copies[1].collect_params().load(path, restore_prefix=copies[1].prefix)
    return keys, [copy(x) for copy in copies]


script("flat files", flat_files, ROWS)


def dictionary():
    shared = gluon.ParameterDict("a_")
    weight = shared.get("weight", shape=(2, 0), allow_deferred_init=True)
    other = gluon.ParameterDict("a_", shared)
    other.get("weight", shape=(0, 3), init="ones")
    other.get_constant("c", [1, 2])
    other.update({"extra": gluon.Parameter("extra", shape=1, init="zeros")})
    other.setattr("lr_mult", 3)
    other.initialize(ctx=[mx.cpu(1)])
    other.reset_ctx(mx.cpu(2))
    values = [parameter.data() for parameter in other.values()]
    return repr(shared), repr(other), str(other.list_ctx()), weight.lr_mult, values


script("dictionary", dictionary)


def with_weight(action):
    return lambda: action(nn.Dense(2, in_units=3, prefix="d_").params)


for name, mistake in {
    "shape": lambda params: nn.Dense(3, params=params),
    "dtype": lambda params: params.get("weight", dtype="float64"),
    "init": lambda params: params.get("bias", init="ones"),
    "no constant": lambda params: params.get_constant("c"),
    "not a constant": lambda params: params.get_constant("weight", [1]),
    "clash": lambda params: params.update({"d_bias": gluon.Parameter("d_bias")}),
    "twice": lambda _: filled(
        nn.Sequential(), *(nn.Dense(1, prefix="d_") for _ in "ab")
    ).initialize(),
    "strip_prefix": lambda params: params.initialize() or params.save(os.devnull, "x_"),
    "restore_prefix": lambda params: params.load_dict({}, restore_prefix="x_"),
    "missing": lambda params: params.load_dict({"d_bias": nd.ones(2)}),
    "extra": lambda params: params.load_dict({"e": nd.ones(2)}, allow_missing=True),
    "unknown": lambda params: params["weight_"],
}.items():
    cases.error(f"mistakes/{name}", with_weight(mistake))


def formats():
    nest = [nd.ones(1), (nd.ones(1), [None, nd.ones(1)])]
    leaves, fmt = gluon.block._flatten(nest, "input")
    net = Inner(True)
    net.initialize()
    net.hybridize()
    net(nd.ones((2, 2)))
    regrouped = gluon.block._regroup([1, 2, None, 4, 5], [0, [0, -1], 2])
    return repr((len(leaves), fmt, regrouped, net._in_format, net._out_format))


script("formats", formats)
